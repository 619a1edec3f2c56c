import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

from rlr import Dataset, InputError
from tests.studies import plan_study


def labelled(*labels):
    return "x;y\n" + "".join(f"{at % 2};{label}\n" for at, label in enumerate(labels))


def test_a_target_with_values_too_rare_for_classes_is_numbers_with_a_note(read):
    dataset = read(labelled("1.200,5", "NA", "3,25", "-4", ""))
    assert (dataset.kind, list(dataset.y), dataset.unlabelled_rows) == (
        "regression",
        [1200.5, 3.25, -4],
        2,
    )
    assert dataset.notes[0].code == "target_read_as_numbers"
    assert read(labelled(1, 2, 3, 4), task="classification").kind == "multiclass"
    assert read(labelled(1, 1, 2, 2), task="regression").notes == ()


@pytest.mark.parametrize(("rare", "kind"), [(5, "multiclass"), (4, "regression")])
def test_numeric_labels_stay_classes_for_as_long_as_the_folds_allow(tmp_path, rare, kind):
    (tmp_path / "table.csv").write_text(labelled(*[1] * 40, *[2] * 15, *[3] * rare))
    assert plan_study(tmp_path, models={"A": "linear"}).datasets[0].kind == kind


@pytest.mark.parametrize("strays", [[99], [99, 99], [25], [-9, 99]])
def test_a_stray_code_among_classes_is_refused_by_its_line(read, refusal, strays):
    content = labelled(*[10, 20, 30] * 12, *strays)
    assert f't.csv:38: column "y": "{strays[0]}" is too rare' in refusal(content)
    assert read(content, missing=list(map(str, strays))).classes == ("10", "20", "30")
    assert read(content, task="regression").kind == "regression"


def test_the_end_of_a_tail_is_no_stray_and_many_fractions_are_no_classes(read):
    assert read(labelled(*np.repeat([0, 1, 2, 4], [60, 30, 10, 1]))).kind == "regression"
    assert read(labelled(*np.repeat(np.arange(8) / 2, 6))).kind == "regression"


@pytest.mark.parametrize("word", ["inf", "-Infinity", "#DIV/0!"])
def test_a_failed_calculation_among_numbers_is_refused(read, refusal, word):
    numbers = labelled(*np.arange(30) / 4, word).replace(";", ",")
    assert "t.csv:32" in refusal(numbers)
    assert "t.csv:32" in refusal(numbers, task="regression")
    assert len(read(numbers, missing=word).y) == 30


def test_an_infinity_among_numeric_labels_is_no_class(refusal):
    assert "is infinite" in refusal(labelled(*["0.0", "1.0", "inf"] * 3))


def test_an_infinite_target_from_python_is_refused():
    with pytest.raises(InputError, match=r"row 2.*is infinite"):
        Dataset(np.eye(4), [0.5, 1.5, np.inf, 2.5])


@pytest.mark.parametrize("weight", ["-1", "", "heavy"])
def test_a_row_with_no_usable_weight_is_named(refusal, weight):
    assert "t.csv:3" in refusal(f"x,w,y\n1,1,a\n2,{weight},b\n3,2,a\n", weights="w")


SPELLINGS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y/%m/%d",
    "%a, %d %b %Y",
    "%m.%d.%Y",
    "%d-%b-%Y",
]


@given(
    st.lists(st.dates(datetime.date(1980, 1, 1), datetime.date(2025, 1, 1)), max_size=4),
    st.sampled_from(SPELLINGS),
)
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_dates_in_any_spelling_give_the_same_features(read, dates, spelling):
    dates = [*dates, datetime.date(2024, 1, 2), datetime.date(2023, 12, 25)]
    rows = "".join(f"{date.strftime(spelling)};{at % 2}\n" for at, date in enumerate(dates))
    X = read(f"when;y\n{rows}?;0\n").X
    expected = [
        [(date - datetime.date(1970, 1, 1)).days, date.month, date.weekday()] for date in dates
    ]
    assert list(X) == ["when (days)", "when (month)", "when (weekday)"]
    np.testing.assert_array_equal(X, [*expected, [np.nan] * 3])


