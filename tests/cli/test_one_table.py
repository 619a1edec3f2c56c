"""`rlr run --data`, with two quick default models in place of all."""

import itertools

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr.config.building import build_study
from rlr.config.one_table import one_table_config
from tests.studies import Here, classes_table, write_table


@pytest.fixture
def run(tmp_path, monkeypatch, rlr_command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rlr.config.one_table._CHEAPEST_FIRST", ("L2", "Ridge", "LightGBM"))
    monkeypatch.setattr("rlr.workflow.study.render", lambda run: {"summary.txt": b""})
    X, y = classes_table(400, weights=[0.99])
    X.assign(y=y).to_csv("rare.csv", index=False)
    return lambda *flags: rlr_command(
        "run", "--data", "rare.csv", "--target", "y", "--debug", *flags
    )


def test_auc_leads_the_released_tables_stay_and_a_threshold_needs_no_config(run):
    status, _, messages = run("--threshold", "Sensitivity = 0.8")
    assert (status, "warning" in messages) == (0, False)
    results = rlr.load("reports/rare")
    assert results.manifest.datasets["rare"].rank_by == "auc"
    assert list(results.table("accuracy")) == ["dataset", "L2", "LightGBM", "Ensemble"]
    assert [model.threshold for model in results.manifest.models.values()] == [
        {"sensitivity": 0.8}
    ] * 3
    assert results.folds["threshold"].between(0, 0.3).all()


def test_a_metric_tunes_and_ranks(run):
    assert run("--metric", "Brier")[0] == 0
    record = rlr.load("reports/rare").manifest.datasets["rare"]
    assert (record.rank_by, record.tuned_by) == ("brier", "brier")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metric", "aucc"], '--metric: no metric is named "aucc"'),
        (["--metric", "rmse"], "--metric: this metric applies to none"),
        (["--threshold", "2"], "--threshold: the probability must be"),
        (["--threshold", "sensitivty=0.9"], 'Did you mean "sensitivity"'),
        (["--interval", "90"], "--interval: must be less than"),
        (["--budget", "0"], "--budget: must be greater than 0"),
    ],
)
def test_a_bad_flag_gets_one_message_that_names_it(run, flags, message):
    status, _, messages = run(*flags)
    assert status
    assert message in messages
    assert len(messages.splitlines()) == 1


def test_what_finished_within_the_budget_is_reported_and_a_rerun_goes_on(tmp_path, monkeypatch):
    models = {"Cheap": "linear", "Dear": {"model": "knn", "trials": 2}}
    settings = {"cv": 2, "ensemble": True, "metrics": "auc"}
    whole = Here().benchmark("heart", models, **settings).scores("auc")
    # A clock on which each fit takes a second.
    pool = Here()
    monkeypatch.setattr("rlr.execution.schedule.monotonic", lambda: len(pool.fitted))
    results = pool.benchmark("heart", models, tmp_path, budget=12, **settings)
    assert set(results.failures["model"]) == {"Dear"}
    assert (
        results.scores("auc").loc["heart", ["Cheap", "Ensemble"]].tolist()
        == [whole["Cheap"].item()] * 2
    )
    assert "Dear did not finish on heart: the study's budget of 12 s ran out" in repr(results)
    for runs in itertools.count(1):
        pool = Here()
        if (
            results := pool.benchmark("heart", models, tmp_path, budget=12, **settings)
        ).failures.empty:
            break
        assert runs < 2
    pd.testing.assert_frame_equal(results.scores("auc"), whole)


def test_a_table_too_wide_to_encode_keeps_its_commonest_categories(run, monkeypatch):
    monkeypatch.setattr("rlr.core.fitting.preprocessing.MAX_CELLS", 40_000)
    monkeypatch.setattr("rlr.core.fitting.preprocessing._AFFORDABLE_CELLS", 10_000)
    table = pd.read_csv("rare.csv")
    table.assign(shop=[f"s{at}" for at in np.arange(400) % 200]).to_csv("rare.csv", index=False)
    assert run()[0] == 0
    warnings = rlr.load("reports/rare").tasks.query("model == 'L2'")["warnings"]
    assert warnings.str.contains("rarer categories").all()


@pytest.mark.parametrize(("rows", "quadratic"), [(90, ["SVM", "RLR"]), (2001, [])])
def test_the_models_go_cheapest_first_with_the_installed_boosters(tmp_path, rows, quadratic):
    write_table(tmp_path / "t.csv", rows)
    plan = build_study(one_table_config(tmp_path / "t.csv", {"target": "y"}, {}))
    cheap = ["L2", "LightGBM", "XGBoost", "Compact RLR", "Energy RLR", "CatBoost"]
    assert list(plan.manifest.models) == [*cheap, *quadratic, "Ensemble"]
