"""The graph on the inputs where it could most easily differ from `rlr predict`."""

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto

import rlr
from rlr.data.columns.categories import match
from rlr.data.columns.dates import PARTS
from rlr.data.columns.spellings import MISSING_CATEGORY
from rlr.data.schema import Feature
from rlr.data.table import Column
from rlr.export.categories import category_codes
from rlr.export.dates import date_part
from rlr.export.graph import Graph
from tests.exporting import assert_graph_matches, export, fit_exportable, served
from tests.laws.cases import easy_table
from tests.studies import benchmark

pytestmark = pytest.mark.filterwarnings("ignore")
CATEGORIES = (
    *("Nice", "New York", "Köln", "Straße", "ΟΔΟΣ", "東京", "a.b (c)|", "NA", "AA", "Aa", "ＴＶ"),
    *("00501", "1", "0", "-3", "2.5", "0.25", "007", "7", "1e+20", "0.00001"),
)
CELLS = [
    *CATEGORIES,
    *(
        " nice\t",
        "NEW \xa0YORK",
        "NewYork",
        "KÖLN",
        "Koln",
        "STRASSE",
        "Gießen",
        "οδος",
        "京",
        "tv",
    ),
    *("aXb (c)|", "na", "N/A", "", " ", "?", "NULL", "None", "aa", " Aa", "gone", "GONE", "-99.0"),
    *(
        "501",
        "0501",
        "502",
        "+1",
        "1.0",
        "1,000",
        "TRUE",
        "false",
        "0.0",
        "00",
        "-3.0",
        "3",
        "2,50",
    ),
    *("02.5", ".25", "25", "07", "7.0", "+7", "10", "two\nlines", "-0", "0.", ".0", "0.000010"),
]


def runner(write, kind):
    graph = Graph()
    model = graph.model({"y": (write(graph.input("x", kind, "")), TensorProto.DOUBLE)})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda cells: session.run(None, {"x": np.asarray(cells)[:, None]})[0][:, 0]


def codes_of(cells, missing=("gone", "-99")):
    feature = Feature("x", "x", 0, CATEGORIES, column_type="category")
    run = runner(lambda x: category_codes(x, feature, missing), TensorProto.STRING)
    matched = match(Column("x", pa.chunked_array([cells])), CATEGORIES, missing, MISSING_CATEGORY)
    absent = np.where(matched.is_unseen, len(CATEGORIES), len(CATEGORIES) + 1)
    return run(np.array(cells, dtype=object)), np.where(matched.codes < 0, absent, matched.codes)


def test_a_category_is_read_in_any_spelling_that_predict_reads():
    found, expected = codes_of(CELLS)
    assert dict(zip(CELLS, found, strict=True)) == dict(zip(CELLS, expected, strict=True))


@pytest.mark.parametrize("cell", ["Ko\u0308ln", "Ｎice", "\ufeffNice", "25e-1", "2.50000001"])
def test_a_spelling_that_no_pattern_follows_fails_the_run_by_the_columns_name(cell):
    with pytest.raises(Exception, match='"x" has a cell that may be a category in another'):
        codes_of([cell])


@pytest.mark.parametrize("zone", [None, "-03:30", "Europe/Berlin", "Australia/Lord_Howe"])
def test_dates_have_the_calendar_of_the_training_zone(zone):
    spread = np.random.default_rng(0).integers(-2 * 10**9, 3 * 10**10, 500)
    every_half_hour = 1_704_067_200 + 1800 * np.arange(48 * 366)
    seconds = np.concatenate([spread, every_half_hour, every_half_hour - 1])
    universal = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    local = universal.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    for part, of in PARTS.items():
        feature = Feature("x", "x", 0, date_part=part, zone=zone)
        run = runner(lambda x, feature=feature: date_part(x, feature), TensorProto.DOUBLE)
        expected = np.append(of(universal if part == "days" else local), np.nan)
        assert_array_equal(run(np.append(seconds, np.nan)), expected)


def saved(folder, table, models, name=None, exportable=True, dataset=(), **settings):
    dataset = rlr.Dataset(table, "outcome", **dict(dataset))
    results = benchmark(dataset, models, cv={"folds": 2, "inner_folds": 2}, **settings)
    return fit_exportable(results, name, folder, exportable)


def learner(alias, **params):
    return {"Model": rlr.Learner(alias, params=params)}


