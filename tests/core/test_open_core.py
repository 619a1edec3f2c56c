"""Anything from scikit-learn's world goes in, and gives scikit-learn's own results."""

import json
import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import rlr
from rlr import Dataset, InputError, Learner
from rlr.core.metrics import METRICS, Metric
from rlr.core.search import SEARCHES
from tests.studies import benchmark, classes_table, fit_here, numbers_table, values

ALPHAS = {"alpha": [0.01, 10, 300]}
STRATIFIED = splitters.StratifiedKFold(3, shuffle=True, random_state=0)
SHUFFLED = splitters.KFold(3, shuffle=True, random_state=0)


def nested(estimator, grid, X, y, scoring, outer, inner=None, first=None, groups=None):
    steps = [("first", first or StandardScaler()), ("model", estimator)]
    named = {f"model__{name}": axis for name, axis in grid.items()}
    search = splitters.GridSearchCV(Pipeline(steps), named, scoring=scoring, cv=inner or outer)
    params = {} if groups is None else {"groups": groups}
    run = splitters.cross_validate(
        search, X, y, scoring=scoring, cv=outer, groups=groups, params=params
    )
    return run["test_score"]


@pytest.mark.parametrize(
    ("metric", "scoring", "sign"),
    [
        ("rmse", "neg_root_mean_squared_error", -1),
        ("mae", "neg_mean_absolute_error", -1),
        ("r2", "r2", 1),
        ("neg_median_absolute_error", "neg_median_absolute_error", 1),
    ],
)
def test_regression_equals_a_grid_search_inside_cross_validate(metric, scoring, sign):
    X, y = numbers_table()
    results = benchmark({"d": (X, y)}, {"A": Learner(Ridge(), grid=ALPHAS)}, cv=3, metrics=[metric])
    assert_allclose(
        sign * values(results, metric), nested(Ridge(), ALPHAS, X, y, scoring, SHUFFLED)
    )


def cost(y, predicted):
    return 5 * np.mean((y == 1) & (predicted == 0)) + np.mean((y == 0) & (predicted == 1))


F2 = reference.make_scorer(reference.fbeta_score, beta=2)


@pytest.mark.parametrize(
    ("metric", "name", "scoring", "sign"),
    [
        ("average_precision", "average_precision", "average_precision", 1),
        ("precision_macro", "precision_macro", "precision_macro", 1),
        (F2, "fbeta_score", F2, 1),
        (cost, "cost", reference.make_scorer(cost, greater_is_better=False), -1),
        (reference.roc_auc_score, "roc_auc_score", "roc_auc", 1),
        (
            {"name": "My cost", "call": cost, "needs": "labels", "lower_is_better": False},
            "my-cost",
            reference.make_scorer(cost),
            1,
        ),
    ],
    ids=range(6),
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.slow
def test_a_scorer_or_function_tunes_and_scores_as_in_scikit_learn(metric, name, scoring, sign):
    X, y = classes_table(weights=[0.7])
    results = benchmark(
        {"d": (X, y)}, {"A": Learner(RidgeClassifier(), grid=ALPHAS)}, cv=3, metrics=[metric]
    )
    assert_allclose(
        sign * values(results, name), nested(RidgeClassifier(), ALPHAS, X, y, scoring, STRATIFIED)
    )


def test_each_metric_and_model_of_a_mixed_study_goes_where_it_applies():
    data = {"classes": classes_table(), "numbers": numbers_table()}
    metrics = ["recall", "neg_mean_squared_error", "adjusted_rand_score", reference.max_error, "r2"]
    results = benchmark(
        data,
        {"Both": "linear", "Bayes": GaussianNB(), "Ridge": Ridge()},
        cv=2,
        metrics=metrics[:3] + metrics[4:],
    )
    assert results.scores("recall").shape == results.scores("r2").shape == (1, 2)
    assert list(results.scores("adjusted_rand_score").index) == ["classes"]
    assert list(results.scores("neg_mean_squared_error").loc["numbers"].index) == ["Both", "Ridge"]
    assert results.folds["value"].notna().all()
    assert [metric.in_target_units for metric in results.manifest.metrics] == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "splitter",
    [
        splitters.TimeSeriesSplit(3, gap=2),
        splitters.ShuffleSplit(2, test_size=0.3, random_state=1),
        splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        splitters.GroupKFold(3),
    ],
    ids=repr,
)
def test_a_splitter_serves_both_loops_as_in_scikit_learn(splitter):
    X, y = numbers_table()
    groups = np.arange(90) // 4 if isinstance(splitter, splitters.GroupKFold) else None
    results = benchmark(
        Dataset(X, y, groups=groups), Learner(Ridge(), grid=ALPHAS), cv=splitter, metrics="r2"
    )
    assert_allclose(
        values(results, "r2"), nested(Ridge(), ALPHAS, X, y, "r2", splitter, groups=groups)
    )


