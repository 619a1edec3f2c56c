"""Settings that do not suit a study's datasets, found before anything is fitted."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlr.config.metrics import ASK_DIRECTION
from rlr.config.problems import Place, Problem
from rlr.config.reading import Config
from rlr.core.choosing.adjustment import unmet_need
from rlr.core.fitting.estimators import instantiate, path_of
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.metrics import metrics_by_name
from rlr.core.study import Study
from rlr.data.dataset import Dataset, Split
from rlr.data.target_types import TARGET_TYPES
from rlr.learners.wrapper import Wrapper
from rlr.messages.errors import did_you_mean
from rlr.models.monotone import MONOTONE, monotone_fault
from rlr.models.paper.classifier import RLRClassifier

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
                if isinstance(learner, BuiltInLearner):
                    yield from _unfit_monotone(config, name, dataset)
                elif dataset.schema.of_type("text") and _is_bare_energy_rlr(learner):
                    message = "it would take each text as a category. Name the alias rlr_energy."
                    yield Problem(("models", name), message)
                # On an OpenML task only this model fails, so that the rest of a suite still runs.
                if dataset.test_rows or not dataset.official_splits:
                    splits = study.splits[dataset.name]
                    if fault := too_many_rows(study, learner, estimator, dataset, splits):
                        yield Problem(("models", name), fault)


def _is_bare_energy_rlr(learner: Learner) -> bool:
    return learner.preprocess == "none" and path_of(learner.model).startswith(
        ("rlr.Energy", "rlr.models.energy")
    )


def too_many_rows(
    study: Study, learner: Learner, estimator: Any, dataset: Dataset, splits: Sequence[Split]
) -> str:
    """Say why a model, or its class, cannot be trained on these splits, if it cannot."""
    if (most := learner.capabilities.most_rows) is None:
        return ""
    rows = max((split.training_rows(len(dataset.y)) for split in splits), key=len)
    if learner.is_bagged(study.bagging):
        inner = study.resampling.for_bag(learner.bagging).inner_splits(dataset, rows)
        rows = max((train for train, _ in inner), key=len)
    if len(rows) <= most:
        return ""
    return (
        f"it takes at most {most:,} training rows, and would get {len(rows):,} of "
        f'"{dataset.name}". Use rlr_energy, which has no limit, or a sample of the rows.'
    )


def ensemble_without_members(config: Config, datasets: list[Dataset]) -> Iterator[Problem]:
    variants = [
        v for variants in config.models.values() for v in variants if "classifier" in v.roles
    ]
    has_members = any(
        v.learner.calibrate or _may_give_probabilities(v.learner, v.estimator) for v in variants
    )
    if config.ensemble and not has_members and any(dataset.classes for dataset in datasets):
        message = 'it averages probabilities, and no model gives any. Add "calibrate: true".'
        yield Problem(("ensemble",), message)


def _unclear_metrics(config: Config, study: Study) -> Iterator[Problem]:
    targets = {"labels" if dataset.classes else "numbers" for dataset in study.datasets}
    for metric in config.metrics:
        for target in targets.intersection(getattr(metric.function, "unclear_for", ())):
            cause = f"trying it on {target} did not show whether lower or higher is better"
            yield Problem(("metrics",), f'"{metric.label}": {cause}. {ASK_DIRECTION}')


def unfit_thresholds(config: Config, learners: Learners) -> Iterator[Problem]:
    known = metrics_by_name(config.metrics)
    of_labels = [key for key, metric in known.items() if metric.needs in ("labels", "predictions")]
    owners: dict[Place, dict[str, Learner]] = {("models", k): v for k, v in learners.items()}
    if config.ensemble:
        owners["ensemble",] = {kind: config.ensemble for v in learners.values() for kind in v}
    for owner, by_kind in owners.items():
        place, threshold = (*owner, "threshold"), next(iter(by_kind.values())).threshold
        if threshold and not any(learner.cuts(kind) for kind, learner in by_kind.items()):
            yield Problem(place, "a threshold is for two classes, which no dataset has. Remove it.")
        elif threshold and threshold.get("metric", of_labels[0]).lower() not in of_labels:
            yield Problem(place, f"name a metric of predicted labels: {', '.join(of_labels)}.")


def _may_give_probabilities(learner: Learner, estimator: Any) -> bool:
    # Tuning or fitting may give a model `predict_proba`. If so, its tasks check this instead.
    is_settled = hasattr(estimator, "decision_function") and not any(
        name.endswith(("probability", "loss")) for name in (*learner.grid, *learner.space)
    )
    return hasattr(estimator, "predict_proba") or not is_settled


def _missing_outputs(
    name: str, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[Problem]:
    has_probabilities = _may_give_probabilities(learner, estimator)
    if fault := unmet_need(learner, dataset.kind, has_probabilities, has_scores=True):
        yield Problem(("models", name, "threshold"), fault)
    cut = learner.threshold.get("probability", 0.5) if learner.cuts(dataset.kind) else 0.5
    if cut != 0.5 and isinstance(estimator, RLRClassifier) and not learner.calibrate:
        message = (
            "this model's probabilities crowd around 0.5, so nearly every row would fall on one "
            'side. Add "calibrate: true".'
        )
        yield Problem(("models", name, "threshold"), message)


def _missing_columns(
    name: str, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[Problem]:
    if not isinstance(estimator, Wrapper) or learner.preprocess != "none":
        return
    for section in ("params", "grid"):
        for key, given in getattr(learner, section).items():
            if estimator.synonyms.get(key, key) not in estimator.of_columns:
                continue
            for value in given if section == "grid" else [given]:
                for column in instantiate(learner.model, {key: value}).named_columns():
                    if column not in (features := dataset.feature_names):
                        hint = did_you_mean(column, features) or " Name a feature of every dataset."
                        message = f'"{dataset.name}" has no feature "{column}".{hint}'
                        yield Problem(("models", name, section, key), message)


def _unfit_monotone(config: Config, name: str, dataset: Dataset) -> Iterator[Problem]:
    entry = (config.settings.models or {}).get(name)
    if not entry or (signs := entry.params.get("monotone")) is None:
        return
    features, place = dataset.feature_names, ("models", name, "params", "monotone")
    categorical = [f.name for f in dataset.schema.features if f.categories is not None]
    if not MONOTONE.accepts(signs):
        yield Problem(place, f"must be {MONOTONE.phrases[0]}, as in {{age: 1}}.")
        return
    for column in (column for column in signs if column not in features):
        hint = did_you_mean(column, features) or " Name a feature of every dataset."
        yield Problem(place, f'"{dataset.name}" has no feature "{column}".{hint}')
    if fault := monotone_fault(signs, categorical, len(dataset.classes)):
        yield Problem(place, f'in "{dataset.name}", {fault}')
