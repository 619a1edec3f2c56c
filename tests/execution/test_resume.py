import random
import signal
import time

import numpy as np
import pytest
from rlr.evaluation import fingerprints
from rlr.evaluation.cache import Cache
from rlr.evaluation.evaluate import evaluate

import rlr
from tests.studies import (
    BAYES,
    is_gone,
    plan_study,
    start_rlr,
    tables,
    wait_until,
    write_config,
    write_table,
)

MODELS = {"A": {"model": "svm", "grid": {"C": [1, 2]}}, "B": "mine.Model"}
DATASETS = [{"path": "one.csv", "target": "y"}, {"path": "two.csv", "target": "y"}]
EVERY_CELL = {(dataset, model) for dataset in ("one", "two") for model in "AB"}


@pytest.fixture
def refitted(tmp_path):
    """Return a function that tells which (dataset, model) cells a changed study must refit."""
    write_table(tmp_path / "one.csv", seed=1)
    write_table(tmp_path / "two.csv", seed=2)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "base.py").write_text("from sklearn.naive_bayes import GaussianNB")
    (tmp_path / "mine.py").write_text("from parts import base\nclass Model(base.GaussianNB): pass")

    def tasks(**changes):
        return plan_study(
            tmp_path, **{"datasets": DATASETS, "models": MODELS} | changes
        ).workload.tasks

    known = {task.key for task in tasks()}
    return lambda **changes: {
        (t.dataset.name, t.model) for t in tasks(**changes) if t.key not in known
    }


def test_renaming_reordering_and_report_settings_refit_nothing(refitted, tmp_path):
    (tmp_path / "one.csv").rename(tmp_path / "moved.csv")
    datasets = [DATASETS[1] | {"name": "x"}, {"path": "moved.csv", "target": "y"}]
    models = {"Z": MODELS["B"], "Y": MODELS["A"]}
    assert not refitted(datasets=datasets, models=models, name="new", control="Z", timeout=9)


def test_an_addition_fits_only_itself(refitted):
    assert refitted(models={"C": BAYES, **MODELS}) == {("one", "C"), ("two", "C")}
    assert refitted(datasets=["sonar", *DATASETS]) == {("sonar", "A"), ("sonar", "B")}


def test_a_changed_grid_refits_its_model(refitted):
    assert refitted(models=MODELS | {"A": {"model": "svm", "grid": {"C": [1, 3]}}}) == {
        ("one", "A"),
        ("two", "A"),
    }


def test_a_changed_file_refits_its_dataset(refitted, tmp_path):
    write_table(tmp_path / "two.csv", seed=3)
    assert refitted() == {("two", "A"), ("two", "B")}


@pytest.mark.parametrize("file", ["mine.py", "parts/base.py"])
def test_changed_model_code_refits_its_model(refitted, tmp_path, file):
    with (tmp_path / file).open("a") as source:
        source.write("\nCHANGED = True")
    assert refitted() == {("one", "B"), ("two", "B")}


def test_changed_code_on_pythons_path_refits_its_model(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "lib")
    keys = set()
    for comment in ("one", "two"):
        (tmp_path / "lib" / "elsewhere.py").write_text(f"from sklearn.svm import SVC  # {comment}")
        keys.add(plan_study(tmp_path, models={"A": "elsewhere.SVC"}).workload.tasks[0].key)
    assert len(keys) == 2


@pytest.mark.parametrize(
    "change",
    [{"cv": {"seed": 1}}, {"cv": {"inner_folds": 2}}, {"metrics": ["f1"]}, {"protocol": "paper"}],
)
def test_a_changed_procedure_refits_everything(refitted, change):
    assert refitted(**change) == EVERY_CELL


def test_a_changed_library_version_refits_everything(refitted, monkeypatch):
    monkeypatch.setattr(fingerprints, "_version", lambda library: "99")
    assert refitted() == EVERY_CELL


def test_a_damaged_cache_entry_is_absent_or_intact_but_never_wrong(tmp_path):
    task = plan_study(tmp_path, models={"A": MODELS["A"]}).workload.tasks[0]
    outcome, cache = evaluate(task.dataset, task.job), Cache(tmp_path / "cache")
    cache.store(task.key, outcome)
    assert cache.load(task.key) is not None
    [entry] = (tmp_path / "cache").iterdir()
    content = entry.read_bytes()
    for at in range(0, len(content), 11):
        entry.write_bytes(content[:at])
        assert cache.load(task.key) is None
        entry.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        if loaded := cache.load(task.key):
            np.testing.assert_array_equal(loaded.outer, outcome.outer)
            assert loaded.seconds == outcome.seconds
    entry.with_name("other.npz").write_bytes(content)
    assert cache.load("other") is None


def test_a_second_run_fits_only_what_is_new_failed_or_damaged(tmp_path, rlr_command):
    models = {"A": BAYES, "Bad": {"model": "odd_models.Odd", "params": {"does": "raise"}}}
    config, out = (
        write_config(tmp_path, cv={"folds": 3}, metrics=["f1"], models=models),
        tmp_path / "out",
    )
    command = ("run", config, "--out", out, "--jobs", 1)
    assert "Reusing 0 of 6" in rlr_command(*command)[2]
    first = tables(out)
    next((out / "cache").iterdir()).write_bytes(b"damaged")
    assert "Reusing 2 of 6" in rlr_command(*command)[2]
    assert tables(out) == first
    assert "Reusing 0 of 6" in rlr_command(*command, "--fresh")[2]


def test_killed_at_random_moments_a_study_resumes_to_identical_tables(tmp_path):
    slow = {"model": "odd_models.Odd", "params": {"pause": 0.2}}
    models = {"Slow": slow, "RLR": {"model": "rlr", "grid": {"lam": [0.1, 1]}}}
    config = write_config(tmp_path, cv={"repeats": 3}, metrics=["auc"], models=models)
    rlr.run(config, tmp_path / "undisturbed", jobs=1)

    out, rng = tmp_path / "out", random.Random(0)

    def finished():
        return set(out.glob("cache/*.npz"))

    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        goal = len(finished()) + rng.randint(1, 3)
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

    kept = finished()
    assert rlr.run(config, out, jobs=2).tasks["reused"].sum() == len(kept)
    assert tables(out) == tables(tmp_path / "undisturbed")
