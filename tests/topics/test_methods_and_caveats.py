"""Each caveat and each clause of the methods is checked against the run's own splits and tasks."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import rlr
from rlr.paper.supplement import Paper
from rlr.render.numbers import percent
from rlr.topics.report import study_report
from tests.studies import benchmark

pytestmark = pytest.mark.filterwarnings("ignore:The groups parameter")

ROWS, TEST_ROWS = 90, 30
OPTIONS = ("groups", "weights", "towns", "missing", "bagging", "calibrate", "fails", "second")


class Picky(ClassifierMixin, BaseEstimator):
    """It fails on tables of more than three columns."""

    def fit(self, X, y, sample_weight=None):
        if X.shape[1] > 3:
            raise ValueError("too wide")
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def read(results):
    """Return the methods paragraph, and every caveat."""
    document = study_report(results, Paper).document
    sections = {section.title: section.blocks for section in document.sections}
    return sections["Methods"][0].text, "\n".join(document.caveats)


def made_up(seed, options):
    rng, n = np.random.default_rng(seed), ROWS + TEST_ROWS
    table = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=[*"abcd"]).assign(
        y=np.arange(n) % 2,
        group=np.arange(n) // 4 % rng.choice([12, 25, 30]),
        day=np.arange(n),
        weight=rng.choice([0, 1, 2], n, p=[0.1, 0.5, 0.4]),
        town=[f"town {k}" for k in rng.integers(rng.choice([3, 40, 70]), size=n)],
    )
    table["a"] = table["a"].mask((table.index % 9 == 0) & ("missing" in options)) + 2 * table["y"]
    return table


def run_study(seed, splitting, trials, options):
    table = made_up(seed, options)
    if splitting == "test":  # Its groups are not trained on, so most must be new.
        table.loc[ROWS + 8 :, "group"] += 100
    keys = {"groups": "group", "weights": "weight", "towns": "town", "time": "day"}
    used = {key: column for key, column in keys.items() if key in {*options, splitting}}
    frame, roles = table[[*"abcdy", *used.values()]], {k: used[k] for k in used if k != "towns"}
    if splitting == "test":
        datasets = [rlr.Dataset(frame[:ROWS], "y", test=frame[ROWS:], name="first", **roles)]
    else:
        datasets = [rlr.Dataset(frame, "y", name="first", **roles)]
    if "second" in options:
        datasets.append(rlr.Dataset(table[["a", "b", "y"]][2:], "y", name="second"))
    search = {"space": {"var_smoothing": {"log": [1e-9, 1]}}, "trials": trials}
    models = {
        "Bayes": rlr.Learner(
            GaussianNB, calibrate="calibrate" in options, **search if trials else {}
        ),
        "Tree": DecisionTreeClassifier(max_depth=2),
    }
    if "fails" in options:
        models["Picky"] = rlr.Learner(Picky, preprocess="none")
    cv = {"folds": 3, "inner_folds": 2, "repeats": 2 if splitting in ("repeats", "time") else 1}
    cv |= {"outer": KFold(2)} if splitting == "own" else {}
    study = {"cv": cv, "metrics": ["accuracy"], "bagging": "bagging" in options}
    return table, benchmark(datasets, models, **study)


def splits_of(table, results, splitting, options):
    """Yield the first dataset's training and test rows, from the test rows that the run stored."""
    table = table[table["weight"] > 0] if "weights" in options else table
    sizes = results.folds.query("dataset == 'first'").groupby(["repeat", "fold"])["n_train"].first()
    for key, rows in results.splits.query("dataset == 'first'").groupby(["repeat", "fold"])["row"]:
        train, test = table.drop(rows), table.loc[rows]
        if splitting == "time":
            train = train[train["day"] < test["day"].min()]
        if splitting in ("time", "test"):
            train = train[~train["group"].isin(test["group"] if "groups" in options else [])]
        assert len(train) == sizes[key]
        yield train, test


