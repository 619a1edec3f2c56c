"""`rlr fit`: pick one of a study's models, estimate its scores, and fit it on all rows."""

import contextlib
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.config.rebuilding import study_again
from rlr.core.budget import CUT_FOR_BUDGET
from rlr.core.choosing.contest import own_scores, scores_of_choosing
from rlr.core.fitting.estimators import import_paths
from rlr.core.learner import Learner
from rlr.core.metrics import Metric
from rlr.core.study import ENSEMBLE
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.learners.aliases import ALIASES
from rlr.messages.errors import InputError, did_you_mean
from rlr.results.run import Run
from rlr.results.schema import splits_checksum
from rlr.results.writing.describe import data_checksum
from rlr.workflow.final_fit import Refitter
from rlr.workflow.fitting import Options
from rlr.workflow.model import Model


@dataclass(frozen=True)
class _Pick:
    refitter: Refitter
    # The model's name in the report.
    column: str
    # One learner, or those that an ensemble may choose from.
    learners: list[str]
    scores: pd.Series


def refit(
    run: Run, model: str | None, dataset: str | None, options: Options, exportable: bool = False
) -> Model:
    """With no `model`, take the best of those whose file holds no training row.

    With `exportable`, only those that `rlr export` takes are picked, or join an ensemble.
    """
    dataset = _find(dataset, list(run.manifest.datasets), "dataset", run)
    stored = _stored_scores(run, dataset)
    if model is None:
        pick, notes = _default_pick(run, dataset, stored, options, exportable)
    else:
        column, notes = _find(model, stored.index, "model", run), []
        learners = _learners_of(run, dataset, column)
        refitter = Refitter(run, study_again(run, dataset, learners), dataset, options, exportable)
        if exportable and not (learners := list(filter(refitter.exports, learners))):
            raise _not_exportable(run, dataset, column)
        pick = _scored_alone(run, refitter, column, learners, stored)
    file = pick.refitter.fit(
        pick.column,
        pick.learners,
        scores=pick.scores.dropna().to_dict(),
        exportable_choice=_best_exportable(run, dataset),
    )
    if pick.refitter.forgets_rare_categories:
        notes.append(
            f"It answers a category of under {FEWEST_ROWS} rows as an unseen one, so that its "
            "graph need not name it. Its scores allow for that."
        )
    if file.card.holds_rows:
        if model is None:  # Its tuned settings keep what its first did not.
            raise _name_needed(run, pick.column)
        notes.append(
            f"{pick.column} holds training rows. Share its file only as you would the data."
        )
    if any(each.code == CUT_FOR_BUDGET for each in run.manifest.datasets[dataset].notices):
        fold = pick.refitter.splits[0]
        trained = len(fold.training_rows(len(pick.refitter.dataset.y)))
        notes.append(
            f"It was fitted on all {file.card.rows:,} rows. Its scores are from the study, whose "
            f"budget let a model train on {trained:,}."
        )
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return Model(file)


def _learners_of(run: Run, dataset: str, column: str) -> list[str]:
    record = run.manifest.models[column]
    if record.is_published:
        raise InputError(
            f"{run.folder}: {column} has only scores, published in {record.model}. Give --model "
            "one of your own."
        )
    learners = run.ensemble_members(dataset) if record.is_ensemble else [record.learner]
    if not learners:
        raise InputError(
            f"{run.folder}: {column} has no members on {dataset}. Give another --model."
        )
    return learners