@pytest.mark.parametrize("model", [learner("lightgbm", n_estimators=20), learner("boosting")])
def test_trees_keep_thresholds_that_float32_cannot_tell_apart(model, tmp_path):
    steps = np.random.default_rng(0).integers(0, 8, 300)
    table = pd.DataFrame({"x": 1.7e9 + steps, "outcome": steps % 2 + steps / 7})
    model = saved(tmp_path, table, model, dataset={"task": "regression", "keep": ["x"]})
    rows = pd.DataFrame({"x": [*1.7e9 + np.arange(-1, 9, 0.25), np.nan]})
    assert model.predict(rows)["prediction"].nunique() >= 8
    assert_graph_matches(export(tmp_path), model, rows)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_boosting_is_calibrated_on_the_scores_that_it_was_fitted_on(kind, tmp_path):
    table = easy_table(kind, 120)[["age", "dose", "outcome"]]
    models = {"Model": rlr.Learner("boosting", params={"max_iter": 5}, calibrate=True)}
    model = saved(tmp_path, table, models)
    assert_graph_matches(export(tmp_path), model, table)


def test_a_column_of_percents_enters_as_fractions(tmp_path, capsys):
    table = easy_table("regression", 80)[["age", "outcome"]]
    written = table.assign(age=table["age"].astype(str) + "%")
    model = saved(tmp_path, written, learner("ridge"))
    found = served(export(tmp_path), table / 100)
    assert_allclose(found, model.predict(written)[["prediction"]], atol=1e-9)
    assert "0.12 for 12%, or NaN: age" in capsys.readouterr().out


def test_a_graph_that_differs_from_its_model_is_not_written(tmp_path):
    # The converter ignores this slope.
    table = easy_table("binary", 120)[["age", "outcome"]]
    saved(tmp_path, table, learner("lightgbm", n_estimators=5, sigmoid=2.0))
    with pytest.raises(rlr.InputError, match="Model cannot be exported: its graph differs"):
        export(tmp_path)
    assert not (tmp_path / "model.onnx").exists()


def test_digests_are_refused_and_an_exportable_fit_takes_rare_categories_as_unseen(tmp_path):
    table = easy_table("regression", 150)[["age", "town", "outcome"]]
    saved(tmp_path, table, learner("ridge"), exportable=False)
    with pytest.raises(rlr.InputError, match=r'"town" only as digests.*--exportable'):
        export(tmp_path)
    model = saved(tmp_path, table, learner("ridge"))
    assert_graph_matches(path := export(tmp_path), model, table)
    rare, unseen = served(
        path, pd.DataFrame({"age": 50.0, "town": ["hamlet 1", "Atlantis"]})
    ).values
    assert rare == unseen
    assert b"hamlet" not in path.read_bytes()


def test_an_exportable_fit_is_not_scored_on_what_only_rare_categories_tell(tmp_path):
    names = np.arange(240) // 4
    noise = np.random.default_rng(0).normal(size=(2, 240))
    table = pd.DataFrame({"kind": [f"k{n}" for n in names], "x": noise[0]})
    table["outcome"] = noise[1][names]
    options = {"dataset": {"independent": True}, "metrics": "r2"}
    plain = saved(tmp_path, table, learner("ridge", C=100), exportable=False, **options)
    exportable = saved(tmp_path, table, learner("ridge", C=100), **options)
    assert plain.scores["r2"] > 0.6
    assert exportable.scores["r2"] < 0.1


def test_an_exportable_ensemble_has_only_members_that_export(tmp_path):
    table = easy_table("regression", 150)[["age", "dose", "outcome"]]
    models = {"Ridge": "ridge", "Near": "knn"} | learner("lightgbm", n_estimators=60)
    model = saved(tmp_path, table, models, "Ensemble", ensemble=True, interval=0.8)
    assert {member["model"] for member in model.params} == {"Ridge", "Model"}
    assert_graph_matches(export(tmp_path), model, table)


def test_an_exportable_fit_passes_over_a_better_model_that_does_not_export(tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"x": x, "outcome": x**2})
    models = {"Ridge": "ridge"} | learner("catboost", n_estimators=30)
    assert saved(tmp_path, table, models).name == "Ridge"
    assert "but cannot be exported" in capsys.readouterr().err


def test_an_export_replaces_only_an_earlier_one(tmp_path):
    table = easy_table("regression", 60)[["age", "outcome"]].rename(columns={"age": "prediction"})
    model = saved(tmp_path, table, learner("ridge"))
    assert export(tmp_path).read_bytes() == export(tmp_path).read_bytes()
    assert_allclose(served(export(tmp_path), table), model.predict(table)[["prediction"]])
    with pytest.raises(rlr.InputError, match="rlr did not export it"):
        export(tmp_path, "model.rlr")
    with pytest.raises(Exception, match='"input_prediction" is infinite'):
        served(tmp_path / "model.onnx", table.assign(prediction=np.inf))
