"""Whole reports, on small studies of each shape."""

import io
import pickle
import re

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_regression

from rlr.workflow.presentation import render
from tests.studies import BAYES, fit_here, write_table

DUMMY = "sklearn.dummy.DummyClassifier"
RIDGE = "sklearn.linear_model.Ridge"
TREE = "sklearn.tree.DecisionTreeRegressor"
QUICK = {"folds": 3, "inner_folds": 2}


def write_numbers(path, seed, unit=1):
    X, y = make_regression(60, 3, noise=20, random_state=seed)
    pd.DataFrame(X, columns=[*"abc"]).assign(y=unit * y).to_csv(path, index=False)
    return {"path": path.name, "target": "y", "task": "regression"}


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    models = {"Guess": DUMMY, "Bayes": BAYES, "SVM": {"model": "svm", "grid": {"C": [0.01, 10]}}}
    folder = tmp_path_factory.mktemp("single")
    return fit_here(folder, datasets=["moons"], metrics=["accuracy", "auc"], models=models)


@pytest.fixture(scope="module")
def files(single, pages):
    return pages(single)


def test_on_one_dataset_models_are_rows_and_the_folds_decide(single, files):
    assert re.search(
        r"(?s)Use SVM.* better than .*Guess.*\| Trivial.*corrected t", files["report.md"]
    )
    folds = single.folds.query("model == 'Bayes' and metric == 'auc'")["value"]
    spread = f"{folds.mean():.3f} ± {folds.std():.3f}"
    *_, header, _, best, bayes, _, _, trivial = files["summary.txt"].splitlines()
    assert header.split() == ["Model", "Accuracy", "(%)", "AUC"]
    assert best.startswith("SVM")
    assert bayes.endswith(spread)
    assert trivial.split()[:3] == ["Trivial", "baseline", "50.00"]
    assert spread.replace("±", r"$\pm$") in files["latex/summary.tex"]
    assert "Trivial" not in files["tables/ranks.csv"]


def test_every_metric_that_tunes_has_its_parameters_shown(files):
    details = files["details.md"]
    assert "Parameters chosen for accuracy" in details
    assert "Parameters chosen for AUC" in details


def test_all_past_the_first_screen_is_numbered_and_listed(files):
    text = files["report.md"].partition("## Contents")[2] + files["details.md"]
    for kind, count in (("Table", text.count("\n| :--")), ("Figure", text.count("\n!["))):
        assert re.findall(rf"(?m)^{kind} (\d+)\.", text) == [f"{n + 1}" for n in range(count)]
    links = re.findall(r"\]\((details.md)?#(.*)\)", files["report.md"])
    assert len(links) == len(re.findall(r"(?m)^## \d", text)) > 5
    for page, anchor in links:
        headings = re.findall("(?m)^## (.*)", files[page or "report.md"])
        assert anchor in [h.lower().replace(".", "").replace(" ", "-") for h in headings]


def test_no_file_is_empty_and_no_link_is_broken(files):
    assert "tables/pairs.csv" not in files
    assert all(text.count("\n") > 1 for name, text in files.items() if name.endswith(".csv"))
    pages = "".join(text for name, text in files.items() if name.endswith(".md"))
    assert {*re.findall(r"\]\(([^#)]+)", pages)} <= set(files)


@pytest.mark.slow
def test_only_the_timings_files_change_with_the_clock(tmp_path):
    def rendered(slower):
        results = fit_here(
            tmp_path, cv=QUICK, metrics=["accuracy"], models={"A": BAYES, "B": DUMMY}
        )
        for table in (results.folds, results.tasks):
            table[table.filter(like="seconds").columns] += slower
        results.tasks["reused"] = bool(slower)
        results.manifest.__dict__["hardware"] = f"machine {slower}"
        return render(results)

    before, after = rendered(0), rendered(1)
    assert {name for name in before if before[name] != after[name]} == {
        *("timings.md", "timings.html", "timings.csv"),
        *("latex/time.tex", "latex/time_per_1000.tex", "latex/timings.tex"),
        *("figures/score_against_time.png", "figures/score_against_time.pdf"),
    }


def test_results_give_their_tables_and_figures(single, files):
    stored = pd.read_csv(io.StringIO(files["tables/intervals.csv"]))
    pd.testing.assert_frame_equal(single.table("intervals"), stored, check_dtype=False)
    assert list(single.leaderboard().index) == ["SVM", "Bayes", "Guess"]
    assert (single.leaderboard()["fit_seconds_per_1000"] >= 0).all()
    figure = single.figure("roc")
    assert isinstance(figure, matplotlib.figure.Figure)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    legend = {text.get_text() for text in figure.axes[0].texts}
    assert {text for text in legend if "AUC" in text} == {
        f"{m} (AUC {auc:.3f})" for m, auc in single.scores("auc").iloc[0].items()
    }
    assert "<td>Bayes</td>" in single._repr_html_()
    assert repr(pickle.loads(pickle.dumps(single))) == repr(single)
    with pytest.raises(KeyError, match=r'Did you mean "roc".*boundaries_1_moons'):
        single.figure("rock")
    with pytest.raises(KeyError, match="leaderboard"):
        single.table("nothing")


