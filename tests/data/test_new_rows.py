import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from rlr import Dataset, InputError
from rlr.data.private import with_rare_categories_hashed
from rlr.data.schema import UNSEEN_CATEGORY, is_valid_schema

TRAINING = """id,dose,Code,seen,ok,y
001,1.5,007,2024-01-15,TRUE,no
002,2.25,7,2024-02-20,FALSE,yes
003,,a,2024-03-25,TRUE,no
004,0.125,007,,FALSE,no
"""


@pytest.fixture
def trained(read):
    return read(TRAINING, drop="id", categorical="Code")


@pytest.mark.parametrize(
    "text",
    [
        TRAINING,
        "OK;seen;note;CODE;Dose\ntrue;15.01.2024;x;007;1,5\nfalse;20.02.2024;x;7;2,25\n"
        "true;25.03.2024;x; a ;NA\nfalse;;x;007;0,125\n",
        "New patients\n\ndose\tCode\tseen\tok\n1.5\t007\t1/15/2024\tTRUE\n"
        "2.25\t7.0\t2/20/2024\tFALSE\n"
        "?\ta\t3/25/2024\tTRUE\n0.125\t007\tNA\tFALSE\n",
    ],
)
def test_a_file_saved_another_way_gives_the_training_features(trained, new, text):
    rows = new(text, trained)
    pd.testing.assert_frame_equal(rows.X, trained.X, check_exact=True)
    assert rows.warnings == ()


@pytest.mark.parametrize("row", range(4))
def test_a_single_row_reads_as_it_does_among_the_others(trained, new, row):
    header, *lines = TRAINING.splitlines()
    expected = trained.X.iloc[[row]].reset_index(drop=True)
    pd.testing.assert_frame_equal(new(f"{header}\n{lines[row]}", trained).X, expected)


def test_frames_arrays_parquet_and_workbooks_match_the_training_text(trained, new, tmp_path):
    frame = pd.DataFrame(
        {
            "dose": [2.25],
            "Code": [7],
            "seen": pd.to_datetime(["2024-02-20"]),
            "ok": [False],
        }
    )
    frame.to_parquet(tmp_path / "new.parquet")
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    sources = [frame, frame.astype({"Code": float}), frame.astype(str), frame.to_numpy()]
    sources += [frame.astype("category"), tmp_path / "new.parquet", tmp_path / "new.xlsx"]
    for source in sources:
        pd.testing.assert_frame_equal(
            new(source, trained).X, trained.X.iloc[[1]].reset_index(drop=True)
        )


def test_a_code_is_found_after_another_program_has_rewritten_it(read, new):
    dataset = read("a,y\n007,p\n1.10,q\n12345678901,p\n", categorical="a")
    rows = new(pd.DataFrame({"a": [7, 1.1, np.float32(1.1), 12345678901, np.nan]}), dataset)
    assert rows.X["a"].cat.codes.tolist() == [1, 0, 0, 2, -1]
    assert [note.code for note in rows.warnings] == ["spellings_merged", "unexpected_missing_value"]


def test_a_spelling_that_fits_two_categories_is_neither(read, new):
    dataset = read("a,y\n1.1,p\n1.10,q\n", categorical="a")
    assert new("a\n1.10\n1.100\n", dataset).X["a"].tolist() == ["1.10", UNSEEN_CATEGORY]


