import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

import rlr
from tests.laws.cases import QUICK
from tests.studies import benchmark, fit

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1500, 2)), columns=["age", "power"])
YEARS, RATE = RNG.uniform(0.1, 3, 1500), np.exp(0.7 * X["age"] - 0.4 * X["power"] - 0.5)
TABLE = X.assign(years=YEARS, claims=RNG.poisson(YEARS * RATE), w=RNG.integers(1, 4, 1500))
TRAIN, TEST = TABLE[:1000], TABLE[1000:]
WITH_LOSS = ["rlr_energy", "linear", "lightgbm", "xgboost", "catboost", "ebm", "boosting"]


def claims(table=TABLE, **options):
    options = {"task": "counts", "exposure": "years", "drop": "w"} | options
    return rlr.Dataset(table[:1000], "claims", test=table[1000:], **options)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "drop": []}])
def test_a_linear_fit_is_the_poisson_glm_with_an_offset(options, tmp_path):
    weights = TRAIN["w"] if options else None
    glm = sm.GLM(
        TRAIN["claims"],
        sm.add_constant(TRAIN[X.columns]),
        sm.families.Poisson(),
        exposure=TRAIN["years"],
        var_weights=weights,
    )
    expected = glm.fit().predict(sm.add_constant(TEST[X.columns]), exposure=TEST["years"])
    results = benchmark(claims(**options), rlr.Learner("linear", params={"C": 1e9}))
    assert results.manifest.datasets["table"].rank_by == "deviance"
    assert_allclose(results.predictions.query("metric == 'deviance'")["score"], expected, rtol=1e-6)

    def deviance(mean):
        return mean_poisson_deviance(
            TEST["claims"], mean, sample_weight=TEST["w"] if options else None
        )

    assert results.scores("deviance").iloc[0, 0] == pytest.approx(deviance(expected))
    rate = np.average(TRAIN["claims"], weights=weights) / np.average(
        TRAIN["years"], weights=weights
    )
    [trivial] = results.trivial.query("metric == 'deviance'")["value"]
    assert trivial == pytest.approx(deviance(rate * TEST["years"]))
    fit(results, out=tmp_path / "model.rlr")
    doubled = rlr.predict(tmp_path / "model.rlr", TEST.assign(years=2 * TEST["years"]))
    assert_allclose(doubled["prediction"], 2 * expected, rtol=1e-6)
    with pytest.raises(rlr.InputError, match='the exposure "years" is missing'):
        rlr.predict(tmp_path / "model.rlr", X)


@pytest.mark.parametrize("alias", [*WITH_LOSS, "forest"])
@pytest.mark.slow
def test_an_alias_learns_the_rate_by_poissons_loss_whatever_the_exposures_unit(alias):
    quick = QUICK.get(alias, {})
    models = {
        "Default": rlr.Learner(alias, params=quick),
        "Named": rlr.Learner(alias, params=quick | {"loss": "poisson"}),
    }
    datasets = {"years": claims(), "days": claims(TABLE.assign(years=512 * YEARS))}
    results = benchmark(datasets, models, metrics="deviance")
    scores = results.scores("deviance").to_numpy()
    assert_allclose(scores, scores[0, 0], rtol=1e-6)
    assert results.predictions["score"].min() > 0
    rates = results.predictions["score"][:500].to_numpy() / TEST["years"]
    assert np.corrcoef(rates, RATE[1000:])[0, 1] > 0.7


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
@pytest.mark.slow
def test_costs_are_learnt_under_the_other_losses(loss):
    costs = 5000 * RATE * np.random.default_rng(1).gamma(4, 1 / 4, 1500)
    lacking = {"gamma": "catboost", "tweedie": "boosting"}[loss]
    aliases = [alias for alias in WITH_LOSS if alias != lacking]
    models = {a: rlr.Learner(a, params=QUICK.get(a, {}) | {"loss": loss}) for a in aliases}
    results = benchmark((X, costs), models, cv=2, metrics="r2")
    assert (results.scores("r2") > 0.4).all(axis=None), results.scores("r2")
    assert results.predictions["score"].min() > 0
    with pytest.raises(rlr.InputError, match="loss"):
        benchmark((X, costs), rlr.Learner(lacking, params={"loss": loss}))


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_under_a_log_link_the_targets_unit_changes_no_score(loss):
    costs = (RATE * np.random.default_rng(1).gamma(4, 1 / 4, 1500))[:300]
    aliases = ["lightgbm", "xgboost", "catboost", "ebm"]
    models = {a: rlr.Learner(a, params=QUICK[a] | {"loss": loss}) for a in aliases}
    datasets = {str(unit): (X[:300], unit * costs) for unit in (2.0**-20, 1, 2.0**20)}
    scores = benchmark(datasets, models, cv=2, metrics="r2").scores("r2")
    assert_allclose(scores, scores.iloc[[1, 1, 1]], atol=1e-6)
    assert (scores > 0.2).all(axis=None)


def test_an_ensemble_of_counts_has_intervals_from_0_up_and_is_saved():
    results = benchmark(
        claims(), ["linear", "knn"], ensemble=True, interval=0.9, metrics="deviance"
    )
    reported = results.predictions.query("model == 'Ensemble'")
    assert reported["lower"].min() == 0
    found = fit(results, "Ensemble").predict(TEST)
    assert_allclose(found[["prediction", "lower", "upper"]], reported[["score", "lower", "upper"]])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(claims=TABLE["claims"] - 1), {}, '"-1" is no count'),
        (TABLE.assign(years=YEARS.round()), {}, "is no exposure"),
        (TABLE.assign(years=[*YEARS[:-1], np.nan]), {}, "row 499.* is no exposure"),
        (TABLE, {"task": "regression"}, '"exposure" is for counts'),
    ],
)
def test_what_cannot_be_counts_is_refused(table, options, message):
    with pytest.raises(rlr.InputError, match=message):
        claims(table, **options)