def test_a_study_in_which_everything_failed_still_has_a_report(tmp_path, pages):
    models = {"Bad": {"model": "odd_models.Odd", "params": {"does": "raise"}}}
    files = pages(fit_here(tmp_path, optimism=True, models=models))
    assert "Bad failed in 5 tasks, on table: RuntimeError: no luck" in files["report.md"]
    assert files["tables/accuracy.csv"] == "dataset,Bad\ntable,\n"


def test_several_regressions_with_no_score_still_have_a_report(tmp_path, pages):
    datasets = [write_numbers(tmp_path / f"n{i}.csv", i) for i in (0, 1)]
    models = {"Bad": "sklearn.linear_model.GammaRegressor"}  # It needs targets above zero.
    files = pages(fit_here(tmp_path, cv=QUICK, datasets=datasets, models=models))
    assert files["summary.txt"].startswith("No model has enough results to be ranked")


def test_a_winner_that_says_little_is_flagged(tmp_path):
    X, y = make_classification(300, 5, weights=[0.92], flip_y=0.08, class_sep=0.5, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=np.where(y, "yes", "no")).to_csv(
        tmp_path / "table.csv", index=False
    )
    models = {"Plain": "sklearn.linear_model.LogisticRegression", "Prior": DUMMY}
    results = fit_here(tmp_path, cv=QUICK, metrics=["accuracy"], models=models)
    text = repr(results)
    assert f"% against {100 * (1 - y.mean()):.2f}%." in text


@pytest.mark.slow
def test_a_targets_unit_changes_nothing_across_datasets(tmp_path, pages):
    def study(unit):
        write_table(tmp_path / "classes.csv")
        datasets = [write_numbers(tmp_path / f"n{i}.csv", i, unit if i else 1) for i in (0, 1)]
        datasets.append({"path": "classes.csv", "target": "y"})
        models = {"Linear": "linear", "KNN": "knn", "Ridge": RIDGE, "Bayes": BAYES}
        return fit_here(
            tmp_path, cv=QUICK, metrics=["auc", "rmse"], datasets=datasets, models=models
        )

    plain, scaled = study(1), study(1000)
    assert scaled.scores("rmse").iloc[1].to_numpy() == pytest.approx(
        1000 * plain.scores("rmse").iloc[1].to_numpy(), rel=1e-4
    )
    for name in ("leaderboard", "leaderboard_regression", "ranks", "friedman", "pairs"):
        pd.testing.assert_frame_equal(plain.table(name), scaled.table(name), rtol=1e-4)
    assert plain.table("differences")["p"].to_numpy() == pytest.approx(
        scaled.table("differences")["p"].to_numpy(), rel=1e-3
    )
    assert repr(plain) == repr(scaled)
    assert set(plain.leaderboard().index) == {"Linear", "KNN"}
    assert "leaves out Ridge and Bayes" in repr(plain)
    files = pages(scaled)
    assert files["latex/summary.tex"] == pages(plain)["latex/summary.tex"]
    assert "On n0 and n1, scores are means over shuffled 3-fold" in files["latex/methods.tex"]


def test_a_control_that_is_only_a_regressor_is_placed_among_its_kind(tmp_path):
    datasets = [write_numbers(tmp_path / f"n{i}.csv", i) for i in (0, 1)]
    models = {"Linear": "linear", "KNN": "knn", "Mine": TREE}
    results = fit_here(
        tmp_path, cv=QUICK, datasets=[*datasets, "haberman"], models=models, control="Mine"
    )
    assert re.match(r"Mine is .* of 3 models over 2 regression datasets by RMSE", repr(results))


def test_a_search_is_traced_trial_by_trial_under_each_regime(tmp_path, pages):
    datasets = [write_numbers(tmp_path / f"n{i}.csv", i) for i in (0, 1)]
    models = {"Tree": {"model": TREE, "space": {"min_samples_leaf": {"int": [2, 9]}}, "trials": 4}}
    results = fit_here(
        tmp_path,
        cv=QUICK,
        datasets=datasets,
        models=models,
        metrics=["rmse"],
        bagging=True,
        regimes=["default", "tuned", "ensembled"],
        sizes=[20, 30],
    )
    curve = results.table("trials").pivot(index="dataset", columns="trials", values="test_score")
    scores = results.scores("rmse")
    assert curve[1].to_numpy() == pytest.approx(scores["Tree (default)"].to_numpy())
    assert curve[4].to_numpy() == pytest.approx(scores["Tree (tuned)"].to_numpy())
    assert set(results.table("parameters").groupby(["dataset", "model"])["folds"].sum()) == {3}
    means = results.curves.groupby(["dataset", "size"])["value"].mean()
    assert list(results.table("learning_curves")["mean"]) == pytest.approx(list(means))
    assert results.figure("learning_curves").axes[0].lines
    results.tasks.loc[0, "out_of_budget"] = True
    assert "time budget ended some searches early (1 of 6 for Tree)" in pages(results)["report.md"]


def test_the_first_sentence_places_a_model_among_joined_baselines(tmp_path):
    study = {"cv": QUICK, "datasets": ["haberman", "heart"], "metrics": ["auc"]}
    baselines = fit_here(tmp_path, models={"Bayes": BAYES, "L2": "logistic_l2"}, **study)
    results = fit_here(tmp_path, models={"Mine": DUMMY}, baselines=baselines.folder.name, **study)
    assert repr(results).startswith("Mine is 3rd of 3 models over 2 datasets by AUC")
    assert "Elo" in results._repr_html_()
