"""New rows unlike any in training, and training rows that were oversampled."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score

from rlr import EnergyRLRClassifier, EnergyRLRRegressor


@pytest.mark.parametrize("empty", [None, np.nan])
def test_text_in_a_column_that_was_empty_is_ignored(empty):
    frame = pd.DataFrame({"x": np.arange(40.0), "note": empty})
    model = EnergyRLRRegressor().fit(frame, frame["x"])
    np.testing.assert_allclose(model.predict(frame.assign(note="late")), model.predict(frame))


@pytest.mark.parametrize("codes", [["1", "2"], ["1", "2", "3"], ["a", "b"], list("abcdefgh")])
def test_a_code_never_seen_is_not_taken_for_a_missing_one(codes):
    rng = np.random.default_rng(0)
    ward = np.where(rng.random(400) < 0.1, None, rng.choice(codes, 400))
    y = rng.random(400) < np.where(pd.isna(ward), 0.95, 0.05)
    model = EnergyRLRClassifier().fit(pd.DataFrame({"ward": ward}), y)
    p = model.predict_proba(pd.DataFrame({"ward": [codes[0], "7b", None]}))[:, 1]
    np.testing.assert_allclose(p, [0.05, 0.1, 0.95], atol=0.1)


def test_a_word_among_numbers_is_a_missing_value_and_the_numbers_keep_their_order():
    frame = pd.DataFrame({"age": [*map(str, range(0, 80, 2)), *"?????"]})
    with pytest.warns(UserWarning, match=r'"age" of X is read as numbers, with "\?" as missing'):
        model = EnergyRLRRegressor().fit(frame, [*range(0, 80, 2), *[70] * 5])
    found = model.predict(pd.DataFrame({"age": ["11", "61", "?"]}))
    np.testing.assert_allclose(found, [11, 61, 70], atol=2)


def test_a_missing_cell_is_filled_in_from_a_column_that_moves_with_it():
    common, difference = np.random.default_rng(0).normal(size=(2, 300))
    X = np.column_stack([common, 3 * (common + 0.02 * difference) + 7])
    model = EnergyRLRRegressor().fit(X, difference)
    assert model.score(X, difference) > 0.9
    for gap in ([np.nan, 1], [1, np.nan]):
        # One column alone says nothing of the difference, whose mean is 0.
        assert np.abs(model.predict(X * gap)).mean() < 0.1


@pytest.mark.parametrize("loss", ["gamma", "squared_error"])
def test_far_from_the_rows_a_prediction_stays_near_the_targets(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 12))
    y = rng.gamma(20, np.exp(0.25 * X.sum(axis=1)) / 20)
    low, high = EnergyRLRRegressor(loss=loss).fit(X, y).predict([[-50] * 12, [50] * 12])
    assert -y.max() / 2 < low < np.median(y) < high < 1.5 * y.max()


def test_the_score_is_of_the_rate_times_the_exposure():
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(200, 1)), rng.uniform(1, 30, 200)
    mean = years * np.exp(X[:, 0] / 2)
    y = rng.poisson(mean)
    model = EnergyRLRRegressor(loss="poisson").fit(X, y, exposure=years)
    assert model.score(X, y, exposure=years) == pytest.approx(r2_score(y, mean), abs=0.02)
    with pytest.raises(ValueError, match="fitted with an exposure"):
        model.score(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(4, 5), (7, 3), (2, 10)], ids=str)
@pytest.mark.parametrize("way", ["weights", "copies", "uneven copies", "one class"])
@pytest.mark.slow
def test_whole_weights_and_oversampling_do_not_overfit_a_table_of_few_values(shape, way):
    rng = np.random.default_rng(0)
    X = rng.integers(shape[0], size=(3400, shape[1])) / (shape[0] - 1)
    y = rng.random(3400) < expit(2 * X[:, 0] - 2 * X[:, 1] - 0.5)
    times = {"copies": np.full(400, 8), "one class": np.where(y[:400], 8, 1)}
    times = times.get(way, rng.integers(1, 11, 400))
    rows = np.arange(400).repeat(1 if way == "weights" else times)
    model = EnergyRLRClassifier().fit(X[rows], y[rows], times if way == "weights" else None)
    # Oversampling one class raises its odds as much.
    u = model.decision_function(X[400:]) - np.log(8) * (way == "one class")
    plain = EnergyRLRClassifier().fit(X[:400], y[:400]).predict_proba(X[400:])
    assert log_loss(y[400:], expit(u)) < 1.08 * log_loss(y[400:], plain)


def test_records_entered_several_times_guide_their_next_copy_though_some_rows_match_by_chance():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(300, 6)), rng.random(300) < 0.5
    rows = np.arange(300).repeat(rng.integers(1, 5, 300))
    model = EnergyRLRClassifier().fit(X[rows], y[rows])
    # The labels are noise, so only the copies can beat log 2.
    assert log_loss(y, model.predict_proba(X)) < 0.5 * np.log(2)


def test_a_quantity_given_as_thousands_of_classes_is_refused():
    y = np.arange(6000) // 3
    with pytest.raises(ValueError, match=r"2,000 classes.*EnergyRLRRegressor"):
        EnergyRLRClassifier().fit(y[:, None], y)
