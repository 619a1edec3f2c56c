import numpy as np
import pandas as pd
import pytest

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
def warnings(read, profile):
    return lambda **columns: (
        profile(
            read(pd.DataFrame(HONEST | columns).to_csv(index=False), task="classification")
        ).warnings
    )


def test_counts(profile, read):
    found = profile(read("a,c,y\n1,u,no\n?,,yes\n3,v,no\n"))
    assert (found.rows, found.numeric_features, found.categorical_features) == (3, 1, 1)
    assert (found.missing_cells, found.class_counts) == (2, (2, 1))


def test_an_honest_table_has_no_warning(warnings):
    assert warnings() == ()
    assert warnings(y=rng.integers(10, size=ROWS)) == ()


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"n": rng.permutation(ROWS)}, '"n" looks like an id'),
        ({"name": [f"n{at}" for at in range(ROWS)]}, '"name" looks like an id'),
        ({"customer_id": rng.choice(10**6, ROWS)}, '"customer_id" looks like an id'),
        ({"copy": np.where(Y, "gone", "here")}, '"copy" gives the label away'),
        ({"score": rng.random(ROWS) - 2 * Y}, '"score" gives the label away'),
        ({"reason": np.where(Y, rng.choice(["cost", "moved"], ROWS), "")}, '"reason" gives'),
        ({"y": rng.normal(size=ROWS)}, "looks continuous"),
        ({"y": rng.integers(18, 90, ROWS)}, "looks continuous"),
        ({"y": rng.choice(["yes", "Yes", "no"], ROWS)}, '"Yes" and "yes" differ only by case'),
        ({"y": rng.choice(["a b", "a  b", "c"], ROWS)}, '"a␣␣b" and "a b" differ only by case'),
        ({"y": rng.choice(["0", "1", "NA"], ROWS)}, '"NA" counts as a class'),
        ({"town": rng.choice(["Oslo", "OSLO"], ROWS)}, 'In column "town"'),
    ],
)
def test_each_spoiler_gets_one_warning(warnings, columns, words):
    (warning,) = warnings(**columns)
    assert words in warning


def test_repeated_rows_include_those_with_missing_values(profile, read):
    (warning,) = profile(read("a,b,y\n0,?,p\n-0,,q\n1,2,p\n2,1,p\n1,2,q\n")).warnings
    assert warning.startswith("2 rows repeat")
