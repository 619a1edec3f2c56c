"""Settings that do not suit a study's datasets, found before anything is fitted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlr.config.metrics import ASK_DIRECTION, Choosers
from rlr.config.models import estimator_of
from rlr.config.problems import Place, Problem
from rlr.core.choosing.adjustment import unmet_need
from rlr.core.fitting.estimators import instantiate, parameters
from rlr.core.fitting.labels import by_position
from rlr.core.fitting.own_splits import unreachable_split
from rlr.core.fitting.weights import weights_fault
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.metrics import metrics_by_name
from rlr.core.spec import ModelSpec, Spec
from rlr.core.study import Study
from rlr.data.columns.categories import as_number
from rlr.data.dataset import Dataset, Split
from rlr.data.target_types import TARGET_TYPES
from rlr.learners.wrapper import Wrapper
from rlr.messages.errors import did_you_mean
from rlr.models.monotone import LOSS_PARAMETERS, broken_by_loss, monotone_fault


def uncovered(spec: Spec, study: Study, choosers: Choosers) -> Iterator[Problem]:
    """Find the datasets that no metric or model applies to, and the choices that apply to none."""
    names = {dataset.kind: dataset.name for dataset in reversed(study.datasets)}
    for kind, name in names.items():
        target = TARGET_TYPES[kind]
        cause = f'none applies to "{name}", whose target was read as {target.noun}. Add one such as'
        if not any(metric.applies_to(kind) for metric in study.metrics):
            yield Problem(("metrics",), f'{cause} {target.default_metrics[0]}, or set its "task".')
        if not any(kind in by_kind for by_kind in study.learners.values()):
            yield Problem(("models",), f'{cause} linear, or set its "task".')
    for key, by_kind in choosers.items():
        if isinstance(getattr(spec, key), str) and not names.keys() & by_kind:
            yield Problem((key,), "this metric applies to none of the datasets. Name another.")

    known = metrics_by_name(study.metrics)
    of_labels = [key for key, metric in known.items() if metric.needs in ("labels", "predictions")]
    owners: dict[Place, Any] = {("models", name): v for name, v in study.learners.items()}
    if study.ensemble:
        owners["ensemble",] = dict.fromkeys(names, study.ensemble)
    for owner, by_kind in owners.items():
        place, threshold = (*owner, "threshold"), next(iter(by_kind.values())).threshold
        if threshold and not any(learner.cuts(kind) for kind, learner in by_kind.items()):
            yield Problem(place, "a threshold is for two classes, which no dataset has. Remove it.")
        elif threshold and threshold.get("metric", of_labels[0]).lower() not in of_labels:
            yield Problem(place, f"name a metric of predicted labels: {', '.join(of_labels)}.")

    by_kinds = study.learners.values() if study.ensemble else ()
    members = [v for by_kind in by_kinds for k, v in by_kind.items() if TARGET_TYPES[k].has_classes]
    if members and not any(v.calibrate or _has_probabilities(v, estimator_of(v)) for v in members):
        message = 'it averages probabilities, and no model gives any. Add "calibrate: true".'
        yield Problem(("ensemble",), message)


def unsuitable_settings(spec: Spec, study: Study) -> Iterator[Problem]:
    targets = {"labels" if dataset.classes else "numbers" for dataset in study.datasets}
    for metric in study.metrics:
        for target in targets.intersection(getattr(metric.function, "unclear_for", ())):
            cause = f"trying it on {target} did not show whether lower or higher is better"
            yield Problem(("metrics",), f'"{metric.label}": {cause}. {ASK_DIRECTION}')
    for name, by_kind in study.learners.items():
        estimators = {learner: estimator_of(learner) for learner in set(by_kind.values())}
        for dataset in (dataset for dataset in study.datasets if dataset.kind in by_kind):
            estimator = estimators[learner := by_kind[dataset.kind]]
            faults = [
                *(((), fault) for fault in _unmet_needs(study, learner, estimator, dataset)),
                *_unreadable_columns(learner, dataset),
                *_unsuitable_parameters((spec.models or {})[name], learner, estimator, dataset),
            ]
            has_probabilities = _has_probabilities(learner, estimator)
            fault = unmet_need(learner, dataset.kind, has_probabilities, has_scores=True)
            faults.append((("threshold",), fault))
            yield from (Problem(("models", name, *at), fault) for at, fault in faults if fault)


def _unmet_needs(study: Study, learner: Learner, estimator: Any, dataset: Dataset) -> Iterator[str]:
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
        yield too_many_rows(study, learner, dataset, study.splits[dataset.name])


def too_many_rows(study: Study, learner: Learner, dataset: Dataset, splits: Sequence[Split]) -> str:
    """Say why a model cannot be trained on these splits, if it cannot."""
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


def _has_probabilities(learner: Learner, estimator: Any) -> bool:
    # Tuning or fitting may give a model `predict_proba`. If so, its tasks check this instead.
    is_settled = hasattr(estimator, "decision_function") and not any(
        name.endswith(("probability", "loss")) for name in (*learner.grid, *learner.space)
    )
    return hasattr(estimator, "predict_proba") or not is_settled


def _unreadable_columns(learner: Learner, dataset: Dataset) -> Iterator[tuple[Place, str]]:
    """Find what a model with no preprocessing cannot read. Only an alias is known not to."""
    if learner.preprocess != "none":
        return
    is_alias, takes_them = isinstance(learner, BuiltInLearner), learner.capabilities.categories
    if takes_them and not is_alias and dataset.schema.of_type("text"):
        yield (), "it would take each text as a category. Name it by its alias, such as rlr_energy."
    for feature in dataset.schema.features if is_alias and not takes_them else ():
        has_words = np.isnan([as_number(category) for category in feature.categories or ()]).any()
        if has_words or dataset.X[feature.name].hasnans:
            held = "categories" if has_words else "missing values"
            cause = f'this model takes only numbers, and "{feature.name}" holds {held}'
            yield ("preprocess",), f"{cause}. Remove this key."
            return


def _unsuitable_parameters(
    entry: ModelSpec, learner: Learner, estimator: Any, dataset: Dataset
) -> Iterator[tuple[Place, str]]:
    """Check the parameters that name the dataset's classes or columns, and monotone's loss."""
    given = {("params", key): [value] for key, value in parameters(estimator).items()}
    given |= {("grid", key): axis for key, axis in learner.grid.items()}
    given |= {("space", key): axis for key, axis in learner.space.items() if isinstance(axis, list)}
    columns: dict[Place, Any] = {}
    if isinstance(learner, BuiltInLearner) and (signs := entry.params.get("monotone")) is not None:
        categorical = [f.name for f in dataset.schema.features if f.categories is not None]
        if fault := monotone_fault(signs, categorical, len(dataset.classes)):
            yield ("params", "monotone"), f'in "{dataset.name}", {fault}'
            return
        columns["params", "monotone"] = signs
    gets_names = isinstance(estimator, Wrapper) and learner.preprocess == "none"
    for (section, key), values in given.items():
        try:
            for value in values if dataset.classes else ():
                by_position(key, value, dataset.classes)
        except ValueError as error:
            yield (section, key), f'in "{dataset.name}", {error}'
        if gets_names and estimator.synonyms.get(key, key) in estimator.of_columns:
            variants = (instantiate(learner.model, {key: value}) for value in values)
            columns[section, key] = [name for each in variants for name in each.named_columns()]
        if key in LOSS_PARAMETERS and learner.capabilities.losses_without_monotone:
            yield from (((), broken_by_loss(instantiate(estimator, {key: v}))) for v in values)
    for place, names in columns.items():
        for name in (name for name in names if name not in dataset.feature_names):
            hint = did_you_mean(name, dataset.feature_names) or " Name a feature of every dataset."
            yield place, f'"{dataset.name}" has no feature "{name}".{hint}'