@settings(max_examples=4)
@given(
    st.integers(0, 99),
    st.sampled_from(["folds", "repeats", "own", "test"]),
    st.sampled_from([0, 2, 4]),
    st.sets(st.sampled_from(OPTIONS), min_size=3),
)
@example(0, "test", 4, {"groups", "weights", "towns", "fails"})
@example(1, "own", 0, {"groups", "fails", "second", "calibrate"})
@example(2, "time", 2, {"towns", "weights", "bagging"})
@example(3, "repeats", 0, {"groups", "missing"})
@pytest.mark.slow
def test_the_methods_and_caveats_tell_what_happened(seed, splitting, trials, options):
    table, results = run_study(seed, splitting, trials, options)
    methods, caveats = read(results)
    splits = list(splits_of(table, results, splitting, options))

    def says(pattern, text=methods):
        found = re.search(pattern, text)
        return found and found[found.lastindex or 0]

    def share_seen(column):
        return np.concatenate([test[column].isin(train[column]) for train, test in splits]).mean()

    shared = share_seen("group") * ("groups" in options)
    assert says(r"(\S+) of the test rows belong") == (percent(shared) if shared else None)
    assert bool(says("never split")) == ("groups" in options and not shared)
    unseen = (1 - share_seen("town")) * ("towns" in options)
    assert says(r'(\S+) of the test rows hold a category .* in "town"', caveats) == (
        percent(unseen) if unseen >= 0.05 else None
    )

    assert f"numpy {np.__version__}" in methods
    assert f"first ({results.manifest.datasets['first'].source}" in methods

    first = results.folds.query("dataset == 'first'")
    folds, repeats = first["fold"].nunique(), first["repeat"].nunique()
    scheme = says(r"(?:Scores|On first, scores) are (.*?)\. [A-Z]")
    assert scheme.startswith("from" if len(splits) == 1 else "means over")
    assert says(r"repeated (\d) times", scheme) == (str(repeats) if repeats > 1 else None)
    assert {
        "own": f"KFold(n_splits={folds}",
        "test": "a separate test table",
        "time": f"{folds} folds in time",
    }.get(splitting, f"stratified {folds}-fold cross-validation") in scheme
    assert bool(says("corrected resampled t-test")) == (len(splits) > 1 or "second" in options)
    assert bool(says("paired bootstrap")) == (splitting == "test")
    assert bool(says("Wilcoxon")) == ("second" in options)

    is_ok = (results.tasks["status"] == "ok").groupby(
        [results.tasks[k] for k in ("model", "dataset")]
    )
    whole = is_ok.all().groupby("model").sum()
    evaluated = set(re.split(", | and ", says(r"We evaluated (.*?) on \d dataset")))
    assert evaluated == set(whole.index[whole > 0])
    assert says(r"on (\d) datasets?\.") == str(whole.max())
    assert says(r"also tried (\w+), which gave no score") == next(
        iter(whole.index[whole == 0]), None
    )
    assert bool(says("scores of Picky on only 1 of")) == (whole.between(1, whole.max() - 1).any())
    assert int(says(r"Picky failed in (\d+) task", caveats) or 0) == len(results.failures)
    assert bool(says("except where a model's own preprocessing")) == ("Picky" in evaluated)

    tried = results.candidates.query("model == 'Bayes'")["candidate"].nunique()
    assert int(says(r"(\d+) trials") or 1) == tried
    assert int(says(r"at most (\d+) settings of Bayes", caveats) or 1) == tried
    assert bool(says("Parameters were chosen for")) == (tried > 1)
    assert bool(says("then refitted")) == (tried > 1 and "bagging" not in options)
    for pattern, option in {
        "is the mean of the models fitted in": "bagging",
        "probabilities of Bayes were calibrated": "calibrate",
        "On first, each row counts by its weight": "weights",
    }.items():
        assert bool(says(pattern)) == (option in options)


