"""What someone sees whose model is still under development."""

import json
import warnings
from concurrent.futures import Future

import pandas as pd
import pytest

import rlr
from tests.studies import BAYES, Here, benchmark, write_config

BROKEN = """
import os
from sklearn.naive_bayes import GaussianNB

def inner(X):
    raise KeyError(X.sum())

class Broken(GaussianNB):
    def fit(self, X, y):
        print("from Python")
        os.write(2, b"from compiled code\\n")
        inner(X)
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN)
    return write_config(tmp_path, cv=3, metrics=["f1"], models={"Mine": "mine.Broken", "B": BAYES})


@pytest.mark.slow
def test_a_failure_shows_the_users_own_frames_once_and_prints_go_to_the_log(
    config, tmp_path, capfd
):
    from rlr.cli.main import main

    assert main(["run", str(config), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 1
    output, messages = capfd.readouterr()
    assert "Mine failed in 3 tasks" in messages
    assert messages.count("Traceback") == messages.count("raise KeyError(X.sum())") == 1
    assert 'mine.py", line 12, in fit' in messages
    assert "fitting.py" not in messages
    assert "from Python" not in output + messages.replace('print("from Python")', "")
    log = (tmp_path / "out" / "run.log").read_text(encoding="utf-8")
    assert log.count("from Python\nfrom compiled code") == 3


def test_debug_stops_at_the_first_failure_in_this_process(config, tmp_path, rlr_command):
    status, output, messages = rlr_command("run", config, "--out", tmp_path / "out", "--debug")
    assert (status, output) == (1, "from Python\n")
    assert "in inner" in messages
    with pytest.raises(KeyError):
        rlr.run(config, tmp_path / "out", debug=True)


def test_an_error_that_quotes_megabytes_leaves_a_run_that_opens():
    from sklearn.naive_bayes import GaussianNB

    class Wordy(GaussianNB):
        def fit(self, X, y):
            raise ValueError(f"first {'x' * 9_000_000} last")

    traceback = benchmark("heart", {"Wordy": Wordy(), "B": BAYES}, cv=2).tasks["traceback"][0]
    assert "in fit" in traceback
    assert "ValueError: first" in traceback
    assert traceback.endswith("last\n")


def test_results_are_stored_before_the_report_is_drawn(tmp_path):
    benchmark("heart", {"Earlier": BAYES}, cv=2, out=tmp_path)
    (tmp_path / "tables").write_text("a file where the report needs a folder")
    with pytest.raises(OSError, match="tables"):
        rlr.benchmark("heart", {"A": BAYES}, cv=2, out=tmp_path, debug=True)
    assert rlr.load(tmp_path).scores("auc")["A"].notna().all()


def test_probabilities_that_do_not_sum_to_one_fail_the_task():
    from sklearn.naive_bayes import GaussianNB

    class Halved(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X) / 2

    tasks = benchmark("heart", {"Halved": Halved(), "Sound": BAYES}, cv=2).tasks
    assert list(tasks["error"].str.contains("sum to one")) == [True, True, False, False]


def test_a_tasks_warnings_are_stored_with_their_codes():
    from sklearn.naive_bayes import GaussianNB

    class Deaf(GaussianNB):
        def fit(self, X, y):
            warnings.warn("mind the gap", stacklevel=1)
            return GaussianNB.fit(self.set_params(var_smoothing=1), X, y)

    models = {"Deaf": rlr.Learner(Deaf(), grid={"var_smoothing": [0.1, 0.2]}), "Sound": BAYES}
    codes = benchmark("heart", models, cv=2).tasks["warning_codes"].map(json.loads)
    assert list(codes) == [["model_warning", "tuning_without_effect"]] * 2 + [[]] * 2


def test_results_come_in_order_however_long_the_first_task_takes():
    """Behind it wait more outcomes than are held in memory."""
    folds, late, replies = 12, Future(), []

    class FirstIsLast(Here):
        slots = 1

        def submit(self, *order):
            replies.append(super().submit(*order))
            if len(replies) == folds:
                late.set_result(replies[0].result())
            return late if len(replies) == 1 else replies[-1]

    delayed, plain = (
        pool.benchmark("moons", BAYES, cv=folds, metrics="auc") for pool in (FirstIsLast(), Here())
    )
    pd.testing.assert_frame_equal(delayed.predictions, plain.predictions)
