import bz2
import datetime
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rlr import InputError
from rlr.data.formats.files import read_file
from rlr.data.spec import DatasetSpec

PROPERTY = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)


def written(write, *arguments, **options):
    buffer = io.BytesIO()
    write(*arguments, buffer, **options)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def as_arff(frame, sparse):
    def spelt(cell):
        if isinstance(cell, str):
            return "'" + cell.replace("'", "\\'") + "'"
        return "?" if pd.isna(cell) else repr(cell)

    lines = ["@RELATION table"]
    for name, cells in frame.items():
        values = ",".join(map(spelt, cells.dropna().unique()))
        lines.append(f"@ATTRIBUTE {name} " + ("REAL" if cells.dtype == float else f"{{{values}}}"))
    lines.append("@DATA")
    for row in frame.itertuples(index=False):
        entries = ",".join(f"{at} {spelt(cell)}" for at, cell in enumerate(row) if cell != 0)
        lines.append(f"{{{entries}}}" if sparse else ",".join(map(spelt, row)))
    return "\n".join(lines)


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


WRITERS = {
    "csv": (csv, {}),
    "tabs": (lambda frame: csv(frame, sep="\t", na_rep="?"), {}),
    "semicolons": (lambda frame: csv(frame, sep=";", decimal=",", lineterminator="\r\n"), {}),
    "spaces": (lambda frame: csv(frame, sep=" ", na_rep="?"), {}),
    "all quoted": (lambda frame: csv(frame, quoting=1), {}),
    "utf-16": (lambda frame: csv(frame).decode().encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (lambda frame: gzip.compress(csv(frame)), {}),
    "bzip2": (lambda frame: bz2.compress(csv(frame)), {}),
    "xz": (lambda frame: lzma.compress(csv(frame)), {}),
    "zip": (lambda frame: zipped(table=csv(frame)), {}),
    "arff": (lambda frame: as_arff(frame, sparse=False), {}),
    "sparse arff": (lambda frame: as_arff(frame, sparse=True), {}),
    "xlsx": (lambda frame: written(frame.to_excel, index=False), {}),
    "parquet": (lambda frame: written(frame.to_parquet), {}),
}
NUMBERS = st.integers(-(10**9), 10**9).map(lambda hundredths: hundredths / 100)
WORDS = st.sampled_from(["red", "Zürich", "a b", "x,y", "x;y", "it's", 'say "hi"', "None", "東京"])
LABELS = st.sampled_from(["None", "007", "yes", "1.5"])


@st.composite
def frames(draw, kinds=(NUMBERS, WORDS), has_missing=True):
    rows = draw(st.integers(3, 12))
    columns = {}
    for at, kind in enumerate(draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4))):
        cells = st.one_of(kind, kind, st.none()) if has_missing else kind
        columns[f"f{at}"] = [draw(kind), *(draw(cells) for _ in range(rows - 1))]
    labels = st.lists(LABELS, min_size=rows, max_size=rows)
    return pd.DataFrame(columns | {"y": draw(labels.filter(lambda drawn: len(set(drawn)) > 1))})


@PROPERTY
@given(frame=frames())
@pytest.mark.slow
def test_every_form_gives_the_table_that_was_written(read, frame):
    plain = read(csv(frame))
    assert plain.feature_names == tuple(frame.columns[:-1])
    assert [plain.classes[code] for code in plain.y] == frame["y"].tolist()
    for name, values, categories in zip(frame, plain.matrix().T, plain.categories, strict=False):
        known = values[~np.isnan(values)]
        cells = [categories[int(code)] for code in known] if categories else known.tolist()
        assert cells == frame[name].dropna().tolist()
        assert np.isnan(values).tolist() == frame[name].isna().tolist()
    for form, (write, options) in WRITERS.items():
        other = read(write(frame), **options)
        np.testing.assert_equal(other.matrix(), plain.matrix(), err_msg=form)
        for field in ("y", "classes", "categories", "feature_names", "unlabelled_rows"):
            np.testing.assert_equal(getattr(other, field), getattr(plain, field), err_msg=form)


@pytest.mark.parametrize(
    ("cell", "word", "target"),
    [('"x,y"', "x,y", "y"), ('"x,y"', "x,y", 2), ("'x;y'", "x;y", 2), ("x;y", "x;y", "y")],
)
def test_a_mark_inside_the_fields_of_a_spaced_table_is_no_separator(read, cell, word, target):
    dataset = read(f"c a y\n{cell} 1 p\n{cell} ? q\nu 3 p\n{cell} 4 q\n", target=target)
    assert (dataset.feature_names, dataset.categories[0]) == (("c", "a"), ("u", word))