@pytest.mark.parametrize(
    ("keys", "regimes", "tried", "is_short"),
    [
        ({"grid": {"random_state": [1, 2, 3]}}, [], None, False),
        ({"grid": {"random_state": [1, 2, 3]}, "sample": 2}, ["default", "tuned"], "2", True),
        ({"grid": {"random_state": [1, 2, 3]}, "sample": 1}, [], "1", False),
        ({"space": {"random_state": {"int": [1, 2]}}, "trials": 9}, [], "3", False),
        ({"space": {"random_state": {"int": [1, 999]}}, "trials": 20}, [], "20", False),
        ({"space": {"random_state": {"int": [1, 999]}}, "trials": 3}, ["default"], None, False),
    ],
)
def test_a_search_is_short_only_if_it_left_much_untried(keys, regimes, tried, is_short):
    models = {"A": rlr.Learner(DummyClassifier, **keys)}
    study = {"cv": {"folds": 2, "inner_folds": 2}, "metrics": ["accuracy"], "regimes": regimes}
    methods, caveats = read(benchmark("haberman", models, **study))
    assert re.findall(r"(\d+) (?:trial|grid point)", methods) == [tried] * bool(tried)
    assert ("Tuning tried at most" in caveats) == is_short
    assert ("Parameters were chosen" in methods) == (regimes != ["default"] and tried != "1")


def test_published_scores_and_one_bagged_model_are_not_taken_for_the_rest(tmp_path):
    rows = [f"haberman,Theirs {at},0.{at + 40}" for at in range(31)]
    (tmp_path / "scores.csv").write_text("\n".join(["dataset,model,auc", *rows]))
    models = {"Bag": rlr.Learner(GaussianNB, bagging=True), "Plain": GaussianNB()}
    study = {"cv": {"folds": 2, "inner_folds": 2}, "baselines": tmp_path / "scores.csv"}
    results = benchmark("haberman", models, metrics=["auc"], **study)
    methods, _ = read(results)
    assert methods.startswith("We evaluated Bag and Plain on 1 dataset. Bag is implemented by ")
    assert "by sklearn.naive_bayes.GaussianNB. Plain is" in methods
    assert "2-fold cross-validation (seed 0). Every model that we fitted had" in methods
    assert "A test prediction by Bag is the mean" in methods
    note = study_report(results, Paper).document.lead[1].text
    assert re.search(r"Nothing tests \w+ against Theirs .* or 27 more", note)
    assert "from scores.csv, on 1 of its 1 dataset" in methods
    shown = re.findall(r"(?m)^(Bag|Plain|Theirs \d+)  ", repr(results))
    assert set(shown) == {"Bag", "Plain", *results.table("leaderboard")["model"][:6]}


@settings(max_examples=2)
@given(st.integers(0, 99), st.sampled_from([0, 4]), st.booleans())
@example(0, 0, True)
@example(0, 4, False)
def test_a_subgroup_whose_cases_are_missed_is_a_caveat(seed, signal, is_weighted):
    rng = np.random.default_rng(seed)
    y, is_young = rng.random(300) < 0.3, np.arange(300) < 100
    table = pd.DataFrame({"x": rng.normal(y * np.where(is_young, signal, 4), 0.5), "y": y * 1})
    table = table.assign(age=np.where(is_young, "young", "old"), w=rng.integers(1, 4, 300))
    roles = {"subgroups": ["age"], "drop": ["age"] + ["w"] * (not is_weighted)}
    roles |= {"weights": "w"} if is_weighted else {}
    results = benchmark(rlr.Dataset(table, "y", **roles), GaussianNB(), cv=2, metrics=["auc"])
    cases = results.predictions.query("label == '1'").fillna({"weight": 1})
    young, overall = (
        np.average(rows["predicted"] == "1", weights=rows["weight"])
        for rows in (cases[cases["row"] < 100], cases)
    )
    text = (
        f'where age is "young", GaussianNB gets only {percent(young)} of the positive rows right. '
        f"Over all rows that share, its sensitivity, is {percent(overall)}."
    )
    assert (text in repr(results)) == ("sensitivity" in repr(results)) == (not signal)


def test_each_model_is_described_with_its_grid():
    models = {"A": {"model": "svm", "grid": {"C": [1, 2, 3]}, "sample": 2}}
    cv = {"folds": 2, "inner_folds": 2}
    methods, _ = read(benchmark("haberman", models, cv=cv, select_by="f1"))
    assert (
        "A is implemented by sklearn.svm.SVC (gamma=auto; C in {1, 2, 3}; 2 grid points drawn"
        in methods
    )
    assert "for F1, by an inner stratified 2-fold" in methods
