"""One order of the models over many datasets: Elo, win rate, mean rank and improvability.

Elo ratings are the Bradley-Terry model of every pair of models meeting on every dataset.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from rlr.core.prediction import Array
from rlr.stats.bootstrap import RESAMPLES
from rlr.stats.comparison import Comparison
from rlr.stats.ranks import TIE, rank_with_ties
from rlr.stats.units import merits, shortfalls

MEAN_RATING = 1000
# A lead of 400 points means odds of 10 to 1.
_POINTS = 400 / math.log(10)
# Keeps a model that never loses finite. It is TabArena's: C = 10⁶ on base-10 strengths.
_RIDGE = 1e-6 / math.log(10) ** 2
_OF_SPLITS = ["elo", "elo_low", "elo_high", "win_rate", "improvability"]
_OF_MEANS = [*_OF_SPLITS[:-1], "mean_rank", "improvability"]


@dataclass(frozen=True, eq=False)
class Leaderboard:
    comparison: Comparison
    # By model, best first. The unranked come last, with no values.
    table: pd.DataFrame
    # In many resamples some models beat all the others on every dataset, so only the ridge limits
    # their Elo.
    is_unbounded: bool = False
    # Such as "regression", if it covers only the datasets of that task.
    task: str = ""
    # Whether the datasets' leading metrics differ.
    is_mixed: bool = False
    # The model that is rated 1,000. Otherwise the ratings' mean is.
    anchor: str | None = None


class Meetings(NamedTuple):
    """Two tables with a column for each model. Their rows are indexed by dataset."""

    # Higher is better, with no unit.
    merit: pd.DataFrame
    # Each score's distance from a perfect one, or NaN if none is known.
    errors: pd.DataFrame


def leaderboard(
    comparison: Comparison,
    errors: pd.DataFrame,
    splits: Meetings | None = None,
    anchor: str | None = None,
) -> Leaderboard:
    """Rank by the datasets' means and, given `splits` with a row for each, split by split too."""
    ranks = comparison.ranks
    order = pd.Index([*ranks.index, *comparison.scores.columns.drop(ranks.index)], name="model")
    if ranks.empty:
        return Leaderboard(comparison, pd.DataFrame(np.nan, order, _OF_MEANS))
    anchor = anchor if anchor in ranks.index else None
    means = Meetings(merits(comparison.ranked, comparison.metric), comparison.rules.pooled(errors))
    table, is_unbounded = _standings(comparison, means, anchor)
    table = table.assign(mean_rank=ranks)[_OF_MEANS]
    if anchor:
        table["elo_anchored"] = table["elo"]
    if splits:
        is_the_same = splits.merit.index.is_unique
        by_split = table[_OF_SPLITS] if is_the_same else _standings(comparison, splits, anchor)[0]
        table = table.join(by_split.add_suffix("_by_split"))
    return Leaderboard(comparison, table.reindex(order), is_unbounded, anchor=anchor)


def _standings(
    comparison: Comparison, meetings: Meetings, anchor: str | None
) -> tuple[pd.DataFrame, bool]:
    """Also tell whether the ratings or the ends of their intervals are unbounded."""
    datasets, models, rules = comparison.ranked.index, comparison.ranks.index, comparison.rules
    merit, errors = (table.rename(index=rules.variants).loc[datasets, models] for table in meetings)

    def by_dataset(rows: ArrayLike) -> Array:
        """A dataset counts once, however many splits and variants it has."""
        rows = np.asarray(rows)
        return np.array([rows[merit.index == name].mean(axis=0) for name in datasets])

    wins = by_dataset([rank_with_ties(row) - 1 for row in merit.to_numpy()])
    (n, k), totals = wins.shape, wins.sum(axis=0)[None]
    values = {
        "elo": ratings(totals, n)[0],
        "improvability": by_dataset(shortfalls(errors, errors.min(axis=1))).mean(axis=0),
    }
    if k > 1:
        values["win_rate"] = wins.mean(axis=0) / (k - 1)
    is_open = False
    if comparison.is_testable:
        values["elo_low"], values["elo_high"], is_open = _intervals(wins, rules.alpha, rules.seed)
    # Further digits are the solver's rounding error, and would tell tied models apart.
    table = pd.DataFrame(values, models).round({"elo": 3, "elo_low": 3, "elo_high": 3})
    table = table.reindex(columns=_OF_SPLITS)
    if anchor:
        # Ratings and their intervals are shifted alike, as TabArena does, so that none gets wider.
        elo = table.filter(like="elo")
        table[elo.columns] = (elo + MEAN_RATING - elo["elo"][anchor]).round(3)
    return table, is_open


def ratings(wins: Array, datasets: int) -> Array:
    """Fit ratings by Newton's method to each row of total wins, (tables, models).

    With strengths t, model i beats j with probability σ(tᵢ − tⱼ). A tie is half a win.
    """
    k = wins.shape[1]
    strengths = np.zeros(wins.shape)
    active = np.arange(len(wins))
    for _ in range(200):
        t = strengths[active]
        p = expit(t[:, :, None] - t[:, None, :])
        gradient = wins[active] - datasets * (p.sum(axis=2) - 0.5) - _RIDGE * t
        curvature = datasets * p * (1 - p)
        # The constant 1 pins the mean, along which the likelihood is flat.
        hessian = np.eye(k) * (curvature.sum(axis=2) + _RIDGE)[:, :, None] - curvature + 1
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        strengths[active] += step
        active = active[np.abs(step).max(axis=1) > 1e-6]
        if not len(active):
            break
    return MEAN_RATING + _POINTS * strengths


def _intervals(wins: Array, alpha: float, seed: int) -> tuple[Array, Array, bool]:
    """Return each rating's interval, from resampling the rows of a datasets × models table.

    The third value tells whether so many resamples are unbounded that the ridge sets the ends.
    """
    n = len(wins)
    totals = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), RESAMPLES) @ wins
    low, high = np.quantile(ratings(totals, n), [alpha / 2, 1 - alpha / 2], axis=0)
    return low, high, bool(_is_unbounded(totals, n).mean() > alpha / 2)


def _is_unbounded(wins: Array, datasets: int) -> NDArray[np.bool_]:
    """Tell for each row of total wins whether some models always lose to all the others."""
    among_themselves = datasets * np.cumsum(np.arange(wins.shape[1]))
    surplus = np.cumsum(np.sort(wins), axis=1) - among_themselves
    return np.asarray((surplus[:, :-1] <= TIE).any(axis=1))


def pareto_front(seconds: pd.Series, merit: pd.Series) -> list[str]:
    """Return the models that no other beats in both time and merit, fastest first."""
    points = pd.DataFrame({"seconds": seconds, "merit": merit}).dropna()
    points = points.sort_values(["seconds", "merit"], ascending=[True, False])
    return list(points.index[points["merit"] > points["merit"].cummax().shift().fillna(-1e308)])
