"""Every stored score, computed again from the stored predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.metrics import read_metric
from rlr.config.stored import Cell
from rlr.core.metrics import METRICS, Metric
from rlr.core.study import Study
from rlr.results.run import Run
from rlr.results.schema import SCORE
from rlr.stats.held_out import HeldOut
from rlr.topics.shared.predictions import parse
from rlr.workflow.verifying.comparison import differences
from rlr.workflow.verifying.verdict import EDITED, Verdict

_ROUNDING = 1e-9
# Of two classes, only one probability is stored. The other is 1 − p to within single precision.
_COMPLEMENT = 2e-7


def rescore(run: Run, studies: Mapping[Cell, Study | None], verdict: Verdict) -> None:
    """Make these cells' rows of folds.csv again. A study gives its own metrics, and its labels."""
    manifest, splits = run.manifest, run.splits.groupby(["dataset", "repeat", "fold"])["row"]
    test_rows = {fold: np.sort(rows) for fold, rows in splits}
    found = {
        (dataset, model, repeat, fold, metric.name): np.nan
        for dataset, repeat, fold in test_rows
        for model, record in manifest.models.items()
        for metric in manifest.tuning_metrics
        if (dataset, record.learner) in studies
        if metric.applies_to(manifest.datasets[dataset].kind)
    }
    is_ours = [(d, manifest.models[m].learner) in studies for d, m in run.folds[SCORE[:2]].values]
    stored = run.folds.loc[is_ours, [*SCORE, "value"]]
    claimed = stored.set_index(SCORE)["value"].to_dict()
    for dataset, model, predictions in run.held_out():
        if (cell := (dataset, manifest.models[model].learner)) not in studies:
            continue
        study, record = studies[cell], manifest.datasets[dataset]
        is_older = manifest.provenance_of(*cell).is_migrated
        applying = (metric for metric in manifest.tuning_metrics if metric.applies_to(record.kind))
        metrics = {metric.name: _computable(metric, study) for metric in applying}
        for (repeat, fold, name), rows in predictions.groupby(SCORE[2:]):
            key, held_out = (dataset, model, repeat, fold, name), parse(rows, record)
            place = f"predictions.csv, {model} on {dataset}, repeat {repeat}, fold {fold}"
            faults = _faults(held_out, test_rows.get((dataset, repeat, fold), ()), study, dataset)
            verdict.differ(EDITED, (f"{place}, metric {name}: {fault}" for fault in faults))
            found[key] = score = claimed.get(key, np.nan)
            what = f"the {name} of {model}"
            if (metric := metrics[name]) is None:
                verdict.skip(what, "It is the study's own code, and was not run.")
            elif _lacks_probabilities(metric, held_out) and is_older and not np.isnan(score):
                verdict.skip(what, "Its release stored no probabilities.", is_needed=False)
            else:
                found[key] = _measured(metric, held_out, record.weighted, score)
                verdict.counts["rescored"] += not np.isnan(score)
    again = pd.DataFrame([(*key, value) for key, value in found.items()], columns=stored.columns)
    verdict.differ(EDITED, differences("folds", stored, again, _ROUNDING))


def _computable(stored: Metric, study: Study | None) -> Metric | None:
    """Give a manifest's metric its function, unless that is code which may not be run."""
    if study:
        built = {metric.name: metric for metric in study.metrics}[stored.name]
        if (built.formula, built.sign) != (stored.formula, stored.sign):
            raise ValueError(f"the manifest's {stored.label} is not the config's")
        return built
    if stored.formula in METRICS:
        return replace(stored, function=METRICS[stored.formula].function)
    # Any other but the user's own is one of scikit-learn's scorers.
    return None if stored.formula == "custom" else read_metric(stored.formula)


def _lacks_probabilities(metric: Metric, held_out: HeldOut) -> bool:
    return metric.needs == "probabilities" and held_out.prediction.probabilities is None


def _faults(held_out: HeldOut, rows: Any, study: Study | None, name: str) -> Iterator[str]:
    if not np.array_equal(np.sort(held_out.row), rows):
        yield "these are not the fold's rows"
    elif study:
        dataset = next(dataset for dataset in study.datasets if dataset.name == name)
        weights = 1 if dataset.weights is None else dataset.weights[held_out.row]
        if (held_out.row_weight != weights).any() or (held_out.y != dataset.y[held_out.row]).any():
            yield "the labels or weights are not the data's"


def _measured(metric: Metric, held_out: HeldOut, is_weighted: bool, claimed: float) -> float:
    """Return a fold's score. If it is known only within bounds, take the nearest to the claim."""
    prediction, classes = held_out.prediction, len(held_out.classes)
    versions, p = [prediction], prediction.probabilities
    if metric.needs == "probabilities" and classes == 2 and p is not None:
        shifted = ((p + np.array([shift, 0])).clip(0, 1) for shift in (-_COMPLEMENT, _COMPLEMENT))
        versions += [prediction.having(probability=values) for values in shifted]
    weights = held_out.row_weight if is_weighted else None
    measure = metric.for_labels(held_out.classes).measure
    found = [measure(held_out.y, version, weights, classes)[0] for version in versions]
    return found[0] if np.isnan(claimed) else np.clip(claimed, min(found), max(found))
