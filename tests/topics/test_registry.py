"""A new topic, or a new kind of target, needs no edit in the other topics."""

import io
import subprocess
import sys

import pandas as pd
import pytest

import rlr
from rlr.render.document import Paragraph
from rlr.topics.registry import TOPICS
from rlr.topics.shared.diagnostic import Diagnostic
from rlr.topics.shared.topic import Caveat, Gravity, Topic
from tests.studies import BAYES, fit_here


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    study = {"models": {"Bayes": BAYES}, "metrics": ["accuracy"], "cv": {"folds": 2}}
    return fit_here(tmp_path_factory.mktemp("topics"), diagnose=True, **study).folder


class WrongRows(Diagnostic):
    title = "Wrong rows"

    def model_tables(self, dataset, model, held_out):
        is_wrong = held_out.y != held_out.prediction.predicted
        yield "wrong_rows", pd.DataFrame({"row": held_out.row[is_wrong]})

    def dataset_blocks(self, view):
        yield Paragraph(f"{view.leader} errs on {len(view.leader_rows('wrong_rows'))} rows.")

    def caveats(self):
        yield Caveat(Gravity.MINOR, "Rows count from 0.")

    def methods(self):
        yield "We listed the wrong rows."


def test_a_new_topic_is_one_entry(folder, monkeypatch, pages):
    monkeypatch.setitem(TOPICS, "wrong_rows", WrongRows)
    results = rlr.load(folder)
    files, wrong = pages(results), results.predictions.query("label != predicted")
    stored = pd.read_csv(io.StringIO(files["tables/wrong_rows.csv"]))
    assert stored.equals(wrong[["dataset", "model", "row"]].reset_index(drop=True))
    assert f". Wrong rows\n\nBayes errs on {len(wrong)} rows." in files["report.md"]
    assert "Rows count from 0." in files["summary.txt"]
    assert "We listed the wrong rows." in files["latex/methods.tex"]


def test_a_new_topics_table_never_replaces_a_metrics(folder, monkeypatch):
    class Clashing(Topic):
        def tables(self):
            return {"accuracy": pd.DataFrame()}

    monkeypatch.setitem(TOPICS, "clashing", Clashing)
    with pytest.raises(rlr.InputError, match='two tables of the report are named "accuracy"'):
        rlr.load(folder).table("accuracy")


def test_describing_a_dataset_needs_no_matplotlib():
    script = "import sys, rlr.topics.datasets; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_report_does_not_wait_for_scikit_learn():
    modules = "sys, rlr.cli.report, rlr.paper.supplement"
    subprocess.run(
        [sys.executable, "-c", f"import {modules}; sys.exit('sklearn' in sys.modules)"], check=True
    )
