"""Every stored score, computed again from the stored predictions."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.metrics import read_metric
from rlr.core.metrics import METRICS, Metric
from rlr.core.study import Study
from rlr.results.run import Run
from rlr.results.schema import MEAN_SCORE, SCORE
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.topics.shared.predictions import parse
from rlr.workflow.verifying.verdict import EDITED, Verdict

_ROUNDING = 1e-9
# Of two classes, only one probability is stored. The other is 1 − p to within single precision.
_COMPLEMENT = 2e-7


def place_of(dataset: str, model: str, repeat: int, fold: int) -> str:
    return f"{model} on {dataset}, repeat {repeat}, fold {fold}"


class Rescorer:
    """Is given each model's predictions on each dataset, and ticks off the scores they explain."""

    def __init__(self, run: Run, verdict: Verdict) -> None:
        self._run, self.verdict = run, verdict
        self._learners = {name: record.learner for name, record in run.manifest.models.items()}
        self._metrics = {metric.name: metric for metric in run.manifest.tuning_metrics}
        self._has_scores = set(run.folds.dropna(subset="value").value_counts(MEAN_SCORE).index)
        keys = run.folds[SCORE].itertuples(index=False, name=None)
        self._scores = dict(zip(keys, run.folds["value"], strict=True))
        by_fold = run.splits.groupby(["dataset", "repeat", "fold"])["row"]
        self._test_rows = {fold: np.sort(rows) for fold, rows in by_fold}

    def rescore(self, dataset: str, model: str, rows: pd.DataFrame, study: Study | None) -> None:
        """With a study, its own metrics are used, and the labels are compared with its data."""
        for _, alike in rows.groupby(["metric", "score_kind"], sort=False):
            for text in self._contradictions(dataset, model, alike, study):
                self.verdict.differences[EDITED].append(text)

    def _contradictions(
        self, dataset: str, model: str, rows: pd.DataFrame, study: Study | None
    ) -> Iterator[str]:
        record, verdict = self._run.manifest.datasets[dataset], self.verdict
        stored, held_out = self._metrics[rows["metric"].iloc[0]], parse(rows, record)
        built = {m.name: m for m in study.metrics}.get(stored.name) if study else None
        if study and not _has_the_labels(held_out, study, dataset):
            yield f"{model} on {dataset}: the labels or weights are not the data's"
        if built and (built.formula, built.sign) != (stored.formula, stored.sign):
            yield f"the manifest's {stored.label} is not the config's"
        metric, name = built or _built_in(stored), f"the {stored.label} of {model}"
        if metric is None:
            verdict.unchecked["The metric is the study's own code, which was not run."].append(name)
        elif self._lacks_probabilities(metric, (dataset, model), rows["score_kind"].iloc[0]):
            verdict.uncheckable["Its release stored no probabilities."].append(name)
            metric = None
        folds = rows[["repeat", "fold"]].to_numpy()
        for at in positions_by_code(held_out.split):
            repeat, fold = folds[at[0]].tolist()
            place = f"{place_of(dataset, model, repeat, fold)}: {stored.label}"
            score = self._scores.pop((dataset, model, repeat, fold, stored.name), np.nan)
            test_rows = self._test_rows.get((dataset, repeat, fold), ())
            if not np.array_equal(np.sort(held_out.row[at]), test_rows):
                yield f"{place} is not of the fold's rows"
            elif metric:
                verdict.counts["rescored"] += not np.isnan(score)
                if not _agrees(score, found := _measured(metric, held_out, at, record.weighted)):
                    yield f"{place} is {score:.10g}, but its predictions give {found[0]:.10g}"

    def _lacks_probabilities(self, metric: Metric, cell: tuple[str, str], score_kind: str) -> bool:
        """Format 1 stored none, and so has a score where its predictions give none."""
        has_score = (*cell, metric.name) in self._has_scores
        return metric.needs == "probabilities" and not score_kind and has_score

    def account_for_the_rest(self, fitted: Collection[tuple[str, str]]) -> None:
        """Report the scores that no predictions explained, and the folds that have no score."""
        manifest, verdict, found = self._run.manifest, self.verdict, []
        for (dataset, model, repeat, fold, metric), score in self._scores.items():
            if np.isnan(score):
                continue
            if (dataset, self._learners[model]) in fitted:
                found += [f"{place_of(dataset, model, repeat, fold)}: {metric} has no predictions"]
            else:
                is_own = model in (manifest.own or [model])
                is_baseline = not is_own or manifest.models[model].is_published
                left = verdict.uncheckable if is_baseline else verdict.unchecked
                left["The folder has their scores alone, with no predictions."].append(model)
        splits, lost = Counter(dataset for dataset, _, _ in self._test_rows), set(fitted)
        for (dataset, model, metric), count in self._run.folds.value_counts(MEAN_SCORE).items():
            lost.discard(cell := (dataset, self._learners[model]))
            if cell in fitted and count != splits[dataset]:
                found += [f"{model} on {dataset}: {metric} has {count} of {splits[dataset]} folds"]
        found += [f"the scores of {name} on {dataset} are gone" for dataset, name in sorted(lost)]
        for text in found:
            verdict.differences[EDITED].append(text)


def _built_in(metric: Metric) -> Metric | None:
    if metric.formula in METRICS:
        return replace(metric, function=METRICS[metric.formula].function)
    # Any other but the user's own is one of scikit-learn's scorers.
    return None if metric.formula == "custom" else read_metric(metric.formula, (), [])


def _has_the_labels(held_out: HeldOut, study: Study, name: str) -> bool:
    dataset = next(dataset for dataset in study.datasets if dataset.name == name)
    weights = dataset.weights_at(rows := held_out.row.clip(0, len(dataset.y) - 1))
    are_weighted_alike = (held_out.row_weight == (1 if weights is None else weights)).all()
    return bool(are_weighted_alike and (held_out.y == dataset.y[rows]).all())


def _measured(metric: Metric, held_out: HeldOut, at: Any, is_weighted: bool) -> list[float]:
    """Return a fold's score and, if it rests on a probability that is not stored, its bounds."""
    prediction, classes = held_out.prediction.rows(at), len(held_out.classes)
    versions, p = [prediction], prediction.probabilities
    if metric.needs == "probabilities" and classes == 2 and p is not None:
        shifted = ((p + np.array([shift, 0])).clip(0, 1) for shift in (-_COMPLEMENT, _COMPLEMENT))
        versions += [prediction.having(probability=values) for values in shifted]
    weights = held_out.row_weight[at] if is_weighted else None
    measure = metric.for_labels(held_out.classes).measure
    return [measure(held_out.y[at], version, weights, classes)[0] for version in versions]


def _agrees(score: float, found: list[float]) -> bool:
    nearest = np.clip(score, min(found), max(found)) if not np.isnan(score) else found[0]
    return bool(np.isclose(score, nearest, rtol=_ROUNDING, atol=1e-15, equal_nan=True))
