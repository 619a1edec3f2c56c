import numpy as np
import pandas as pd
import pytest

from rlr import Dataset

ROWS = 200
rng = np.random.default_rng(0)
RUN = np.arange(ROWS)
LONG = rng.choice(9 * 10**5, ROWS, replace=False) + 10**5


def with_column(name, values, **options):
    frame = pd.DataFrame({"signal": rng.normal(size=ROWS), name: values})
    return Dataset(frame, RUN // 100, **options)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", RUN + 1),
        ("customer", rng.permutation(RUN) + 5000),
        ("id", RUN * 7),
        ("PatientID", np.minimum(RUN, 150)),
        ("account_no", LONG),
        ("CUSTID", np.sort(LONG)),
        ("case_number", RUN * 9),
        ("wer", np.r_[RUN[::2], RUN[1::2]]),
        ("Kunde", 1000 + np.cumsum(1 + RUN % 5)),
        ("Unnamed: 0", RUN * 3),
        ("who", [f"Person {at}" for at in RUN]),
        ("contact", [f"user{at // 8}@example.org" for at in RUN]),
        ("code", [f"{at:05}" for at in RUN * 3]),
    ],
)
def test_an_identifier_is_left_out_unless_kept(name, values):
    dataset = with_column(name, values)
    assert (dataset.feature_names, dataset.identifiers) == (("signal",), (name,))
    assert [note.code for note in dataset.notes] == ["identifiers_left_out"]
    assert with_column(name, values, keep=name).feature_names == ("signal", name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", np.sort(LONG)),
        ("stamp", 1_700_000_000 + 60 * RUN),
        ("vintage", RUN + 1820),
        ("DayOfYear", RUN),
        ("finish", rng.permutation(RUN) + 1),
        ("Reynolds_number", LONG),
        ("id_score", LONG),
        ("spend_per_customer", LONG),
        ("dep", [f"{at // 10:02}{at % 10 * 6:02}" for at in rng.choice(RUN, ROWS)]),
        ("ratio", RUN / 7),
        ("votes_no", rng.choice(10**4, ROWS, replace=False)),
        ("shop_id", RUN // 10),
        ("town", [f"town {at // 3}" for at in RUN]),
    ],
)
def test_a_measurement_or_a_category_stays_however_distinct_or_sorted(name, values):
    assert with_column(name, values).feature_names == ("signal", name)


def test_a_shuffled_run_is_an_identifier_if_it_leads_the_table():
    frame = pd.DataFrame({"Kunde": rng.permutation(RUN), "signal": rng.normal(size=ROWS)})
    assert Dataset(frame, RUN // 100).feature_names == ("signal",)


@pytest.mark.parametrize("option", ["categorical", "text"])
def test_a_column_that_is_given_a_type_stays(option):
    assert "n" in with_column("n", [f"word {at}" for at in RUN], **{option: "n"}).feature_names


def test_a_star_keeps_every_column():
    assert with_column("id", RUN, keep="*").feature_names == ("signal", "id")


def test_sparse_rising_numbers_stay_with_a_warning_unless_they_are_known():
    [warning] = with_column("Kunde", np.sort(LONG)).notes
    assert (warning.code, warning.is_warning) == ("may_be_identifier", True)
    assert with_column("Kunde", np.sort(LONG), keep="Kunde").notes == ()
    assert with_column("price", np.sort(LONG)).notes == ()


def test_a_dense_measurement_that_sorts_the_table_stays():
    dataset = with_column("paid", np.sort(rng.integers(1000, size=ROWS)))
    assert (dataset.feature_names, dataset.notes) == (("signal", "paid"), ())
