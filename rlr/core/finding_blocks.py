"""Whether shuffled folds would flatter a table, by its groups or its order in time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.block_columns import BlockColumn, block_columns, without_blanks
from rlr.data.assemble import assemble
from rlr.data.blocks import Pair
from rlr.data.dataset import Dataset, Rows, ShuffledGap, as_matrix
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import quote

_FEWEST_ROWS, _MOST_ROWS = 60, 2_400
# A long table is sampled in at least so many pieces.
_PIECES = 60
_FOLDS, _TREES, _MOST_FEATURES, _MOST_CLASSES = 3, 16, 12, 10
# Blocking is clearly worse if the loss rises by this share, and by so many standard errors.
_RISE, _ERRORS = 0.05, 3.0
_EITHER_ALONE = 'If new rows will be new in only one way, name that column in "groups" or "time".'


def with_found_blocks(dataset: Dataset) -> Dataset:
    """Return the dataset as if `groups` or `time` had named the column that shuffling leaks by.

    For each column that could be one, a small forest is scored in folds that are blocked by it,
    and in shuffled folds of the same sizes. Of the columns by which blocking is clearly worse, the
    worst is taken. A panel may leak by both its groups and its time, so the worst of the other
    role is taken too, if it still leaks in folds that are blocked by the first. The seeds are
    fixed, so that a study's seed never moves the finding.
    """
    as_read = dataset.as_read
    if as_read is None or as_read.spec.independent or len(dataset.counted) < _FEWEST_ROWS:
        return dataset
    found: list[tuple[ShuffledGap, BlockColumn]] = []
    for column in block_columns(as_read, dataset.counted):
        # Times come first and finest first, and a year adds nothing to its date.
        if not (found and column.role == "time") and (gap := _clear_gap(dataset, column)):
            found.append((gap, column))
    if not found:
        return dataset
    (gap, worst), *others = sorted(found, key=lambda each: each[0].shuffled / each[0].blocked)
    crossing = [column for _, column in others if _form_a_panel(worst, column)][:1]
    columns = [worst, *(other for other in crossing if _clear_gap(dataset, other, worst))]
    spec = as_read.spec.model_copy(update={column.role: column.position for column in columns})
    try:
        blocked = assemble(without_blanks(as_read, columns), spec, dataset.name, dataset.source)
    except InputError as error:
        raise with_finding(error, gap) from None
    notice = Notice("blocks_found", _sentence(gap, columns), gap.column)
    return blocked.changed(name=dataset.name, shuffled_gap=gap, notes=(notice, *blocked.notes))


def _form_a_panel(first: BlockColumn, second: BlockColumn) -> bool:
    """Whether one holds times and the other groups, most of which last for much of that time."""
    if first.role == second.role:
        return False
    both = pd.DataFrame({each.role: pd.Series(each.values, each.rows) for each in (first, second)})
    shares = both["time"].rank(pct=True).groupby(both["groups"])
    return bool((shares.max() - shares.min()).median() > 1 / _FOLDS)


def with_finding(error: InputError, gap: ShuffledGap) -> InputError:
    """Add to a refusal that its cause is a split that the user did not ask for."""
    return InputError(
        f'{error} The option "{gap.role}" was taken to be {quote(gap.column)}, since shuffled '
        f"folds would flatter the scores. {_otherwise(gap)}"
    )


def _sentence(gap: ShuffledGap, columns: list[BlockColumn]) -> str:
    names = {column.role: quote(column.name) for column in columns}
    done, tested = [], "later rows" if "time" in names else "the rows"
    if group := names.get("groups"):
        done.append(f"Rows with the same {group} are alike, so they stay in one fold")
        tested += f" of a new {group}"
    if time := names.get("time"):
        done.append(f"The rows change with {time}, so each fold trains on the past")
    held_out = "periods" if gap.role == "time" else "groups"
    return (
        f"{'. '.join(done)}, and the scores say how well a model predicts {tested}. Shuffled folds "
        f"would have claimed too much: a quick model's {gap.metric} is {gap.shuffled:.3g} in "
        f"those, and {gap.blocked:.3g} with whole {held_out} held out. "
        + (_otherwise(gap) if len(columns) == 1 else _EITHER_ALONE)
    )


def _otherwise(gap: ShuffledGap) -> str:
    same = "period" if gap.role == "time" else "groups"
    return f'If new rows will come from the same {same}, set "independent: true" (--independent).'


def _clear_gap(
    dataset: Dataset, column: BlockColumn, first: BlockColumn | None = None
) -> ShuffledGap | None:
    """Compare folds that are blocked by the column with shuffled ones. Both block by `first`."""
    stream = np.random.RandomState(0)
    sample = _sample(column, stream)
    rows, block = column.rows[sample], np.unique(column.values[sample], return_inverse=True)[1]
    if block.max() + 1 < _FOLDS:
        return None
    X, Y, weights = _problem(dataset, rows)
    is_feature = any(feature.position == column.position for feature in dataset.schema.features)
    shared = []
    if first:
        values = pd.Series(first.values, first.rows).reindex(rows).to_numpy()
        shared = [_blocked_folds(np.unique(values, return_inverse=True)[1], first.role, stream)]

    def losses_in(fold: Rows) -> NDArray[Any]:
        parts = _parts(np.column_stack([fold, *shared]))
        errors = _held_out_errors(X, Y, weights, parts)
        if is_feature and column.role == "groups":
            errors = _less_group_effects(errors, block, parts)
        return weights * (errors**2).sum(axis=1)

    draws = []
    power, metric = (1.0, "Brier score") if dataset.classes else (0.5, "RMSE")
    # The luck of the folds adds to the rows' own noise, so a narrow finding needs a second draw.
    for enough in (2 * _ERRORS, _ERRORS):
        fold = _blocked_folds(block, column.role, stream)
        draws.append([losses_in(stream.permutation(fold)), losses_in(fold)])
        losses = np.mean(draws, axis=0)
        shuffled, blocked = (losses.mean(axis=1) ** power).tolist()
        rise = losses[1] - losses[0]
        error = rise.std() / np.sqrt(len(rise))
        if blocked <= (1 + _RISE) * shuffled or rise.mean() <= _ERRORS * error:
            break
        if rise.mean() > enough * error:
            return ShuffledGap(column.name, column.role, metric, shuffled, blocked)
    return None


def _parts(folds: Rows) -> list[Pair]:
    """Return training and test rows. `folds` has a column for each way of dividing the rows."""
    pairs = [
        (np.flatnonzero((folds != each).all(axis=1)), np.flatnonzero((folds == each).all(axis=1)))
        for each in np.unique(folds, axis=0)
    ]
    return [(train, test) for train, test in pairs if len(train) > 1]


def _blocked_folds(block: Rows, role: str, stream: np.random.RandomState) -> Rows:
    """Time is cut into stretches that each train on the others, and so on as many rows."""
    sizes = np.bincount(block)
    if role == "groups":
        return stream.permutation(len(sizes))[block] % _FOLDS
    return (_FOLDS * (np.cumsum(sizes) - sizes / 2) / len(block)).astype(np.intp)[block]


def _sample(column: BlockColumn, stream: np.random.RandomState) -> Rows:
    """Sample whole groups, or runs of times: a thinned table would hide how alike its rows are."""
    order = stream.permutation(len(column.rows))
    order = order[np.argsort(column.values[order], kind="stable")]
    if column.role == "groups":
        piece = np.unique(column.values[order], return_inverse=True)[1]
    else:
        piece = np.arange(len(order)) * _PIECES // len(order)
    if len(order) <= _MOST_ROWS:
        return order
    place = np.arange(len(order)) - np.searchsorted(piece, piece)
    is_early = place < _MOST_ROWS // min(_PIECES, piece[-1] + 1)
    turn = stream.permutation(piece[-1] + 1)[piece[is_early]]
    return order[is_early][np.argsort(turn, kind="stable")[:_MOST_ROWS]]


def _problem(dataset: Dataset, rows: Rows) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the features as ranks, the target as columns of numbers, and weights of mean 1."""
    X = pd.DataFrame(as_matrix(dataset.X.take(rows))).rank().fillna(0).to_numpy()
    y, weights = dataset.y[rows], dataset.weights_at(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    if (exposure := dataset.exposure_at(rows)) is not None:
        y, weights = y / exposure, weights * exposure
    if not dataset.classes:
        return X, y[:, None], weights / weights.mean()
    commonest = np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
    # Of two classes, one tells all, and the Brier score counts only one.
    counted = commonest[:1] if len(dataset.classes) == 2 else commonest
    return X, (y[:, None] == counted).astype(float), weights / weights.mean()


def _held_out_errors(
    X: NDArray[Any], Y: NDArray[Any], weights: NDArray[Any], parts: list[Pair]
) -> NDArray[Any]:
    """Return each row's errors, by a forest that did not train on its fold."""
    from sklearn.ensemble import ExtraTreesRegressor  # Slow to import, and seldom needed.

    most = min(_MOST_FEATURES, X.shape[1])
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=most, random_state=0)
    # Trees take tiny variances for none, so the target's unit must not reach them.
    scale = Y.std() or 1.0
    standard, predicted = (Y - Y.mean()) / scale, np.zeros(Y.shape)
    for train, test in parts:
        forest.fit(X[train], standard[train].squeeze(), weights[train])
        predicted[test] = forest.predict(X[test]).reshape(-1, Y.shape[1])
    return scale * (standard - predicted)


def _less_group_effects(errors: NDArray[Any], group: Rows, parts: list[Pair]) -> NDArray[Any]:
    """Take off what the group's errors in the other folds predict.

    A model that encodes the column learns each group's level, which a forest is slow to.
    """
    effects = np.zeros(errors.shape)
    for train, test in parts:
        sums = np.zeros((group.max() + 1, errors.shape[1]))
        np.add.at(sums, group[train], errors[train])
        counts = np.bincount(group[train], minlength=len(sums))
        effects[test] = (sums / (counts[:, None] + 1))[group[test]]
    slope = np.vdot(effects, errors) / (np.vdot(effects, effects) or 1)
    return errors - np.clip(slope, 0, 1) * effects
