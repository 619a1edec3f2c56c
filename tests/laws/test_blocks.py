"""No fit, choice or calibration sees a tested row's group, or a time at or after it."""

import itertools
from collections import defaultdict
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import rlr
from tests.studies import benchmark

PEOPLE, YEARS = 42, 7


class Spy(BaseEstimator):
    """It records which rows it meets. Under `vary_seeds`, its seed tells the outer fold."""

    calls: ClassVar[list] = []

    def __init__(self, slope=1.0, random_state=None):
        self.slope, self.random_state = slope, random_state

    def fit(self, X, y, sample_weight=None):
        self.trained_, self.stopped_on_, self.classes_ = rows_of(X), [], np.unique(y)
        return self

    def predict(self, X):
        self.calls.append((self.random_state, self.trained_, self.stopped_on_, rows_of(X)))
        return self.slope * X["x"].to_numpy()


class SpyRegressor(RegressorMixin, Spy):
    pass


class SpyClassifier(ClassifierMixin, Spy):
    def predict_proba(self, X):
        positive = 1 / (1 + np.exp(-super().predict(X)))
        return np.column_stack([1 - positive, positive])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


class StopsEarly:
    def fit(self, X, y, sample_weight=None, validation=None, validation_weight=None):
        super().fit(X, y)
        self.stopped_on_ = rows_of(validation[0])
        return self


class StoppingRegressor(StopsEarly, SpyRegressor):
    pass


class StoppingClassifier(StopsEarly, SpyClassifier):
    pass


def rows_of(X):
    return X["place"].to_numpy().astype(int)


def panel(blocks, has_classes):
    """Return a balanced panel whose target follows the person or the year, and its options."""
    random = np.random.default_rng(0)
    person, year = np.divmod(random.permutation(PEOPLE * YEARS), YEARS)
    x = random.normal(size=len(year))
    if "time" in blocks:
        mark, y = year + 0.5, 0.8 * x + (-1) ** year
    else:
        mark, y = person + 0.5, 0.5 * x + random.choice([-1, 1], PEOPLE)[person]
    table = pd.DataFrame({"x": x, "mark": mark, "person": person, "year": 2001 + year})
    table = table.assign(y=y > 0 if has_classes else y, w=random.integers(0, 9, len(y)))
    if blocks == "copies":
        table = table[:150].assign(person=np.arange(150), year=2001)
    table["place"] = np.arange(len(table)) + 0.25
    options = {"groups": "person"} if blocks.startswith("groups") else {}
    options |= {"time": "year"} if blocks.endswith("time") and "found" not in blocks else {}
    return pd.concat([table] * (1 + (blocks == "copies")), ignore_index=True), options


BLOCKS = ("groups", "time", "groups and time", "found groups", "found time", "copies")
OPTIONS = ("stops", "tunes", "bags", "adjusts", "ensemble", "sizes", "weights", "test")


def cases():
    """Yield each kind of block with every option, with each one alone, and with no bag or test."""
    sets = [OPTIONS, *((option,) for option in OPTIONS), set(OPTIONS) - {"test", "bags"}]
    for at, (blocks, chosen) in enumerate(itertools.product(BLOCKS, sets)):
        # A test table chooses the split, so that nothing is left to find.
        options = sorted(set(chosen) - (set() if blocks in BLOCKS[:3] else {"test"}))
        has_classes = bool((at + at // len(sets)) % 2)
        name = "-".join([blocks, "classes" if has_classes else "numbers", *options])
        marks = [] if chosen is OPTIONS and blocks in BLOCKS[:3] else [pytest.mark.slow]
        if options:
            yield pytest.param(blocks, options, has_classes, id=name, marks=marks)


@pytest.mark.parametrize(("blocks", "options", "has_classes"), list(cases()))
def test_no_fit_or_choice_sees_a_tested_group_or_time(blocks, options, has_classes):
    table, roles = panel(blocks, has_classes)
    if "test" in options:
        is_late = table["year"] > 2005 if "time" in blocks else table["year"] == 2007
        is_tested = is_late & (table["person"] < 12 if "groups" in blocks else table["x"] > 0)
        table = pd.concat([table[~is_tested], table[is_tested]], ignore_index=True)
        table["place"] = np.arange(len(table)) + 0.25
        roles["test"] = table[(~is_tested).sum() :]
    given = table[: len(table) - len(roles.get("test", ()))]
    roles |= {"weights": "w"} if "weights" in options else {"drop": "w"}
    spies = (
        (StoppingRegressor, StoppingClassifier)
        if "stops" in options
        else (SpyRegressor, SpyClassifier)
    )
    adjusts = {"calibrate": True, "threshold": "f1"} if "adjusts" in options and has_classes else {}
    grid = {"slope": [1.0, 2.0]} if "tunes" in options else {}
    learner = rlr.Learner(spies[has_classes](), grid=grid, preprocess="none", **adjusts)
    Spy.calls.clear()
    results = benchmark(
        rlr.Dataset(given, "y", keep="place", **roles),
        {"A": learner, "B": learner} if "ensemble" in options else learner,
        cv={"vary_seeds": True} | ({} if "time" in blocks or "test" in options else {"folds": 3}),
        metrics="brier" if has_classes else "rmse",
        bagging="bags" in options,
        ensemble="ensemble" in options,
        sizes=[0.6] * ("sizes" in options),
        interval=0.8 if "adjusts" in options and not has_classes else None,
    )
    assert results.failures.empty

    place, person, year = rows_of(table), table["person"].to_numpy(), table["year"].to_numpy()

    def assert_apart(seen, tested):
        assert min(len(seen), len(tested)) > 0
        if blocks != "time" and blocks != "found time":
            assert not set(person[seen]) & set(person[tested])
        if "time" in blocks:
            assert year[seen].max() < year[tested].min()

    tests = [set(place[rows]) for _, rows in results.splits.groupby("fold")["row"]]
    by_fold = defaultdict(set)
    for seed, trained, stopped_on, predicted in Spy.calls:
        assert_apart(trained, predicted)
        if len(stopped_on):
            assert_apart(trained, stopped_on)
        by_fold[seed] |= {*trained, *stopped_on, *predicted}
    # Whatever a fold met beside its test rows, it trained on, or chose or calibrated by.
    assert len(by_fold) == len(tests)
    for met, tested in zip(by_fold.values(), tests, strict=True):
        assert tested <= met
        assert_apart(list(met - tested), list(tested))
