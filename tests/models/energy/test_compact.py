"""With a number for n_centers, a fitted model holds nothing of any one training row."""

import numpy as np
import pandas as pd
import pytest

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.results.native_structures import parts_of

RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(1000 + RNG.lognormal(size=(201, 2)), columns=["salary", "debt"])
TABLE = NUMBERS.assign(email=["shared" if i % 2 else f"user{i}@example.org" for i in range(201)])
COSTS = np.exp(np.log(NUMBERS - 1000).sum(axis=1) + RNG.normal(0, 0.1, 201))


def real_cells_in(model):
    parts = list(parts_of(model))
    holders = [vars(part).values() if hasattr(part, "__dict__") else part for part in parts]
    loose = [
        v for held in holders if isinstance(held, list | tuple | type({}.values())) for v in held
    ]
    arrays = [
        part.ravel() for part in parts if isinstance(part, np.ndarray) and part.dtype != object
    ]
    numbers = np.concatenate([*arrays, [v for v in loose if isinstance(v, float)]])
    emails = [v for v in loose if isinstance(v, str) and "@" in v]
    return np.isin(np.r_[NUMBERS.to_numpy().ravel(), COSTS], numbers).sum() + len(emails)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (EnergyRLRRegressor(n_centers=300), TABLE, COSTS),
        (EnergyRLRRegressor(n_centers=300, loss="gamma"), TABLE, COSTS),
        (EnergyRLRClassifier(n_centers=300), TABLE, COSTS > 1),
        (EnergyRLRClassifier(1.0, 1e-3, n_centers=300), NUMBERS, COSTS > 1),
    ],
    ids=["numbers", "costs", "classes", "given kernel"],
)
def test_no_cell_or_target_is_kept_and_the_model_is_still_good(model, X, y):
    assert real_cells_in(model.fit(X, y)) == 0
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.8


def test_the_default_form_does_keep_cells():
    assert real_cells_in(EnergyRLRRegressor().fit(TABLE, COSTS)) > 400


def test_a_value_that_five_rows_share_is_a_knot_and_a_rarer_one_is_not():
    x = np.repeat([0.0, 1, 2, 7, 50], [20, 20, 20, 5, 1])
    model = EnergyRLRRegressor(n_centers=10).fit(x[:, None], x + np.arange(66) / 100)
    np.testing.assert_allclose(model.curve(0)["value"], [0, 1, 2, 85 / 6])
