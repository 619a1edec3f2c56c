"""Rows that were entered more than once, as by a join, a repeated export or oversampling."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances

from rlr.data.dataset import Dataset, Rows, as_floats, as_matrix

# Below this many distinct rows, each of them common, a table is one of categories.
_FEW_KINDS = 50
# Rows whose nearest neighbour is looked up, and the most rows and cells that it is sought among.
_ASKED, _SEARCHED, _CELLS = 500, 10_000, 10_000_000


def find_copies(dataset: Dataset) -> Rows | None:
    """Give rows with the same features the same number, unless chance explains such rows.

    Chance does explain them in a table of a few coarse columns. New rows will then have their
    like among the training rows too, and shuffled folds are right. So copies count only if

    - rows repeat clearly more often than they do once each column is shuffled, and
    - a row's target differs from its copies' less than ¾ as often as from its nearest other row's.

    Under `groups`, copies join the groups that hold them. That moves many rows, so their targets
    may differ only a tenth as often. Under `time` they need no care: those of one time stay
    together, and a later one is a new event.
    """
    if dataset.times is not None:
        return None
    rows, groups = dataset.counted, dataset.groups
    kind = _kinds(dataset, rows)
    if groups is not None:
        is_first = ~pd.DataFrame({"group": groups[rows], "kind": kind}).duplicated().to_numpy()
        rows, kind = rows[is_first], kind[is_first]
    if not (_repeat_beyond_chance(dataset, rows, kind) and _tell_the_target(dataset, rows, kind)):
        return None
    # One value that fills a whole fold, such as a row of zeros, is common in new rows as well.
    is_copy = np.bincount(kind)[kind] <= len(rows) / 5
    unit = np.arange(len(dataset.y)) if groups is None else groups
    first = np.unique(kind, return_index=True)[1][kind]
    edges = unit[rows][is_copy], unit[rows][first][is_copy]
    graph = coo_array((np.ones(is_copy.sum()), edges), shape=(unit.max() + 1,) * 2)
    joined = connected_components(graph, directed=False)[1][unit].astype(np.intp)
    return joined if len(np.unique(joined)) < len(np.unique(unit)) else None


def _kinds(dataset: Dataset, rows: Rows, stream: np.random.RandomState | None = None) -> Rows:
    """Number the rows by their features, after shuffling each column if there is a `stream`."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for _, column in dataset.X.items():
        values = as_floats(column)[rows if stream is None else stream.permutation(rows)]
        # Adding zero turns -0.0 into 0.0, and one NaN stands for all: their bits differ.
        values = np.where(np.isnan(values), np.nan, values + 0.0)
        hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(values)
    return pd.factorize(hashes)[0]


def _repeat_beyond_chance(dataset: Dataset, rows: Rows, kind: Rows) -> bool:
    distinct = kind.max() + 1
    if distinct == len(rows) or distinct < min(_FEW_KINDS, len(rows) / 10):
        return False
    by_chance = np.bincount(_kinds(dataset, rows, np.random.RandomState(0)))
    # A count of distinct rows has less variance than the number of repeats, or of single rows.
    deviation = np.sqrt(1 + min(len(rows) - len(by_chance), (by_chance == 1).sum()))
    return bool(len(by_chance) - distinct > 3 * deviation)


def _tell_the_target(dataset: Dataset, rows: Rows, kind: Rows) -> bool:
    """Whether a row's copies tell its target much better than a row that is merely like it."""
    y, stream = dataset.y[rows], np.random.RandomState(0)
    whole = pd.factorize(kind * len(y) + pd.factorize(y)[0])[0]
    copies, agreeing = np.bincount(kind)[kind] - 1, np.bincount(whole)[whole] - 1
    asked = stream.permutation(np.flatnonzero(copies))[:_ASKED]
    searched = stream.permutation(len(rows))[: min(_SEARCHED, _CELLS // dataset.X.shape[1])]
    both = as_matrix(dataset.X.take(rows[np.append(asked, searched)]))
    ranks = pd.DataFrame(both).rank(pct=True).fillna(0).to_numpy()
    distances = pairwise_distances(ranks[: len(asked)], ranks[len(asked) :])
    distances[kind[asked, None] == kind[searched]] = np.inf
    neighbours_differ = np.mean(y[asked] != y[searched][distances.argmin(axis=1)])
    share = 0.75 if dataset.groups is None else 0.1
    return bool(np.mean(1 - agreeing[asked] / copies[asked]) <= share * neighbours_differ)
