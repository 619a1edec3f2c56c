"""`rlr predict` gives a row for each row, in order, and the same from any kind of table."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rlr
from rlr.learners.aliases import ALIASES
from tests.laws.cases import QUICK, easy_table, kinds_of
from tests.studies import fit

pytestmark = pytest.mark.filterwarnings("ignore")
ZONES = ["Europe/Berlin", "UTC", "Asia/Tokyo", "America/New_York"]
TOWNS = {"Nice": "New York", "Oslo": "average"}


def training_table(kind):
    table = easy_table(kind, 200)
    seen = pd.date_range("2024-01-01", periods=200, freq="41h", tz=ZONES[0])
    table = table.assign(town=table["town"].replace(TOWNS), member=table["ward"] > 2, seen=seen)
    return table[["town", "age", "dose", "member", "seen", "outcome"]]


def fit_model(alias, kind, path):
    learner = rlr.Learner(alias, params=QUICK.get(alias, {}))
    folds = [(np.arange(150), np.arange(150, 200))]
    results = rlr.benchmark(
        rlr.Dataset(training_table(kind), "outcome"), learner, cv=folds, debug=True
    )
    [name] = results.manifest.models
    return fit(results, name, out=path)


def written_every_way(rows, folder, zone):
    """Yield the same rows as other programs would hold them."""
    moved = rows.assign(seen=rows["seen"].dt.tz_convert(zone))
    yield moved
    yield moved.to_dict("records")
    moved.to_parquet(folder / "new.parquet")
    yield folder / "new.parquet"
    moved.assign(member=rows["member"].astype("Int64")).to_csv(folder / "new.csv", index=False)
    yield folder / "new.csv"
    # A workbook has no zones, and ends at its last cell that holds anything.
    if rows.iloc[-1].notna().any():
        texts = moved["seen"].map(str, na_action="ignore")
        moved.assign(seen=texts, town=rows["town"].str.upper()).to_excel(
            folder / "new.xlsx", index=False
        )
        yield folder / "new.xlsx"


def assert_same_answers(found, expected):
    assert len(found) == len(expected)
    for name in expected.filter(regex="^(prediction|probability_)"):
        if expected[name].dtype.kind == "f":
            assert_allclose(found[name], expected[name], rtol=1e-6, atol=1e-9)
        else:
            assert list(found[name]) == list(expected[name])


def new_rows(kind, positions, holes):
    rows = training_table(kind).drop(columns="outcome").iloc[positions].reset_index(drop=True)
    rows = rows.astype({"member": "boolean", "town": "string"})
    return rows.mask(np.array(holes))


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linear")
    return folder, fit_model("linear", "binary", folder / "model.rlr")


HOLES = st.lists(st.booleans(), min_size=5, max_size=5) | st.sampled_from(
    [[False] * 5, [True] * 5, [False] + [True] * 4]
)


@given(
    drawn=st.lists(st.tuples(st.integers(0, 199), HOLES), min_size=1, max_size=6),
    zone=st.sampled_from(ZONES),
)
@example(drawn=[(1, [False] * 5), (2, [True] * 5), (3, [False] * 5)], zone=ZONES[0])
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@pytest.mark.slow
def test_any_rows_get_the_answers_that_each_would_get_alone(linear, rlr_command, drawn, zone):
    folder, model = linear
    rows = new_rows("binary", *map(list, zip(*drawn, strict=True)))
    expected = pd.concat([model.predict(rows.iloc[[at]]) for at in range(len(rows))])
    alone = [model.predict(row) for row in rows.to_dict("records")]
    assert_same_answers(pd.concat(alone), expected)
    for source in written_every_way(rows, folder, zone):
        assert_same_answers(model.predict(source), expected)
    status, output, _ = rlr_command("predict", folder / "model.rlr", folder / "new.csv")
    assert status == 0
    assert_same_answers(pd.read_csv(io.StringIO(output)), expected)


def test_a_dict_may_leave_a_cell_out_and_gets_its_identifier_back(linear):
    _, model = linear
    first, second = new_rows("binary", [0, 1], [[False] * 5] * 2).to_dict("records")
    rows = [first | {"id": 7}, {name: second[name] for name in second if name != "age"} | {"id": 8}]
    pd.testing.assert_frame_equal(model.predict(rows), model.predict(pd.DataFrame(rows)))
    for faulty in (rows[1], first | {"age": "old"}, first | {"age": [1, 2]}, {}, []):
        with pytest.raises(rlr.InputError):
            model.predict(faulty)


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.slow
def test_every_alias_answers_alike_from_every_kind_of_table(alias, tmp_path):
    kind = kinds_of(alias)[-1]
    fit_model(alias, kind, tmp_path / "model.rlr")
    model = rlr.Model.load(tmp_path / "model.rlr")
    holes = np.random.default_rng(0).random((12, 5)) < 0.2
    holes[3] = True
    rows = new_rows(kind, np.arange(12) * 16, holes)
    expected = model.predict(rows[::-1])[::-1]
    for source in written_every_way(rows, tmp_path, ZONES[2]):
        assert_same_answers(model.predict(source), expected)
