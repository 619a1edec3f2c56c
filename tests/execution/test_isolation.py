import subprocess
import sys

import pandas as pd
import psutil
import pytest

from tests.studies import BAYES, ROOT, is_gone, start_rlr, wait_until, write_config


def odd(**params):
    return {"model": "odd_models.Odd", "params": params}


@pytest.mark.slow
def test_bad_models_cost_only_their_own_cells(tmp_path, rlr_command):
    models = {
        "Raises": odd(does="raise"),
        "Segfaults": odd(does="segfault"),
        "First": BAYES,
        "Hangs": odd(does="hold the interpreter"),
        "Allocates": odd(does="allocate"),
        "Killed": odd(does="be killed"),
        "Last": "svm",
    }
    one_split = {"model": "sklearn.model_selection.ShuffleSplit", "params": {"n_splits": 1}}
    config = write_config(
        tmp_path,
        datasets=["heart", "sonar"],
        cv=one_split,
        metrics=["accuracy"],
        timeout=2,
        models=models,
    )
    status, _, messages = rlr_command("run", config, "--out", tmp_path / "out", "--jobs", 1)
    assert status == 1

    tasks = pd.read_csv(tmp_path / "out" / "tasks.csv").groupby("model").first()
    page = "".join(
        (tmp_path / "out" / name).read_text("utf-8") for name in ("report.md", "details.md")
    )
    for model, (state, cause) in {
        "Raises": ("error", "RuntimeError: no luck"),
        "Segfaults": ("crashed", "SIGSEGV"),
        "Hangs": ("timeout", "timeout of 2 s"),
        "Allocates": ("error", "out of memory"),
        "Killed": ("crashed", "SIGKILL"),
    }.items():
        assert tasks.loc[model, "status"] == state
        assert all(cause in text for text in (tasks.loc[model, "error"], page, messages))
    scores = pd.read_csv(tmp_path / "out" / "tables" / "accuracy.csv", index_col=0)
    assert list(scores.dropna(axis=1)) == ["First", "Last"]
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert [model for model in models if model not in report] == []
    assert "leave out Raises, Segfaults, Hangs, Allocates and Killed" in report


@pytest.mark.slow
def test_a_busy_folder_is_refused_and_sigkill_leaves_no_process_behind(tmp_path, rlr_command):
    log, out = tmp_path / "fits.log", tmp_path / "out"
    config = write_config(tmp_path, models={"Stuck": odd(does="spawn", log=str(log))})
    process = start_rlr("run", config, "--out", out, "--jobs", 1)
    try:
        wait_until(lambda: log.exists() and log.read_text())
        assert psutil.Process(int(log.read_text())).children()
        family = process.children(recursive=True)
        status, _, message = rlr_command("run", config, "--out", out)
    finally:
        process.kill()
    wait_until(lambda: all(map(is_gone, family)))
    process.communicate()
    assert status == 2
    assert "another rlr is working in this folder" in message


STOPS_BEFORE_THE_GUARD = """
import time
from rlr.execution.workers import worker

def stop(pid):
    print("started", flush=True)
    time.sleep(300)

worker.start_guard = stop
worker.Worker(None).run(None, None, lambda: False)
"""


@pytest.mark.slow
def test_a_parent_killed_while_its_worker_starts_leaves_no_process_behind():
    command = [sys.executable, "-c", STOPS_BEFORE_THE_GUARD]
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"started"
        family = parent.children(recursive=True)
        parent.kill()
    assert family
    wait_until(lambda: all(map(is_gone, family)))
