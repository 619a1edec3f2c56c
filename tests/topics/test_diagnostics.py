"""The diagnostics and the paired bootstrap in whole reports."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import make_regression

from tests.studies import BAYES, fit_here, write_table

DUMMY = "sklearn.dummy.DummyClassifier"
RIDGE = "sklearn.linear_model.RidgeClassifier"
LOGISTIC = "sklearn.linear_model.LogisticRegression"
QUICK = {"folds": 2, "inner_folds": 2}


def held_out(results, model, metric):
    return results.predictions.query("model == @model and metric == @metric")


@pytest.mark.slow
def test_the_answer_counts_the_leaders_misses_and_the_methods_tell_of_adjustments(tmp_path, pages):
    table = write_table(tmp_path / "t.csv", rows=150)
    table.assign(site=["<b>n", "s&t", ""] * 50).to_csv(tmp_path / "t.csv", index=False)
    results = fit_here(
        tmp_path,
        datasets=[{"path": "t.csv", "target": "y", "subgroups": ["site"]}],
        models={
            "Guess": DUMMY,
            "Ridge": {"model": RIDGE, "calibrate": True, "threshold": {"sensitivity": 0.9}},
        },
        metrics=["auc"],
        cv=QUICK,
        diagnose=True,
    )
    files, rows = pages(results), held_out(results, "Ridge", "auc")
    _, alarms, missed, found = metrics.confusion_matrix(rows["label"], rows["predicted"]).ravel()
    assert (
        f'Of the {missed + found} held-out rows in which y is "1", Ridge misses {missed} '
        in " ".join(files["summary.txt"].split())
    )
    assert f"it raises {alarms} false alarms" in files["report.md"]
    assert "Ridge were calibrated by Platt's sigmoid" in files["latex/methods.tex"]
    assert r"chosen for a sensitivity of at least 90\%" in files["latex/methods.tex"]
    assert "site: &lt;b&gt;n" in files["report.html"]
    chosen = results.folds.query("model == 'Ridge'")["threshold"]
    assert list(results.table("thresholds")["threshold"]) == list(chosen)
    no_site = rows[rows["row"] % 3 == 2]
    shcurve = results.table("subgroups").query("model == 'Ridge' and value == '(missing)'").iloc[0]
    assert shcurve["sensitivity"] == pytest.approx(
        metrics.recall_score(no_site["label"], no_site["predicted"], pos_label="1")
    )
    best = results.table("importances").query("model == 'Ridge'").nlargest(1, "importance")
    assert f"Ridge relies most on {best['feature'].item()}:" in files["report.md"]
    assert "latex/coefficients_1_t.tex" in files


@pytest.mark.slow
def test_many_classes_regression_weights_and_repeats_are_diagnosed_in_one_study(tmp_path, pages):
    X, y = make_regression(90, 3, noise=20, random_state=0)
    table = pd.DataFrame(X, columns=[*"abc"]).assign(w=np.arange(90) % 3)
    table.assign(y=y).to_csv(tmp_path / "numbers.csv", index=False)
    table.assign(y=pd.qcut(y, 9, labels=False)).to_csv(tmp_path / "nine.csv", index=False)
    table.assign(y=pd.qcut(y, 3, labels=False)).to_csv(tmp_path / "three.csv", index=False)
    results = fit_here(
        tmp_path,
        datasets=[
            {"path": "numbers.csv", "target": "y", "task": "regression", "weights": "w"},
            {"path": "nine.csv", "target": "y"},
            {"path": "three.csv", "target": "y", "weights": "w", "subgroups": ["a"]},
        ],
        models={"Logistic": LOGISTIC, "Line": "sklearn.linear_model.Ridge"},
        metrics=["accuracy", "rmse"],
        cv=QUICK | {"repeats": 2},
        diagnose=True,
    )
    files = pages(results)
    assert {"latex/confusion_2_nine.tex", "latex/confusion_3_three.tex"} <= set(files)
    assert {"figures/residuals_1_numbers.png", "figures/curves_3_three.png"} <= set(files)
    assert not re.search(r"\bnan\b", files["report.md"] + files["details.md"])
    rows = held_out(results, "Logistic", "accuracy").query("dataset == 'three'")
    found = metrics.recall_score(
        rows["label"], rows["predicted"], average=None, sample_weight=rows["weight"]
    )
    assert f"({1 - found.min():.0%} by weight), and it raises" in files["report.md"]
    rows = held_out(results, "Line", "rmse").query("weight > 0")
    largest = metrics.max_error(rows["label"].astype(float), rows["score"])
    assert f"| {largest:.1f} |" in files["report.md"]


@pytest.mark.slow
def test_a_models_own_terms_are_drawn_with_their_bands(tmp_path, pages):
    table = write_table(tmp_path / "t.csv", rows=80, features=3)
    table["x0"] = table["x0"].mask(table.index % 5 == 0)
    table.assign(kind=["007", "7"] * 40).to_csv(tmp_path / "t.csv", index=False)
    dataset = {"path": "t.csv", "target": "y", "categorical": "kind"}
    results = fit_here(
        tmp_path, datasets=[dataset], models={"E": "rlr_energy"}, cv=QUICK, diagnose=True
    )
    assert "latex/term_importances_1_t.tex" in pages(results)
    panels = {panel.get_title(): panel for panel in results.figure("terms_1_t").axes}
    assert {text.get_text() for text in panels["kind"].get_xticklabels()} == {"007", "7"}
    curve = results.table("terms").query("feature == 'x0' and at != '(missing)'")
    assert list(panels["x0"].lines[0].get_ydata()) == list(curve["value"])
    band = panels["x0"].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (curve["low"].min(), curve["high"].max())


def test_without_diagnose_a_report_has_none_of_it(tmp_path):
    results = fit_here(tmp_path, models={"Bayes": BAYES}, cv=QUICK)
    assert "misses" not in repr(results)
    with pytest.raises(KeyError):
        results.table("errors")


def on_test_table(folder, copies=1, **options):
    """Fit on 100 rows and test on 200 others, each of which is there so many times."""
    table = write_table(folder / "t.csv", rows=300).assign(patient=range(300))
    table[:100].to_csv(folder / "t.csv", index=False)
    pd.concat([table[100:]] * copies).to_csv(folder / "test.csv", index=False)
    dataset = {"path": "t.csv", "test": "test.csv", "target": "y", "groups": "patient"}
    dataset = dataset if copies > 1 else dataset | {"groups": None, "drop": "patient"}
    config = {"models": {"Guess": DUMMY, "Bayes": BAYES}, "metrics": ["accuracy"], "cv": QUICK}
    return fit_here(folder, **{"datasets": [dataset]} | config | options)


def test_on_a_test_table_the_paired_bootstrap_decides_and_is_named(tmp_path, pages):
    results = on_test_table(tmp_path)
    files = pages(results)
    assert "Bayes is significantly better than Guess." in files["summary.txt"]
    assert "we used the paired bootstrap" in files["report.md"]
    assert "paired bootstrap of the test table's rows" in files["latex/methods.tex"]
    assert not re.search(
        "(?i)corrected|over the (test )?folds", files["report.md"] + files["details.md"]
    )
    right = [
        (rows["label"] == rows["predicted"]).to_numpy(float)
        for rows in (held_out(results, model, "accuracy") for model in ("Bayes", "Guess"))
    ]
    [found] = results.table("differences").itertuples()
    assert [found.low, found.high] == pytest.approx(
        list(stats.ttest_rel(*right).confidence_interval()), abs=0.01
    )


def test_copies_of_a_groups_row_do_not_narrow_an_interval(tmp_path):
    once, thrice = (on_test_table(tmp_path, copies, diagnose=True) for copies in (1, 3))
    for name in ("intervals", "differences"):
        pd.testing.assert_frame_equal(once.table(name), thrice.table(name))
    columns = ["sensitivity_low", "sensitivity_high"]
    pd.testing.assert_frame_equal(*(r.table("errors")[columns] for r in (once, thrice)), atol=0.005)


def test_a_users_metric_on_a_test_table_gets_no_interval_and_the_report_says_why(tmp_path):
    mine = {"name": "mine", "call": "sklearn.metrics.accuracy_score"}
    results = on_test_table(tmp_path, metrics=[mine])
    assert results.table("intervals")["low"].isna().all()
    assert "cannot compute your own metric again" in " ".join(repr(results).split())
