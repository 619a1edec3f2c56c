"""Files that are easy to misread. They are not in the repository."""

import numpy as np
import pandas as pd
import pytest

from tests.studies import SHARED

FOLDER = SHARED / "faults"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the files are absent")


@pytest.fixture
def file(read):
    return lambda name, **options: read((FOLDER / f"{name}.csv").read_bytes(), **options)


def as_dates(days):
    return pd.to_datetime(days, unit="D")


def test_a_new_date_has_its_month_first_as_in_training(file, new):
    rows = new(FOLDER / "month_first_new.csv", file("month_first"))
    assert as_dates(rows.X["day (days)"][0]) == pd.Timestamp("2019-03-06")


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [("two_digit_years", "1966-01", "1989-07"), ("month_dot_year", "2015-01", "2018-12")],
)
def test_times_are_in_order(file, name, first, last):
    dates = as_dates(file(name, time="t").times)
    assert dates.is_monotonic_increasing
    assert list(dates[[0, -1]].strftime("%Y-%m")) == [first, last]


def test_a_short_offset_is_a_time(file):
    assert file("short_offset").X["t (hour)"][0] == 6
    np.testing.assert_allclose(24 * np.diff(file("short_offset", time="t").times), 5)


def test_long_durations_are_numbers(file):
    dataset = file("long_durations")
    np.testing.assert_allclose(dataset.X["spent"] / 3600, dataset.y, atol=1e-3)


def test_the_accounting_zero_is_zero(file):
    rebate = file("accounting_zero").X["rebate"]
    assert ((rebate == 0).sum(), rebate.isna().sum()) == (12, 0)


def test_spellings_of_labels_are_two_classes(file):
    dataset = file("label_spellings")
    assert (len(dataset.classes), dataset.unlabelled_rows) == (2, 3)


def test_an_impossible_date_is_refused_by_its_line(refusal):
    assert "t.csv:9" in refusal((FOLDER / "impossible_date.csv").read_bytes())
