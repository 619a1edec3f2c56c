"""`rlr fit`: pick one of a study's models, estimate its scores, and fit it on all rows."""

import contextlib
import functools
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.config.entries import unchecked_learners
from rlr.core.budget import CUT_FOR_BUDGET
from rlr.core.choosing.contest import own_scores, scores_of_choosing
from rlr.core.fitting.estimators import import_paths
from rlr.core.metrics import Metric
from rlr.core.study import ENSEMBLE
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import listed
from rlr.results.run import Run
from rlr.workflow.again import studies_again
from rlr.workflow.final_fit import Refitter
from rlr.workflow.fitting import Options
from rlr.workflow.model import Model


@dataclass(frozen=True)
class _Rival:
    refitter: Refitter
    # One learner, or those that an ensemble may choose from.
    learners: list[str]


# By their names in the report.
_Rivals = dict[str, _Rival]


def refit(
    run: Run, model: str | None, dataset: str | None, options: Options, exportable: bool = False
) -> Model:
    """With no `model`, take the best of those whose file holds no training row.

    With `exportable`, only those that `rlr export` takes are picked, or join an ensemble.
    """
    dataset = _find(dataset, run.manifest.datasets, "dataset", run)
    stored, leading = _stored_scores(run, dataset), run.manifest.leading_metric(dataset)
    values = stored[leading.name]
    if model is None:
        columns = [c for c in values.dropna().index if not run.manifest.models[c].is_published]
    else:
        columns = [_find(model, stored.index, "model", run)]
    every = _set_up(run, dataset, columns, options, exportable)
    best = _best(values[list(every)], leading) if model is None else columns[0]
    rivals = allowed = _keeping(every, Refitter.exports) if exportable else every
    if not allowed:
        raise _not_exportable(run, best, _best_exportable(run, dataset, values))
    if model is None and not (rivals := _keeping(allowed, Refitter.is_private, fewest_members=2)):
        raise _name_needed(run, _best(values[list(allowed)], leading))

    if len(rivals) == 1:
        [column] = rivals
        scores, reported = _scores_alone(run, column, rivals[column], stored), values[column]
    else:
        column, scores, reported = _contest(run, rivals, stored, leading)
        _note(
            f"{column} is the best of {len(rivals)} models whose files hold no training row"
            f"{' and can be exported' * exportable}. A winner is partly lucky, so its "
            "saved scores are corrected for that, and may be worse than the report's."
        )
    if rivals.get(best) != every[best] and leading.sign * (values[best] - reported) > 0:
        subject = "The ensemble of all the models" if best == ENSEMBLE else best
        exports = allowed.get(best) == every[best]
        _note(
            f"{subject} is better by {short(abs(values[best] - reported))} in {leading.label} "
            f"({short(values[best])} against {short(reported)}), but "
            f"{'holds training rows' if exports else 'cannot be exported'}. To save it, "
            f'give --model "{best}"{" without --exportable" * (not exports)}.'
        )

    refitter = rivals[column].refitter
    file = refitter.fit(
        column,
        rivals[column].learners,
        scores=scores.reindex(stored.columns).dropna().to_dict(),
        exportable_choice=_best_exportable(run, dataset, values),
    )
    if file.card.holds_rows:
        if model is None:  # Its tuned settings keep what its first did not.
            raise _name_needed(run, column)
        _note(f"{column} holds training rows. Share its file only as you would the data.")
    if refitter.forgets_rare_categories:
        _note(
            f"It answers a category of under {FEWEST_ROWS} rows as an unseen one, so that its "
            "graph need not name it. Its scores allow for that."
        )
    if any(each.code == CUT_FOR_BUDGET for each in run.manifest.datasets[dataset].notices):
        trained = run.folds.loc[run.folds["dataset"] == dataset, "n_train"].max()
        _note(
            f"It was fitted on all {file.card.rows:,} rows. Its scores are from the study, whose "
            f"budget let a model train on {trained:,}."
        )
    return Model(file)


def _set_up(
    run: Run, dataset: str, columns: list[str], options: Options, exportable: bool
) -> _Rivals:
    """Leave out, with a note, any that cannot be set up, such as one that lived in a notebook."""
    manifest, rivals, errors = run.manifest, {}, {}
    records = {column: manifest.models[column] for column in columns}
    for column in (column for column in columns if records[column].is_published):
        raise InputError(
            f"{run.folder}: {column} has only scores, published in {records[column].model}. Give "
            "--model one of your own."
        )
    for provenance in manifest.provenance:
        parts = {
            column: run.ensemble_members(dataset) if record.is_ensemble else [record.learner]
            for column, record in records.items()
            if manifest.provenance_of(dataset, record.learner) is provenance
        }
        cells = list(dict.fromkeys((dataset, name) for names in parts.values() for name in names))
        if provenance is manifest.provenance[0] and isinstance(run.study, CheckedStudy):
            studies: Iterable = [(run.study, cells)]
        else:
            studies = studies_again(run, provenance, cells)
        for study, part in studies if cells else ():
            names = [name for _, name in part]
            if isinstance(study, InputError):
                errors[listed(names)] = study
                continue
            refitter = Refitter(run, provenance, study, dataset, options, exportable)
            for column, learners in parts.items():
                if learners and set(learners) <= set(names):
                    rivals[column] = _Rival(refitter, learners)
    if not rivals:
        cause = f"no model has a score on {dataset}. Mend the study, or give another --model."
        raise InputError(f"{run.folder}: {next(iter(errors.values()), cause)}")
    for name, error in errors.items():
        _note(f"Left out {name}. {error}")
    return {column: rivals[column] for column in columns if column in rivals}