def test_hashed_categories_show_no_cell_and_give_the_same_codes(read, new):
    cells = [*["Oslo"] * 5, "ann@example.org", "00501", "Nice", "1.1", "1.10"]
    dataset = read("a,y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    hashed = with_rare_categories_hashed(dataset)
    assert set(hashed.categories[0]) & set(cells) == {"Oslo"}
    assert tuple(hashed.X["a"].cat.categories) == hashed.categories[0]
    text = "\n".join(["a", *cells, "NICE", "501", "Rome"])
    assert new(text, hashed).X["a"].cat.codes.equals(new(text, dataset).X["a"].cat.codes)


def test_the_stored_range_holds_the_values_and_shows_neither_end(read):
    [feature] = read("a,y\n31417,p\n98213,q\n").schema.features
    assert (feature.low, feature.high) == (31_000, 99_000)


def test_na_is_a_category_only_where_it_was_one(read, new):
    dataset = read("land,size,y\nNA,big,p\nEU,NA,q\nAS,small,p\n")
    rows = new("land,size\nNA,NA\n", dataset)
    assert rows.X["land"][0] == "NA"
    assert rows.X["size"].isna().all()
    assert rows.warnings == ()


def test_unseen_categories_and_far_values_are_counted(trained, new):
    text = "dose,Code,seen,ok\n4,b,2024-04-01,TRUE\n90,c,2031-01-01,TRUE\n-70,b,,TRUE\n1,,,TRUE\n"
    rows = new(text, trained)
    assert rows.X["dose"].tolist() == [4, 90, -70, 1]
    assert rows.X["Code"].cat.codes.tolist() == [3, 3, 3, -1]
    assert [(note.code, note.place) for note in rows.warnings] == [
        ("far_outside_range", "dose"),
        ("unseen_category", "Code"),
        ("unexpected_missing_value", "Code"),
        ("far_outside_range", "seen"),
    ]
    assert str(rows.warnings[0]) == (
        'In "dose", 2 rows lie far outside the training range of 0.1 to 2.3, first 90 at new.csv:3.'
    )
    far = "far outside the training range in"
    assert rows.doubts.tolist() == [
        "unseen category in Code",
        f"{far} dose; unseen category in Code; {far} seen",
        f"{far} dose; unseen category in Code",
        "unexpected missing value in Code",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dose,seen,ok\n1,,TRUE\n", 'column "Code" is missing'),
        ("doses,Code,seen,ok\n1,a,,TRUE\n", 'Did you mean "doses"'),
        ("1,a,,TRUE\n2,a,,TRUE\n", '"header" to false'),
        ("dose,dose,Code,seen,ok\n1,2,a,,TRUE\n", '2 columns are named "dose"'),
        ("dose,Code,seen,ok\nhigh,a,,TRUE\n", 'new.csv:2: column "dose": "high" is not a number'),
        ("dose,Code,seen,ok\ninf,a,,TRUE\n", "is infinite"),
        ("dose,Code,seen,ok\n1,a,2024,TRUE\n", '"2024" is not a date'),
        ("dose,Code,seen,ok\n1,a,03/04/2024,TRUE\n", '"dayfirst"'),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(trained, new, text, message):
    with pytest.raises(InputError, match=message):
        new(text, trained)


@pytest.mark.parametrize(
    ("training", "row", "expected"),
    [
        (("500", "5000"), "1.234;1", None),
        (("500", "5000"), "1,234;1", None),
        (("0,5", "5000,5"), "1,234;1", 1.234),  # As the training file was spelt.
        (("0,5", "5.000,5"), "1.234;1", 1234),
        (("0.5", "5000.5"), "1.234;1", 1.234),
        (("0.5", "5000.5"), "1.234;1,5", 1234),  # By the row's other cell.
        (("0.5", "5000.5"), "1,234;1,5", 1.234),
        (("0.5", "5000.5"), "1,234;1", None),
        (("0", "5000"), "1.234;1", None),
    ],
)
def test_one_rows_decimal_mark_is_settled_by_evidence_or_refused(
    read, new, training, row, expected
):
    dataset = read("a;b;y\n{};1;p\n{};2;q\n".format(*training))
    if expected is not None:
        assert new(f"a;b\n{row}\n", dataset).X["a"][0] == expected
        return
    with pytest.raises(InputError, match='"decimal"'):
        new(f"a;b\n{row}\n", dataset)
    assert new(f"a;b\n{row}\n", dataset, decimal=row[1]).X["a"][0] == 1.234


def test_a_plain_outlier_is_not_taken_for_thousands(read, new):
    assert new("a,b\n1.234,1\n", read("a,b,y\n500,1,p\n5000,2,q\n")).X["a"][0] == 1.234


@pytest.mark.parametrize("mark", "./-")
def test_the_order_of_day_and_month_is_the_training_tables(read, new, mark):
    def months(*cells, **options):
        text = "\n".join(["a", *cells]).replace("/", mark)
        return new(text, dataset, **options).X["a (month)"].tolist()

    dataset = read("a,y\n01/13/2024,p\n02/14/2024,q\n".replace("/", mark))
    assert months("03/06/2024") == [3]
    assert months("03/06/2024", dayfirst=True) == [6]
    assert months("13/06/2024") == [6]
    with pytest.raises(InputError, match=r"new.csv:3.*another order than in training"):
        months("03/06/2024", "13/06/2024")


def test_a_two_digit_year_is_in_the_training_tables_century(read, new):
    dataset = read("a,y\n01/20/40,p\n01/20/50,q\n01/20/60,q\n")
    pd.testing.assert_frame_equal(new("a\n01/20/40\n", dataset).X, dataset.X[:1])
    assert dataset.X["a (days)"][0] == (pd.Timestamp("1940-01-20") - pd.Timestamp(0)).days


def test_the_last_day_of_9999_is_a_date_alone_as_among_others(read, new):
    dataset = read("a,y\n9999-12-31,p\n2020-01-05,q\n2021-03-05,q\n")
    for cell in ("9999-12-31", "31.12.9999"):
        assert new(f"a\n{cell}\n", dataset).X.iloc[0].tolist() == [2_932_896, 12, 4]


def test_a_duration_is_the_same_in_any_form(read, new):
    dataset = read("a,y\n42:33:00,p\n1:00:00,q\n")
    frame = pd.DataFrame({"a": pd.to_timedelta([1], "h")})
    for source in ("a\n1:00:00\n", "a\n0 days 01:00:00\n", frame, frame.astype("m8[ms]")):
        assert new(source, dataset).X["a"].tolist() == [3600]
    short = read("a,y\n2:30:00,p\n1:00:00,q\n")
    assert new("a\n42:30:00\n", short).X["a (hour)"].tolist() == [pytest.approx(42.5)]


@pytest.mark.parametrize(
    ("training", "cell", "expected"),
    [
        ("12%", "0.3", 0.3),
        ("12%", "30", None),
        ("0.5", "30%", 0.3),
        ("12", "30%", None),
        ("$12", "30", 30),
        ("$12", "€30", None),
        ("$12", "$-", 0),
        ("30:00:00", "42:33", None),
    ],
)
def test_another_unit_than_in_training_is_refused(read, new, training, cell, expected):
    dataset = read(f"a,y\n{training},p\n0,q\n")
    if expected is None:
        with pytest.raises(InputError, match="not written as in the training table"):
            new(f"a\n{cell}\n", dataset)
    else:
        assert new(f"a\n{cell}\n", dataset).X["a"][0] == expected


def test_the_training_tables_missing_values_and_the_new_files_both_count(read, new):
    dataset = read("a,b,y\n1,u,p\n-999,v,q\n2,none,q\n", missing=["-999", "none"])
    rows = new("a,b\n-999,none\n-,-\n", dataset, missing="-")
    assert rows.X.isna().all(axis=None)


def test_columns_without_names_go_by_position_with_or_without_the_target(read, new):
    dataset = read("p,1,u\nq,2,v\np,3,u\n", target=0, header=False)
    for source in ("p,1,u\nq,2,v\np,3,u\n", "1,u\n2,v\n3,u\n", [[1, "u"], [2, "v"], [3, "u"]]):
        pd.testing.assert_frame_equal(new(source, dataset).X, dataset.X)
    with pytest.raises(InputError, match="Give 3 as in the training table, or 2 without"):
        new("1,2,3,4\n1,2,3,4\n", dataset)


def test_a_lone_row_without_names_keeps_its_places_when_its_last_cell_is_empty(read, new):
    dataset = read("p,1,4\nq,2,5\np,3,6\n", target=0, header=False)
    for text, expected in (("2,5", [2, 5]), ("q,2,5", [2, 5]), ("1,2,", [2, -1]), ("2,", [2, -1])):
        assert new(text, dataset).X.fillna(-1).to_numpy().tolist() == [expected]


def test_a_model_of_one_feature_reads_a_file_of_one_column(read, new):
    numbers = read("dose given,y\n0.5,p\n2.5,q\n")
    for text in ("Dose given\n1,5\n2\n", '"dose given"\n1.5\n2\n', "y\tdose given\np\t1.5\nq\t2"):
        assert new(text, numbers).X["dose given"].tolist() == [1.5, 2]
    assert new("1.5\n2\n", numbers, header=False).X["dose given"].tolist() == [1.5, 2]
    for text in ('dose given\n1\n""\n2\n', "dose given\n1\n\n2\n\n"):
        assert new(text, numbers).X["dose given"].fillna(-1).tolist() == [1, -1, 2]
    words = read("city,y\nOslo,p\nNew York,q\n")
    assert new("city\nOslo\nNew York\n", words).X["city"].tolist() == ["Oslo", "New York"]


def test_a_comma_in_rows_without_names_may_be_a_decimal_mark_or_a_separator(read, new):
    dataset = read("0.5,0\n2.5,1\n", target=1, header=False)
    with pytest.raises(InputError, match='csv:1: "1,5" may be one number or two columns'):
        new("1,5\n2,1\n", dataset)
    for options, expected in (
        ({"decimal": "Comma"}, [1.5, 2.1]),
        ({"decimal": "."}, [1, 2]),
        ({"sep": ","}, [1, 2]),
    ):
        assert new("1,5\n2,1\n", dataset, **options).X["column 0"].tolist() == expected
    assert new("1.5,0\n2,1\n", dataset).X["column 0"].tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("P3,,,,", 3),
        (",,a,,", 3),
        ("Exported on Monday,,,,", 3),
        ("Exported on Monday", 2),
        ("```", 2),
    ],
)
def test_a_last_row_with_one_cell_is_a_row_unless_it_is_a_remark(trained, new, last, rows):
    assert (
        len(new(f"id,dose,Code,seen,ok\nP1,1,7,,TRUE\nP2,2,7,,TRUE\n{last}\n", trained).X) == rows
    )


