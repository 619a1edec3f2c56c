"""A table of scores as `baselines`, against the same model fitted in the study."""

import pandas as pd
import pytest

import rlr
from tests.studies import BAYES, benchmark, merge

STUDY = {"datasets": ["haberman", "bupa", "heart"], "cv": 3, "metrics": ["accuracy", "auc"]}
KEYS = ["dataset", "model", "repeat", "fold"]
MINE = {"Mine": "linear"}


@pytest.fixture(scope="module")
def fitted():
    return benchmark(models=MINE | {"Bayes": BAYES, "kNN": "knn"}, **STUDY)


@pytest.fixture
def scores(fitted):
    folds = fitted.folds[fitted.folds["model"] != "Mine"]
    return folds.pivot(index=KEYS, columns="metric", values="value").reset_index()


@pytest.fixture
def beside(tmp_path):
    def beside(table, models=MINE, sep=",", decimal=".", **settings):
        table.to_csv(tmp_path / "scores.csv", index=False, sep=sep, decimal=decimal)
        return benchmark(models=models, baselines=tmp_path / "scores.csv", **STUDY | settings)

    return beside


def test_scores_by_fold_in_any_order_give_the_tables_of_fitting_them(fitted, scores, beside):
    study = beside(scores.sample(frac=1, random_state=0))
    assert set(study.tasks["model"]) == {"Mine"}
    pd.testing.assert_frame_equal(study.table("leaderboard"), fitted.table("leaderboard"))
    keys = ["metric", "dataset", "model"]
    ours, theirs = (r.table("intervals").set_index(keys).sort_index() for r in (study, fitted))
    pd.testing.assert_frame_equal(ours, theirs)
    assert "Nothing here proves that scores.csv had the very same rows" in repr(study)


def test_means_as_a_paper_prints_them_are_ranked_but_never_tested_fold_by_fold(
    fitted, scores, beside
):
    means = scores.groupby(KEYS[:2], as_index=False)[["accuracy", "auc"]].mean()
    printed = means.assign(accuracy=100 * means["accuracy"], dataset=means["dataset"].str.title())
    study = beside(printed.rename(columns=str.upper), sep=";", decimal=",")
    pd.testing.assert_frame_equal(study.scores("accuracy"), fitted.scores("accuracy"))
    board = study.table("leaderboard")
    assert board["elo_by_split"].equals(fitted.table("leaderboard")["elo"])
    assert study.table("differences").empty


@pytest.mark.slow
def test_own_scores_serve_as_anothers_baselines_and_runs_beside_them_merge(
    scores, beside, tmp_path
):
    first, second = beside(scores), beside(scores, {"Yours": "forest"})
    joined = merge([first, second], tmp_path / "joined")
    assert set(joined.leaderboard().dropna(subset="elo").index) == {"Mine", "Yours", "Bayes", "kNN"}
    assert joined.manifest.own == ["Mine", "Yours"]
    assert merge([joined, second], tmp_path / "twice").manifest.joined == joined.manifest.joined
    again = beside(first.table("own_scores"), {"Again": "linear"}).scores("auc")
    assert again["Again"].to_numpy() == pytest.approx(again["Mine"].to_numpy(), abs=1e-12)
    with pytest.raises(rlr.InputError, match="Bayes"):
        merge([first, beside(scores.assign(auc=0.5), {"Yours": "knn"})], tmp_path / "other")


def test_a_score_that_is_left_out_is_not_averaged_away(scores, beside):
    study = beside(scores[1:])
    assert study.scores("auc").isna().sum().to_dict() == {"Mine": 0, "Bayes": 1, "kNN": 0}
    assert "Bayes has no accuracy or AUC on bupa: scores.csv gives none" in repr(study)


@pytest.mark.parametrize(
    ("edit", "settings", "message"),
    [
        (lambda t: t.assign(fold=t["fold"] + 1), {}, "folds 1, 2 and 3 .* numbered from 0"),
        (lambda t: t, {"cv": 2}, "folds 0, 1 and 2 .* this study the folds 0 and 1"),
        (lambda t: t.drop(columns=["repeat", "fold"]), {}, "appears twice"),
        (lambda t: t[t["dataset"] != "bupa"], {}, 'no accuracy on "bupa"'),
        (lambda t: t.rename(columns={"auc": "aucc"}), {}, 'Did you mean "auc"'),
        (lambda t: t.assign(auc=[85, *t["auc"][1:]]), {}, "a fraction among percentages"),
        (lambda t: t.assign(auc=850), {}, "too high for AUC"),
        (lambda t: t.assign(fold=0.5), {}, "no whole number"),
        (lambda t: t.replace("kNN", "Mine (tuned)"), {}, 'a model named "Mine" too'),
    ],
)
def test_scores_that_may_be_of_something_else_are_refused(scores, beside, edit, settings, message):
    with pytest.raises(rlr.InputError, match=message):
        beside(edit(scores), **settings)
