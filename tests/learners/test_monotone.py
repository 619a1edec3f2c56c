import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlr
from tests.laws.cases import QUICK
from tests.studies import benchmark, fit

pytestmark = pytest.mark.filterwarnings("ignore")
ALIASES = ["rlr_energy", "lightgbm", "xgboost", "catboost", "ebm", "boosting"]
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["other", "age", "income"])
X.insert(0, "town", RNG.choice([*"abc"], 400))
# Left to itself, a model follows the waves and the product, and so breaks both constraints.
SIGNAL = X.eval("age + sin(4 * age) - income + cos(3 * income) + 2 * age * other")
SIGNS = {"age": 1, "income": -1}
NUMBERS = st.floats(-3, 3) | st.floats(-1e6, 1e6)


def saved(alias, y, **params):
    params |= QUICK.get(alias, {}) | ({"interactions": 3} if alias == "ebm" else {})
    folds = [(np.arange(300), np.arange(300, 400))]
    return fit(benchmark((X, y), rlr.Learner(alias, params=params), cv={"outer": folds}), alias)


def least_step(model, row):
    """Return the least change in the right direction along each constrained column."""
    grid = np.concatenate([[-1e6, -50], np.linspace(-4, 4, 60), [50, 1e6]])
    lines = [pd.DataFrame([row] * len(grid)).assign(**{name: SIGNS[name] * grid}) for name in SIGNS]
    found = model.predict(pd.concat(lines, ignore_index=True))
    return np.diff(found.get("probability_1", found["prediction"]).to_numpy().reshape(2, -1)).min()


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.parametrize("y", [SIGNAL, 1 * (SIGNAL > 0)], ids=["numbers", "classes"])
@pytest.mark.slow
def test_the_whole_prediction_keeps_its_direction_everywhere(alias, y):
    model = saved(alias, y, monotone=SIGNS)
    assert model.scores.get("auc", 0) > 0.7 or model.scores["r2"] > 0.1

    @settings(max_examples=12)
    @given(st.sampled_from(["a", "c", "new", None]), NUMBERS | st.just(np.nan), NUMBERS, NUMBERS)
    def holds(town, other, age, income):
        row = {"town": town, "other": other, "age": age, "income": income}
        assert least_step(model, row) >= -1e-9

    holds()


@pytest.mark.parametrize(
    ("alias", "keys"),
    [
        ("xgboost", {"params": {"objective": "reg:absoluteerror"}}),
        ("xgboost", {"grid": {"loss": ["squared_error", "absolute_error"]}}),
        ("lightgbm", {"params": {"objective": "quantile"}}),
        ("boosting", {"params": {"loss": "absolute_error"}}),
        ("boosting", {"params": {"loss": "quantile", "quantile": 0.8}}),
    ],
    ids=str,
)
def test_a_loss_under_which_the_library_breaks_the_constraint_is_refused(alias, keys):
    keys = keys | {"params": keys.get("params", {}) | {"monotone": SIGNS}}
    with pytest.raises(rlr.InputError, match="cannot keep a monotone constraint"):
        benchmark((X, SIGNAL), rlr.Learner(alias, **keys))


def test_without_it_a_model_breaks_them():
    row = {"town": "a", "other": -2, "age": 0, "income": 0}
    assert least_step(saved("lightgbm", SIGNAL), row) < -0.05


@pytest.mark.parametrize(
    ("y", "signs", "message"),
    [
        (SIGNAL, {"agee": 1}, 'Did you mean "age"'),
        (SIGNAL, {"age": 2}, "1, -1 or 0"),
        (SIGNAL, {"town": 1}, "holds categories"),
        (np.arange(400) % 3, SIGNS, "there are 3 classes"),
    ],
)
@pytest.mark.parametrize("alias", ["rlr_energy", "lightgbm", "ebm", "boosting"])
def test_a_constraint_with_no_meaning_is_refused(alias, y, signs, message):
    with pytest.raises(rlr.InputError, match=message):
        benchmark((X, y), rlr.Learner(alias, params={"monotone": signs}))
