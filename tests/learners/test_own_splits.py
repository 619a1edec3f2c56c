"""A split inside a model keeps groups and time apart, as the study's own splits do."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from rlr import Dataset, InputError, Learner, RLRClassifier
from rlr.learners.lightgbm import LightGBMClassifier
from tests.studies import benchmark, values

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
SITE = np.arange(480) // 6
# The features tell the site, and each site's label is drawn by a coin.
SITES = pd.DataFrame(RNG.normal(size=(80, 6))[SITE] + RNG.normal(size=(480, 6)) / 50).add_prefix(
    "x"
)
SITES = SITES.assign(site=SITE, y=RNG.integers(2, size=80)[SITE])
STOPS = {"early_stopping": True, "validation_fraction": 0.3, "n_iter_no_change": 2}


@pytest.mark.parametrize(
    "learner",
    [
        Learner("boosting", params=STOPS | {"min_samples_leaf": 2}),
        Learner("mlp", params=STOPS | {"learning_rate_init": 0.01, "batch_size": 32}),
        Learner("svm", params={"probability": True, "C": 100, "gamma": 0.3}),
        Learner("rlr", params={"c": 1}),
        Learner(make_pipeline(RLRClassifier(c=1))),
        Learner(make_pipeline(LightGBMClassifier(min_child_samples=2))),
    ],
    ids=lambda learner: str(learner.model)[:40],
)
@pytest.mark.slow
def test_a_model_that_can_only_memorise_sites_is_less_sure_of_new_ones_when_told_of_them(learner):
    folds = [(np.arange(300), np.arange(300, 480))]
    told, untold = (
        values(benchmark(data, learner, cv=folds, metrics="log_loss"), "log_loss")
        for data in (Dataset(SITES, "y", groups="site"), Dataset(SITES, "y", drop=["site"]))
    )
    assert told < 0.9 * untold


@pytest.mark.parametrize(
    "learner",
    [
        Learner("lightgbm"),
        Learner("lightgbm", grid={"num_leaves": [3, 8]}),
        Learner("boosting", params={"early_stopping": True}),
        Learner("svm", params={"probability": True}),
        Learner("rlr"),
    ],
    ids=lambda learner: learner.model,
)
@pytest.mark.slow
def test_a_panel_of_seven_years_is_enough_to_stop_and_to_calibrate_on(learner):
    x = RNG.normal(size=700)
    y = x + RNG.normal(size=700) / 2 > 0
    panel = Dataset(
        pd.DataFrame({"year": 2000 + np.arange(700) % 7, "x": x, "y": y}), "y", time="year"
    )
    results = benchmark(panel, learner, cv=3, metrics="log_loss")
    assert results.failures.empty
    assert values(results, "log_loss").max() < 0.55


def test_a_split_that_the_blocks_cannot_reach_is_refused():
    vote = VotingClassifier([("a", GaussianNB()), ("b", MLPClassifier(early_stopping=True))])
    with pytest.raises(InputError, match=r"MLPClassifier would split .* across groups"):
        benchmark(Dataset(SITES, "y", groups="site"), vote)