@settings(PROPERTY, max_examples=150)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, data):
    frame = pd.DataFrame({"a": [1.5, 2, 30, 4], "c": list("uvuv"), "y": list("pqqp")})
    form = data.draw(st.sampled_from(["csv", "semicolons", "spaces", "arff", "sparse arff", "zip"]))
    content = WRITERS[form][0](frame)
    content = content.encode() if isinstance(content, str) else content
    pieces = st.sampled_from([b"", *(bytes([byte]) for byte in b"\n,;'\" {}%#-.e1(\xff")])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content = content[:at] + data.draw(pieces) + content[at + data.draw(st.integers(0, 3)) :]
    try:
        dataset = read(content)
    except InputError:
        return
    assert dataset.matrix().shape == (len(dataset.y), len(dataset.feature_names))
    assert not np.isinf(dataset.matrix()).any()


ROWS = [["a", "y"], [1.234, "p"], [2, "q"]]


@pytest.fixture
def table(tmp_path):
    """Return a file's cells, before any column has a role or a type."""

    def table(content, **options):
        (tmp_path / "t").write_bytes(content)
        return read_file(tmp_path / "t", "t", DatasetSpec(**options))

    return table


def test_workbook_with_a_title_an_offset_and_totals(read):
    rows = [["Survey"], [], *([None, *row] for row in ROWS), [None, "Total", 2]]
    assert read(workbook(Data=rows)).matrix().tolist() == [[1.234], [2]]


def test_a_stored_number_is_not_reread_with_the_typed_decimal_mark(read):
    assert read(workbook(Data=[*ROWS, ["2,5", "q"]])).matrix().tolist() == [[1.234], [2], [2.5]]


def test_the_sheet_is_the_only_one_with_the_target_or_the_one_named(read):
    assert len(read(workbook(Notes=[["who", "what"], ["me", "this"]], Data=ROWS)).y) == 2
    both = workbook(Old=ROWS, New=[*ROWS, [3, "q"]])
    assert len(read(both, sheet="New").y) == len(read(both, sheet=1).y) == 3


def test_a_workbooks_error_cells_are_missing_and_noted(read):
    dataset = read(workbook(Data=[*ROWS, ["#DIV/0!", "q"]]))
    np.testing.assert_array_equal(dataset.matrix(), [[1.234], [2], [np.nan]])
    assert [note.code for note in dataset.notes] == ["error_cells"]


