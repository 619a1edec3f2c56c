"""What would fail on these datasets, or go wrong in silence, found before anything is fitted."""

from collections.abc import Iterator
from typing import Any

from rlr.config.metrics import ASK_DIRECTION
from rlr.config.problems import Problem
from rlr.config.reading import Config
from rlr.core.choosing.adjustment import unmet_need
from rlr.core.fitting.estimators import instantiate
from rlr.core.learner import Learner
from rlr.core.metrics import METRICS
from rlr.core.study import Study
from rlr.data.dataset import Dataset, Rows
from rlr.errors import did_you_mean
from rlr.learners.wrapper import Wrapper


def unfit_settings(config: Config, study: Study) -> Iterator[Problem]:
    yield from _unclear_metrics(config, study)
    for name, by_kind in study.learners.items():
        for dataset in study.datasets:
            if learner := by_kind.get(dataset.kind):
                [estimator] = [v.estimator for v in config.models[name] if v.learner is learner]
                yield from _missing_outputs(name, learner, estimator, dataset)
                yield from _missing_columns(name, learner, estimator, dataset)
                # In a suite's task it costs only this model, as a table too wide to encode does.
                if dataset.test_rows or not dataset.official_splits:
                    splits = study.splits[dataset.name]
                    rows = max((own.training_rows(len(dataset.y)) for own in splits), key=len)
                    if fault := too_many_rows(study, estimator, dataset, rows):
                        yield Problem(("models", name), fault)


def too_many_rows(study: Study, estimator: Any, dataset: Dataset, rows: Rows) -> str:
    """Say why a model, or its class, cannot be trained on these rows, if it cannot."""
    if (most := getattr(estimator, "_most_rows", None)) is None:
        return ""
    if study.bagging:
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


def unfit_thresholds(config: Config, learners: dict[str, dict[str, Learner]]) -> Iterator[Problem]:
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
    # A tuned parameter may add probabilities, and so may fitting. Such a model's tasks find out.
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
