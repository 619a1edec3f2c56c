"""Warnings of the settings that have nothing to act on in a study. No score is wrong for them."""

from collections.abc import Iterator

from rlr.config.config import Config
from rlr.config.datasets import uses_inner_folds
from rlr.config.problems import Place, Problem
from rlr.core.scorers import UserCall
from rlr.core.spec import CrossValidation, Spec
from rlr.core.study import Study
from rlr.data.columns.categories import same_value
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.wording import listed


def unused_settings(config: Config, spec: Spec, study: Study) -> list[Problem]:
    causes = [*_of_the_study(spec, study), *_of_splits(spec, study), *_of_models(spec, study)]
    return [
        Problem(place, f"this does nothing, since {cause}.", code="no_effect")
        for place, cause in causes
        if config.values.get(str(place[0])) is not None and place[0] not in config.implied
    ] + list(_labels_unlike_positions(study))


def _of_the_study(spec: Spec, study: Study) -> Iterator[tuple[Place, str]]:
    is_tuned = any(v.n_candidates > 1 for kinds in study.learners.values() for v in kinds.values())
    # Without tuning, `select_by` still ranks if it is given by kind, and must match the baselines'.
    # It also chooses the ensemble's weights.
    selects = isinstance(spec.select_by, str) and not (spec.baselines or study.ensemble)
    for key in ("regimes", "optimism", *["select_by"] * selects):
        if getattr(spec, key) and not is_tuned:
            yield (key,), "no model has a grid or a search"
    for at, size in enumerate(spec.sizes):
        if not any(study.rows_for(size, dataset) for dataset in study.datasets):
            yield ("sizes", at), f"no dataset's folds can train on {size:g} rows"
    if spec.interval and all(dataset.classes for dataset in study.datasets):
        yield ("interval",), "no dataset is for regression"
    if study.ensemble and sum(map(len, map(study.columns, study.learners))) < 2:
        yield ("ensemble",), "there is only one model"
    is_one_score = len(study.datasets) + len(study.learners) < 3 and not spec.baselines
    if spec.contenders and is_one_score:
        yield ("contenders",), "there is nothing to compare"
    if all(dataset.weights is None for dataset in study.datasets):
        for at, entry in enumerate(spec.datasets):
            if entry.weights_are_counts:
                yield ("datasets", at, "weights_are_counts"), 'the dataset has no "weights"'


def _of_splits(spec: Spec, study: Study) -> Iterator[tuple[Place, str]]:
    cv, causes = spec.cv, {}
    learners = [pair for by_kind in study.learners.values() for pair in by_kind.items()]
    has_inner_folds = uses_inner_folds(study, learners)
    if cv.outer is not None:
        causes["folds"] = '"outer" makes the folds'
    if cv.inner is not None:
        causes["inner_folds"] = '"inner" makes the inner folds'
    if not has_inner_folds:
        causes["inner_folds"] = "no model is tuned, bagged, calibrated or cut in inner folds"
        if not any(learner.capabilities.stops_early for _, learner in learners):
            causes["inner"] = causes["inner_folds"]
    if all(splits[-1].repeat < cv.repeats - 1 for splits in study.splits.values()):
        causes["repeats"] = "no dataset's folds are shuffled"
    if all(dataset.official_splits for dataset in study.datasets):
        official = "every dataset has its own test file or official splits"
        causes |= dict.fromkeys(("folds", "repeats"), official)
        if not (has_inner_folds and study.resampling.inner is not None and cv.inner is None):
            causes["outer"] = official
    for key, cause in causes.items():
        if getattr(cv, key) != CrossValidation.model_fields[key].default:
            yield ("cv", key), cause


def _of_models(spec: Spec, study: Study) -> Iterator[tuple[Place, str]]:
    for name, by_kind in study.learners.items():
        learner = next(iter(by_kind.values()))
        roles = {TARGET_TYPES[kind].estimator for kind in by_kind}
        if learner.calibrate and "classifier" not in roles:
            yield ("models", name, "calibrate"), "no dataset is for classification"
        if (spec.models or {})[name].regressor is not None and "regressor" not in roles:
            yield ("models", name, "regressor"), "no dataset is for regression"
        if learner.budget and learner.n_candidates == 1:
            yield ("models", name, "budget"), "the model has no grid or search to end"
        if learner.sample and learner.sample >= learner.grid_size:
            yield ("models", name, "sample"), "the grid has no more points than that"


def _labels_unlike_positions(study: Study) -> Iterator[Problem]:
    """Warn where labels look like codes but are not: a user's metric sees 1 and 2 as 0 and 1."""
    calls = [metric.function for metric in study.metrics if metric.formula == "custom"]
    if not any(isinstance(call, UserCall) and not call.label_arguments for call in calls):
        return
    for dataset in study.datasets:
        positions = [str(at) for at in range(len(dataset.classes))]
        labels = list(map(same_value, dataset.classes))
        if any(label in positions and label != str(at) for at, label in enumerate(labels)):
            coding = listed(f'"{label}" is {at}' for at, label in enumerate(dataset.classes))
            message = f'a function of yours counts classes from 0: in "{dataset.name}", {coding}.'
            yield Problem(("metrics",), message, code="metric_gets_positions")
