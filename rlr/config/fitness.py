"""Settings that do not suit a study's datasets, found before anything is fitted."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlr.config.metrics import ASK_DIRECTION
from rlr.config.problems import Problem
from rlr.config.reading import Config
from rlr.core.choosing.adjustment import unmet_need
from rlr.core.fitting.estimators import instantiate
from rlr.core.learner import Learner
from rlr.core.metrics import METRICS
from rlr.core.study import Study
from rlr.data.dataset import Dataset, Split
from rlr.data.target_types import TARGET_TYPES
from rlr.errors import did_you_mean
from rlr.learners.wrapper import Wrapper

# By name, then by kind of dataset.
Learners = dict[str, dict[str, Learner]]


def uncovered(config: Config, datasets: list[Dataset], learners: Learners) -> Iterator[Problem]:
    """Find the datasets that no metric or model applies to, and the metrics that apply to none."""
    names = {dataset.kind: dataset.name for dataset in reversed(datasets)}
    for kind, name in names.items():
        target = TARGET_TYPES[kind]
        cause = f'none applies to "{name}", whose target was read as {target.noun}. Add one such as'
        if not any(metric.applies_to(kind) for metric in config.metrics):
            yield Problem(("metrics",), f'{cause} {target.default_metrics[0]}, or set its "task".')
        if learners and not any(kind in by_kind for by_kind in learners.values()):
            yield Problem(("models",), f'{cause} linear, or set its "task".')
    for key, by_kind in config.choosers.items():
        if isinstance(getattr(config.settings, key), str) and not names.keys() & by_kind:
            yield Problem((key,), "this metric applies to none of the datasets. Name another.")


def unfit_settings(config: Config, study: Study) -> Iterator[Problem]:
    yield from _unclear_metrics(config, study)
    for name, by_kind in study.learners.items():
        for dataset in study.datasets:
            if learner := by_kind.get(dataset.kind):
                [estimator] = [v.estimator for v in config.models[name] if v.learner is learner]
                yield from _missing_outputs(name, learner, estimator, dataset)
                yield from _missing_columns(name, learner, estimator, dataset)
                # On an OpenML task only this model fails, so that the rest of a suite still runs.
                if dataset.test_rows or not dataset.official_splits:
                    splits = study.splits[dataset.name]
                    if fault := too_many_rows(study, learner, estimator, dataset, splits):
                        yield Problem(("models", name), fault)


def too_many_rows(
    study: Study, learner: Learner, estimator: Any, dataset: Dataset, splits: Sequence[Split]
) -> str:
    """Say why a model, or its class, cannot be trained on these splits, if it cannot."""
    if (most := getattr(estimator, "_most_rows", None)) is None:
        return ""
    rows = max((split.training_rows(len(dataset.y)) for split in splits), key=len)
    if learner.is_bagged(study.bagging):
        rows = max((train for train, _ in study.resampling.inner_splits(dataset, rows)), key=len)
    if len(rows) <= most:
        return ""
    return (
        f"it takes at most {most:,} training rows, and would get {len(rows):,} of "
        f'"{dataset.name}". Use rlr_energy, which has no limit, or a sample of the rows.'
    )


def _unclear_metrics(config: Config, study: Study) -> Iterator[Problem]:
    targets = {"labels" if dataset.classes else "numbers" for dataset in study.datasets}
    for metric in config.metrics:
        for target in targets.intersection(getattr(metric.function, "unclear_for", ())):
            cause = f"trying it on {target} did not show whether lower or higher is better"
            yield Problem(("metrics",), f'"{metric.label}": {cause}. {ASK_DIRECTION}')


def unfit_thresholds(config: Config, learners: Learners) -> Iterator[Problem]:
    known = {**METRICS, **{metric.name.lower(): metric for metric in config.metrics}}
    of_labels = [key for key, metric in known.items() if metric.needs in ("labels", "predictions")]
    for name, by_kind in learners.items():
        place, threshold = ("models", name, "threshold"), next(iter(by_kind.values())).threshold
        if threshold and not any(learner.cuts(kind) for kind, learner in by_kind.items()):
            yield Problem(place, "a threshold is for two classes, which no dataset has. Remove it.")
        elif threshold and threshold.get("metric", of_labels[0]).lower() not in of_labels:
            yield Problem(place, f"name a metric of predicted labels: {', '.join(of_labels)}.")


def _missing_outputs(
    name: str, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[Problem]:
    # Tuning or fitting may give a model `predict_proba`. If so, its tasks check this instead.
    is_settled = hasattr(estimator, "decision_function") and not any(
        name.endswith(("probability", "loss")) for name in (*learner.grid, *learner.space)
    )
    has_probabilities = hasattr(estimator, "predict_proba") or not is_settled
    if fault := unmet_need(learner, dataset.kind, has_probabilities, has_scores=True):
        yield Problem(("models", name, "threshold"), fault)


def _missing_columns(
    name: str, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[Problem]:
    if not isinstance(estimator, Wrapper) or learner.preprocess != "none":
        return
    for key in estimator.of_columns:
        for section in ("params", "grid"):
            given = getattr(learner, section).get(key)
            for value in given or () if section == "grid" else [given]:
                for column in instantiate(learner.model, {key: value}).named_columns():
                    if column not in (features := dataset.feature_names):
                        hint = did_you_mean(column, features) or " Name a feature of every dataset."
                        message = f'"{dataset.name}" has no feature "{column}".{hint}'
                        yield Problem(("models", name, section, key), message)
