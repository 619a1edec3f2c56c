"""Effects of exact values: found where they are, honest when held out, and absent from noise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.models.energy.functions import Lookup
from rlr.models.energy.solver.losses import Squared
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.terms.levels import random_effects
from rlr.results import codec


def lookups(model):
    return [term for term in model._model.summands[0].terms if isinstance(term, Lookup)]


def prices(n, seed, n_prices=150):
    """Return a table in which each price on a list has an effect of its own, and its true mean."""
    own, rng = np.random.default_rng(0), np.random.default_rng(seed)
    listed, effects = own.lognormal(size=n_prices), own.normal(size=n_prices)
    item = rng.integers(n_prices, size=n)
    X = pd.DataFrame({"price": listed[item], "x": rng.normal(size=n), "z": rng.normal(size=n)})
    return X, effects[item] + X["x"].to_numpy(), rng


def test_a_rows_held_out_effect_is_the_shrunk_mean_of_the_others():
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(20, size=200), rng.uniform(0.5, 2, 200)
    y = (rng.normal(size=20)[codes] + rng.normal(size=200))[:, None]
    problem = FitProblem(Squared(), y, 0 * y, weights, np.ones(200), 200)
    _, variances, held_out = random_effects(codes, 20, problem, 0 * y)
    precision = 1 / variances[0, 0] - weights[codes == 0].sum()
    for i in (0, 77):
        others = (codes == codes[i]) & (np.arange(200) != i)
        expected = weights[others] @ y[others] / (weights[others].sum() + precision)
        np.testing.assert_allclose(held_out[i], expected, atol=1e-3)


@pytest.mark.parametrize("n_centers", ["auto", 50])
def test_a_number_that_is_a_code_has_its_effect_and_is_not_flattered(n_centers):
    (X, mean, rng), (new, truth, _) = prices(1500, 1), prices(3000, 2)
    y = 100 * (mean + rng.normal(size=len(X)))
    model = EnergyRLRRegressor(n_centers=n_centers).fit(X, y)
    assert r2_score(100 * truth, model.predict(new)) > 0.9
    on_new_rows = r2_score(100 * (truth + rng.normal(size=len(new))), model.predict(new))
    assert r2_score(y, model.held_out_predictions()) == pytest.approx(on_new_rows, abs=0.05)
    np.testing.assert_allclose(model.explain(new[:9]).sum(axis=1), model.predict(new[:9]))
    saved = codec.decode(codec.encode(model), trust=False)
    np.testing.assert_array_equal(saved.predict(new[:9]), model.predict(new[:9]))


def test_a_combination_of_two_values_has_its_effect():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(12, size=4000), rng.integers(15, size=4000)])
    u = 2 * rng.normal(size=(12, 15))[X[:, 0], X[:, 1]]
    X, y = np.column_stack([X, rng.normal(size=4000)]), rng.logistic(size=4000) < u
    model = EnergyRLRClassifier(n_centers=50).fit(X[:2000], y[:2000])
    assert sorted(lookups(model)[0].features) == [0, 1]
    found, best = (
        roc_auc_score(y[2000:], v) for v in (model.decision_function(X[2000:]), u[2000:])
    )
    assert found > best - 0.06


def test_the_compact_form_keeps_no_effect_of_a_value_that_few_rows_hold():
    X, mean, _ = prices(700, 1)
    [lookup] = lookups(EnergyRLRRegressor(n_centers=50).fit(X, mean))
    assert 0 < len(lookup.keys) <= (X["price"].value_counts() >= 5).sum() < X["price"].nunique()


def test_a_monotone_feature_and_a_fit_on_groups_get_none():
    X, mean, _ = prices(700, 1, 40)
    assert lookups(EnergyRLRRegressor(n_centers=50).fit(X, mean))
    assert not lookups(EnergyRLRRegressor(n_centers=50, monotone={"price": 1}).fit(X, mean))
    assert not lookups(EnergyRLRRegressor(n_centers=50).fit(X, mean, groups=X["price"]))


@pytest.mark.parametrize("seed", range(4))
def test_hundreds_of_pairs_of_noise_leave_the_prediction_flat(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(6, size=(800, 24)), rng.normal(size=400)
    assert EnergyRLRRegressor(n_centers=20).fit(X[:400], y).predict(X[400:]).std() < 0.1