def test_the_inner_splitter_may_differ_and_folds_may_be_listed():
    X, y = numbers_table()
    folds, inner = list(SHUFFLED.split(X)), splitters.KFold(4)
    results = benchmark(
        (X, y), Learner(Ridge(), grid=ALPHAS), cv={"outer": folds, "inner": inner}, metrics="r2"
    )
    assert_allclose(values(results, "r2"), nested(Ridge(), ALPHAS, X, y, "r2", SHUFFLED, inner))
    with pytest.raises(InputError, match="trains on its own test rows"):
        benchmark((X, y), Ridge(), cv=[(np.arange(60), np.arange(50, 90))])


def test_a_smote_pipeline_resamples_training_rows_alone():
    imblearn = pytest.importorskip("imblearn.pipeline")
    from imblearn.over_sampling import SMOTE

    X, y = classes_table(150, weights=[0.8])
    grid = {"smote__k_neighbors": [2, 5], "svc__C": [0.1, 10]}
    results = benchmark(
        (X, y), Learner(imblearn.make_pipeline(SMOTE(), SVC()), grid=grid), cv=3, metrics="f1"
    )
    seeded = imblearn.make_pipeline(SMOTE(random_state=0), SVC())
    assert_allclose(values(results, "f1"), nested(seeded, grid, X, y, "f1", STRATIFIED))


def test_a_learners_own_preprocessing_is_fitted_inside_the_folds():
    X, y = classes_table()
    grid = {"n_neighbors": [1, 9]}
    results = benchmark(
        (X, y),
        Learner(KNeighborsClassifier, grid=grid, preprocess=MinMaxScaler()),
        cv=3,
        metrics="auc",
    )
    expected = nested(
        KNeighborsClassifier(), grid, X, y, "roc_auc", STRATIFIED, first=MinMaxScaler()
    )
    assert_allclose(values(results, "auc"), expected)


def test_weights_of_mean_1_reach_the_fit_and_the_score():
    X, y = numbers_table()
    w = np.random.default_rng(0).integers(0, 5, 90).astype(float)
    models = {
        "Bare": Learner(Ridge(), preprocess="none"),
        "Piped": Learner(make_pipeline("passthrough", Ridge()), preprocess="none"),
    }
    results = benchmark(Dataset(X.assign(y=y, w=w), "y", weights="w"), models, cv=3, metrics="mae")
    expected = [
        reference.mean_absolute_error(
            y[b],
            Ridge().fit(X.iloc[a], y[a], w[a] / w[a][w[a] > 0].mean()).predict(X.iloc[b]),
            sample_weight=w[b],
        )
        for a, b in SHUFFLED.split(X)
    ]
    assert_allclose(values(results, "mae"), expected * 2)


class Spy(ClassifierMixin, BaseEstimator):
    seen: ClassVar[list] = []

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.seen.append((X, self.random_state))
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.fixture
def seen():
    Spy.seen.clear()
    return Spy.seen


def test_without_preprocessing_a_model_sees_categories_and_missing_values(seen):
    frame = pd.DataFrame({"n": [1.5, None, 3] * 4, "c": ["007", "b", None] * 4, "y": [0, 1] * 6})
    benchmark(Dataset(frame, "y"), Learner(Spy(), preprocess="none"), cv=2, metrics="accuracy")
    both = pd.concat([X for X, _ in seen]).sort_index()
    pd.testing.assert_frame_equal(
        both, frame[["n", "c"]].astype({"c": "category"}), check_categorical=False
    )
    assert list(both["c"].cat.categories) == ["007", "b"]


