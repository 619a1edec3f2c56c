import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.metrics import mean_tweedie_deviance

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.models.energy.solver.losses import Tweedie

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1.5, 1.5, (1500, 3)), columns=["age", "power", "noise"])
YEARS, RATE = RNG.uniform(0.2, 4, 1500), np.exp(0.7 * X["age"] - 0.4 * X["power"])
COUNTS = RNG.poisson(YEARS * RATE)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_the_loss_is_half_scikit_learns_deviance_with_its_derivatives(power):
    y, u = (
        RNG.gamma(2, size=(9, 1)) * (np.arange(9)[:, None] + (power == 2) > 0),
        RNG.normal(size=(9, 1)),
    )
    loss, h = Tweedie(power, dispersion=3), 1e-4
    deviance = mean_tweedie_deviance(y[:, 0], np.exp(u[:, 0]), power=power)
    assert 6 * loss.values(y, u).mean() == pytest.approx(deviance)
    below, at, above = (loss.values(y, u + step) for step in (-h, 0, h))
    differences = [(above - below) / (2 * h), (above - 2 * at + below) / h**2]
    assert_allclose(np.hstack(loss.derivatives(y, u)).T, differences, rtol=1e-4, atol=1e-6)


def test_with_linear_truth_poisson_agrees_with_the_glm_and_follows_the_exposure():
    model = EnergyRLRRegressor(loss="poisson").fit(X, COUNTS, exposure=YEARS)
    glm = sm.GLM(COUNTS, sm.add_constant(X), sm.families.Poisson(), exposure=YEARS).fit()
    predicted = model.predict(X, exposure=YEARS)
    # The line that it found is the GLM's. What its curves and kernels add is noise: see below.
    line = sm.GLM(predicted, sm.add_constant(X), sm.families.Poisson(), exposure=YEARS).fit()
    assert (np.abs(line.params - glm.params) < glm.bse / 2).all()
    assert predicted.sum() == pytest.approx(COUNTS.sum(), rel=0.01)
    assert_allclose(model.predict(X, exposure=2 * YEARS), 2 * predicted)
    assert_allclose(np.exp(model.explain(X).sum(axis=1)), model.predict(X))


@pytest.mark.parametrize("times", [1, 100])
def test_the_distance_from_the_glm_falls_as_the_root_of_the_events(times):
    years = times * YEARS
    counts = np.random.default_rng(1).poisson(years * RATE)
    model = EnergyRLRRegressor(loss="poisson").fit(X, counts, exposure=years)
    glm = sm.GLM(counts, sm.add_constant(X), sm.families.Poisson(), exposure=years).fit()
    distance = np.abs(np.log(model.predict(X, exposure=years) / glm.fittedvalues)).mean()
    # The noise of 20 degrees of freedom.
    assert distance < np.sqrt(20 / counts.sum())


@pytest.mark.parametrize(
    ("settings", "y", "arguments", "message"),
    [
        ({"loss": "gamma"}, COUNTS, {}, "needs targets above 0"),
        ({"loss": "poisson"}, COUNTS - 1, {}, "The least is -1"),
        ({"loss": "poisson"}, COUNTS, {"exposure": YEARS.round()}, "must be above 0"),
        ({"monotone": {"agee": 1}}, COUNTS, {}, "No feature is 'agee'"),
    ],
)
def test_what_has_no_meaning_is_refused(settings, y, arguments, message):
    with pytest.raises(ValueError, match=message):
        EnergyRLRRegressor(**settings).fit(X, y, **arguments)


def test_the_kernel_alone_refuses_a_direction():
    with pytest.raises(ValueError, match="needs the terms"):
        EnergyRLRClassifier(terms=False, monotone={"age": 1}).fit(X, COUNTS > 1)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "logistic"])
def test_a_direction_that_is_true_does_not_weaken_the_effect(loss):
    signs, rows = {"age": 1, "power": -1}, sm.add_constant(X.round())
    if loss == "logistic":
        y, family = COUNTS > YEARS, sm.families.Binomial()
        u = EnergyRLRClassifier(monotone=signs).fit(rows, y).decision_function(rows)
    else:
        y, family = COUNTS, sm.families.Poisson()
        if loss == "squared_error":
            y, family = np.log1p(COUNTS), sm.families.Gaussian()
        u = family.link(EnergyRLRRegressor(loss=loss, monotone=signs).fit(rows, y).predict(rows))
    line = sm.GLM(y, rows, family).fit().predict(rows, which="linear")
    assert np.polyfit(line, u, 1)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("columns", [["age"], ["age", "power"]])
def test_repeated_rows_and_a_skewed_target_break_no_direction(loss, columns):
    rows = X[columns][:600].round(1)
    y = np.exp(rows["age"] + np.sin(6 * rows["age"]) + 0.1 * RNG.normal(size=600))
    model = EnergyRLRRegressor(loss=loss, monotone={"age": 1}).fit(rows, y)
    line = pd.DataFrame({"age": np.arange(-30, 31) / 10, "power": 0.3})[columns]
    assert np.diff(model.predict(line)).min() >= -1e-9
    assert np.diff(model.curve("age")["effect"]).min() >= -1e-9
    assert model.score(rows, y) > 0.8
    assert model.predict(rows).mean() == pytest.approx(y.mean(), rel=0.03)