def edited(rows, merged=(), formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in dict(formats).items():
        book.active[cell].number_format = number_format
    return written(book.save)


def with_xml(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped(**{name: archive.read(name).replace(old, new) for name in archive.namelist()})


def cells_of(table):
    return {column.name: column.cells.to_pylist() for column in table.columns}


def test_a_merged_value_fills_its_range_but_titles_and_totals_stay_apart(table):
    rows = [
        ["Survey"],
        ["region", "spring", None, "y"],
        [None, "a", "b", None],
        ["North", 1, 2, 5],
        [None, 3, None, 6],
        ["South", 7, 8, 9],
        ["Total", None, 13, 20],
    ]
    merged = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "B5:C5", "A7:B7"]
    assert cells_of(table(edited(rows, merged), target="y")) == {
        "region": ["North", "North", "South"],
        "a": ["1", "3", "7"],
        "b": ["2", "3", "8"],
        "y": ["5", "6", "9"],
    }


def test_codes_and_durations_are_read_as_the_workbook_shows_them(table, read):
    spent = datetime.timedelta(hours=42, minutes=33)
    rows = [["zip", "long", "price", "spent", "y"], [501, 5011234, 5, spent, "p"]]
    rows += [[123456, 100010001, 7.5, -spent / 120, "q"]]
    shapes = {"A": "00000", "B": r"00000\-0000", "C": "0.00"}
    formats = {f"{column}{row}": shape for column, shape in shapes.items() for row in (2, 3)}
    assert list(cells_of(table(edited(rows, formats=formats), target="y")).values())[:3] == [
        ["00501", "123456"],
        ["00501-1234", "10001-0001"],
        ["5", "7.5"],
    ]
    assert read(edited(rows), drop="long").X["spent"].tolist() == [153_180, -1276.5]


FORMULAS = [["a", "b", "y"], [1, 2, "p"], [2, "=1+1", "q"]]


@pytest.mark.parametrize(
    "content",
    [
        edited(FORMULAS),
        edited([["a", "y"], ["=1", "=2"], ["=3", "=4"]]),
        edited([*ROWS, ["=1", "=2"]]),
        # XlsxWriter stores a 0, and asks the program that opens the file to calculate.
        with_xml(edited(FORMULAS), b"</f><v />", b"</f><v>0</v>"),
    ],
    ids=["one cell", "every cell", "a last row", "a stand-in of zero"],
)
def test_formulas_with_no_saved_result_are_refused(refusal, content):
    assert "Open the workbook in a spreadsheet program and save it" in refusal(content)


def test_formulas_that_are_saved_or_unused_need_no_saving(read):
    assert read(edited(FORMULAS), drop="b").matrix().tolist() == [[1], [2]]
    assert len(read(edited([*ROWS, ["Total", "=SUM(B2:B3)"]])).y) == 2
    assert len(read(workbook(Data=ROWS, Sums=[["=1+1"]])).y) == 2
    saved = with_xml(edited(FORMULAS), b"</f><v />", b"</f><v>2</v>")
    assert read(saved).matrix().tolist() == [[1, 2], [2, 2]]
    empty_text = with_xml(edited(FORMULAS), b'"B3"><f>', b'"B3" t="str"><f>')
    np.testing.assert_array_equal(read(empty_text).matrix(), [[1, 2], [2, np.nan]])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_in_parquet_is_in_seconds_whatever_its_unit(table, unit):
    frame = pd.DataFrame({"spent": pd.to_timedelta([90, None], "s").as_unit(unit)})
    assert cells_of(table(written(frame.to_parquet))) == {"spent": [90, None]}


def test_parquet_keeps_its_types(read, refusal):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(["10", "9", "10"]),
            "flag": [True, False, True],
            "when": pd.to_datetime(["2024-01-31"] * 3, utc=True),
            "tags": [[1], [2], []],
            "y": [1.0, 0.0, np.nan],
        },
        index=[5, 3, 9],
    )
    dataset = read(written(frame.to_parquet), drop="tags")
    assert dataset.categories == (("9", "10"), ("False", "True"))
    assert (dataset.classes, dataset.unlabelled_rows) == (("0", "1"), 1)
    assert '"tags" holds list' in refusal(None)


INFINITE = pd.DataFrame({"a": [1, np.inf], "y": ["p", "q"]})
REFUSED = [
    (workbook(Old=ROWS, New=ROWS), {}, '"Old" and "New" each hold a table'),
    (workbook(Data=ROWS), {"sheet": "Date"}, 'Did you mean "Data"?'),
    (workbook(Data=[[], *ROWS, ["ten", "q"]]), {}, 'sheet "Data", row 5: column "a"'),
    (workbook(Data=[*ROWS, [3, "q", "check"], [4, "q"]]), {}, 'row 4: "check" lies to the right'),
    (workbook(Data=ROWS), {"encoding": "cp1252"}, "does not apply to a workbook"),
    (workbook(Data=ROWS)[:900], {}, "damaged"),
    (written(INFINITE.to_parquet), {}, 't.csv, row 2: column "a": "inf"'),
    (written(INFINITE.to_parquet)[:200], {}, "damaged"),
    (gzip.compress(b"a,y\n1,p\n2,q\n")[:-9], {}, "damaged"),
    (zipped(one="a", two="b"), {}, "holds 2 files"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, "Save it as xlsx"),
]


@pytest.mark.parametrize(("content", "options", "words"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusal_names_its_cause(refusal, content, options, words):
    assert words in refusal(content, **options)


def test_a_missing_file_suggests_its_neighbour(read, refusal):
    assert read(gzip.compress(b"a,y\n1,p\n2,q\n"), file="churn.csv.gz").name == "churn"
    assert 'no such file. Did you mean "churn.csv.gz"?' in refusal(None, file="churn.csv")
    assert "a folder" in refusal(None, file=".")


def test_a_plain_file_is_read_although_its_name_says_compressed(read):
    assert len(read("a,y\n1,p\n2,q\n", file="unpacked.csv.gz").y) == 2


def test_a_tilde_is_the_home_folder(read, tmp_path, monkeypatch):
    home = Path(tmp_path, "home")
    home.mkdir()
    (home / "mine.csv").write_text("a,y\n1,p\n2,q\n")
    monkeypatch.setenv("HOME", str(home))
    assert read(None, file="~/mine.csv").name == "mine"
