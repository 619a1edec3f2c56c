import arff
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ARFF = "@relation r\n@attribute a integer\n@attribute c {u,'v w'}\n@attribute y {p,q}\n@data\n"


def cells(table):
    return [column.cells.to_pylist() for column in table.columns]


def dated(pattern, *values):
    header = f"@relation r\n@attribute when date {pattern}\n@attribute y {{p,q}}\n@data\n"
    return header + "".join(f"{value},p\n" for value in values)


def test_arff_with_keel_ranges_and_stray_marks(read):
    dataset = read(
        "% note\n@relation my data\n@attribute 'a b'\tinteger [0, 9]\n@attribute c{ u , 'v w' }\n"
        "@attribute y {p, q} % the class\n@inputs a, c\n@outputs y\n@data\n"
        "1.7,\tu , p,\n\n% note\n?, 'v w', q % why\n"
    )
    assert dataset.feature_names == ("a b", "c")
    np.testing.assert_array_equal(dataset.matrix(), [[1.7, 0], [np.nan, 1]])


def test_an_absent_nominal_value_in_sparse_arff_is_its_first(read):
    dataset = read(ARFF + "{0 5, 1 'v w', 2 q}\n{}\n")
    assert (dataset.matrix().tolist(), dataset.y.tolist()) == ([[5, 1], [0, 0]], [1, 0])


TEXTS = st.text("ab ,'\"%{}\\\t\né😀", min_size=1, max_size=6)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(rows=st.lists(st.tuples(st.none() | TEXTS, st.none() | TEXTS), min_size=1, max_size=4))
def test_text_comes_back_as_another_library_wrote_it(table, rows):
    # That library quotes a value for its spaces, but not for its braces.
    rows = [[text and f"{text} ." for text in row] for row in rows]
    content = arff.dumps(
        {"relation": "r", "attributes": [("a", "STRING"), ("b", "STRING")], "data": rows}
    )
    assert cells(table(content)) == [list(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    "rows",
    [
        "0\tu\tp\n2.5\t'v w'\t?\n",
        '0 u  p\n2.5 "v w" ?\n',
        "{}\n2.5,'v w',?\n",
        "0,u,p\n{0 2.5,1 'v w',2 ?}\n",
        "0,,u,p,\n'2.5','v\\u0020w',\n",
        "0,u,p,{1}\n2.5,'v\\40w','?' % undeclared, so it can only mean missing\n",
    ],
)
def test_every_way_to_write_the_rows_gives_the_same_table(table, rows):
    read = table(ARFF + rows)
    assert (cells(read), read.weights) == ([["0", "2.5"], ["u", "v w"], ["p", None]], None)


def test_rows_have_their_weights_or_else_one(table):
    read = table(ARFF.replace("{p,q}", "{p,q} {2}") + "1,u,p, {2.5}\n2,u,q\n{0 3}, {0}\n{} {1e1}\n")
    assert (read.weights.tolist(), cells(read)[0]) == ([2.5, 1, 0, 10], ["1", "2", "3", "0"])


def test_a_quoted_question_mark_is_a_value_and_a_bare_one_is_missing(read):
    content = (
        "@relation r\n@attribute c {'?',u}\n@attribute s string\n@attribute y {p,'?'}\n@data\n"
    )
    content += "'?',\"?\",'?'\n?,?,p\nu,x,?\n{1 x}\n"
    dataset = read(content)
    np.testing.assert_array_equal(dataset.matrix(), [[0, 0], [np.nan, np.nan], [0, 1]])
    assert (sorted(dataset.classes), dataset.unlabelled_rows) == (["'?'", "p"], 1)
    assert read(content.replace("p,'?'}", "p,'?',q}") + "u,x,q\n", missing="?").unlabelled_rows == 2


@pytest.mark.parametrize(
    ("pattern", "value", "iso"),
    [
        ("", "2024-02-01T13:05:09", "2024-02-01T13:05:09"),
        ("yyyyMMdd", "20240201", "2024-02-01T00:00:00"),
        ('"dd/MM/yy"', "01/02/99", "1999-02-01T00:00:00"),
        ("'M/d/yyyy h:mm a'", "'2/1/2024 1:05 PM'", "2024-02-01T13:05:00"),
        (
            "\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"",
            "2024-02-01T13:05:09.250+0100",
            "2024-02-01T13:05:09.250000+01:00",
        ),
        (
            '"EEE MMM dd HH:mm:ss zzz yyyy"',
            "'Thu Feb 01 13:05:09 UTC 2024'",
            "2024-02-01T13:05:09+00:00",
        ),
        ("\"d MMMM 'o''clock' H\"", '"1 February o\'clock 7"', "1970-02-01T07:00:00"),
        ("yyyy", "2024", "2024-01-01T00:00:00"),
    ],
)
def test_a_date_is_read_by_its_declared_pattern(table, pattern, value, iso):
    column = table(dated(pattern, value, "?", "never") + "{1 q}\n", missing="never").columns[0]
    assert (column.kind, column.cells.to_pylist()) == (
        "date",
        [iso, None, None, "1970-01-01T00:00:00"],
    )


@pytest.mark.parametrize("pattern", ["yyyyMMdd", "GGG"])
def test_dates_that_cannot_be_read_can_be_dropped(table, pattern):
    assert cells(table(dated(pattern, "soon"), drop="when"))[1] == ["p"]


REFUSED = [
    (ARFF + "1,u,p,{-1}\n", {}, "a weight is a number from 0 up"),
    (ARFF + "1,u,p,{0}\n", {}, "every row has the weight 0"),
    (ARFF + "1,'v w,p\n", {}, "needs quotes"),
    (ARFF + "1,v w,p\n", {}, "Give it 3 values"),
    (ARFF + "{0 1, 0 2}\n", {}, "with indices up to 2"),
    (ARFF + "{0 1, 1 u\n", {}, "t.csv:6: cannot read the row"),
    (ARFF.replace("@data", "@data 1,u,p"), {}, "t.csv:5: cannot read"),
    (dated("yyyyMMdd", 20240201, 20240230), {}, 't.csv:6: column "when": "20240230" is not'),
    (dated("yyyy-mm-dd", "2024-02-01"), {}, '"MM" for months'),
    (dated("dd/MM/yy", "01/02/66", "01/02/89"), {}, "either century"),
    (dated("yyyy-ww", "2024-02"), {}, 'cannot use the date pattern "yyyy-ww"'),
    (ARFF + "1,u,p\n\n2,u\n", {}, "t.csv:8: cannot read the row"),
    (ARFF + "1,u,p\nten,u,q\n", {}, 't.csv:7: column "a": "ten"'),
    (ARFF + "1,u,p\n2,z,q\n", {}, 't.csv:7: column "c": "z" is not among'),
    (ARFF + "{0 1}\n{9999999999 1}\n", {}, "t.csv:7: cannot read the row"),
    (ARFF.replace("integer", "relational"), {}, "t.csv:2: cannot read"),
    (ARFF.replace("@data", ""), {}, "no @data line"),
    (ARFF, {}, "no rows"),
    (ARFF, {"sep": ";"}, '"sep" does not apply to an ARFF file'),
]


@pytest.mark.parametrize(("content", "options", "words"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusal_names_its_cause(refusal, content, options, words):
    assert words in refusal(content, **options)
