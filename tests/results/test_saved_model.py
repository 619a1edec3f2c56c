import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import rlr
from rlr import InputError, Learner
from rlr.learners.aliases import ALIASES
from tests.studies import ROOT, benchmark, classes_table, fit, fit_here, numbers_table

QUICK = {
    "catboost": {"n_estimators": 5},
    "ebm": {"max_rounds": 5},
    "forest": {"n_estimators": 3},
    "mlp": {"max_iter": 5},
    "boosting": {"max_iter": 3},
}


def shop_table(rows=90):
    X, y = classes_table(rows)
    columns = {"code": np.resize(["007", "7", "x"], rows), "left": np.where(y, "=yes", "no")}
    return pd.concat([pd.Series([f"{at:04}" for at in range(rows)], name="ref"), X], axis=1).assign(
        **columns
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with shop.csv and m.rlr, whose run is gone."""
    home = tmp_path_factory.mktemp("saved")
    shop_table().to_csv(home / "shop.csv", index=False)
    models = {
        "Guess": "sklearn.dummy.DummyClassifier",
        "SVM": {"model": "svm", "grid": {"C": [1, 9]}, "calibrate": True, "threshold": {"cost": 3}},
    }
    entry = {
        "path": "shop.csv",
        "target": "left",
        "drop": "ref",
        "categorical": "code",
        "positive": "=yes",
    }
    results = fit_here(home, cv=2, metrics=["auc"], datasets=[entry], models=models)
    model = fit(results.folder, "SVM", out=home / "m.rlr")
    assert (model.name, model.scores) == ("SVM", {"auc": results.scores("auc")["SVM"].item()})
    shutil.rmtree(results.folder)
    return home, model


@pytest.mark.parametrize("protocol", ["nested", "paper"])
def test_fit_equals_a_grid_search_on_all_rows(protocol):
    X, y = classes_table()
    grid = {"C": [0.03, 1, 30], "gamma": [0.01, 1]}
    models = {"SVM": Learner("svm", grid=grid)}
    model = fit(benchmark((X, y), models, cv=4, protocol=protocol, metrics="accuracy"), "SVM")
    folds = (
        StratifiedKFold(3, shuffle=True, random_state=0)
        if protocol == "nested"
        else KFold(4, shuffle=True, random_state=0)
    )
    oracle = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()), {f"svc__{k}": v for k, v in grid.items()}, cv=folds
    ).fit(X, y)
    assert model.params == [{k.removeprefix("svc__"): v for k, v in oracle.best_params_.items()}]
    new = classes_table(seed=1)[0].set_index(np.arange(90)[::-1])
    pd.testing.assert_series_equal(
        model.predict(new)["prediction"],
        pd.Series(oracle.predict(new), new.index, name="prediction"),
    )


def test_a_bagged_ensemble_predicts_as_it_did_for_a_test_table():
    X, y = numbers_table()
    data = rlr.Dataset(X[:60].assign(y=y[:60]), "y", test=X[60:].assign(y=y[60:]))
    results = benchmark(
        data,
        {
            "K": Learner(
                "forest",
                params={"n_estimators": 1},
                space={"random_state": {"int": [0, 99]}},
                trials=5,
            )
        },
        bagging=True,
        regimes="ensembled",
        metrics="rmse",
    )
    model = fit(results, "K (ensembled)")
    assert len(model.params) > 1
    assert_allclose(model.predict(X[60:])["prediction"], results.predictions["score"])


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_every_alias_is_saved_without_code_and_loads_as_it_was(alias, tmp_path):
    table, entry = shop_table(60).drop(columns="ref"), ALIASES[alias]
    pytest.importorskip(entry.library or "sklearn")
    targets = ["left"] * bool(entry.classifier) + ["x0"] * bool(entry.regressor)
    data = {target: rlr.Dataset(table, target) for target in targets}
    results = benchmark(
        data,
        {"M": Learner(alias, params=QUICK.get(alias, {}))},
        cv=[(np.arange(40), np.arange(40, 60))],
    )
    for target in targets:
        model = fit(results, "M", target, out=tmp_path / "m.rlr")
        assert not model.needs_trust
        pd.testing.assert_frame_equal(rlr.predict(tmp_path / "m.rlr", table), model.predict(table))


@pytest.mark.slow
def test_a_fresh_process_keeps_the_order_the_identifier_and_the_labels(saved, tmp_path):
    home, model = saved
    new = shop_table()[::-1].drop(columns="left")
    new.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1).to_csv(
        tmp_path / "new.csv", index=False, sep=";", decimal=","
    )
    command = [sys.executable, "-m", "rlr", "predict", home / "m.rlr", tmp_path / "new.csv"]
    found = pd.read_csv(
        io.StringIO(subprocess.check_output(command, text=True)), dtype={"REF": str}
    )
    assert list(found) == ["REF", "prediction", "probability_no", "probability_=yes"]
    assert list(found["REF"]) == list(new["ref"])
    expected = model.predict(new)
    assert_allclose(found["probability_=yes"], expected["probability_=yes"])
    assert list(found["prediction"] == "'=yes") == list(
        expected["probability_=yes"] >= model.threshold
    )


def test_unseen_and_far_values_are_counted_and_a_missing_column_is_named(
    saved, tmp_path, rlr_command
):
    command = ("predict", saved[0] / "m.rlr", tmp_path / "new.csv", "--out", tmp_path / "p.csv")
    shop_table()[:1].assign(code="new", x0=1e6).to_csv(tmp_path / "new.csv", index=False)
    status, _, messages = rlr_command(*command)
    assert (status, messages.count("warning: "), len(pd.read_csv(tmp_path / "p.csv"))) == (0, 2, 1)
    shop_table().drop(columns="x3").to_csv(tmp_path / "new.csv", index=False)
    status, _, message = rlr_command(*command)
    assert (status, len(pd.read_csv(tmp_path / "p.csv"))) == (2, 1)
    assert 'column "x3" is missing' in message
    assert "would be lost" in rlr_command(*command[:4], tmp_path / "new.csv")[2]


def repacked(path, name, change):
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            new.writestr(
                member,
                change(old.read(member)) if member == name else old.read(member),
            )
    return buffer.getvalue()


def forged(path, name, change):
    """Change a member, and remove the checksum that would give it away."""
    return with_card(io.BytesIO(repacked(path, name, change)), sha256=None)


def with_card(path, **changes):
    return repacked(path, "model.json", lambda card: json.dumps(json.loads(card) | changes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda path: path.read_bytes()[:-200], "cut short"),
        (lambda path: b"", "not a model"),
        (lambda path: pickle.dumps(SVC()), "not a model"),
        (lambda path: skops.io.dumps(SVC()), "not a model"),
        (
            lambda path: repacked(path, "others.skops", lambda _: skops.io.dumps(SVC())),
            "not a model",
        ),
        (lambda path: with_card(path, rlr_model_format=4), "Upgrade rlr"),
        (
            lambda path: with_card(path, probe_answers={"label": [0] * 32}),
            "does not predict as it did",
        ),
        (lambda path: with_card(path, threshold=0.5), "does not predict as it did"),
        (
            lambda path: forged(
                path, "others.skops", lambda _: skops.io.dumps([FunctionTransformer(os.getcwd)])
            ),
            "--trust",
        ),
        (
            lambda path: forged(
                path, "objects.json", lambda text: text.replace(b'"threshold"', b'"cut"')
            ),
            'has no "cut"',
        ),
        (
            lambda path: forged(
                path, "objects.json", lambda text: text.replace(b'"encoder"', b'"os.system"')
            ),
            "Upgrade rlr",
        ),
        (
            lambda path: forged(
                path, "objects.json", lambda text: text.replace(b'"version": 1', b'"version": 9')
            ),
            "Upgrade rlr",
        ),
    ],
    ids=range(12),
)
def test_a_cut_foreign_or_changed_file_is_refused(saved, tmp_path, rlr_command, content, cause):
    (tmp_path / "m.rlr").write_bytes(content(saved[0] / "m.rlr"))
    status, output, message = rlr_command("predict", tmp_path / "m.rlr", saved[0] / "shop.csv")
    assert (status, output, message.count("\n")) == (2, "", 1)
    assert cause in message


def test_a_model_of_ones_own_travels_in_the_file_and_runs_only_if_trusted(tmp_path):
    marker = tmp_path / "imported"
    source = (
        f"open({str(marker)!r}, 'w').close()\nfrom sklearn.svm import SVC\nclass Model(SVC): pass"
    )
    (tmp_path / "own_model.py").write_text(source)
    results = fit_here(tmp_path, cv=2, models={"Mine": "own_model.Model"})
    expected = fit(results.folder, "Mine", out=tmp_path / "m.rlr").predict(tmp_path / "table.csv")
    (tmp_path / "own_model.py").unlink()
    marker.unlink()
    with pytest.raises(InputError, match="--trust"):
        rlr.Model.load(tmp_path / "m.rlr")
    assert not marker.exists()
    pd.testing.assert_frame_equal(
        rlr.predict(tmp_path / "m.rlr", tmp_path / "table.csv", trust=True), expected
    )


def test_fit_refuses_changed_data_an_unclear_choice_and_to_overwrite_another_file(
    tmp_path, rlr_command
):
    folder = fit_here(tmp_path, cv=2, models={"SVM": "svm"}).folder
    command = ("fit", folder, "--out", tmp_path / "m.rlr")
    assert 'Did you mean "SVM"' in rlr_command(*command, "--model", "SVN")[2]
    assert "not a saved model" in rlr_command("fit", folder, "--out", tmp_path / "table.csv")[2]
    pd.read_csv(tmp_path / "table.csv")[1:].to_csv(tmp_path / "table.csv", index=False)
    assert "have changed since the study" in rlr_command(*command)[2]
    old = ROOT / "tests/results/format-1/run"
    assert (
        "--dataset one of: moons, blobs" in rlr_command("fit", old, "--out", tmp_path / "m.rlr")[2]
    )
    assert fit(old, "SVM", "moons").params[0].keys() == {"C", "gamma"}


def test_fit_finds_the_logistic_aliases_under_the_path_that_format_1_stored(tmp_path):
    old = shutil.copytree(ROOT / "tests/results/format-1/run", tmp_path / "old")
    text = (old / "manifest.json").read_text(encoding="utf-8")
    (old / "manifest.json").write_text(
        text.replace("sklearn.naive_bayes.GaussianNB", "rlr.models._linear.SoftmaxRegression"),
        encoding="utf-8",
    )
    rows = pd.read_csv(ROOT / "datasets/moons.csv")
    pd.testing.assert_frame_equal(
        fit(old, "Bayes", "moons").predict(rows),
        fit(benchmark("moons", "logistic_l2", cv=2)).predict(rows),
    )


def test_a_threshold_for_a_studys_other_datasets_does_not_stop_a_fit(tmp_path):
    models = {"L": {"model": "linear", "threshold": "f1"}}
    folder = fit_here(tmp_path, cv=2, datasets=["heart", "blobs"], models=models).folder
    assert fit(folder, dataset="blobs").threshold is None
    assert fit(folder, dataset="heart").threshold > 0
