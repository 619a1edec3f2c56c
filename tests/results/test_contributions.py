import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import rlr
from tests.studies import benchmark, fit

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.normal(size=240),
        "noise": RNG.normal(size=240),
        "town": RNG.choice([*"abc"], 240),
        "seen": pd.date_range("2024-01-01", periods=240),
        "note": RNG.choice(["red door", "blue gate", "green fence"], 240),
    }
)
SIGNAL = 3 * X["age"] + 2 * (X["town"] == "a") + 0.3 * RNG.normal(size=240)
FOLDS = {"outer": [(np.arange(200), np.arange(200, 240))]}


def saved(y, models, settings=(), **options):
    dataset = rlr.Dataset(X.assign(**options.pop("more", {})), y, text="note", **options)
    results = benchmark(dataset, models, cv=FOLDS, **dict(settings))
    return fit(results, "Ensemble" if settings else next(iter(results.manifest.models)))


@pytest.mark.slow
def test_a_linear_models_contributions_are_its_coefficients_times_the_values():
    model, rows = saved(SIGNAL, "linear"), X[5:9]
    found = model.explain(rows)
    assert list(found) == ["(base)", *X]
    assert found.index.equals(rows.index)
    predicted = model.predict(rows)["prediction"]
    assert_allclose(found.sum(axis=1), predicted)
    for name in X:
        # Changing one column changes its own contribution alone, by the change in the prediction.
        edited = rows.assign(**{name: X[name][20:24].array})
        change = model.explain(edited) - found
        assert_allclose(
            change.pop(name), model.predict(edited)["prediction"] - predicted, atol=1e-9
        )
        assert_allclose(change, 0, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_an_ensembles_sum_to_its_log_odds_and_do_not_depend_on_the_other_rows(classes):
    y = pd.qcut(SIGNAL, classes, labels=False).to_numpy()
    model = saved(y, ["linear", "knn"], {"ensemble": True, "metrics": "log_loss"})
    found = model.predict(X.iloc[[0, 1, 2, 0]], explain=True)
    parts, probabilities = (found.filter(like=stem) for stem in ("contribution_", "probability_"))
    explained = probabilities.iloc[:, 1] if classes == 2 else probabilities.max(axis=1)
    assert_allclose(parts.sum(axis=1), logit(explained))
    assert_allclose(parts.iloc[0], parts.iloc[3])


def test_energy_rlr_uses_its_own_terms_and_needs_no_shap(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    model = saved(SIGNAL, "rlr_energy")
    found = model.explain(X)
    assert list(found) == ["(base)", *X, "(all features)"]
    assert_allclose(found.sum(axis=1), model.predict(X)["prediction"])
    assert np.polyfit(X["age"], found["age"], 1)[0] == pytest.approx(3, abs=0.1)
    by_town = found["town"].groupby(X["town"]).mean()
    assert by_town["a"] - by_town["b"] == pytest.approx(2, abs=0.2)
    with pytest.raises(rlr.InputError, match=r"pip install .*explain"):
        saved(SIGNAL, "linear").explain(X[:1])


@pytest.mark.parametrize("alias", ["linear", "rlr_energy"])
@pytest.mark.slow
def test_those_of_counts_sum_to_the_count(alias):
    years = RNG.uniform(1, 9, 240)
    counts = np.random.default_rng(1).poisson(years * np.exp(SIGNAL / 6))
    model = saved(counts, alias, task="counts", exposure="years", more={"years": years})
    rows = X.assign(years=years)[:3]
    assert_allclose(model.explain(rows).sum(axis=1), model.predict(rows)["prediction"])