def _default_pick(
    run: Run, dataset: str, stored: pd.DataFrame, options: Options, exportable: bool
) -> tuple[_Pick, list[str]]:
    """Return the best model that holds no training row, and what to say of that choice."""
    records, leading = run.manifest.models, _leading_metric(run, dataset)
    values = stored.loc[[not records[name].is_published for name in stored.index], leading.name]
    if (values := values.dropna()).empty:
        raise InputError(
            f"{run.folder}: no model has a {leading.label} on {dataset}. Mend the study, or "
            f"give --model."
        )
    parts = {column: _learners_of(run, dataset, column) for column in values.index}
    singles = [column for column in parts if not records[column].is_ensemble]
    learners = list(dict.fromkeys(records[column].learner for column in singles))
    notes: list[str] = []
    study = _study_of_any(run, dataset, learners, notes)
    refitter = Refitter(run, study, dataset, options, exportable)
    available = [name for name in learners if name in study.learners]
    allowed = list(filter(refitter.exports, available)) if exportable else available
    private = {name for name in allowed if not refitter.holds_rows(name)}
    rivals = {column: parts[column] for column in singles if private.issuperset(parts[column])}
    if not rivals:
        if not (usable := [column for column in parts if set(parts[column]) <= set(allowed)]):
            raise _not_exportable(run, dataset, _best(values, leading))
        raise _name_needed(run, _best(values[usable], leading))
    for ensemble in parts.keys() - singles:
        members = [name for name in parts[ensemble] if name in private]
        if sum(names[0] in members for names in rivals.values()) > 1:
            rivals[ensemble] = members
    if len(rivals) == 1:
        [(column, names)] = rivals.items()
        pick = _scored_alone(run, refitter, column, names, stored)
        own = values[pick.column]
    else:
        pick, own = _contest(run, refitter, rivals, values)
        notes.append(
            f"{pick.column} is the best of {len(rivals)} models that hold no training row"
            f"{' and can be exported' * exportable}. Its scores allow for the luck in that choice, "
            "so they may be worse than the report's."
        )
    best = _best(values, leading)
    holders = set(study.learners).intersection(parts[best]) - private
    if holders and leading.sign * (values[best] - own) > 0:
        subject = "The ensemble of all the models" if records[best].is_ensemble else best
        cause = "holds training rows" if holders <= set(allowed) else "cannot be exported"
        notes.append(
            f"{subject} is better by {short(abs(values[best] - own))} in {leading.label} "
            f"({short(values[best])} against {short(own)}), but {cause}. To save it, "
            f'give --model "{best}"{" without --exportable" * (not holders <= set(allowed))}.'
        )
    return pick, notes


def _study_of_any(run: Run, dataset: str, learners: list[str], notes: list[str]) -> CheckedStudy:
    """Leave out, with a note, any that cannot be set up, such as one that lived in a notebook."""
    try:
        return study_again(run, dataset, learners)
    except InputError:
        available = []
        for name in learners:
            try:
                study_again(run, dataset, [name])
                available.append(name)
            except InputError as error:
                notes.append(f"Left out {name}. {error}")
        if not available:
            raise
        return study_again(run, dataset, available)


def _contest(
    run: Run, refitter: Refitter, rivals: dict[str, list[str]], stored: pd.Series
) -> tuple[_Pick, float]:
    """Return the rival that is best on the test folds, as in the report, and its score there.

    That score includes its luck. So the choosing is scored too, by making it in each fold on the
    inner folds alone, and the pick gets the worse of the two scores in each metric.
    """
    leading = _leading_metric(run, refitter.dataset.name)
    learners = dict.fromkeys(name for names in rivals.values() for name in names)
    folds = refitter.scores(learners, rivals.get(ENSEMBLE, ()), compares=True)
    folds = [each for each in folds if each.column in rivals]
    table = own_scores(folds)
    # One that cannot be fitted in inner folds may still be saved, with no scores.
    values = table[leading.name].fillna(stored)
    column = _best(values, leading)
    signs = pd.Series({m.name: m.sign for m in run.manifest.tuning_metrics})[table.columns]
    scores = signs * np.minimum(signs * table.loc[column], signs * scores_of_choosing(folds))
    return _Pick(refitter, column, rivals[column], scores), values[column]


