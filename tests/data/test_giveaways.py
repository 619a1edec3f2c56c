import numpy as np
import pandas as pd
import pytest

from rlr.data.giveaways import giveaway_warnings

ROWS = 200
rng = np.random.default_rng(0)
Y = rng.integers(2, size=ROWS)
HONEST = {
    "signal": Y + rng.normal(size=ROWS),
    "price": rng.choice(10**6, ROWS, replace=False),
    "paid": rng.choice(10**4, ROWS),
    "town": rng.choice([f"town {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], ROWS),
    "y": Y,
}


@pytest.fixture
def warnings(read):
    return lambda **columns: giveaway_warnings(
        read(pd.DataFrame(HONEST | columns).to_csv(index=False), task="classification")
    )


def test_an_honest_table_has_no_warning(warnings):
    assert warnings() == []
    assert warnings(y=rng.integers(10, size=ROWS)) == []


@pytest.mark.parametrize(
    "values",
    [
        np.where(Y, "gone", "here"),
        rng.random(ROWS) - 2 * Y,
        np.where(Y, rng.choice(["cost", "moved"], ROWS), ""),
    ],
)
def test_a_column_that_gives_the_label_away_is_named(warnings, values):
    (warning,) = warnings(after=values)
    assert (warning.code, warning.place) == ("giveaway", "after")
