import random
import signal
import time

import numpy as np
import pytest

import rlr
from rlr.core.prediction import Prediction
from rlr.execution.cache import Cache, LoadedCode
from rlr.execution.user_code import UserCode
from tests.studies import (
    BAYES,
    Here,
    is_gone,
    run_without_report,
    start_rlr,
    tables,
    wait_until,
    write_config,
    write_table,
)

MODELS = {"A": {"model": "softmax", "grid": {"C": [1e-4, 1]}}, "B": BAYES}
DATASETS = [{"path": "one.csv", "target": "y"}, {"path": "two.csv", "target": "y"}]
EVERY_CELL = {(dataset, model) for dataset in ("one", "two") for model in "AB"}


@pytest.fixture
def rerun(tmp_path):
    """Run a study; return a function that runs a changed one, and gives its results and fits."""
    write_table(tmp_path / "one.csv", seed=1)
    write_table(tmp_path / "two.csv", seed=2)

    def run(**changes):
        study = {
            "datasets": DATASETS,
            "models": MODELS,
            "cv": {"folds": 2},
            "metrics": ["accuracy"],
        }
        pool = Here()
        return pool.run(write_config(tmp_path, **study | changes), tmp_path / "out"), pool.fitted

    run()
    return run


@pytest.fixture
def refitted(rerun):
    """Return a function that tells which (dataset, model) cells a changed study refits."""

    def cells(**changes):
        tasks = rerun(**changes)[0].tasks
        return set(
            tasks.loc[~tasks["reused"], ["dataset", "model"]].itertuples(index=False, name=None)
        )

    return cells


def test_renaming_reordering_and_report_settings_refit_nothing(refitted, tmp_path):
    (tmp_path / "one.csv").rename(tmp_path / "moved.csv")
    datasets = [DATASETS[1] | {"name": "x"}, {"path": "moved.csv", "target": "y"}]
    models = {"Z": MODELS["B"], "Y": MODELS["A"]}
    assert not refitted(datasets=datasets, models=models, name="new", control="Z", timeout=9)


def test_an_addition_fits_only_itself(refitted):
    assert refitted(models={"C": "svm", **MODELS}) == {("one", "C"), ("two", "C")}
    assert refitted(datasets=["sonar", *DATASETS]) == {("sonar", "A"), ("sonar", "B")}


def test_a_wider_grid_fits_only_its_new_points(rerun):
    _, fitted = rerun(models=MODELS | {"A": {"model": "softmax", "grid": {"C": [1e-4, 1, 3]}}})
    assert {candidate["C"] for _, candidate in fitted} == {3}


def test_a_changed_file_refits_its_dataset(refitted, tmp_path):
    write_table(tmp_path / "two.csv", seed=3)
    assert refitted() == {("two", "A"), ("two", "B")}


def test_a_test_cell_that_turns_from_missing_to_an_unseen_category_is_refitted(tmp_path):
    table = write_table(tmp_path / "table.csv").assign(town=["a", "b", ""] * 30)
    table.to_csv(tmp_path / "table.csv", index=False)
    datasets = [{"path": "table.csv", "test": "test.csv", "target": "y"}]
    config = write_config(tmp_path, datasets=datasets, models={"A": "softmax"})
    for town in ("", "new"):
        table[:20].assign(town=town).to_csv(tmp_path / "test.csv", index=False)
        assert not Here().run(config, tmp_path / "out").tasks["reused"].any()


def test_under_select_by_new_and_reordered_metrics_fit_nothing(rerun):
    results, fitted = rerun(
        metrics=["log_loss", "average_precision", "auc", "accuracy"], select_by="accuracy"
    )
    assert not fitted
    assert results.folds["value"].notna().all()


def test_a_new_metric_refits_only_the_candidates_that_it_newly_picks(rerun, tmp_path):
    (tmp_path / "mine.py").write_text("def timid(y, probabilities): return -probabilities.std()")
    results, fitted = rerun(
        metrics=[{"name": "timid", "call": "mine.timid", "lower_is_better": False}, "accuracy"]
    )
    chosen = results.folds.query("model == 'A'").groupby("metric")["params"].agg(set)
    assert dict(chosen) == {"timid": {'{"C": 0.0001}'}, "accuracy": {'{"C": 1}'}}
    assert fitted == [("one", {"C": 1e-4})] * 2 + [("two", {"C": 1e-4})] * 2


def test_a_threshold_and_a_calibration_fit_nothing_for_a_tuned_model(rerun):
    adjusted = MODELS["A"] | {"calibrate": True, "threshold": {"sensitivity": 0.9}}
    _, fitted = rerun(models={"A": adjusted, "Plain": MODELS["A"]}, optimism=True)
    _, fitted = rerun(models={"A": adjusted | {"threshold": "f1"}}, optimism=True)
    assert not fitted