def test_dates_that_may_lead_with_day_or_month_are_never_guessed(read, refusal):
    content = "x,when,y\n1,01/02/2024,a\n2,03/04/2024,b\n"
    assert '"dayfirst"' in refusal(content)
    assert '"dayfirst"' in refusal(content.replace("/", "."))
    assert '"dayfirst"' in refusal(content, time="when")
    assert list(read(content, dayfirst=True).X["when (month)"]) == [2, 4]
    assert list(read(content, dayfirst=False).X["when (month)"]) == [1, 3]
    assert "t.csv:4" in refusal(content + "3,02/13/2024,a\n4,13/02/2024,b\n", time="when")


def dated(*cells):
    return "x;t;y\n" + "".join(f"{at % 3};{cell};{at % 2}\n" for at, cell in enumerate(cells))


def days(dates):
    return pd.DatetimeIndex(dates).to_numpy().astype("M8[D]").astype(float)


@pytest.mark.parametrize(
    ("start", "end", "step", "spelling"),
    [
        ("1966", "1990", "181D", "%m/%d/%y"),
        ("1995", "2006", "97D", "%d/%m/%y"),
        ("1925", "2005", "301D", "%d-%b-%y"),
        *(
            ("2008", "2012", "MS", spelling)
            for spelling in ("%m.%Y", "%m/%Y", "%Y-%m", "%b %Y", "%d/%m/%Y", "%m.%d.%Y")
        ),
    ],
)
def test_times_come_in_their_true_order(read, start, end, step, spelling):
    dates = pd.date_range(start, end, freq=step)
    times = read(dated(*dates.strftime(spelling)), time="t").times
    np.testing.assert_array_equal(times, days(dates))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/20/20", "01/20/70"], "two centuries"),
        (["23/11/05", "23/12/17", "24/01/09", "24/02/28"], "the year or the day first"),
        (["1.201", "12.201", "1.2011"], "ends with its year"),
        (["31012010", "1022010", "15012011"], "ends with its year"),
    ],
)
def test_an_order_of_times_is_never_guessed(refusal, cells, words):
    assert words in refusal(dated(*cells), time="t", decimal=".")


@pytest.mark.parametrize("cell", ["2020-04-31", "2021-02-29", "2020-13-01", "0000-00-00", "soon"])
def test_one_impossible_date_is_refused_by_its_line(read, refusal, cell):
    content = dated("2020-01-15", "2020-02-29", cell, "2020-05-01")
    assert f't.csv:4: column "t": "{cell}" is not a date' in refusal(content)
    assert read(content, missing=cell).X["t (days)"].isna().tolist() == [False, False, True, False]


def test_a_zone_may_be_given_in_whole_hours(read):
    content = dated("2022-02-01 06:00:00+02", "2022-02-01 05:30:00+01", "2022-02-02 00:00:00-03:30")
    assert list(read(content).X["t (hour)"]) == [6, 5.5, 0]
    times = read(content, time="t").times
    np.testing.assert_allclose(24 * (times - days(["2022-02-01"])), [4, 4.5, 27.5])
    assert list(read(dated("08:00:00+01", "09:30:00+01")).X["t (hour)"]) == [8, 9.5]


@pytest.mark.parametrize(
    ("periods", "step", "cycles"),
    [
        (400, "D", ["month", "weekday"]),
        (200, "D", ["weekday"]),
        (60, "h", ["hour"]),
        (24, "MS", ["month"]),
        (6, "D", []),
    ],
)
def test_time_keeps_the_cycles_that_it_covers_and_never_the_date(read, new, periods, step, cycles):
    content = dated(*pd.date_range("2021-01-20", periods=periods, freq=step))
    dataset = read(content, time="t")
    assert list(dataset.X) == ["x", *(f"t ({cycle})" for cycle in cycles)]
    expected = {"month": 7, "weekday": 4, "hour": 9.5}
    rows = new("x,t\n1,2031-07-04 09:30\n", dataset)
    assert rows.X.iloc[0].tolist() == [1, *(expected[cycle] for cycle in cycles)]
    assert rows.warnings == ()
    assert list(read(content, time="t", drop="t").X) == ["x"]


