import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.svm import SVC

from rlr import InputError, RLRClassifier
from tests.studies import BAYES, fit_here, plan_study, values, write_table

SCORERS = {
    "accuracy": "accuracy",
    "auc": "roc_auc",
    "mcc": "matthews_corrcoef",
    "log_loss": "neg_log_loss",
}
CV = {"folds": 3, "inner_folds": 2, "seed": 3}
TABLE = {"path": "table.csv", "target": "y"}


def plain_script(table, steps, estimator, grid, scoring, repeats=1):
    search = GridSearchCV(
        Pipeline([("prepare", steps), ("model", estimator)]),
        {f"model__{name}": axis for name, axis in grid.items()},
        scoring=scoring,
        cv=StratifiedKFold(2, shuffle=True, random_state=3),
    )
    outer = RepeatedStratifiedKFold(n_splits=3, n_repeats=repeats, random_state=3)
    run = cross_validate(
        search,
        table.drop(columns="y"),
        table["y"],
        cv=outer,
        scoring=scoring,
        return_estimator=True,
    )
    chosen = [
        {k.removeprefix("model__"): v for k, v in s.best_params_.items()} for s in run["estimator"]
    ]
    return run["test_score"], chosen


@pytest.mark.slow
# The oracle is given C, which scikit-learn 1.10 deprecates.
@pytest.mark.filterwarnings("ignore:.*C.* was deprecated:FutureWarning")
@pytest.mark.parametrize(
    ("alias", "estimator", "grid", "metrics", "classes"),
    [
        ("svm", SVC(), {"C": [0.1, 1, 10], "gamma": [0.03, 0.5]}, ["accuracy", "auc"], 2),
        ("rlr", RLRClassifier(), {"c": [0.1, 1], "lam": [0.1, 3]}, ["accuracy", "auc"], 2),
        ("softmax", LogisticRegression(), {"C": [0.01, 1, 100]}, ["auc", "mcc", "log_loss"], 3),
    ],
)
def test_nested_results_equal_a_grid_search_inside_cross_validate(
    tmp_path, alias, estimator, grid, metrics, classes
):
    table = write_table(tmp_path / "table.csv", classes=classes)
    results = fit_here(
        tmp_path,
        cv=CV | {"repeats": 2},
        metrics=metrics,
        models={"A": {"model": alias, "grid": grid}},
    )
    for metric in metrics:
        scoring = SCORERS[metric] + "_ovr" * (metric == "auc" and classes > 2)
        expected, chosen = plain_script(
            table, StandardScaler(), estimator, grid, scoring, repeats=2
        )
        assert_allclose(
            values(results, metric), -expected if metric == "log_loss" else expected, atol=1e-9
        )
        assert list(map(json.loads, results.folds.query("metric == @metric")["params"])) == chosen


