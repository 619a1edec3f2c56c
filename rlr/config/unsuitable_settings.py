"""Settings that do not suit a study's datasets, found before anything is fitted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlr.config.metrics import ASK_DIRECTION
from rlr.config.problems import Place, Problem
from rlr.config.reading import StudyDraft
from rlr.core.choosing.adjustment import unmet_need
from rlr.core.fitting.estimators import instantiate, parameters
from rlr.core.fitting.labels import by_position
from rlr.core.fitting.own_splits import unreachable_split
from rlr.core.fitting.weights import weights_fault
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.metrics import metrics_by_name
from rlr.core.study import Study
from rlr.data.columns.categories import as_number
from rlr.data.dataset import Dataset, Split
from rlr.data.target_types import TARGET_TYPES
from rlr.learners.wrapper import Wrapper
from rlr.messages.errors import did_you_mean
from rlr.models.monotone import LOSS_PARAMETERS, broken_by_loss, monotone_fault

# By name, then by kind of dataset.
Learners = dict[str, dict[str, Learner]]


def uncovered(draft: StudyDraft, datasets: list[Dataset], learners: Learners) -> Iterator[Problem]:
    """Find the datasets that no metric or model applies to, and the metrics that apply to none."""
    names = {dataset.kind: dataset.name for dataset in reversed(datasets)}
    for kind, name in names.items():
        target = TARGET_TYPES[kind]
        cause = f'none applies to "{name}", whose target was read as {target.noun}. Add one such as'
        if not any(metric.applies_to(kind) for metric in draft.metrics):
            yield Problem(("metrics",), f'{cause} {target.default_metrics[0]}, or set its "task".')
        if learners and not any(kind in by_kind for by_kind in learners.values()):
            yield Problem(("models",), f'{cause} linear, or set its "task".')
    for key, by_kind in draft.choosers.items():
        if isinstance(getattr(draft.spec, key), str) and not names.keys() & by_kind:
            yield Problem((key,), "this metric applies to none of the datasets. Name another.")


def unsuitable_settings(draft: StudyDraft, study: Study) -> Iterator[Problem]:
    yield from _unclear_metrics(draft, study)
    for name, by_kind in study.learners.items():
        for dataset in study.datasets:
            if learner := by_kind.get(dataset.kind):
                [estimator] = [v.estimator for v in draft.models[name] if v.learner is learner]
                yield from _missing_columns(name, learner, estimator, dataset)
                yield from _unsuitable_columns(name, learner, dataset)
                yield from _unsuitable_labels(name, learner, estimator, dataset)
                yield from _unsuitable_losses(name, learner, estimator)
                if isinstance(learner, BuiltInLearner):
                    yield from _unsuitable_monotone(draft, name, dataset)
                has_probabilities = _may_give_probabilities(learner, estimator)
                if fault := unmet_need(learner, dataset.kind, has_probabilities, has_scores=True):
                    yield Problem(("models", name, "threshold"), fault)
                for fault in filter(None, _unmet_by_model(study, learner, estimator, dataset)):
                    yield Problem(("models", name), fault)


def _unmet_by_model(
    study: Study, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[str]:
    """Yield what the dataset asks of the model, and the model cannot do."""
    rows = dataset.counted
    weights = dataset.relative_weights(rows)
    is_weighted = weights is not None and not np.allclose(weights, 1)
    if (is_weighted or dataset.exposure is not None) and (fault := weights_fault(estimator)):
        key = "weights" if dataset.exposure is None else "exposure"
        yield (
            f'it cannot use the {key} of "{dataset.name}", since {fault}. Leave out this model, '
            f'or the option "{key}".'
        )
    if dataset.blocks.unit != "row" and (part := unreachable_split(estimator, len(rows))):
        yield (
            f'its {part} would split the rows of "{dataset.name}" at random, across '
            f'{dataset.blocks.unit}s. Name it as the model, with any steps under "preprocess".'
        )
    # On an OpenML task only this model fails, so that the rest of a suite still runs.
    if dataset.test_rows or not dataset.official_splits:
        yield too_many_rows(study, learner, estimator, dataset, study.splits[dataset.name])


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


def ensemble_without_members(draft: StudyDraft, datasets: list[Dataset]) -> Iterator[Problem]:
    variants = [
        v for variants in draft.models.values() for v in variants if "classifier" in v.roles
    ]
    has_members = any(
        v.learner.calibrate or _may_give_probabilities(v.learner, v.estimator) for v in variants
    )
    if draft.ensemble and not has_members and any(dataset.classes for dataset in datasets):
        message = 'it averages probabilities, and no model gives any. Add "calibrate: true".'
        yield Problem(("ensemble",), message)


def _unclear_metrics(draft: StudyDraft, study: Study) -> Iterator[Problem]:
    targets = {"labels" if dataset.classes else "numbers" for dataset in study.datasets}
    for metric in draft.metrics:
        for target in targets.intersection(getattr(metric.function, "unclear_for", ())):
            cause = f"trying it on {target} did not show whether lower or higher is better"
            yield Problem(("metrics",), f'"{metric.label}": {cause}. {ASK_DIRECTION}')


def unsuitable_thresholds(draft: StudyDraft, learners: Learners) -> Iterator[Problem]:
    known = metrics_by_name(draft.metrics)
    of_labels = [key for key, metric in known.items() if metric.needs in ("labels", "predictions")]
    owners: dict[Place, dict[str, Learner]] = {("models", k): v for k, v in learners.items()}
    if draft.ensemble:
        owners["ensemble",] = {kind: draft.ensemble for v in learners.values() for kind in v}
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


def _unsuitable_columns(name: str, learner: Learner, dataset: Dataset) -> Iterator[Problem]:
    """Find what a model with no preprocessing cannot read. Only an alias is known not to."""
    if learner.preprocess != "none":
        return
    is_alias, takes_them = isinstance(learner, BuiltInLearner), learner.capabilities.categories
    if takes_them and not is_alias and dataset.schema.of_type("text"):
        message = "it would take each text as a category. Name it by its alias, such as rlr_energy."
        yield Problem(("models", name), message)
    for feature in dataset.schema.features if is_alias and not takes_them else ():
        has_words = np.isnan([as_number(category) for category in feature.categories or ()]).any()
        if has_words or dataset.X[feature.name].hasnans:
            held = "categories" if has_words else "missing values"
            cause = f'this model takes only numbers, and "{feature.name}" holds {held}'
            yield Problem(("models", name, "preprocess"), f"{cause}. Remove this key.")
            return


def _unsuitable_labels(
    name: str, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[Problem]:
    given = {"params": parameters(estimator), "grid": learner.grid, "space": learner.space}
    for section, values in given.items() if dataset.classes else ():
        for key, value in values.items():
            try:
                # A space's own dicts, such as {log: [1, 2]}, are not by class.
                if section != "space" or isinstance(value, list):
                    by_position(key, value, dataset.classes)
            except ValueError as error:
                yield Problem(("models", name, section, key), f'in "{dataset.name}", {error}')


def _unsuitable_losses(name: str, learner: Learner, estimator: Any) -> Iterator[Problem]:
    if not learner.capabilities.losses_without_monotone:
        return
    tuned = {**learner.grid, **learner.space}
    variants = [
        instantiate(estimator, {key: loss})
        for key in tuned.keys() & LOSS_PARAMETERS
        for loss in tuned[key]
    ]
    for fault in filter(None, map(broken_by_loss, variants or [estimator])):
        yield Problem(("models", name), fault)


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


def _unsuitable_monotone(draft: StudyDraft, name: str, dataset: Dataset) -> Iterator[Problem]:
    entry = (draft.spec.models or {}).get(name)
    if not entry or (signs := entry.params.get("monotone")) is None:
        return
    features, place = dataset.feature_names, ("models", name, "params", "monotone")
    categorical = [f.name for f in dataset.schema.features if f.categories is not None]
    if fault := monotone_fault(signs, categorical, len(dataset.classes)):
        yield Problem(place, f'in "{dataset.name}", {fault}')
        return
    for column in (column for column in signs if column not in features):
        hint = did_you_mean(column, features) or " Name a feature of every dataset."
        yield Problem(place, f'"{dataset.name}" has no feature "{column}".{hint}')
