import os
import shutil
import socket
import threading

import psutil
import pytest
from distributed import Client, LocalCluster

import rlr
from rlr.execution.workers import cluster as client_side
from tests.studies import is_gone, start_rlr, tables, wait_until, write_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="900MB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def odd(**params):
    return {"model": "odd_models.Odd", "params": params}


def test_tables_equal_the_local_runs_although_a_worker_is_killed_and_no_disk_is_shared(
    tmp_path, cluster
):
    home, out = tmp_path / "home", tmp_path / "cluster"
    home.mkdir()
    models = {"Slow": odd(pause=0.25), "RLR": {"model": "rlr", "grid": {"lam": [0.1, 1]}}}
    config = write_config(home, cv={"repeats": 3}, metrics=["auc"], models=models)
    rlr.run(config, tmp_path / "local", jobs=2)
    victim = psutil.Process(next(iter(cluster.run(os.getpid).values())))
    fitted_before_the_kill = []

    def disturb():
        # By now the config, the data and the model's module have been read.
        wait_until((out / ".rlr-folder").exists)
        shutil.rmtree(home)
        wait_until(lambda: len(list(out.glob("cache/*.npz"))) >= 3)
        victim.kill()
        fitted_before_the_kill.extend(out.glob("cache/*.npz"))

    disturbance = threading.Thread(target=disturb)
    disturbance.start()
    results = rlr.run(config, out, scheduler=cluster.scheduler.address)
    disturbance.join()
    assert 3 <= len(fitted_before_the_kill) < len(results.tasks)
    assert tables(out) == tables(tmp_path / "local")


def test_timeouts_and_crashes_are_recorded_on_a_cluster(tmp_path, cluster):
    models = {"Hangs": odd(pause=300), "Segfaults": odd(does="segfault"), "Fine": odd()}
    config = write_config(tmp_path, cv={"folds": 2}, metrics=["f1"], timeout=2, models=models)
    tasks = rlr.run(config, tmp_path / "out", scheduler=cluster.scheduler.address).tasks
    assert list(tasks["status"]) == ["timeout"] * 2 + ["crashed"] * 2 + ["ok"] * 2


GREEDY = """
import time
from sklearn.naive_bayes import GaussianNB

class Greedy(GaussianNB):
    def fit(self, X, y):
        held = b"x" * 800_000_000
        time.sleep(300)
"""


def test_a_fit_counts_towards_its_workers_memory_limit(tmp_path, cluster):
    (tmp_path / "greedy.py").write_text(GREEDY)
    once = {"model": "sklearn.model_selection.ShuffleSplit", "params": {"n_splits": 1}}
    models = {"Greedy": {"model": "greedy.Greedy"}, "Fine": odd()}
    config = write_config(tmp_path, cv=once, metrics=["f1"], timeout=60, models=models)
    tasks = rlr.run(config, tmp_path / "out", scheduler=cluster.scheduler.address).tasks
    assert list(tasks["status"]) == ["crashed", "ok"]
    assert "memory limit of 900 MB" in tasks["error"].iloc[0]


def test_a_killed_client_leaves_no_task_running(tmp_path, cluster):
    log = tmp_path / "fits.log"
    config = write_config(tmp_path, models={"Hangs": odd(pause=300, log=str(log))})
    client = start_rlr(
        "run", config, "--out", tmp_path / "out", "--scheduler", cluster.scheduler.address
    )
    wait_until(lambda: log.exists() and log.read_text())
    fitting = psutil.Process(int(log.read_text().split()[0]))
    client.kill()
    client.communicate()
    wait_until(lambda: is_gone(fitting))


def test_mismatched_library_versions_are_refused(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda distribution: "0.0")
    with pytest.raises(rlr.InputError, match=r"numpy is \S+ there and 0.0 here"):
        rlr.run(
            write_config(tmp_path, models={"A": "svm"}),
            tmp_path / "out",
            scheduler=cluster.scheduler.address,
        )


def test_an_unreachable_scheduler_gets_a_clear_message(tmp_path, monkeypatch):
    monkeypatch.setattr(client_side, "_CONNECT_SECONDS", 1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(rlr.InputError, match="cannot reach a Dask scheduler"):
            rlr.run(
                write_config(tmp_path, models={"A": "svm"}), tmp_path / "out", scheduler=address
            )
