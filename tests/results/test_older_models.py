"""The saved models of earlier releases answer as they did, or rightly, or are refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose

import rlr
from rlr.results import model_file
from rlr.results.model_file import read_model
from tests.studies import ROOT

# The models of format 1 lie beside the run folder, of format 2, that they were fitted from.
FORMAT_1, FORMAT_2 = (ROOT / "tests" / "results" / name for name in ("format-2", "model-format-2"))
TABLE, CALLS, VISITS = (
    FORMAT_1 / "table.csv",
    FORMAT_2 / "new-calls.csv",
    FORMAT_2 / "new-visits.csv",
)
OF_TABLE = ("linear", "energy-classes", "energy-numbers")
OF_VISITS = (
    *("dates-and-text", "paper-rlr", "paper-rlr-calibrated", "mixed-ensemble"),
    *("lightgbm", "forest", "knn", "energy-monotone"),
)


def load_or_skip(path):
    try:
        return rlr.Model.load(path)
    except rlr.InputError as error:
        # Another scikit-learn may be unable to load its own classes. Ours must always load.
        is_foreign = "install those" in str(error) and not path.name.startswith("energy")
        if is_foreign and sklearn.__version__ != "1.9.1":
            pytest.skip(str(error))
        raise


@pytest.mark.parametrize(
    ("folder", "name", "rows"),
    [
        *((folder, name, TABLE) for folder in (FORMAT_1, FORMAT_2) for name in OF_TABLE),
        *((FORMAT_2, name, CALLS) for name in ("counts-ensemble", "energy-full")),
        *((FORMAT_2, name, VISITS) for name in OF_VISITS),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_it_predicts_as_it_did_and_can_be_saved_again(folder, name, rows, tmp_path):
    load_or_skip(folder / f"{name}.rlr").save(tmp_path / "copy.rlr")
    expected = pd.read_csv(folder / f"{name}.csv", dtype={"id": str, "years": str})
    found = rlr.predict(tmp_path / "copy.rlr", rows)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4 if rows == CALLS else 1e-5)


def test_a_bag_that_was_calibrated_on_the_wrong_scale_is_mended():
    found = load_or_skip(FORMAT_1 / "bagged.rlr").predict(TABLE)["probability_yes"]
    file = read_model(FORMAT_1 / "bagged.rlr", trust=False)
    features, bag = file.card.columns.features, file.predictor
    X = pd.read_csv(TABLE, dtype={"plan": pd.CategoricalDtype(features[1].categories)})
    X = X[[feature.name for feature in features]]
    decisions = [m.estimator.decision_function(m.preprocessor.transform(X)) for m in bag.members]
    scaled = np.mean(decisions, axis=0)[:, None] / bag.adjustment.unit
    assert_allclose(found, bag.adjustment.calibrator.predict_proba(scaled)[:, 1])
    assert not np.allclose(found, pd.read_csv(FORMAT_1 / "bagged.csv")["probability_yes"])


@pytest.mark.parametrize("name", ["xgboost-not-monotone", "boosting-not-monotone", "class-weight"])
def test_one_that_ignored_a_setting_is_refused_with_the_remedy(name):
    with pytest.raises(rlr.InputError, match=r"with a fault: .* Run the study and `rlr fit` again"):
        load_or_skip(FORMAT_2 / f"{name}.rlr")


@pytest.mark.parametrize("name", ["lightgbm", "dates-and-text"])
@pytest.mark.filterwarnings("ignore")
def test_an_unseen_category_does_not_get_the_effect_of_a_missing_one(name):
    model, rows = load_or_skip(FORMAT_2 / f"{name}.rlr"), pd.read_csv(VISITS)
    unseen, missing = (
        model.predict(rows.assign(town=town)).select_dtypes("float") for town in ("Rome", None)
    )
    assert not np.allclose(unseen, missing)


def test_a_bag_does_not_turn_to_votes_where_its_probabilities_fail(monkeypatch):
    path, decode = FORMAT_2 / "paper-rlr.rlr", model_file.decode

    def as_a_bag(*arguments):
        predictor = decode(*arguments)
        return replace(predictor, members=predictor.members * 2)

    load_or_skip(path)
    card, payload = model_file._unpack(path.read_bytes())
    del card.probe_answers["decision"]  # A bag keeps only its mean probabilities.
    monkeypatch.setattr(model_file, "_unpack", lambda _: (card, payload))
    monkeypatch.setattr(model_file, "decode", as_a_bag)
    model, member = rlr.Model.load(path), read_model(path, trust=False).predictor.members[0]
    monkeypatch.setattr(type(member.estimator), "predict_proba", lambda _, X: X * np.nan)
    with pytest.raises(rlr.InputError, match="predict_proba"):
        model.predict(VISITS)


def test_it_gives_its_labels_with_a_warning_where_its_probabilities_fail(monkeypatch):
    model = load_or_skip(FORMAT_2 / "paper-rlr.rlr")
    member = read_model(FORMAT_2 / "paper-rlr.rlr", trust=False).predictor.members[0]
    expected = model.predict(VISITS)["prediction"]
    monkeypatch.setattr(type(member.estimator), "predict_proba", lambda _, X: X * np.nan)
    with pytest.warns(UserWarning, match="gives no probabilities"):
        found = model.predict(VISITS)
    assert (found["prediction"].equals(expected), list(found.filter(like="probab"))) == (True, [])
