"""A study gives Energy RLR its blocks, and takes held-out predictions that do not flatter it."""

import functools

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr import EnergyRLRRegressor, Learner
from tests.studies import benchmark


def marked_table(rows=360):
    """The target follows the block, which the feature "mark" gives away and a new block lacks."""
    random = np.random.default_rng(0)
    block = random.permutation(rows) // 6
    marks, effects = random.normal(size=(2, rows // 6))
    y = effects[block] + 0.05 * random.normal(size=rows)
    return pd.DataFrame({"mark": marks[block], "block": block, "y": y})


@pytest.mark.parametrize("role", ["groups", "time", "copies"])
@pytest.mark.slow
def test_every_fit_gets_the_blocks_and_validates_as_hard_as_the_test_rows_do(role, monkeypatch):
    given, fit = [], EnergyRLRRegressor.fit

    @functools.wraps(fit)
    def recorded(self, X, y, **arguments):
        given.append((X["mark"].to_numpy(), arguments))
        return fit(self, X, y, **arguments)

    monkeypatch.setattr(EnergyRLRRegressor, "fit", recorded)
    table, options = marked_table(), {role: "block"}
    if role == "copies":
        firsts = table.groupby("block")["y"].transform("first")
        table, options = table.assign(block=table["mark"] ** 2, y=firsts), {}
    data = rlr.Dataset(table, "y", **options)
    results = benchmark(data, "rlr_energy", cv=2, interval=0.8, metrics="rmse")
    # With groups or time, three inner fits join each fold's own.
    assert len(given) == (2 if role == "copies" else 8)
    for marks, arguments in given:
        blocks = arguments["time" if role == "time" else "groups"]
        assert len({*zip(marks, blocks, strict=True)}) == len({*marks}) == len({*blocks})
    # A row's own block would predict it to within 0.05, and guessing to within about 1.
    assert results.candidates["inner_score"].min() > 0.5


@pytest.mark.parametrize(
    ("learner", "holds_rows"),
    [
        (Learner(EnergyRLRRegressor), True),
        (Learner(EnergyRLRRegressor(n_centers=50)), False),
        (Learner(EnergyRLRRegressor(n_centers=50), params={"n_centers": "auto"}), True),
        (Learner(EnergyRLRRegressor, grid={"n_centers": [50, 100]}), False),
        (Learner(EnergyRLRRegressor(n_centers=50), grid={"n_centers": [50, "auto"]}), True),
        (Learner(EnergyRLRRegressor, space={"n_centers": [50, 100]}), True),
    ],
    ids=range(6),
)
def test_it_holds_no_row_only_if_every_candidate_is_compact(learner, holds_rows):
    assert learner.capabilities.holds_rows is holds_rows
