"""Groups, time, and the held-out predictions that a fit offers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, r2_score, root_mean_squared_error

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.models.energy import constants
from rlr.models.energy.folds import TESTED, TRAINS, find_roles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def subjects(n, seed):
    """Return ten visits each. Three features tell subjects apart, and only the fourth matters."""
    rng = np.random.default_rng(seed)
    who = np.arange(10 * n) // 10
    X = np.column_stack([rng.normal(size=(n, 3))[who], rng.normal(size=10 * n)])
    return X, X[:, 3] + 2 * rng.normal(size=n)[who] + 0.3 * rng.normal(size=10 * n), who


def test_told_the_groups_it_does_not_memorise_them():
    (X, y, who), (new, truth, _) = subjects(50, 0), subjects(300, 1)
    told, untold = (EnergyRLRClassifier().fit(X, y > 0, groups=g) for g in (who, None))
    best = log_loss(truth > 0, 1 / (1 + np.exp(-0.8 * new[:, 3])))
    losses = [log_loss(truth > 0, model.predict_proba(new)) for model in (told, untold)]
    assert losses[0] < 1.1 * best < 1.3 * best < losses[1]


@pytest.mark.parametrize(("n_centers", "is_long"), [("auto", False), (50, False), ("auto", True)])
def test_held_out_predictions_by_group_do_not_know_the_groups_own_level(
    monkeypatch, n_centers, is_long
):
    if is_long:
        monkeypatch.setattr(constants, "SAMPLE_ROWS", 350)
        monkeypatch.setattr(constants, "CELL_ROWS", (350, 350))
    X, y, who = subjects(60, 0)
    model = EnergyRLRRegressor(n_centers=n_centers).fit(X, y, groups=[f"s{i}" for i in who])
    # The fourth feature explains a fifth of the variance.
    has_value = ~np.isnan(held_out := model.held_out_predictions())
    assert has_value.sum() == (350 if is_long else 600)
    assert 0.05 < r2_score(y[has_value], held_out[has_value]) < 0.35
    assert model.curve(3)[["low", "high"]].isna().all(axis=None)


def test_held_out_predictions_in_time_do_not_know_the_future():
    rng = np.random.default_rng(0)
    day = rng.permutation(400)
    X = np.column_stack([day, rng.normal(size=400)])
    y = X[:, 1] + 5 * (day >= 340)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, unit="D")
    held_out = EnergyRLRRegressor().fit(X, y, time=dates).held_out_predictions()
    assert (np.isnan(held_out) == (day < 159)).all()
    assert (y - held_out)[day >= 340].mean() == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize("is_panel", [True, False])
def test_no_fold_trains_on_a_tested_group_or_on_its_future(is_panel):
    time = np.arange(600) // 30
    groups = np.arange(600) % 30 if is_panel else np.arange(600) // 7
    roles = find_roles(groups, time, np.random.RandomState(0))
    assert (roles == TESTED).sum(axis=1).max() == 1
    for trains, is_tested in zip(roles.T == TRAINS, roles.T == TESTED, strict=True):
        assert trains.sum() > 100
        assert time[trains].max() < time[is_tested].min()
        assert not set(groups[trains]) & set(groups[is_tested])


@pytest.mark.parametrize(
    "blocks", [{"groups": np.zeros(80)}, {"time": np.ones(80)}, {"groups": np.arange(80)}]
)
def test_blocks_that_join_no_rows_or_all_leave_rows_out_singly(blocks):
    X, y, _ = subjects(8, 0)
    expected, found = (EnergyRLRRegressor().fit(X, y, **given).predict(X) for given in ({}, blocks))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "blocks",
    [
        {"groups": np.arange(60) // 30},
        {"time": np.arange(60) // 59},
        {"groups": np.arange(60) % 4, "time": np.arange(60) // 20},
    ],
)
@pytest.mark.parametrize(
    "model",
    [
        EnergyRLRClassifier(),
        EnergyRLRClassifier(1.0, 1e-3),
        EnergyRLRRegressor(loss="poisson", monotone={0: 1}),
    ],
    ids=str,
)
def test_few_blocks_that_each_lack_a_class_still_give_finite_values(model, blocks):
    X, _, _ = subjects(6, 0)
    model.fit(X, np.arange(60) // 20, **blocks)
    assert np.isfinite(model.explain(X)).all(axis=None)
    assert np.isfinite(model.held_out_predictions()).any()


def test_leave_one_out_predictions_come_in_the_rows_order_and_err_as_new_rows_do():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.5 * rng.normal(size=3000)
    model = EnergyRLRRegressor().fit(X[:800], y[:800], np.arange(800) > 0)
    held_out = model.held_out_predictions()
    assert np.isnan(held_out[0])
    expected = root_mean_squared_error(y[800:], model.predict(X[800:]))
    assert root_mean_squared_error(y[1:800], held_out[1:]) == pytest.approx(expected, rel=0.07)
    with pytest.raises(ValueError, match="not saved or copied"):
        pickle.loads(pickle.dumps(model)).held_out_predictions()


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"groups": [1, 2]}, "groups has the shape"),
        ({"groups": ["a", None, "b"]}, "groups is missing in row 1"),
        ({"time": ["9/1/20", "10/1/20", "11/1/20"]}, "time holds text"),
    ],
)
def test_blocks_that_cannot_be_read_are_refused(blocks, message):
    with pytest.raises(ValueError, match=message):
        EnergyRLRRegressor().fit(np.eye(3), [1, 2, 3], **blocks)
