import pkgutil
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import rlr
from rlr import Dataset, InputError, Learner
from rlr.core.fitting.estimators import make_estimator
from rlr.learners.aliases import ALIASES
from rlr.models.capabilities import Capabilities
from tests.studies import benchmark, classes_table, values

BASELINES = ["lightgbm", "xgboost", "catboost", "ebm", "forest", "knn", "linear"]
QUICK = {
    "catboost": {"n_estimators": 40},
    "ebm": {"max_rounds": 150},
    "forest": {"n_estimators": 20},
}


def awkward_table(rows=150):
    rng = np.random.default_rng(0)
    town = rng.choice(["Köln", "東京", 'a,"b"', None], rows)
    size = rng.normal(size=rows)
    signal = size + 2 * (town == "Köln") - 2 * pd.isna(town)
    X = pd.DataFrame({"size [m²]: <": np.where(np.arange(rows) % 11, size, np.nan), "town": town})
    return X, signal


@pytest.mark.parametrize("alias", BASELINES)
@pytest.mark.slow
def test_a_baseline_learns_every_kind_in_silence_and_leaves_no_file(
    alias, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    X, signal = awkward_table()
    weights = None if alias == "knn" else np.arange(150) % 3
    data = {
        "two": (X, signal > 0),
        "three": (X, np.digitize(signal, [-1, 1])),
        "numbers": Dataset(X, signal * 1e4, weights=weights),
    }
    one_fold = [(np.arange(100), np.arange(100, 150))]
    learner = Learner(alias, params=QUICK.get(alias, {}), trials=2)
    results = benchmark(
        data, learner, cv={"outer": one_fold, "inner_folds": 2}, metrics=["auc", "r2"]
    )
    assert set(results.tasks["status"]) == {"ok"}
    assert set(results.tasks["warnings"]) == {"{}"}
    assert results.scores("auc").min().item() > 0.8
    assert results.scores("r2").min().item() > 0.5
    output, messages = capfd.readouterr()
    assert not output
    assert all(line.startswith(("Fitting", "Reusing")) for line in messages.splitlines() if line)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("alias", [alias for alias in BASELINES if alias != "linear"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_a_baseline_is_asked_once_and_gives_its_librarys_labels(alias, classes):
    X, y = make_classification(300, n_informative=4, n_classes=classes, flip_y=0.3, random_state=0)
    asked = []

    class Watched(pkgutil.resolve_name(ALIASES[alias].classifier)):
        capabilities = Capabilities(labels_from="predict_proba")

        def predict(self, X):
            raise AssertionError("predict_proba has given the labels already")

        def predict_proba(self, X):
            asked.append(super().predict(X))
            return super().predict_proba(X)

    learner = Learner(Watched, params=QUICK.get(alias, {}))
    results = benchmark((X, y), learner, cv=[(np.arange(150), np.arange(150, 300))], metrics="f1")
    [labels] = asked
    assert results.predictions["predicted"].astype(int).tolist() == labels.tolist()


@pytest.mark.slow
def test_every_other_alias_learns_multiclass_or_regression():
    others = [name for name in ALIASES if name not in BASELINES]
    X, signal = awkward_table()
    results = benchmark(
        {"blobs": "blobs", "numbers": (X, signal * 1e4)},
        dict(zip(others, others, strict=True)),
        cv=2,
        metrics=["accuracy", "r2"],
    )
    assert results.failures.empty
    assert results.scores("accuracy").min(axis=None) > 0.85
    assert list(results.scores("r2")) == [
        "rlr_energy",
        "rlr_compact",
        "ridge",
        "svm",
        "mlp",
        "boosting",
    ]
    assert results.scores("r2").min(axis=None) > 0.4


def test_a_bagged_lightgbm_task_equals_a_hand_written_loop_with_early_stopping():
    import lightgbm

    X, y = classes_table(300)
    X = X.assign(
        x0=X["x0"].mask(X.index % 9 == 0), kind=pd.Categorical(np.where(X["x1"] > 0, "a", "b"))
    )
    results = benchmark((X, y), "lightgbm", cv={"folds": 2, "seed": 4}, bagging=True, metrics="auc")
    expected = []
    for train, test in StratifiedKFold(2, shuffle=True, random_state=4).split(X, y):
        bag = []
        for a, b in StratifiedKFold(3, shuffle=True, random_state=4).split(train, y[train]):
            rows = lightgbm.Dataset(X.iloc[train[a]], y[train[a]])
            booster = lightgbm.train(
                {
                    "objective": "binary",
                    "learning_rate": 0.05,
                    "seed": 4,
                    "num_threads": 1,
                    "verbose": -1,
                },
                rows,
                5000,
                [rows.create_valid(X.iloc[train[b]], y[train[b]])],
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
            )
            assert booster.best_iteration < 1000
            bag.append(booster.predict(X.iloc[test]))
        expected.append(roc_auc_score(y[test], np.mean(bag, axis=0)))
    assert_allclose(values(results, "auc"), expected)


@pytest.mark.parametrize(
    ("path", "seed", "threads"),
    [
        ("lightgbm.LGBMClassifier", "random_state", "n_jobs"),
        ("xgboost.XGBRegressor", "random_state", "n_jobs"),
        ("catboost.CatBoostClassifier", "random_state", "thread_count"),
    ],
)
def test_a_model_named_by_its_path_gets_the_seed_and_one_thread_unless_told_otherwise(
    path, seed, threads
):
    found = make_estimator(Learner(path), {}, seed=7)
    assert (found.get_params()[seed], found.get_params()[threads]) == (7, 1)
    told = make_estimator(Learner(path, params={seed: 1, threads: 3}), {}, seed=7, reseed=True)
    assert (told.get_params()[seed], told.get_params()[threads]) == (1, 3)
    inside = make_estimator(Learner(make_pipeline(type(found)())), {}, seed=7)[0]
    assert (inside.get_params()[seed], inside.get_params()[threads]) == (7, 1)


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_a_misspelt_parameter_that_the_library_swallows_is_refused(model):
    params = {"max_dept": 2, "n_estimators": 2, "max_bin": 9, "verbosity": 0}
    with pytest.raises(InputError, match=r'^models.A.params.max_dept: .*mean "max_depth"\?$'):
        benchmark("heart", {"A": Learner(model, params=params)}, cv=2)


def test_a_near_miss_that_a_class_of_ones_own_may_well_take_gets_a_warning():
    learner = Learner("lightgbm.LGBMClassifier", params={"max_dept": 2, "n_estimators": 2})
    assert benchmark("heart", learner, cv=2).tasks["warnings"].str.contains("max_depth").all()


def test_a_misspelt_parameter_that_the_library_would_refuse_is_refused_first():
    with pytest.raises(InputError, match=r'no parameter "dept"\. Did you mean "depth"'):
        benchmark("heart", Learner("catboost", params={"dept": 2}))


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "interpret", None)
    monkeypatch.delitem(sys.modules, "rlr.learners.ebm", raising=False)
    monkeypatch.delattr("rlr.learners.ebm", raising=False)
    with pytest.raises(InputError, match=r'pip install "\.\[ebm\]"'):
        rlr.benchmark("heart", "ebm")
