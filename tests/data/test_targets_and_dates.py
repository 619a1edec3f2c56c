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
    assert "read as numbers" in dataset.notes[0]
    assert read(labelled(1, 2, 3, 4), task="classification").kind == "multiclass"
    assert read(labelled(1, 1, 2, 2), task="regression").notes == ()


@pytest.mark.parametrize(("rare", "kind"), [(5, "multiclass"), (4, "regression")])
def test_numeric_labels_stay_classes_for_as_long_as_the_folds_allow(tmp_path, rare, kind):
    (tmp_path / "table.csv").write_text(labelled(*[1, 2] * 20, *[3] * rare))
    assert plan_study(tmp_path, models={"A": "linear"}).study.datasets[0].kind == kind


@pytest.mark.parametrize("word", ["inf", "-Infinity", "#DIV/0!"])
def test_a_failed_calculation_among_labels_is_warned_of_and_among_numbers_refused(
    profile, read, refusal, word
):
    [warning] = [
        text
        for text in profile(read(labelled(*["0.0", "1.0", word] * 3))).warnings
        if "label" in text
    ]
    assert word in warning
    numbers = labelled(*np.arange(30) / 4, word).replace(";", ",")
    assert "t.csv:32" in refusal(numbers)
    assert "t.csv:32" in refusal(numbers, task="regression")
    assert len(read(numbers, missing=word).y) == 30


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
    "%m/%d/%y",
]


@given(
    st.lists(st.dates(datetime.date(1980, 1, 1), datetime.date(2040, 1, 1)), max_size=4),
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
    assert read(content).feature_names == ("x",)
    assert '"dayfirst"' in read(content).notes[0]
    assert '"dayfirst"' in refusal(content, time="when")
    assert list(read(content, dayfirst=True).X["when (month)"]) == [2, 4]
    assert list(read(content, dayfirst=False).X["when (month)"]) == [1, 3]
    assert "t.csv:4" in refusal(content + "3,02/13/2024,a\n4,13/02/2024,b\n", time="when")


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
    datasets = plan_study(tmp_path, datasets=entries, models={"A": "linear"}).study.datasets
    assert [(dataset.name, dataset.X.shape, dataset.kind) for dataset in datasets] == [
        ("make", (20, 1), "binary"),
        ("make_regression", (100, 3), "regression"),
        ("load_iris", (150, 4), "multiclass"),
    ]
    with pytest.raises(InputError, match=r"datasets\[0\]: calling mine\.make failed: TypeError"):
        plan_study(tmp_path, datasets=[{"call": "mine.make", "target": "y"}])