@pytest.mark.parametrize("convert", [str, lambda value: value])
def test_one_word_in_a_frames_numbers_is_refused_by_its_row(convert):
    values = np.arange(30) * 1.5
    frame = pd.DataFrame({"dose": [*map(convert, values.tolist()), "unknown"]})
    y = np.arange(31) % 2
    with pytest.raises(InputError, match=r'row 30: column "dose": "unknown" is not a number'):
        Dataset(frame, y)
    np.testing.assert_array_equal(Dataset(frame, y, missing="unknown").X["dose"], [*values, np.nan])


def test_a_frames_text_of_few_values_or_of_one_length_stays_categories():
    frame = pd.DataFrame(
        {"children": ["0", "1", "2", "3+"] * 15, "zip": [str(10_000 + at // 2) for at in range(60)]}
    )
    assert list(map(len, Dataset(frame, np.arange(60) % 2).categories)) == [4, 30]


def test_the_hour_is_the_clocks_and_the_order_in_time_is_the_true_one(read):
    content = "x,at,y\n1,2024-03-01T09:00+02:00,a\n2,2024-03-01T08:30Z,b\n3,2024-03-02 7:15 PM,a\n"
    assert list(read(content).X["at (hour)"]) == [9, 8.5, 19.25]
    assert list(np.argsort(read(content, time="at").times)) == [0, 1, 2]


def test_a_frames_own_types_are_kept():
    frame = pd.DataFrame(
        {
            "code": ["007", "7", None],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "flag": [True, False, True],
            "level": pd.Categorical([3, 1, 3]),
            "wait": pd.to_timedelta([1, 2, None], "min"),
            "mixed": [1, "a", None],
        }
    )
    dataset = Dataset(frame, pd.Series(["no", "yes", "no"], index=[9, 8, 7]))
    assert dataset.categories == (
        ("007", "7"),
        None,
        ("False", "True"),
        ("1", "3"),
        None,
        ("1", "a"),
    )
    np.testing.assert_array_equal(
        dataset.X[["count", "wait"]], [[1, 60], [np.nan, 120], [3, np.nan]]
    )
    assert (list(dataset.y), dataset.notes) == ([0, 1, 0], ())
    np.testing.assert_array_equal(Dataset(sparse.csr_array(np.eye(3)), [0, 1, 0]).X, np.eye(3))


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((np.eye(3), [0, 1]), {}, "one value for each of the 3 rows"),
        (([1, 2, 3], [0, 1, 0]), {}, "rows × columns"),
        ((np.eye(3), [0, 1, 0]), {"group": "x0"}, 'Did you mean "groups"'),
        ((pd.DataFrame({"a": [1, 2], "Y": [0, 1]}), "z"), {}, 'no column "z"'),
    ],
)
def test_faulty_objects_are_refused(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        Dataset(*arguments, **options)


def test_a_function_gives_a_dataset_as_a_frame_a_pair_or_a_bunch(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pandas\ndef make(n): return "
        "pandas.DataFrame({'x': range(n), 'y': [0, 1] * (n // 2)})"
    )
    entries = [
        {"call": "mine.make", "args": [20], "target": "y"},
        {"call": "sklearn.datasets.make_regression", "args": {"n_features": 3, "random_state": 0}},
        {"call": "sklearn.datasets.load_iris"},
    ]
    datasets = plan_study(tmp_path, datasets=entries, models={"A": "linear"}).datasets
    assert [(dataset.name, dataset.X.shape, dataset.kind) for dataset in datasets] == [
        ("make", (20, 1), "binary"),
        ("make_regression", (100, 3), "regression"),
        ("load_iris", (150, 4), "multiclass"),
    ]
    with pytest.raises(InputError, match=r"datasets\[0\]: calling mine\.make failed: TypeError"):
        plan_study(tmp_path, datasets=[{"call": "mine.make", "target": "y"}])
