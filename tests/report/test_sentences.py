from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from rlr.analysis.comparison import Rules, compare
from rlr.analysis.findings import analyse
from rlr.core.metrics import resolve_metrics
from rlr.report.methods import run_methods
from rlr.report.render import render_run
from rlr.report.summary import summarise
from tests.studies import BAYES, fit_here

[ACCURACY] = resolve_metrics(["accuracy"], "nested")
STEPS = np.arange(10) / 1000


@pytest.mark.parametrize(
    ("scores", "control", "expected"),
    [
        ({"A": [0.9]}, None, "A scores 90.00% on 0. No other model"),
        ({"A": [0.9, 0.8], "B": [0.9, 0.8]}, None, "all 2 models score the same"),
        (
            {"A": [0.8], "B": [0.9]},
            None,
            "B leads on 0 with 90.00%, 10.00 points ahead of A. One score",
        ),
        ({"A": [0.9, 0.7], "B": [0.7, 0.8]}, None, "A and B share the lead"),
        ({"A": [np.nan], "B": [np.nan]}, None, "no model has enough results"),
        ({"A": 0.7 + STEPS, "B": 0.8 + 2 * STEPS}, None, "B is significantly better than A"),
        ({"A": 0.7 + STEPS, "B": 0.8 + 2 * STEPS}, "A", "A is significantly worse than B"),
        ({"A": 0.8 + STEPS, "B": 0.8 + STEPS[::-1]}, None, "The data cannot tell A from any other"),
    ],
)
def test_the_opening_says_who_leads_and_whether_the_data_can_tell(scores, control, expected):
    assert expected in summarise(
        compare(pd.DataFrame(scores), ACCURACY, Rules(0.05, 0.01, control, 0))
    )


def test_on_chance_orders_of_a_small_table_the_opening_seldom_says_that_ranks_differ():
    # Naming the models by the first dataset's order leaves 36 equally likely tables.
    orders = list(permutations([0.7, 0.8, 0.9]))
    tables = [
        pd.DataFrame([orders[0], *rest], columns=[*"ABC"]) for rest in product(orders, orders)
    ]
    openings = [summarise(compare(table, ACCURACY, Rules(0.05, 0.01, "A", 0))) for table in tables]
    assert sum("together, the ranks differ" in text for text in openings) == 1
    assert sum("The tests disagree" in text for text in openings) == 6


def test_on_one_dataset_the_folds_decide(tmp_path):
    models = {"Guess": "sklearn.dummy.DummyClassifier", "Bayes": BAYES}
    report = render_run(
        analyse(fit_here(tmp_path, datasets=["moons"], metrics=["auc"], models=models))
    )
    assert "Bayes is significantly better than Guess (corrected t-test" in report.summary[0]
    assert "figures/boundaries_1_moons.pdf" in report.files


def test_a_study_in_which_everything_failed_still_has_a_report(tmp_path):
    models = {"Bad": {"model": "odd_models.Odd", "params": {"does": "raise"}}}
    report = render_run(analyse(fit_here(tmp_path, optimism=True, models=models)))
    assert (
        "Bad failed in 5 tasks, on table: RuntimeError: no luck"
        in report.files["report.md"].decode()
    )
    assert report.files["tables/accuracy.csv"] == b"dataset,Bad\ntable,\n"


def test_the_methods_paragraph_tells_what_was_done(tmp_path):
    models = {
        "A": {"model": "svm", "grid": {"C": [1, 2, 3]}, "sample": 2},
        "B": {"model": "svm", "grid": {"gamma": [1, 2]}},
    }
    text = run_methods(
        analyse(
            fit_here(
                tmp_path,
                cv={"folds": 3, "repeats": 2, "inner_folds": 2},
                select_by="f1",
                models=models,
            )
        )
    )
    for fact in (
        "A (SVC; gamma=auto; C in {1, 2, 3}; 2 grid points drawn",
        "B (SVC; gamma in {1, 2})",
        "stratified 3-fold",
        "repeated 2 times",
        "for F1 by an inner stratified 2-fold",
    ):
        assert fact in text
    assert "Wilcoxon" not in text