def test_missing_values_and_categories_are_treated_as_by_a_column_transformer(tmp_path):
    table = write_table(tmp_path / "table.csv")
    table["x0"] = table["x0"].mask(table.index % 7 == 0)
    table["colour"] = np.resize(["red", "green", "blue", "grey"], 90)
    table.loc[5, "colour"] = "seen once"
    table.to_csv(tmp_path / "table.csv", index=False)
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), [0, 1, 2, 3, 4]),
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
    )
    grid = {"C": [0.1, 10], "gamma": [0.1]}
    results = fit_here(
        tmp_path, cv=CV, metrics=["auc"], models={"A": {"model": "svm", "grid": grid}}
    )
    assert_allclose(values(results, "auc"), plain_script(table, steps, SVC(), grid, "roc_auc")[0])
    assert set(results.tasks["warnings"]) == {"{}"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_papers_mlp_equals_plain_scikit_learns_on_the_same_seed(tmp_path):
    table = write_table(tmp_path / "table.csv")
    results = fit_here(tmp_path, protocol="paper", cv=CV, models={"MLP": "mlp"})
    mlp, folds = MLPClassifier(alpha=0.001, random_state=3), KFold(3, shuffle=True, random_state=3)
    run = cross_validate(
        mlp,
        scale(table.drop(columns="y")),
        table["y"],
        cv=folds,
        scoring=["balanced_accuracy", "roc_auc"],
    )
    assert_allclose(values(results, "auc"), run["test_balanced_accuracy"])
    assert_allclose(values(results, "auc_scores"), run["test_roc_auc"])


@pytest.mark.slow
def test_on_shuffled_labels_only_the_papers_protocol_rises_above_chance(tmp_path):
    for seed in range(6):
        table = write_table(tmp_path / f"{seed}.csv", rows=60, seed=seed)
        table["y"] = np.random.default_rng(seed).permutation(np.arange(60) % 2)
        table.to_csv(tmp_path / f"{seed}.csv", index=False)
    study = {
        "cv": CV,
        "metrics": ["accuracy"],
        "datasets": [{"path": f"{seed}.csv", "target": "y"} for seed in range(6)],
        "models": {
            "A": {
                "model": "sklearn.tree.ExtraTreeClassifier",
                "grid": {"random_state": list(range(50))},
            }
        },
    }
    nested = fit_here(tmp_path, optimism=True, **study)
    paper = fit_here(tmp_path, protocol="paper", **study)
    # One standard error of 360 coin tosses is 0.026.
    assert abs(values(nested, "accuracy").mean() - 0.5) < 0.055
    assert values(paper, "accuracy").mean() > 0.58
    assert nested.table("accuracy_optimism")["A"].mean() > 0.08


def test_no_test_row_or_its_group_reaches_a_fit_or_a_scaler(tmp_path, monkeypatch):
    table = write_table(tmp_path / "table.csv").assign(x0=np.arange(90), shop=np.arange(90) // 3)
    table.to_csv(tmp_path / "table.csv", index=False)
    events, scalers = [], []

    def record(owner, method):
        original = getattr(owner, method)

        def recording(self, X, *rest):
            scalers.extend([self] if owner is StandardScaler else [])
            ids = (
                X[:, 0] * scalers[-1].scale_[0] + scalers[-1].mean_[0]
                if owner is GaussianNB
                else X[:, 0]
            )
            events.append((owner, method, set(ids.round().astype(int))))
            return original(self, X, *rest)

        monkeypatch.setattr(owner, method, recording)

    for owner in (SimpleImputer, StandardScaler, GaussianNB):
        record(owner, "fit")
    record(GaussianNB, "predict")
    results = fit_here(
        tmp_path,
        cv=CV,
        select_by="accuracy",
        datasets=[TABLE | {"groups": "shop"}],
        models={"A": {"model": BAYES, "grid": {"var_smoothing": [1e-9, 1]}}},
    )

    def shops(rows):
        return {row // 3 for row in rows}

    # Per task: two inner folds of imputer, scaler and two candidates, then the outer fold.
    per_task = 2 * (2 + 2 * 2) + 4
    assert len(events) == 3 * per_task
    for fold, held_out in results.splits.groupby("fold")["row"]:
        *before, (_, _, tested) = events[fold * per_task : (fold + 1) * per_task]
        assert tested == set(held_out)
        assert not any(shops(rows) & shops(tested) for _, _, rows in before)
        for inner in (before[:6], before[6:12]):
            fitted = set().union(*(rows for _, method, rows in inner if method == "fit"))
            assert not shops(fitted) & shops(inner[-1][2])


def test_constant_column_does_not_change_the_fit(tmp_path):
    table = write_table(tmp_path / "table.csv")
    before = fit_here(tmp_path, cv=CV, models={"A": "rlr"}).predictions
    table.assign(same=0.1).to_csv(tmp_path / "table.csv", index=False)
    pd.testing.assert_frame_equal(
        fit_here(tmp_path, cv=CV, models={"A": "rlr"}).predictions, before
    )


@pytest.mark.parametrize("positive", ["apple", "Zebra"])
def test_label_spelling_never_inverts_an_auc(tmp_path, positive):
    table = write_table(tmp_path / "table.csv")
    expected = cross_val_score(
        GaussianNB(),
        table.drop(columns="y"),
        table["y"],
        scoring="roc_auc",
        cv=StratifiedKFold(3, shuffle=True, random_state=3),
    )
    table.assign(y=np.where(table["y"], "apple", "Zebra")).to_csv(
        tmp_path / "table.csv", index=False
    )
    entry = TABLE | {"positive": positive}
    results = fit_here(tmp_path, cv=CV, datasets=[entry], models={"A": BAYES})
    assert_allclose(values(results, "auc"), expected)
    assert results.manifest.datasets["table"].positive == positive


def test_a_metric_that_a_model_cannot_give_is_missing_with_a_reason(tmp_path):
    models = {"SVM": {"model": "svm", "grid": {"C": [1, 2]}}, "Plain": "odd_models.Majority"}
    results = fit_here(tmp_path, cv=CV, metrics=["accuracy", "auc", "brier"], models=models)
    missing = results.folds[results.folds["value"].isna()]
    assert set(zip(missing["model"], missing["metric"], missing["reason"], strict=True)) == {
        ("SVM", "brier", "the model gives no probabilities"),
        ("Plain", "brier", "the model gives no probabilities"),
        ("Plain", "auc", "the model gives no scores"),
    }
    assert results.failures.empty


def test_select_by_gives_every_metric_the_same_parameters(tmp_path):
    models = {"A": {"model": "softmax", "grid": {"C": [1e-4, 0.1, 100]}}}
    chosen = fit_here(tmp_path, cv=CV, select_by="brier", models=models).folds
    alone = fit_here(tmp_path, cv=CV, metrics=["brier"], models=models).folds
    for _, rows in chosen.groupby("metric"):
        assert list(rows["params"]) == list(alone["params"])


@pytest.mark.parametrize("protocol", ["nested", "paper"])
def test_one_failing_grid_point_does_not_lose_or_disturb_the_others(tmp_path, protocol):
    odd = {
        "model": "odd_models.Odd",
        "grid": {"does": ["refuse to exist", "raise", "give nan", "exit", "scribble", "warn"]},
    }
    results = fit_here(tmp_path, protocol=protocol, cv=CV, models={"Odd": odd, "Plain": BAYES})
    scores = results.scores("auc")
    assert scores["Odd"].item() == scores["Plain"].item()
    tasks = results.tasks.query("model == 'Odd'")
    assert set(tasks["status"]) == {"partial"}
    assert json.loads(tasks["warnings"].iloc[0]) == {
        "UserWarning: mind the gap": 2 if protocol == "nested" else 1
    }
    assert set(results.candidates["error"]) == {
        "",
        "ValueError: no such model",
        "RuntimeError: no luck",
        "SystemExit: 3",
        "ValueError: predict_proba returned NaN or infinity",
    }


@pytest.mark.parametrize(
    ("rare", "cv", "message"),
    [
        (2, {"folds": 3}, 'class "rare" has 2 rows: too few for cv.folds: 3'),
        (3, {"folds": 3, "inner_folds": 3}, 'class "rare" has 3 rows, of which a fold trains on 2'),
    ],
)
def test_a_class_too_small_for_the_folds_is_named_before_any_fit(tmp_path, rare, cv, message):
    table = write_table(tmp_path / "table.csv")
    table.assign(y=np.where(table.index < rare, "rare", "common")).to_csv(
        tmp_path / "table.csv", index=False
    )
    with pytest.raises(InputError, match=message):
        plan_study(tmp_path, cv=cv, models={"A": {"model": "svm", "grid": {"C": [1, 2]}}})


def test_a_class_in_too_few_groups_is_named(tmp_path):
    table = write_table(tmp_path / "table.csv")
    table.assign(shop=np.where(table["y"] == 1, 99, table.index % 9)).to_csv(
        tmp_path / "table.csv", index=False
    )
    with pytest.raises(InputError, match='class "1" has 1 group'):
        plan_study(tmp_path, datasets=[TABLE | {"groups": "shop"}], models={"A": "svm"})


def test_large_tables_go_without_the_default_kernel_models(tmp_path):
    write_table(tmp_path / "table.csv", rows=5001)
    assert list(plan_study(tmp_path).learners) == ["L2", "Energy RLR", "Compact RLR", "Boosting"]
