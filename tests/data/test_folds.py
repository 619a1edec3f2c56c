import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

import rlr
from tests.studies import BAYES, benchmark, classes_table, fit, values

X, Y = classes_table(60)
FOLDS = np.arange(60) % 3
MODEL = {"Bayes": {"model": BAYES, "preprocess": "none"}}


def study(columns, y=Y, **options):
    dataset = rlr.Dataset(X.assign(y=y, **columns), "y", **{"fold": list(columns)} | options)
    return benchmark(dataset, MODEL, metrics="accuracy")


def expected(folds, rows=slice(None)):
    return list(cross_val_score(GaussianNB(), X[rows], Y[rows], cv=PredefinedSplit(folds[rows])))


@pytest.mark.parametrize(
    ("cells", "folds"),
    [
        (FOLDS + 1.0, FOLDS),
        (np.array(["fold 2", "fold 9", "fold 10"])[FOLDS], FOLDS),
        (FOLDS - 1, FOLDS - 1),
        (np.where(FOLDS, "Train", "Test"), np.where(FOLDS, -1, 0)),
    ],
)
def test_a_column_of_folds_gives_scikit_learns_predefined_split(cells, folds):
    assert list(values(study({"part": cells}), "accuracy")) == expected(folds)


def test_several_columns_are_repeats_and_no_features():
    columns = {"first": FOLDS, "second": np.arange(60) // 30}
    results = study(columns, splits=4)
    assert results.folds["repeat"].tolist() == [0, 0, 0, 1]
    assert list(values(results, "accuracy")) == expected(FOLDS) + expected(columns["second"])[:1]
    assert len(fit(results).predict(X)) == 60


def test_rows_with_no_label_or_no_weight_leave_the_others_in_their_folds():
    rows = np.arange(60)
    columns = {"part": FOLDS, "w": 1.0 * (rows != 7)}
    results = study(columns, np.where(rows == 3, np.nan, Y), fold="part", weights="w")
    assert list(values(results, "accuracy")) == pytest.approx(
        expected(FOLDS, ~np.isin(rows, [3, 7]))
    )


def test_folds_that_split_a_group_are_remarked_on():
    results = study({"part": FOLDS, "home": np.arange(60) // 2}, fold="part", groups="home")
    assert "group" in repr(results)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (np.where(FOLDS, FOLDS, np.nan), {}, "row 0.* is no fold"),
        (np.ones(60), {}, "names 1 test fold"),
        (["trian", *np.where(FOLDS, "train", "test")[1:]], {}, "this row alone"),
        (FOLDS, {"splits": 4}, "comes with 3 splits"),
        (FOLDS, {"time": "x0"}, '"time" does not apply'),
        (FOLDS, {"fold": "y"}, 'both "target" and "fold"'),
    ],
)
def test_unclear_folds_are_refused(cells, options, message):
    with pytest.raises(rlr.InputError, match=message):
        study({"part": cells}, **options)


def test_a_class_with_fewer_rows_than_inner_folds_is_bagged_if_log_loss_tunes():
    y = np.array([*"abc"])[np.where(np.arange(60) < 6, 2, Y)]
    settings = {"cv": {"folds": 2, "inner_folds": 4}, "metrics": "log_loss"}
    models = {"A": {"model": "linear", "grid": {"C": [0.1, 1]}, "bagging": True}, "B": "linear"}
    own = benchmark((X, y), models, select_by="log_loss", **settings)
    models = {"A": models["A"] | {"bagging": None}, "B": {"model": "linear", "bagging": False}}
    of_study = benchmark((X, y), models, select_by="log_loss", bagging=True, **settings)
    assert own.folds["value"].notna().all()
    assert own.folds["value"].equals(of_study.folds["value"])
    with pytest.raises(rlr.InputError, match="inner_folds: 4"):
        benchmark((X, y), models, select_by="auc", **settings)