def _scored_alone(
    run: Run, refitter: Refitter, column: str, learners: list[str], stored: pd.DataFrame
) -> _Pick:
    """Take the study's scores, unless each metric had its own settings or test rows had a say.

    They had under the paper's protocol, and where an earlier release read or split the rows
    otherwise. Nor do its scores hold for a model that was changed so that it can be exported.
    """
    data, splits = refitter.dataset, refitter.splits
    is_whole = learners == _learners_of(run, data.name, column)
    is_as_scored = is_whole and run.manifest.nested and not refitter.forgets_rare_categories
    rows = run.folds[(run.folds["dataset"] == data.name) & (run.folds["model"] == column)]
    has_one_setting = (rows.groupby(["repeat", "fold"])["params"].nunique() == 1).all()
    checksum = splits_checksum((split.repeat, split.fold, split.test) for split in splits)
    sizes = {len(split.training_rows(len(data.y))) for split in splits}
    record = run.manifest.datasets[data.name]
    has_same_splits = (checksum, data_checksum(data)) == (record.splits_sha256, record.sha256)
    if is_as_scored and has_one_setting and has_same_splits and sizes == {*rows["n_train"]}:
        return _Pick(refitter, column, learners, stored.loc[column])
    members = learners if run.manifest.models[column].is_ensemble else ()
    scores = own_scores(refitter.scores(learners, members)).loc[column]
    return _Pick(refitter, column, learners, scores)


def _leading_metric(run: Run, dataset: str) -> Metric:
    rank_by = run.manifest.datasets[dataset].rank_by
    return next(metric for metric in run.manifest.tuning_metrics if metric.name == rank_by)


def _name_needed(run: Run, best: str) -> InputError:
    return InputError(
        f"{run.folder}: the saved model would hold training rows, so none is picked for you. Name "
        f'one, as in --model "{best}", or add a model that holds none, such as "linear".'
    )


def _best_exportable(run: Run, dataset: str) -> str:
    """Name the best single model that `rlr export` takes, if any. Holders of rows come last."""
    leading, holders = _leading_metric(run, dataset), []
    merits = leading.sign * _stored_scores(run, dataset)[leading.name].dropna()
    has_classes = bool(run.manifest.datasets[dataset].classes)
    for column in merits.sort_values(ascending=False, kind="stable").index:
        record = run.manifest.models[column]
        path: Any = record.model if has_classes else record.regressor or record.model
        if alias := ALIASES.get(path):
            path = alias.classifier if has_classes else alias.regressor
        learner = Learner(
            path, params=record.params, grid=record.grid, preprocess=record.preprocess
        )
        # A user's code is never exported, so it is not imported either.
        if all(each.startswith(("rlr.", "sklearn.")) for each in import_paths(learner)):
            with contextlib.suppress(ImportError, AttributeError):  # It is not installed here.
                if learner.capabilities.exports:
                    if not learner.capabilities.holds_rows:
                        return column
                    holders.append(column)
    return next(iter(holders), "")


def _not_exportable(run: Run, dataset: str, column: str) -> InputError:
    if not (best := _best_exportable(run, dataset)):
        return InputError(
            f'{run.folder}: none of its models can be exported. Add one that can, such as "linear".'
        )
    return InputError(
        f'{run.folder}: {column} cannot be exported. The best model that can is "{best}": give '
        f'--model "{best}".'
    )


def short(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _find(name: str | None, known: Collection[str], noun: str, run: Run) -> str:
    """Find a dataset or model: the only one, or by its name, its tuned regime's, or in any case."""
    for exact in (name, f"{name} (tuned)") if name else ():
        if exact in known:
            return exact
    found = [other for other in known if name is None or other.casefold() == str(name).casefold()]
    if len(found) == 1:
        return found[0]
    cause = f'no {noun} is named "{name}".{did_you_mean(name, known)}'
    cause = f"the study has several {noun}s." if name is None else cause
    raise InputError(f"{run.folder}: {cause} Give --{noun} one of: {', '.join(known)}.")


def _stored_scores(run: Run, dataset: str) -> pd.DataFrame:
    """Return models × metrics."""
    kind = run.manifest.datasets[dataset].kind
    tables = {m.name: run.scores(m.name) for m in run.manifest.tuning_metrics if m.applies_to(kind)}
    ran = run.folds.loc[run.folds["dataset"] == dataset, "model"].unique()
    return pd.DataFrame({name: table.loc[dataset, ran] for name, table in tables.items()})


def _best(values: pd.Series, metric: Metric) -> str:
    # As in the report, scores that differ by rounding alone tie, and the first wins.
    merit = metric.sign * values
    return merit.index[np.isclose(merit, merit.max(), rtol=1e-12, atol=0)][0]
