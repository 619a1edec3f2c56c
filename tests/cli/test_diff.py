"""What changed between two runs is said, and one name never stands for two versions in a join."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from rlr import InputError
from rlr.results.additions import differ_only_by_additions
from tests.execution.test_own_code import NOTEBOOK
from tests.studies import BAYES, ROOT, Here, benchmark, merge, values, write_config, write_table

MODULE = """
import pandas
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
import constants

class Model(GaussianNB):
    def fit(self, X, y):
        self.priors = constants.PRIORS
        return super().fit(X, y)

def weight():
    return 1

def cost(y, predicted):
    return weight() * ((y == 0) & (predicted == 1)).mean() + (y > predicted).mean()

def other_cost(y, predicted):
    return (y != predicted).mean()

def table():
    return pandas.read_csv("table.csv")

class Splitter(KFold):
    pass
"""
BROKEN = ("constants.py", "None", "[1e-30, 1]")
COST = {"name": "Cost", "call": "mine.cost", "lower_is_better": True}
STUDY = {"cv": 2, "metrics": ["accuracy"], "models": {"Mine": "mine.Model"}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MODULE)
    Path("constants.py").write_text("PRIORS = None")


def run(out, edit=None, **settings):
    if edit:
        path, old, new = Path(edit[0]), *edit[1:]
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    # This pool does not track modules, so its cache would outlive an edit.
    shutil.rmtree(Path(out, "cache"), ignore_errors=True)
    return Here().run(write_config(Path(), **STUDY | settings), out)


def as_of_an_older_release(results):
    path = results.folder / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["provenance"][0] |= {"evidence": "", "code": {}}
    path.write_text(json.dumps(manifest))
    return results


def test_a_rerun_says_why_it_replaces_different_results_and_only_then(capsys):
    study = {"cv": 5, "datasets": ["heart"]}
    before = values(run("out", **study), "accuracy")
    run("out", **study, models={"Mine": "mine.Model", "Bayes": BAYES})
    assert "replaces" not in capsys.readouterr().err
    after = values(run("out", BROKEN, **study), "accuracy")
    noise = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * (after - before).var(ddof=1))
    assert capsys.readouterr().err.splitlines()[1:] == [
        f"The scores that this replaces are kept in {Path('out/replaced/1')}.",
        "  Data: the same.",
        "  Config:",
        "    models.Bayes was removed",
        "  Code:",
        '    constants.py changed, in the model "Mine"',
        "  Versions: the same.",
        "  Scores: 1 of 1 changed, 1 by more than their noise:",
        f"    Mine on heart, accuracy: {before.mean():.2%} → {after.mean():.2%} "
        f"(beyond its noise of ±{100 * noise:.2f})",
    ]


def test_a_diff_names_the_data_config_code_and_versions_that_changed(rlr_command):
    run("a", models={"Mine": "mine.Model", "SVM": "svm"})
    assert rlr_command("diff", "a", "a")[1].count("the same.") == 4
    write_table(Path("table.csv"), rows=88)
    svm = {"model": "svm", "params": {"C": 2}}
    run(
        "b",
        ("mine.py", "def weight", "# Why.\ndef weight"),
        models={"Mine": "mine.Model", "SVM": svm},
    )
    status, output, _ = rlr_command("diff", "a", "b")
    assert status == 0
    for line in (
        '"table" has other values (rows 90 → 88',
        "models.SVM.params.C: not set → 2",
        'mine.py changed, in the model "Mine"',
        "2 of 2 changed, 0 by more than their noise",
    ):
        assert line in output
    output = rlr_command("diff", ROOT / "tests/results/format-1/run", "b")[1]
    assert "rlr 0.1.0 → " in output
    assert "Code:\n  not known" in output
    assert rlr_command("diff", "a", "nowhere")[0] == 2


def test_a_score_from_one_split_is_not_called_noise(rlr_command):
    datasets = [{"path": "table.csv", "test": "table.csv", "target": "y"}]
    write_table(Path("table.csv"))
    run("a", datasets=datasets, cv={})
    run("b", BROKEN, datasets=datasets, cv={})
    assert "one split, so its noise is not known" in rlr_command("diff", "a", "b")[1]


OTHER_MODEL = {"models": {"Other": BAYES}}
SPLIT = {"cv": {"folds": 2, "inner": "mine.Splitter"}}


@pytest.mark.parametrize(
    ("first", "edit", "second", "cause"),
    [
        ({}, BROKEN, {}, 'model "Mine" has other code in a than in b: constants.py differs'),
        ({}, ("mine.py", "(X, y)", "(-X, y)"), {"datasets": ["heart"]}, '"Mine" .* mine.py diff'),
        ({"metrics": [COST]}, ("mine.py", "return 1", "return 2"), OTHER_MODEL, 'metric "Cost"'),
        (
            {"metrics": [COST]},
            None,
            OTHER_MODEL | {"metrics": [COST | {"call": "mine.other_cost"}]},
            'metric "Cost" has other code',
        ),
        (SPLIT, ("mine.py", "pass", "shuffle = 1"), OTHER_MODEL, "the splitter has other code"),
    ],
)
def test_two_versions_under_one_name_are_not_joined(rlr_command, first, edit, second, cause):
    run("a", **first)
    run("b", edit, **first | second)
    with pytest.raises(InputError, match=f"baselines: .*{cause}"):
        run(
            "c",
            **first
            | {
                "models": {"New": "svm"},
                "baselines": ["a", "b"],
                "datasets": [{"path": "table.csv", "target": "y"}, "heart"],
            },
        )
    status, _, message = rlr_command("merge", "a", "b", "--out", "joined")
    assert (status, "has other code" in message, Path("joined").exists()) == (2, True, False)


def test_a_metric_that_changed_since_the_baselines_is_refused_before_any_fit():
    run("a", metrics=[COST])
    later = {"metrics": [COST], "baselines": "a", "models": {"New": "svm"}}
    with pytest.raises(InputError, match='"Cost" has other code in this study than in a: mine'):
        run("c", ("mine.py", "return 1", "return 2"), **later)
    assert not Path("c/cache").exists()


def test_a_new_model_may_join_a_baselines_metric_in_its_file():
    first = run("a", metrics=[COST])
    added = ("mine.py", "GaussianNB\nimport", "GaussianNB, BernoulliNB\nimport")
    Path("mine.py").write_text(f"{MODULE}\n# Simpler.\nclass New(BernoulliNB):\n    pass\n")
    later = {"metrics": [COST], "models": {"New": "mine.New"}}
    assert list(run("b", added, **later, baselines="a").scores("Cost")) == ["Mine", "New"]
    assert list(merge([first, run("c", **later)], Path("joined")).scores("Cost")) == ["Mine", "New"]


@pytest.mark.parametrize(
    "addition",
    ["def weight(): return 2", "constants.PRIORS = 1", "from math import *", "print(1)", "y = 3"],
)
def test_an_addition_that_could_change_the_rest_of_a_file_is_a_change(addition):
    assert not differ_only_by_additions(MODULE.encode(), f"{MODULE}\n{addition}".encode())


def test_conflicting_results_of_the_same_code_are_refused_and_a_failure_yields_to_a_score():
    reading = ("constants.py", "None", "eval(open('priors.txt').read())")
    runs = {}
    for name, priors in (("even", "None"), ("skewed", "[1e-30, 1]"), ("failed", "[1, 1]")):
        Path("priors.txt").write_text(priors)
        runs[name] = run(name, None if runs else reading)
    with pytest.raises(InputError, match='"Mine" has other scores on table in'):
        merge([runs["even"], runs["skewed"]], Path("joined"))
    joined = merge([runs["failed"], runs["even"]], Path("joined"))
    assert joined.failures.empty
    assert joined.scores("accuracy").equals(runs["even"].scores("accuracy"))


def test_two_versions_of_a_dataset_function_join_only_if_they_give_the_same_table():
    write_table(Path("table.csv"))
    table = {"datasets": [{"call": "mine.table", "target": "y"}]}
    first = run("a", **table)
    same = run("b", ("mine.py", '.csv")', '.csv").copy()'), **table | OTHER_MODEL)
    assert merge([first, same], Path("joined")).scores("accuracy").shape == (1, 2)
    other = run("c", ("mine.py", ".copy()", ".abs()"), **table | OTHER_MODEL)
    with pytest.raises(InputError, match="The data differ"):
        merge([first, other], Path("joined"))


def test_two_versions_of_a_notebooks_class_are_not_joined():
    runs = []
    for dataset, source in (
        ("moons", NOTEBOOK),
        ("xor", NOTEBOOK),
        ("heart", NOTEBOOK.replace("* 4", "* 5")),
    ):
        exec(source, cell := {"__name__": "__main__"})
        runs.append(benchmark(dataset, {"Mine": cell["Model"]()}, cv=2, metrics="f1"))
    merge(runs[:2], Path("joined"))
    with pytest.raises(InputError, match="code from a notebook or script differs"):
        merge(runs, Path("joined"))


def test_with_no_record_of_the_code_different_scores_are_refused_and_the_rest_is_doubted(capsys):
    old = as_of_an_older_release(run("a"))
    with pytest.raises(InputError, match='"Mine" has other scores on table in'):
        merge([old, run("b", BROKEN)], Path("joined"))
    merge([old, run("c", datasets=["heart"])], Path("joined"))
    assert 'the model "Mine" may stand for two versions' in capsys.readouterr().err
    old = as_of_an_older_release(run("d", metrics=[COST]))
    new = run(
        "e", ("mine.py", "(y > predicted)", "(2 * (y != predicted))"), metrics=[COST], **OTHER_MODEL
    )
    with pytest.raises(InputError, match='"Cost" gives the same predictions different scores'):
        merge([old, new], Path("joined"))
