"""A config's datasets, loaded and split into their outer folds."""

import sys
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rlr.config.config import Config
from rlr.config.problems import Problem, noted
from rlr.core.budget import within_budget
from rlr.core.checked_splits import TooFewOfAClass, checked_splits, split_notices
from rlr.core.copies import find_copies
from rlr.core.finding_blocks import with_finding, with_found_blocks
from rlr.core.fitting.preprocessing import Encoder, make_preprocessor
from rlr.core.learner import Learner
from rlr.core.metrics import MEANS_OVER_ROWS, Metric
from rlr.core.spec import Spec
from rlr.core.study import Study
from rlr.data.dataset import Dataset, Split, with_numbers_for_classes
from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed

MAX_TASKS = 200_000


def load_datasets(
    config: Config, spec: Spec, study: Study, tuned_by: Mapping[str, Metric]
) -> tuple[Study, dict[str, list[Notice]]]:
    """Return the study with its datasets and their splits, and what to know of those splits."""
    per_dataset = spec.cv.folds * spec.cv.repeats * len(study.learners) * (1 + len(spec.sizes))
    if per_dataset * len(spec.datasets) > MAX_TASKS:
        message = f"a study may have at most {MAX_TASKS:,} tasks. Use fewer repeats."
        raise config.error([Problem(("datasets",), message)])
    datasets, splits, notices = [], dict[str, list[Split]](), dict[str, list[Notice]]()
    problems, left_out, too_long = list[Problem](), [], []
    for position, entry in enumerate(spec.datasets):
        with noted(problems, "datasets", position):
            for dataset in load(entry, config.folder.resolve()):
                if (name := dataset.name) in splits:
                    raise InputError(f'two datasets are named "{name}". Give one a "name".')
                if len(dataset.y) > (spec.max_rows or np.inf):
                    too_long.append(name)
                    continue
                try:
                    dataset, splits[name], notices[name] = _split(study, entry, dataset, tuned_by)
                except InputError as error:
                    if (suite := entry.openml_suite) is None:
                        raise
                    left_out.append(f"Left a task of OpenML suite {suite} out. {error}")
                else:
                    datasets.append(dataset)
                    _check_width(study, dataset)
    if too_long:
        left_out.append(
            f'"max_rows" leaves out {counted(len(too_long), "dataset")} of over '
            f"{spec.max_rows:,} rows: {listed(too_long, len(too_long))}."
        )
    if problems or not datasets:
        raise config.error(problems or [Problem(("datasets",), left_out[0])])
    for sentence in left_out:
        print(sentence, file=sys.stderr)
        notices[datasets[0].name].append(Notice("datasets_left_out", sentence, is_warning=True))
    return replace(study, datasets=datasets, splits=splits), notices


def uses_inner_folds(study: Study, learners: list[tuple[str, Learner]]) -> bool:
    """Tell whether any learner, on its kind of dataset, is bagged, tuned, adjusted or ensembled."""
    return study.ensemble is not None or any(
        learner.is_bagged(study.bagging)
        or (study.interval is not None and not TARGET_TYPES[kind].has_classes)
        or learner.adjusts(kind)
        or (learner.n_candidates > 1 and not study.resampling.tunes_on_test)
        for kind, learner in learners
    )


def _split(
    study: Study, entry: DatasetSpec, dataset: Dataset, tuned_by: Mapping[str, Metric]
) -> tuple[Dataset, list[Split], list[Notice]]:
    """Find the dataset's blocks and split it by them, unless someone has chosen its splits."""
    resampling = study.resampling
    is_fixed = entry.is_benchmark or resampling.tunes_on_test or resampling.legacy_splits
    is_drawn = not (is_fixed or resampling.outer is not None or dataset.official_splits)
    if is_drawn and dataset.blocks.are_independent:
        dataset = with_found_blocks(dataset)
    copies = find_copies(dataset)
    dataset = dataset.changed(as_read=None, copies=None if is_fixed else copies)
    try:
        dataset, splits = _with_splits(study, dataset, tuned_by)
    except InputError as error:
        raise with_finding(error, dataset.shuffled_gap) if dataset.shuffled_gap else error from None
    # Copies that fixed splits must ignore are still remarked on.
    notices = list(split_notices(resampling, dataset.changed(copies=copies), splits))
    if (seconds := resampling.sized_for) and not is_fixed:
        splits, cut = within_budget(dataset, splits, seconds, not is_drawn, resampling.seed)
        notices += [cut] if cut else []
    return dataset, splits, notices


def _with_splits(
    study: Study, dataset: Dataset, tuned_by: Mapping[str, Metric]
) -> tuple[Dataset, list[Split]]:
    """A numeric target that was taken for classes becomes regression if some class is too rare."""
    resampling = study.resampling
    learners = [(dataset.kind, learner) for learner in _one_of_each(study)]
    has_inner = uses_inner_folds(study, learners)
    numeric = with_numbers_for_classes(dataset)
    folds = min(resampling.folds, getattr(resampling.outer, "n_splits", resampling.folds))
    if numeric and np.bincount(dataset.y[dataset.counted]).min() < folds:
        return _with_splits(study, numeric, tuned_by)
    is_rowwise = dataset.kind in tuned_by and tuned_by[dataset.kind].formula in MEANS_OVER_ROWS
    validates_every_class = not is_rowwise or any(learner.adjusts(k) for k, learner in learners)
    try:
        return dataset, checked_splits(resampling, dataset, has_inner, validates_every_class)
    except TooFewOfAClass:
        # Splits in time, or the user's own, can leave even a common class out of a fold.
        if numeric is None or resampling.outer is not None or dataset.times is not None:
            raise
        return _with_splits(study, numeric, tuned_by)


def _one_of_each(study: Study) -> list[Learner]:
    """A model's classifier and regressor are tuned, bagged and encoded alike."""
    return [next(iter(by_kind.values())) for by_kind in study.learners.values()]


def _check_width(study: Study, dataset: Dataset) -> None:
    """Refuse a table too wide to one-hot encode. In an OpenML task, only such models fail."""
    for learner in () if dataset.official_splits else _one_of_each(study):
        encoder = make_preprocessor(learner, 0)
        if isinstance(encoder, Encoder) and (fault := encoder.too_wide(dataset.X)):
            raise InputError(f"{dataset.source}: {fault}")
