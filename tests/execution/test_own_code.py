"""An edited model never returns its old result, wherever its code lives."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlr.execution.fingerprints import digest
from tests.studies import ROOT, run_without_report, write_config

MODEL = """
class Model:
    def fit(self, X, y):
        return self

    def predict(self, X):
        {imports}
        return [{answer}] * len(X)
"""
# By model: its path, its files, and the one among them that holds the answer.
LAYOUTS = {
    "beside": ("beside.Model", {"beside.py": MODEL.format(imports="", answer="0 + 0")}),
    "no init": (
        "loose.net.Model",
        {
            "loose/net.py": MODEL.format(imports="from loose import part", answer="part.A"),
            "loose/part.py": "A = 0 + 0",
        },
    ),
    "no init, on the path": (
        "far.net.Model",
        {"one/far/net.py": MODEL.format(imports="", answer="0 + 0")},
    ),
    "another root": (
        "first.Model",
        {
            "one/first.py": MODEL.format(imports="import second", answer="second.A"),
            "two/second.py": "A = 0 + 0",
        },
    ),
    "star": (
        "starry.Model",
        {
            "starry.py": "from stars import *\n" + MODEL.format(imports="", answer="inner.A"),
            "stars/__init__.py": "__all__ = ['in' + 'ner']",
            "stars/inner.py": "A = 0 + 0",
        },
    ),
    "computed name": (
        "computed.Model",
        {
            "computed.py": MODEL.format(imports="", answer="__import__('hid' + 'den').A"),
            "hidden.py": "A = 0 + 0",
        },
    ),
    "shared, first": (
        "left.Model",
        {"left.py": MODEL.format(imports="import both", answer="both.A"), "both.py": "A = 0 + 0"},
    ),
    "shared, second": (
        "right.Model",
        {"right.py": MODEL.format(imports="import both", answer="both.A")},
    ),
}


@pytest.mark.slow
def test_editing_any_module_that_a_model_loaded_refits_it_and_no_other(tmp_path, monkeypatch):
    files = {"steady.py": MODEL.format(imports="", answer="0")}
    for _, sources in LAYOUTS.values():
        files |= sources
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    for root in ("one", "two"):
        monkeypatch.syspath_prepend(tmp_path / root)
    models = {name: path for name, (path, _) in LAYOUTS.items()} | {"steady": "steady.Model"}
    config = write_config(tmp_path, cv=2, metrics=["f1"], models=models)

    def run():
        results = run_without_report(config, tmp_path / "out", jobs=1)
        answers = results.predictions.groupby("model")["predicted"].agg("".join).str[0]
        return dict(answers), dict(results.tasks.groupby("model")["reused"].all())

    assert run() == (dict.fromkeys(models, "0"), dict.fromkeys(models, False))
    assert all(run()[1].values())
    for name, source in files.items():
        # The same size and time, which stored bytecode would take for the same file.
        before = (tmp_path / name).stat()
        (tmp_path / name).write_text(source.replace("0 + 0", "0 + 1"))
        os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    answers, reused = run()
    assert answers == dict.fromkeys(LAYOUTS, "1") | {"steady": "0"}
    assert reused == dict.fromkeys(LAYOUTS, False) | {"steady": True}


NOTEBOOK = """
from sklearn.base import BaseEstimator, ClassifierMixin
import numpy as np
TABLE = {"a": np.array([1.0, 2.0]), "b": {"x", "y", "z"}}

def helper(value, shift=1):
    return value * TABLE["a"][0] + shift

class Base(ClassifierMixin, BaseEstimator):
    LEVEL = 3

    @staticmethod
    def cut():
        return [step * 4 for step in range(2)][0]

class Model(Base):
    def __init__(self, depth=5):
        self.depth = depth

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (helper(X[:, 0]) > super().cut()).astype(int)
"""


def notebook_digest(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return digest(cell["Model"]())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.0", "1.5"),
        ("shift=1", "shift=2"),
        ("= 3", "= 4"),
        ("* 4", "* 5"),
        ("=5", "=6"),
        (") >", ") <"),
        ('"z"', '"w"'),
    ],
)
def test_any_edit_to_a_notebooks_class_or_what_it_uses_changes_its_key(old, new):
    assert notebook_digest(NOTEBOOK) == notebook_digest("\n\n# moved down\n" + NOTEBOOK)
    assert notebook_digest(NOTEBOOK) != notebook_digest(NOTEBOOK.replace(old, new))


def test_a_notebooks_class_has_the_same_key_in_a_new_process():
    script = f"{NOTEBOOK}\nfrom rlr.execution.fingerprints import digest\nprint(digest(Model()))"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == notebook_digest(NOTEBOOK)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.0, 1.0, "1", "list", b"1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner)
        | st.dictionaries(st.sampled_from([1, "1"]), inner)
    ),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_values_that_look_alike_get_different_keys(first, second):
    assert digest(first) != digest(second) or (
        first == second and len(repr(first)) == len(repr(second))
    )