def _keeping(
    rivals: _Rivals, is_kept: Callable[[Refitter, str], bool], fewest_members: int = 1
) -> _Rivals:
    """Leave out the other learners, as rivals and as members of the ensemble."""
    is_kept, kept = functools.cache(is_kept), {}
    for column, rival in rivals.items():
        learners = [name for name in rival.learners if is_kept(rival.refitter, name)]
        members = sum(len(rival.refitter.study.columns(name)) for name in learners)
        if members >= (fewest_members if column == ENSEMBLE else 1):
            kept[column] = replace(rival, learners=learners)
    return kept


def _contest(
    run: Run, rivals: _Rivals, stored: pd.DataFrame, leading: Metric
) -> tuple[str, pd.Series, float]:
    """Return the rival that is best on the test folds, its scores to save, and the one it won by.

    That last includes its luck. So the choosing is scored too, by making it in each fold on the
    inner folds alone, and the winner gets the worse of the two scores in each metric.
    """
    folds = []
    for refitter in dict.fromkeys(rival.refitter for rival in rivals.values()):
        own = {c: rival.learners for c, rival in rivals.items() if rival.refitter is refitter}
        learners = dict.fromkeys(name for names in own.values() for name in names)
        found = refitter.scores(learners, own.get(ENSEMBLE, ()), compares=True)
        folds += [each for each in found if each.column in own]
    table = own_scores(folds)
    # One that cannot be fitted in inner folds may still be saved, with no scores.
    values = table[leading.name].fillna(stored[leading.name])
    column = _best(values, leading)
    signs = pd.Series({metric.name: metric.sign for metric in run.manifest.tuning_metrics})
    both = pd.DataFrame([table.loc[column], scores_of_choosing(folds)]) * signs
    return column, both.min(skipna=False) * signs, values[column]


def _scores_alone(run: Run, column: str, rival: _Rival, stored: pd.DataFrame) -> pd.Series:
    """Take the study's scores if they are this very model's, and else measure them again.

    They are not if each metric had its own settings, if test rows had a say, if other code
    fitted it, or if it was changed so that it can be exported or shared.
    """
    record, dataset = run.manifest.models[column], rival.refitter.dataset.name
    rows = run.folds[(run.folds["dataset"] == dataset) & (run.folds["model"] == column)]
    members = rival.learners if record.is_ensemble else []
    if (
        (rows.groupby(["repeat", "fold"])["params"].nunique() == 1).all()
        and run.manifest.nested
        and all(map(rival.refitter.has_the_same_code, rival.learners))
        and not rival.refitter.forgets_rare_categories
        and (not members or members == run.ensemble_members(dataset))
    ):
        return stored.loc[column]
    return own_scores(rival.refitter.scores(rival.learners, members)).loc[column]


def _best_exportable(run: Run, dataset: str, values: pd.Series) -> str:
    """Name the best single model that `rlr export` takes, if any. Holders of rows come last."""
    merits, holds_rows = run.manifest.leading_metric(dataset).sign * values.dropna(), {}
    for column in merits.sort_values(ascending=False, kind="stable").index:
        entry = run.manifest.entry_of(run.manifest.models[column].learner)
        if entry and not run.manifest.models[column].is_published:
            learner = unchecked_learners(entry)[0 if run.manifest.datasets[dataset].classes else -1]
            # A user's code is never exported, so it is not imported either.
            if all(path.startswith(("rlr.", "sklearn.")) for path in import_paths(learner)):
                # It may not be installed here, or may have a step that only Python knew.
                with contextlib.suppress(ImportError, AttributeError, ValueError):
                    if learner.capabilities.exports:
                        holds_rows[column] = bool(learner.capabilities.holds_rows)
    return min(holds_rows, key=holds_rows.__getitem__, default="")


def _not_exportable(run: Run, column: str, best: str) -> InputError:
    remedy = f'The best model that can is "{best}": give --model "{best}".'
    remedy = remedy if best else 'Nor can any other here: add one that can, such as "linear".'
    return InputError(f"{run.folder}: {column} cannot be exported. {remedy}")


def _name_needed(run: Run, best: str) -> InputError:
    return InputError(
        f"{run.folder}: the saved model would hold training rows, so none is picked for you. Name "
        f'one, as in --model "{best}", or add a model that holds none, such as "linear".'
    )


def _note(sentence: str) -> None:
    print(f"note: {sentence}", file=sys.stderr)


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
