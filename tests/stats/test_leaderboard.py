import numpy as np
import pandas as pd
import pytest
from bencheval.evaluator import BenchmarkEvaluator

import rlr
from rlr.core.metrics import METRICS
from rlr.stats.comparison import Rules, compare
from rlr.stats.leaderboard import leaderboard, pareto_front
from rlr.stats.units import errors_of, perfect_score
from tests.studies import BAYES, benchmark, classes_table


def board_of(scores, name="auc", seed=0):
    metric = METRICS[name]
    found = compare(scores, metric, Rules(0.05, 0.01, scores.columns[0], seed))
    return leaderboard(found, errors_of(scores, perfect_score(scores, metric)))


def random_scores(n, k, spread, seed=0):
    values = np.random.default_rng(seed).normal(0.6 + spread * np.arange(k), 0.03, (n, k))
    return pd.DataFrame(values.round(2), columns=[f"m{i}" for i in range(k)])


def evaluated(errors):
    rows = errors.rename_axis(index="task", columns="method").stack()
    evaluator = BenchmarkEvaluator(columns_to_agg_extra=None)
    return evaluator, rows.reset_index(name="metric_error")


@pytest.mark.parametrize("name", ["auc", "rmse"])
@pytest.mark.parametrize(("n", "k", "spread"), [(16, 8, 0.005), (5, 3, 0.01), (4, 3, 0.15)])
def test_elo_wins_and_improvability_equal_benchevals(name, n, k, spread):
    scores = random_scores(n, k, spread)
    board = board_of(scores, name)
    evaluator, rows = evaluated(1 - scores if name == "auc" else scores)
    elo = evaluator.compute_elo(rows, BOOTSTRAP_ROUNDS=1, round_decimals=None)["elo"]
    shares = evaluator.compute_improvability_per(rows, ["task"]).groupby(rows["method"]).mean()
    for column, theirs, tolerance in [
        ("elo", elo, 0.5 if spread == 0.15 else 0.01),
        ("win_rate", evaluator.compute_winrate(rows), 1e-6),
        ("improvability", shares, 1e-9),
    ]:
        assert board.table[column].to_dict() == pytest.approx(theirs.to_dict(), abs=tolerance)
    assert board.is_unbounded == (
        board.table["elo_high"].max() - board.table["elo_low"].min() > 2000
    )
    assert board.table["elo"].is_monotonic_decreasing


def test_the_columns_by_split_equal_benchevals_and_the_anchor_shifts_every_elo():
    X, y = classes_table(80)
    own_folds = rlr.Dataset(X.assign(y=y, part=np.arange(80) % 2), "y", fold="part")
    models = {"A": BAYES, "B": "knn", "C": "linear"}
    results = benchmark([own_folds, "haberman", "bupa"], models, metrics="auc", anchor="B")
    rows = results.folds.rename(columns={"dataset": "task", "model": "method"})
    rows = rows.assign(metric_error=1 - rows["value"])[["task", "method", "fold", "metric_error"]]
    evaluator = BenchmarkEvaluator(columns_to_agg_extra=None, seed_column="fold")
    elo = evaluator.compute_elo(rows, "B", BOOTSTRAP_ROUNDS=1, round_decimals=None)["elo"]
    shares = evaluator.compute_improvability_per(rows, ["task", "fold"])
    shares = shares.groupby([rows["method"], rows["task"]]).mean().groupby("method").mean()
    board = results.leaderboard()
    for column, theirs, tolerance in [
        ("elo", elo, 0.01),
        ("win_rate", evaluator.compute_winrate(rows), 1e-6),
        ("improvability", shares, 1e-9),
    ]:
        ours = board[f"{column}_by_split"].to_dict()
        assert ours == pytest.approx(theirs.to_dict(), abs=tolerance)
    unanchored, elo = board_of(results.scores("auc")).table, ["elo", "elo_low", "elo_high"]
    shifted = unanchored[elo] + 1000 - unanchored.loc["B", "elo"]
    pd.testing.assert_frame_equal(board[elo], shifted)


def test_elo_intervals_are_seeded_and_near_benchevals():
    scores = random_scores(40, 4, 0.01)
    ours = board_of(scores).table
    assert ours.equals(board_of(scores).table)
    assert not ours.equals(board_of(scores, seed=1).table)
    evaluator, rows = evaluated(1 - scores)
    theirs = evaluator.compute_elo(rows, BOOTSTRAP_ROUNDS=400)
    widths = (theirs["elo+"] + theirs["elo-"]).to_dict()
    assert (ours["elo_high"] - ours["elo_low"]).to_dict() == pytest.approx(widths, rel=0.15)


def test_a_model_with_no_results_comes_last_and_moves_no_other():
    scores = random_scores(6, 3, 0.01)
    table = board_of(scores.assign(broken=np.nan)).table
    assert table.loc["broken"].isna().all()
    assert table[:-1].equals(board_of(scores).table)


def test_a_score_with_no_known_best_has_no_improvability():
    assert board_of(1000 * random_scores(4, 3, 0.01)).table["improvability"].isna().all()


def test_the_front_holds_the_models_that_none_beats_in_both():
    seconds, merit = (pd.Series(row, [*"abcde"]) for row in ([1, 1, 2, 3, 9], [5, 6, 6, 8, 7]))
    assert pareto_front(seconds, merit) == ["b", "d"]
