"""One order of the models over all the datasets, each judged by its own leading metric."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rlr.analysis import elo
from rlr.analysis.comparison import Comparison, Rules, compare
from rlr.analysis.ranks import rank_with_ties
from rlr.analysis.units import merits, perfect_score, shortfalls
from rlr.core.metrics import Metric
from rlr.results.run import Run
from rlr.wording import listed

COLUMNS = ["elo", "elo_low", "elo_high", "win_rate", "mean_rank", "improvability"]


@dataclass(frozen=True, eq=False)
class Leaderboard:
    comparison: Comparison
    # By model, best first. The unranked come last, with no values.
    table: pd.DataFrame
    # Some models beat all the others on every dataset, so only the ridge limits their Elo.
    is_unbounded: bool
    # The same holds in many resamples, and so for the ends of the intervals.
    has_open_intervals: bool
    # "classification" or "regression", if it covers only that part of a study.
    kind: str = ""
    # Whether the datasets' leading metrics differ.
    is_mixed: bool = False


def leaderboard(
    comparison: Comparison, errors: pd.DataFrame, kind: str = "", is_mixed: bool = False
) -> Leaderboard:
    """`errors` holds each score's distance from a perfect one, or NaN if none is known."""
    ranks, rules = comparison.ranks, comparison.rules
    order = [*ranks.index, *comparison.scores.columns.drop(ranks.index)]
    table = pd.DataFrame(np.nan, pd.Index(order, name="model"), COLUMNS)
    if ranks.empty:
        return Leaderboard(comparison, table, False, False, kind, is_mixed)
    merit = merits(comparison.ranked[ranks.index], comparison.metric)
    wins = np.array([rank_with_ties(row) - 1 for row in merit.to_numpy()])
    (n, k), totals = wins.shape, wins.sum(axis=0)[None]
    errors = errors.loc[merit.index, merit.columns]
    values = {
        "elo": elo.ratings(totals, n)[0],
        "mean_rank": ranks,
        "improvability": shortfalls(errors, errors.min(axis=1)).mean(skipna=False),
    }
    if k > 1:
        values["win_rate"] = wins.mean(axis=0) / (k - 1)
    is_open = False
    if k > 1 and n > 1:
        values["elo_low"], values["elo_high"], is_open = elo.bootstrap(
            wins, rules.alpha, rules.seed
        )
    found = pd.DataFrame(values, ranks.index)
    # Digits beyond these are the solver's, and would tell level models apart.
    found = found.round({"elo": 3, "elo_low": 3, "elo_high": 3})
    table = found.reindex(index=table.index, columns=COLUMNS)
    return Leaderboard(
        comparison, table, bool(elo.is_unbounded(totals, n)[0]), is_open, kind, is_mixed
    )


def errors_of(scores: pd.DataFrame, perfect: float | None) -> pd.DataFrame:
    return (scores - (np.nan if perfect is None else perfect)).abs()


def study_leaderboards(
    run: Run, comparisons: Mapping[str, Comparison], rules: Rules, focus: tuple[str, ...]
) -> list[Leaderboard]:
    """Return the board of all datasets and, in a mixed study, one for each kind of target.

    A board holds the models that apply to all its datasets. The leading one comes first: the
    widest that has a rival for a model in `focus`.
    """
    records = run.manifest.datasets
    regression = [name for name, record in records.items() if record.kind == "regression"]
    parts = {"": list(records)}
    if 0 < len(regression) < len(records):
        parts["classification"] = [name for name in records if name not in regression]
        parts["regression"] = regression
    boards = [_board(run, comparisons, rules, kind, names) for kind, names in parts.items()]
    leading = max(
        boards,
        key=lambda board: (
            len(board.comparison.ranks) > 1,
            any(model in board.comparison.ranks for model in focus),
            len(board.comparison.ranked),
        ),
    )
    return [leading, *(board for board in boards if board is not leading)]


def _board(
    run: Run, comparisons: Mapping[str, Comparison], rules: Rules, kind: str, datasets: list[str]
) -> Leaderboard:
    manifest = run.manifest
    tried = run.folds[run.folds["dataset"].isin(datasets)].groupby("model")["dataset"].nunique()
    models = [model for model in manifest.models if tried.get(model) == len(datasets)]
    known = {metric.name: metric for metric in manifest.tuning_metrics}
    leading = pd.Series({name: manifest.datasets[name].rank_by for name in datasets})
    metrics = [known[name] for name in leading.unique()]
    scores, errors, merit = [], [], []
    for metric in metrics:
        own = run.scores(metric.name).reindex(leading.index[leading == metric.name], columns=models)
        perfect = perfect_score(own, metric)
        scores.append(own)
        errors.append(errors_of(own, perfect))
        merit.append(metric.sign * (own - (perfect or 0)))
    if rules.control not in models:
        rules = replace(rules, control=None)
    name = f"leaderboard_{kind}".rstrip("_")
    if len(metrics) > 1:
        # Negated errors, which the tests compare as shares, as they do scores in target units.
        label = listed(metric.label for metric in metrics)
        together = Metric(name, name, label, in_target_units=True)
        comparison = compare(pd.concat(merit).loc[datasets], together, rules)
    else:
        reported = comparisons.get(metrics[0].name)
        is_same = reported is not None and reported.scores.shape == scores[0].shape
        comparison = (
            reported
            if reported and is_same
            else compare(scores[0], replace(metrics[0], name=name), rules)
        )
    return leaderboard(comparison, pd.concat(errors), kind, len(metrics) > 1)
