"""What `rlr predict` gives back, and what it says of rows that are unlike the training table's."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rlr
from tests.studies import benchmark, classes_table, fit, fit_here


def fit_linear(data, **options):
    return fit(benchmark(data, "linear", cv=2), **options)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    X, y = classes_table(features=3)
    X = X.assign(town=np.where(y, "Nice", "Oslo"), member=X["x0"] > 0, paid=1 * (X["x1"] > 0))
    path = tmp_path_factory.mktemp("shop") / "m.rlr"
    return X[:4], fit_linear((X, y), out=path), path


def test_rows_unlike_training_are_named_in_the_output_and_others_add_no_column(shop):
    rows, model, _ = shop
    assert "warning" not in model.predict(rows)
    odd = rows.assign(x0=[0, np.nan, 1e6, 0], town=["Nice", "Oslo", "Oslo", "Paris"])
    with pytest.warns(UserWarning, match='In "(x0|town)", 1 row'):
        assert list(model.predict(odd)["warning"]) == [
            "",
            "unexpected missing value in x0",
            "far outside the training range in x0",
            "unseen category in town",
        ]


def test_booleans_and_ones_stand_for_each_other_and_a_category_may_change_case(shop):
    rows, model, _ = shop
    expected = model.predict(rows)
    pd.testing.assert_frame_equal(
        model.predict(rows.astype({"member": int, "paid": bool})), expected
    )
    with pytest.warns(UserWarning, match='"(NICE|OSLO)" for "(Nice|Oslo)"'):
        found = model.predict(rows.assign(town=rows["town"].str.upper()))
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "labels", [[0.5, 1.5], [1e-7, 3.0], [1, 2], ["1", "2"], ["0.5", "007"], [False, True]], ids=str
)
def test_labels_come_back_as_the_frame_held_them(labels):
    X, y = classes_table()
    found = fit_linear((X, np.array(labels)[y])).predict(X)["prediction"].tolist()
    assert set(found) == set(labels)
    assert {type(label) for label in found} == {type(labels[0])}


@pytest.mark.parametrize(
    ("typed", "labels"), [(["0.5", "1.5"], {0.5, 1.5}), (["1.10", "1.2"], {"1.10", "1.2"})]
)
def test_labels_from_a_text_file_are_numbers_if_that_loses_nothing(tmp_path, typed, labels):
    X, y = classes_table()
    X.assign(y=np.array(typed)[y]).to_csv(tmp_path / "table.csv", index=False)
    model = fit(fit_here(tmp_path, cv=2, models={"L": "linear"}).folder)
    assert set(model.predict(X)["prediction"]) == labels


def test_an_id_that_gains_an_apostrophe_gets_a_note_and_stays_exact_in_parquet(
    shop, tmp_path, rlr_command
):
    rows, _, path = shop
    ids = ["=A1", "+44 20", "007", "-x"]
    rows.assign(id=ids).to_csv(tmp_path / "new.csv", index=False)
    _, output, note = rlr_command("predict", path, tmp_path / "new.csv")
    assert list(pd.read_csv(io.StringIO(output), dtype=str)["id"]) == [
        "'=A1",
        "'+44 20",
        "007",
        "'-x",
    ]
    assert "FILE.parquet" in note
    assert (
        rlr_command("predict", path, tmp_path / "new.csv", "--out", tmp_path / "p.parquet")[2] == ""
    )
    assert list(pd.read_parquet(tmp_path / "p.parquet")["id"]) == ids


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("{head}\n,,,,,\n{row}\n,,,,,\n", [0, 1, 0]),
        ("{head}\n\n{row}\n\n \n{row}\n\n", [1, 1]),
        (",,,,,\n{row}\n", [0, 1]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_row_of_empty_cells_is_a_row_and_a_blank_line_is_none(shop, tmp_path, text, rows):
    table, model, _ = shop
    head, row = table[:1].to_csv(index=False).splitlines()
    (tmp_path / "new.csv").write_text(text.format(head=head, row=row))
    found = model.predict(tmp_path / "new.csv", header="{head}" in text)
    is_whole = np.isclose(found["probability_1"], model.predict(table[:1])["probability_1"].item())
    assert list(is_whole) == rows


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "UTC"])
def test_an_instant_is_read_on_the_training_tables_clock_in_any_zone(zone):
    when = pd.Series(pd.date_range("2024-01-01", periods=300, freq="29h", tz=zone))
    model = fit_linear(rlr.Dataset(when.to_frame("at"), when.dt.hour + 0.5, task="regression"))
    later = (when[:40] + pd.Timedelta(days=420)).to_frame("at")
    expected = later["at"].dt.hour + 0.5
    assert_allclose(model.predict(later)["prediction"], expected, atol=0.3)
    with pytest.warns(UserWarning, match="Moved the times"):
        moved = model.predict(later.assign(at=later["at"].dt.tz_convert("Asia/Tokyo")))
    with pytest.warns(UserWarning, match="give no zone"):
        bare = model.predict(later.assign(at=later["at"].dt.tz_localize(None)))
    for found in (moved, bare):
        pd.testing.assert_frame_equal(found, model.predict(later))


def test_a_zone_is_warned_of_where_training_had_none():
    when = pd.Series(pd.date_range("2024-01-01", periods=90, freq="29h"), name="at")
    model = fit_linear((when.to_frame(), when.dt.hour + 0.5))
    with pytest.warns(UserWarning, match="as written"):
        model.predict(when.dt.tz_localize("UTC").to_frame())


@pytest.mark.parametrize(
    ("name", "read", "write"),
    [
        ("p.csv", pd.read_csv, pd.DataFrame.to_csv),
        ("p.parquet", pd.read_parquet, pd.DataFrame.to_parquet),
    ],
    ids=["csv", "parquet"],
)
def test_predictions_replace_their_own_file_until_it_is_edited(
    shop, tmp_path, rlr_command, name, read, write
):
    rows, _, path = shop
    command = ("predict", path, tmp_path / "new.csv", "--out", out := tmp_path / name)
    for count in (4, 3):
        rows[:count].to_csv(tmp_path / "new.csv", index=False)
        assert (rlr_command(*command)[0], len(read(out))) == (0, count)
    write(read(out).assign(prediction="checked by hand"), out, index=False)
    edited = out.read_bytes()
    status, _, message = rlr_command(*command)
    assert (status, out.read_bytes()) == (2, edited)
    assert "another name" in message


def test_predictions_are_written_through_a_link(shop, tmp_path, rlr_command):
    rows, _, path = shop
    rows.to_csv(tmp_path / "new.csv", index=False)
    (link := tmp_path / "latest.csv").symlink_to(tmp_path / "answers.csv")
    assert rlr_command("predict", path, tmp_path / "new.csv", "--out", link)[0] == 0
    assert link.is_symlink()
    assert len(pd.read_csv(tmp_path / "answers.csv")) == len(rows)