def test_columns_that_shared_a_name_or_differed_by_case_keep_apart(read, new):
    dataset = read("a,a,A,y\n1,2,3,p\n4,5,6,q\n")
    pd.testing.assert_frame_equal(new("A,a,a\n3,1,2\n6,4,5\n", dataset).X, dataset.X)
    with pytest.raises(InputError, match='column "A" is missing'):
        new("a,a\n1,2\n4,5\n", dataset)


def test_a_libsvm_file_may_lack_the_last_features(read, new):
    dataset = read("+1 1:0.5 3:2\n-1 2:1\n", target=0)
    assert new("-1 1:0.25\n", dataset).X.to_numpy().tolist() == [[0.25, 0, 0]]


def test_an_array_serves_a_model_that_was_trained_on_one(new):
    X = np.arange(12.0).reshape(4, 3)
    dataset = Dataset(X, [0, 1, 0, 1])
    pd.testing.assert_frame_equal(new(X, dataset).X, dataset.X)


def test_a_test_files_labels_are_coded_as_in_training(read, tmp_path):
    def tested_on(text):
        (tmp_path / "held.csv").write_text(text, encoding="utf-8")
        return read("a,b,y\n1,1,cat\n2,1,dog\n3,1,dog\n", test="held.csv")

    dataset = tested_on("Y,a,b\ndog,1,1\n,2,1\ncat,3,1\ncat,4,1\n")
    assert [dataset.classes[code] for code in dataset.y] == [
        "cat",
        "dog",
        "dog",
        "dog",
        "cat",
        "cat",
    ]
    assert dataset.classes == ("dog", "cat")
    assert dataset.X["a"][3:].tolist() == [1, 3, 4]
    with pytest.raises(InputError, match='csv:3: column "y": "fox" is no class'):
        tested_on("y,a,b\ndog,1,1\nfox,2,1\n")
    with pytest.raises(InputError, match='column "y" is missing'):
        tested_on("a,b\n1,1\n")