def test_a_changed_procedure_refits_everything(refitted):
    for change in ({"seed": 1}, {"vary_seeds": True}):
        assert refitted(cv={"folds": 2} | change) == EVERY_CELL
    assert refitted(protocol="paper") == EVERY_CELL


def test_a_changed_library_version_refits_everything(refitted, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda distribution: "99")
    assert refitted() == EVERY_CELL


def test_a_damaged_cache_entry_is_absent_or_intact_but_never_wrong(tmp_path):
    stored = Prediction.of(
        label=np.arange(5) % 2, probability=np.random.default_rng(0).random((5, 2))
    )
    Cache(tmp_path, UserCode()).store("key", {"candidate": stored}, LoadedCode({}), "A")
    [entry] = tmp_path.iterdir()
    cache, content = Cache(tmp_path, UserCode()), entry.read_bytes()
    assert cache.load("key", "A")
    for at in range(0, len(content), 7):
        entry.write_bytes(content[:at])
        assert not cache.load("key", "A")
        entry.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        for loaded in cache.load("key", "A").values():
            np.testing.assert_array_equal(loaded.probabilities, stored.probabilities)
    entry.with_name("other-0.npz").write_bytes(content)
    assert not Cache(tmp_path, UserCode()).load("other", "A")


@pytest.mark.slow
def test_an_unchanged_study_is_not_rendered_again_unless_a_file_of_it_has_changed(
    tmp_path, rlr_command
):
    out = tmp_path / "out"
    command = (
        "run",
        write_config(tmp_path, cv=2, metrics=["f1"], models={"A": BAYES}),
        "--out",
        out,
        "--jobs",
        1,
    )
    output, page = rlr_command(*command)[1], out / "report.md"
    written, text = page.stat().st_mtime_ns, page.read_bytes()
    assert rlr_command(*command) == (0, output, "Reusing 2 of 2 tasks.\n")
    assert page.stat().st_mtime_ns == written
    assert rlr.load(out).tasks["reused"].all()
    page.write_text("edited")
    rlr_command(*command)
    assert page.read_bytes() == text


@pytest.mark.slow
def test_a_killed_search_does_not_repeat_its_finished_trials(tmp_path):
    log, out = tmp_path / "fits.log", tmp_path / "out"
    slow = {"model": "odd_models.Odd", "params": {"pause": 0.26, "log": str(log)}}
    search = slow | {"space": {"tag": {"int": [1, 1000]}}, "trials": 3}
    config = write_config(
        tmp_path, cv={"folds": 2, "inner_folds": 2}, bagging=True, models={"A": search}
    )
    process = start_rlr("run", config, "--out", out, "--jobs", 1)
    wait_until(lambda: len(list(out.glob("cache/*.npz"))) >= 4)
    process.kill()
    process.communicate()
    kept = len(list(out.glob("cache/*.npz")))
    (pool := Here()).run(config, out)
    assert 0 < len(pool.fitted) <= 12 - kept


def test_a_second_run_fits_only_what_is_new_failed_or_damaged(tmp_path):
    models = {"A": BAYES, "Bad": {"model": "odd_models.Odd", "params": {"does": "raise"}}}
    config, out = write_config(tmp_path, cv=3, metrics=["f1"], models=models), tmp_path / "out"
    first = Here().run(config, out)
    next(out.glob("cache/*.npz")).write_bytes(b"damaged")
    second = Here().run(config, out)
    assert (first.tasks["reused"].sum(), second.tasks["reused"].sum()) == (0, 2)
    assert second.scores("f1").equals(first.scores("f1"))
    assert not run_without_report(config, out, pool=Here(), fresh=True).tasks["reused"].any()


@pytest.mark.slow
def test_killed_at_random_moments_a_study_resumes_to_identical_tables(tmp_path):
    slow = {"model": "odd_models.Odd", "params": {"pause": 0.2}}
    models = {"Slow": slow, "RLR": {"model": "rlr", "grid": {"lam": [0.1, 1]}}}
    config = write_config(tmp_path, cv={"repeats": 3}, metrics=["auc"], models=models)
    rlr.run(config, tmp_path / "undisturbed", jobs=1)

    out, rng = tmp_path / "out", random.Random(0)

    def finished():
        return set(out.glob("cache/*.npz"))

    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        goal = len(finished()) + rng.randint(2, 6)
        process = start_rlr("run", config, "--out", out, "--jobs", 2)
        wait_until(lambda goal=goal: len(finished()) >= goal)
        time.sleep(rng.uniform(0, 0.2))
        kept, family = finished(), process.children(recursive=True)
        process.send_signal(stop)
        messages = process.communicate()[1]
        assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
        assert "Traceback" not in messages
        wait_until(lambda family=family: all(map(is_gone, family)))
        assert kept <= finished()

    kept = {path: path.stat().st_mtime_ns for path in finished()}
    rlr.run(config, out, jobs=2)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert tables(out) == tables(tmp_path / "undisturbed")