def test_a_column_that_is_constant_in_one_fold_moves_no_other(seen):
    X, y = classes_table()
    rare = pd.DataFrame(
        {
            "once": np.arange(90) == 7,
            "kind": ["a", "b"] * 44 + ["a", "rare"],
            "last": ["u", "v", "v"] * 30,
        }
    )
    benchmark(
        (pd.concat([rare["once"] * 1.0, X[["x0"]], rare[["kind", "last"]]], axis=1), y),
        Spy(),
        cv=3,
        metrics="accuracy",
    )
    assert {X.shape[1] for X, _ in seen} == {6}
    assert all(len(np.unique(X[:, 1])) > 50 and 0.5 < X[:, 5].mean() < 0.8 for X, _ in seen)
    assert sorted(X[:, 0].any() for X, _ in seen) == [False, True, True]


def test_seeds_are_the_studys_unless_they_vary_by_repeat_and_fold(seen):
    for vary in (False, True, True):
        benchmark(
            "heart",
            Spy(),
            cv={"folds": 2, "repeats": 2, "seed": 5, "vary_seeds": vary},
            metrics="accuracy",
        )
    seeds = [seed for _, seed in seen]
    assert seeds[:4] == [5] * 4
    assert len(set(seeds[4:8])) == 4
    assert seeds[4:8] == seeds[8:]


@pytest.mark.slow
def test_a_study_in_python_and_its_yaml_twin_give_the_same_tables(tmp_path):
    X, y = classes_table()
    frame = X.assign(
        when=pd.date_range("2024-01-01", periods=90, freq="5D"),
        plan=["a", "b", None] * 30,
        left=np.where(y, "yes", "no"),
        price=numbers_table()[1],
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "mine.py").write_text("def cost(y, p): return abs(y - p).mean()")
    from_yaml = fit_here(
        tmp_path,
        cv={"model": "sklearn.model_selection.KFold", "params": {"n_splits": 3, "shuffle": True}},
        metrics=["auc", "rmse", {"name": "cost", "call": "mine.cost"}],
        datasets=[
            {"name": "a", "path": "t.csv", "target": "left"},
            {"name": "b", "path": "t.csv", "target": "price"},
            "heart",
        ],
        models={
            "Tree": {"model": "sklearn.tree.ExtraTreeClassifier", "grid": {"max_depth": [1, 3]}},
            "Linear": {"model": "linear", "trials": 3},
        },
    )
    from_python = benchmark(
        {
            "a": Dataset(frame, "left"),
            "b": (frame.drop(columns="price"), frame["price"]),
            "heart": "heart",
        },
        {
            "Tree": Learner(ExtraTreeClassifier(), grid={"max_depth": (1, 3)}),
            "Linear": Learner("linear", trials=3),
        },
        cv=splitters.KFold(3, shuffle=True),
        metrics=["auc", "rmse", {"name": "cost", "call": lambda y, p: abs(y - p).mean()}],
    )
    for name in (
        "auc",
        "rmse",
        "cost",
        "intervals",
        "pairs",
        "parameters",
        "datasets",
        "leaderboard",
    ):
        pd.testing.assert_frame_equal(
            from_python.table(name), from_yaml.table(name), check_exact=True
        )


def test_tuning_by_what_a_model_cannot_give_is_a_failure_with_a_remedy():
    svm = Learner("svm", grid={"C": [1, 2]})
    for protocol in ("nested", "paper"):
        results = benchmark(
            "heart",
            {"SVM": svm, "L2": "logistic_l2"},
            cv=2,
            select_by="log_loss",
            protocol=protocol,
        )
        assert list(results.tasks["status"]) == ["error"] * 2 + ["ok"] * 2
        assert "gives no probabilities" in results.failures["error"].iloc[0]
    assert set(benchmark("heart", "svm", cv=2, metrics="brier").tasks["status"]) == {"error"}


