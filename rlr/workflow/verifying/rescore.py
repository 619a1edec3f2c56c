"""Every stored score, computed again from the stored predictions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.metrics import read_metric
from rlr.config.plan import Plan
from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Prediction
from rlr.data.dataset import Dataset
from rlr.results.run import Run
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.topics.shared.predictions import parse
from rlr.wording import listed
from rlr.workflow.verifying.verdict import EDITED, Verdict

_ROUNDING = 1e-9
# Of two classes, only one probability is stored. The other is 1 − p to within single precision.
_COMPLEMENT = 2e-7
SCORE = ["dataset", "model", "repeat", "fold", "metric"]


def place_of(dataset: str, model: str, repeat: int, fold: int) -> str:
    return f"{model} on {dataset}, repeat {repeat}, fold {fold}"


class Rescorer:
    """Is given each model's predictions on each dataset, and ticks off the scores they explain."""

    def __init__(self, run: Run, verdict: Verdict) -> None:
        self._run, self._verdict = run, verdict
        keys = list(run.folds[SCORE].itertuples(index=False, name=None))
        self._scores = dict(zip(keys, run.folds["value"], strict=True))
        if len(self._scores) < len(keys):
            verdict.differences[EDITED].append("folds.csv has the same score twice")
        by_fold = run.splits.groupby(["dataset", "repeat", "fold"])["row"]
        self._test_rows = {fold: np.sort(rows) for fold, rows in by_fold}
        doubted = run.tasks[run.tasks["warnings"].str.contains("do not sum to one")]
        self._improper = set(zip(doubted["dataset"], doubted["model"], strict=True))

    def rescore(self, dataset: str, model: str, rows: pd.DataFrame, plan: Plan | None) -> None:
        """With a plan, its own metrics are used, and the labels are compared with its data."""
        manifest, verdict = self._run.manifest, self._verdict
        record, learner = manifest.datasets[dataset], manifest.models[model].learner
        stored = {metric.name: metric for metric in manifest.tuning_metrics}

        def contradiction(text: str) -> None:
            verdict.differences[EDITED].append(text)
            verdict.edited.add((dataset, learner))

        for (name, kind), part in rows.groupby(["metric", "score_kind"], sort=False):
            held_out, metric = parse(part, record), _runnable(stored[name], plan)
            if plan and not _has_the_labels(held_out, _dataset(plan, dataset)):
                contradiction(f"{model} on {dataset}: the labels or weights are not the data's")
            reason = "" if metric else "The metric is the study's own code, which was not run."
            if (
                metric
                and metric.needs == "probabilities"
                and held_out.prediction.probabilities is None
            ):
                reason = "" if kind else "Its release stored no probabilities."
            if metric and metric.needs == "probabilities" and (dataset, learner) in self._improper:
                reason = "Its probabilities do not sum to one, and only one class's are stored."
            if reason:
                left = verdict.uncheckable if metric else verdict.unchecked
                left[reason].append(f"the {stored[name].label} of {model}")
            folds = part[["repeat", "fold"]].to_numpy()
            for at in positions_by_code(held_out.split):
                repeat, fold = folds[at[0]].tolist()
                place = f"{place_of(dataset, model, repeat, fold)}: {stored[name].label}"
                score = self._scores.pop((dataset, model, repeat, fold, name), np.nan)
                test_rows = self._test_rows.get((dataset, repeat, fold), ())
                if not np.array_equal(np.sort(held_out.row[at]), test_rows):
                    contradiction(f"{place} is not of the fold's rows")
                elif metric and not reason:
                    verdict.counts["rescored"] += not np.isnan(score)
                    found = _measured(
                        metric.for_labels(held_out.classes), held_out, at, record.weighted
                    )
                    if not _agrees(score, found):
                        contradiction(
                            f"{place} is {score:.10g}, but its predictions give {found[0]:.10g}"
                        )

    def account_for_the_rest(self, fitted: Collection[tuple[str, str]]) -> None:
        """Report the scores that no predictions explained, and the folds that have no score."""
        manifest, verdict = self._run.manifest, self._verdict
        learners: Mapping[Any, str] = {k: record.learner for k, record in manifest.models.items()}
        for (dataset, model, repeat, fold, metric), score in self._scores.items():
            if np.isnan(score):
                continue
            if (dataset, learners.get(model)) in fitted:
                place = place_of(dataset, model, repeat, fold)
                verdict.differences[EDITED].append(f"{place}: {metric} has no predictions")
            else:
                own = manifest.config.get("own", [model])
                is_baseline = model not in own or manifest.models[model].is_published
                left = verdict.uncheckable if is_baseline else verdict.unchecked
                left["The folder has their scores alone, with no predictions."].append(model)
        cells = self._run.folds.groupby(["dataset", "model", "metric"], sort=False).size()
        expected = pd.Series([dataset for dataset, _, _ in self._test_rows]).value_counts()
        for (dataset, model, metric), count in cells.items():
            if (dataset, learners.get(model)) in fitted and count != expected.get(dataset):
                text = (
                    f"{model} on {dataset}: {metric} has {count} folds, not {expected.get(dataset)}"
                )
                verdict.differences[EDITED].append(text)
        if lost := set(fitted) - {
            (dataset, learners.get(model)) for dataset, model, _ in cells.index
        }:
            names = listed(sorted(f"{learner} on {dataset}" for dataset, learner in lost), most=4)
            verdict.differences[EDITED].append(f"the scores of {names} are gone")


def _runnable(metric: Metric, plan: Plan | None) -> Metric | None:
    if metric.formula in METRICS:
        return replace(metric, function=METRICS[metric.formula].function)
    if metric.formula != "custom":  # One of scikit-learn's scorers.
        return read_metric(metric.formula, (), [])
    return next((m for m in plan.study.metrics if m.name == metric.name), None) if plan else None


def _dataset(plan: Plan, name: str) -> Dataset:
    return next(dataset for dataset in plan.study.datasets if dataset.name == name)


def _has_the_labels(held_out: HeldOut, dataset: Dataset) -> bool:
    weights = dataset.weights_at(rows := held_out.row.clip(0, len(dataset.y) - 1))
    are_weighted_alike = (held_out.row_weight == (1 if weights is None else weights)).all()
    return bool(are_weighted_alike and (held_out.y == dataset.y[rows]).all())


def _measured(metric: Metric, held_out: HeldOut, at: Any, is_weighted: bool) -> list[float]:
    """Return a fold's score and, if it rests on a probability that is not stored, its bounds."""
    prediction, classes = held_out.prediction.rows(at), len(held_out.classes)
    versions: list[Prediction] = [prediction]
    if (
        metric.needs == "probabilities"
        and classes == 2
        and (p := prediction.probabilities) is not None
    ):
        shifted = ((p + np.array([shift, 0])).clip(0, 1) for shift in (-_COMPLEMENT, _COMPLEMENT))
        versions += [prediction.having(probability=values) for values in shifted]
    weights = held_out.row_weight[at] if is_weighted else None
    return [metric.measure(held_out.y[at], version, weights, classes)[0] for version in versions]


def _agrees(score: float, found: list[float]) -> bool:
    nearest = np.clip(score, min(found), max(found)) if not np.isnan(score) else found[0]
    return bool(np.isclose(score, nearest, rtol=_ROUNDING, atol=1e-15, equal_nan=True))
