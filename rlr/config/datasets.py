"""A config's datasets, loaded and split into their outer folds."""

import sys
from pathlib import Path

import numpy as np

from rlr.config.problems import Problem
from rlr.config.reading import StudyDraft
from rlr.core.budget import within_budget
from rlr.core.checked_splits import TooFewOfAClass, checked_splits, split_notices
from rlr.core.copies import find_copies
from rlr.core.finding_blocks import with_finding, with_found_blocks
from rlr.core.fitting.preprocessing import Encoder, make_preprocessor
from rlr.core.learner import Learner
from rlr.core.metrics import MEANS_OVER_ROWS
from rlr.core.search import make_search
from rlr.data.dataset import Dataset, Split, with_numbers_for_classes
from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed

MAX_TASKS = 200_000
# A dataset, its outer folds, and what to know of those.
SplitDataset = tuple[Dataset, list[Split], list[Notice]]


def load_datasets(draft: StudyDraft) -> dict[str, SplitDataset]:
    loaded: dict[str, SplitDataset] = {}
    problems, left_out, too_long, spec = [], [], [], draft.spec
    per_dataset = spec.cv.repeats * len(draft.models) * (1 + len(spec.sizes))
    for position, entry in enumerate(spec.datasets):
        try:
            if spec.cv.folds * per_dataset * len(spec.datasets) > MAX_TASKS:
                raise InputError(
                    f"a study may have at most {MAX_TASKS:,} tasks. Use fewer repeats."
                )
            for dataset in load(entry, Path(draft.code.folder)):
                if dataset.name in loaded:
                    raise InputError(f'two datasets are named "{dataset.name}". Give one a "name".')
                if len(dataset.y) > (spec.max_rows or np.inf):
                    too_long.append(dataset.name)
                    continue
                try:
                    loaded[dataset.name] = _split(draft, entry, dataset)
                except InputError as error:
                    if entry.openml_suite is None:
                        raise
                    left_out.append(
                        f"Left a task of OpenML suite {entry.openml_suite} out. {error}"
                    )
                    print(left_out[-1], file=sys.stderr)
                    continue
                _check_width(draft, loaded[dataset.name][0])
        except InputError as error:
            problems.append(Problem(("datasets", position), str(error)))
    if too_long:
        left_out.append(
            f'"max_rows" leaves out {counted(len(too_long), "dataset")} of over '
            f"{spec.max_rows:,} rows: {listed(too_long, len(too_long))}."
        )
        print(left_out[-1], file=sys.stderr)
    if problems or not loaded:
        raise draft.origin.error(problems or [Problem(("datasets",), left_out[0])])
    _, _, notices = next(iter(loaded.values()))
    notices += (Notice("datasets_left_out", sentence, is_warning=True) for sentence in left_out)
    return loaded


def uses_inner_folds(draft: StudyDraft, learners: list[tuple[str, Learner]]) -> bool:
    """Tell whether any learner, on its kind of dataset, is bagged, tuned, adjusted or ensembled."""
    spec = draft.spec
    return draft.ensemble is not None or any(
        learner.is_bagged(spec.bagging)
        or (spec.interval is not None and not TARGET_TYPES[kind].has_classes)
        or learner.adjusts(kind)
        or (make_search(learner, 0).size > 1 and not draft.resampling.tunes_on_test)
        for kind, learner in learners
    )


def _split(draft: StudyDraft, entry: DatasetSpec, dataset: Dataset) -> SplitDataset:
    """Find the dataset's blocks and split it by them, unless someone has chosen its splits."""
    resampling = draft.resampling
    is_fixed = entry.is_benchmark or resampling.tunes_on_test or resampling.legacy_splits
    is_drawn = not (is_fixed or resampling.outer is not None or dataset.official_splits)
    if is_drawn and dataset.blocks.are_independent:
        dataset = with_found_blocks(dataset)
    copies = find_copies(dataset)
    dataset = dataset.changed(as_read=None, copies=None if is_fixed else copies)
    try:
        dataset, splits = _with_splits(draft, dataset)
    except InputError as error:
        raise with_finding(error, dataset.shuffled_gap) if dataset.shuffled_gap else error from None
    # Copies that fixed splits must ignore are still remarked on.
    notices = list(split_notices(resampling, dataset.changed(copies=copies), splits))
    if (seconds := resampling.sized_for) and not is_fixed:
        splits, cut = within_budget(dataset, splits, seconds, not is_drawn, resampling.seed)
        notices += [cut] if cut else []
    return dataset, splits, notices


def _with_splits(draft: StudyDraft, dataset: Dataset) -> tuple[Dataset, list[Split]]:
    """A numeric target that was taken for classes becomes regression if some class is too rare."""
    resampling = draft.resampling
    learners = [(dataset.kind, variants[0].learner) for variants in draft.models.values()]
    has_inner = uses_inner_folds(draft, learners)
    numeric = with_numbers_for_classes(dataset)
    folds = min(resampling.folds, getattr(resampling.outer, "n_splits", resampling.folds))
    if numeric and np.bincount(dataset.y[dataset.counted]).min() < folds:
        return _with_splits(draft, numeric)
    tuned_by = draft.choosers["select_by"].get(dataset.kind)
    is_rowwise = tuned_by is not None and tuned_by.formula in MEANS_OVER_ROWS
    validates_every_class = not is_rowwise or any(learner.adjusts(k) for k, learner in learners)
    try:
        return dataset, checked_splits(resampling, dataset, has_inner, validates_every_class)
    except TooFewOfAClass:
        # Splits in time, or the user's own, can leave even a common class out of a fold.
        if numeric is None or resampling.outer is not None or dataset.times is not None:
            raise
        return _with_splits(draft, numeric)


def _check_width(draft: StudyDraft, dataset: Dataset) -> None:
    """Refuse a table too wide to one-hot encode. In an OpenML task, only such models fail."""
    for variants in () if dataset.official_splits else draft.models.values():
        encoder = make_preprocessor(variants[0].learner, 0)
        if isinstance(encoder, Encoder) and (fault := encoder.too_wide(dataset.X)):
            raise InputError(f"{dataset.source}: {fault}")
