"""Whole numbers that weigh a row, such as months at risk, do not make it several rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rlr import Dataset, EnergyRLRClassifier, EnergyRLRRegressor
from tests.studies import benchmark

RNG = np.random.default_rng(0)
# So few values that most new rows equal a training row.
X = pd.DataFrame(RNG.integers(0, 7, (900, 3)) / 2 - 1.5, columns=["age", "power", "noise"])
SIGNAL, WHOLE = 0.7 * X["age"] - 0.4 * X["power"], RNG.integers(1, 13, 900).astype(float)
RATE = 0.1 * np.exp(SIGNAL)
COUNTS, NUMBERS = RNG.poisson(WHOLE * RATE), SIGNAL + RNG.normal(size=900)
FOLD = [(np.arange(600), np.arange(600, 900))]


def test_an_exposure_in_whole_months_gives_the_true_rates():
    model = EnergyRLRRegressor(loss="poisson").fit(X, COUNTS, exposure=WHOLE)
    assert np.abs(np.log(model.predict(X) / RATE)).mean() < 0.15


@pytest.mark.parametrize(
    "model",
    ["rlr_energy", make_pipeline(StandardScaler(), EnergyRLRRegressor(n_centers=30))],
    ids=["alias", "pipeline"],
)
@pytest.mark.parametrize(
    ("y", "truth", "options"),
    [
        (NUMBERS, SIGNAL, {"weights": "w"}),
        (COUNTS, WHOLE * RATE, {"exposure": "w", "task": "counts"}),
    ],
    ids=["weights", "exposure"],
)
def test_a_study_says_that_they_are_not_counts(model, y, truth, options):
    dataset = Dataset(X.assign(y=y, w=WHOLE), "y", **options)
    found = benchmark(dataset, {"E": model}, cv=FOLD, metrics="rmse").predictions["score"]
    assert r2_score(truth[600:], found) > 0.85


def test_weights_that_are_said_to_be_counts_are_copies_even_if_none_is_one():
    rows, y, counts = X[:200], NUMBERS[:200] > 0, 2 + WHOLE[:200].astype(int) % 2
    weighted = EnergyRLRClassifier(weights_are_counts=True).fit(rows, y, counts)
    repeated = EnergyRLRClassifier().fit(rows.loc[rows.index.repeat(counts)], y.repeat(counts))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-4)