def test_a_test_files_numbers_to_predict_may_have_another_decimal_mark(read, tmp_path):
    (tmp_path / "held.csv").write_text("a;y\n1,5;1,234\n2;\n", encoding="utf-8")
    assert read("a,y\n1,0.5\n2,1.5\n3,2.5\n", test="held.csv").y[3:].tolist() == [1.234]


def test_an_identifier_is_copied_as_typed(trained, new):
    assert new(TRAINING, trained, keep="ID") == ["001", "002", "003", "004"]
    frame = pd.DataFrame({"id": [123456789012, None]})
    assert new(frame, trained, keep="ID") == ["123456789012", ""]


def test_the_schema_survives_json(trained):
    text = json.dumps(dataclasses.asdict(trained.schema), allow_nan=False)
    assert TypeAdapter(type(trained.schema)).validate_json(text) == trained.schema


def test_a_test_file_without_names_holds_its_target_after_the_comma(read, tmp_path):
    (tmp_path / "held.csv").write_text("1,0\n2,1\n", encoding="utf-8")
    dataset = read("5,0\n6,1\n", target=1, header=False, test=str(tmp_path / "held.csv"))
    assert dataset.X["column 0"].tolist() == [5, 6, 1, 2]


@pytest.mark.parametrize(
    ("at", "fault"),
    [
        (0, {"decimal": ";"}),
        (0, {"position": 4}),
        (0, {"name": "b"}),
        (0, {"column_type": "sound"}),
        (1, {"categories": None}),
        (1, {"categories": ("u", "u")}),
        (2, {"date_part": "century"}),
        (2, {"zone": "Europe/Atlantis"}),
    ],
)
def test_a_schema_that_no_table_could_give_is_not_valid(read, at, fault):
    schema = read("a,b,c,y\n1.5,u,2024-01-15T10:00+01,p\n2,v,2024-01-22T10:00+01,q\n").schema
    features = list(schema.features)
    features[at] = dataclasses.replace(features[at], **fault)
    assert is_valid_schema(schema)
    assert not is_valid_schema(dataclasses.replace(schema, features=tuple(features)))


def test_comments_blank_lines_and_an_end_of_file_mark_are_no_rows_to_predict(read, new):
    dataset = read("a,b,y\n1,2,p\n3,4,q\n")
    for other in ("# checked", "", " ", "\x1a"):
        assert new(f"a,b\n1,2\n{other}\n3,4\n{other}", dataset).X["a"].tolist() == [1, 3]


def test_weights_given_as_values_leave_the_test_rows_equal():
    table = pd.DataFrame({"a": [0.5, 1.5, 2.5, 3.5], "y": [0, 1, 0, 1]})
    dataset = Dataset(table, "y", weights=[1, 2, 3, 4], test=table[:2])
    assert dataset.weights.tolist() == [1, 2, 3, 4, 1, 1]