def test_decision_values_for_pairs_of_classes_never_pass_for_those_of_classes():
    class Hidden(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            inner = SVC(decision_function_shape="ovo").fit(X, y)
            self.predict, self.decision_function = inner.predict, inner.decision_function
            return self

        predict = None

    ovo = SVC(decision_function_shape="ovo")
    models = {
        "ovr": SVC(),
        "bare": ovo,
        "piped": make_pipeline("passthrough", ovo),
        "hidden": Hidden(),
    }
    results = benchmark("blobs", models, cv=2, metrics="auc")
    scores = results.scores("auc").iloc[0]
    assert scores["ovr"] == scores["bare"] == scores["piped"] > 0.9
    assert set(results.failures["model"]) == {"hidden"}


def test_a_grid_of_class_weights_gets_its_report(tmp_path):
    grid = {"class_weight": [{0: 1, 1: 1}, {0: 1, 1: 3}], "C": [0.1, 1]}
    results = rlr.benchmark(
        "heart", Learner("logistic_l2", grid=grid), cv=2, metrics="f1", out=tmp_path, debug=True
    )
    assert json.loads(results.candidates["params"][3]) == {"class_weight": {"0": 1, "1": 3}, "C": 1}
    assert "class_weight={" in (tmp_path / "details.md").read_text("utf-8").replace("\\", "")


def test_predictions_say_what_their_scores_are_and_every_candidates_are_kept():
    X, y = classes_table()
    results = benchmark(
        {"d": (X, y)},
        {"SVM": Learner("svm", grid={"C": [0.01, 1]}), "Bayes": GaussianNB()},
        cv=3,
        metrics="auc",
    )
    kinds = results.predictions.groupby("model").agg({"score_kind": set, "probability": "count"})
    assert kinds.to_numpy().tolist() == [[{"probability"}, 90], [{"decision"}, 0]]
    stored = (
        pd.read_parquet(results.folder / "predictions" / "1_d.parquet")
        .query("model == 'SVM'")
        .dropna(subset="inner_fold")
    )
    by_fold = stored.groupby(["fold", "candidate", "inner_fold"])[["row", "decision"]]
    aucs = by_fold.apply(lambda rows: reference.roc_auc_score(y[rows["row"]], rows["decision"]))
    assert_allclose(
        aucs.groupby(["fold", "candidate"]).mean(),
        results.candidates.query("model == 'SVM'")["inner_score"],
    )


def test_a_new_metric_search_or_format_is_one_entry(tmp_path, monkeypatch):
    from rlr.data.formats import files
    from rlr.data.sources.python import frame_table

    def ends(learner, seed):
        [(name, axis)] = learner.space.items()
        scores = yield [{name: axis[0]}]
        yield [{name: axis[-1] * scores[0]}]

    json_format = (
        lambda f: f.starts_with(b"[{"),
        lambda f: frame_table(pd.read_json(f.path), f.origin),
    )
    monkeypatch.setattr(files, "FORMATS", [json_format, *files.FORMATS])
    monkeypatch.setitem(SEARCHES, "ends", ends)
    hits = Metric("hits", "hits", "hits", function=lambda y, p, *_: (y == p.predicted).sum())
    monkeypatch.setitem(METRICS, "hits", hits)
    X, y = classes_table()
    X.assign(y=y).to_json(tmp_path / "t.json", orient="records")
    model = {"model": "svm", "space": {"C": [1, 2]}, "search": "ends", "trials": 2}
    results = fit_here(
        tmp_path,
        datasets=[{"path": "t.json", "target": "y"}],
        metrics=["hits"],
        models={"A": model},
    )
    first, second = results.candidates[:2].itertuples()
    assert json.loads(second.params) == {"C": 2 * first.inner_score}
    assert "hits" in repr(results).lower()


def test_metrics_may_be_named_and_results_outlive_their_folder_in_a_pickle():
    metrics = {"Area": "auc", "Theirs": "roc_auc", "loss": reference.log_loss}
    results = pickle.loads(
        pickle.dumps(benchmark("heart", GaussianNB(), cv=np.int64(2), metrics=metrics))
    )
    assert not results.folder.exists()
    assert_allclose(results.scores("Area"), results.scores("Theirs"))
    assert [metric.lower_is_better for metric in results.manifest.metrics] == [False, False, True]
    assert "Area" in repr(results)


def test_one_name_may_stand_for_a_classifier_and_a_regressor():
    data = {"classes": classes_table(), "numbers": numbers_table()}
    pair = Learner(RidgeClassifier, regressor=Ridge(), grid=ALPHAS)
    apart = {"A": Learner(RidgeClassifier, grid=ALPHAS), "B": Learner(Ridge, grid=ALPHAS)}
    assert_allclose(*(benchmark(data, models, cv=2).folds["value"] for models in (pair, apart)))
