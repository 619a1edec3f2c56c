import pkgutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.datasets import make_circles, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from rlr.learners.aliases import ALIASES

POINTS = np.array([[1, 1], [1, 3], [2, 1], [3, 0], [3, 1], [3, 2], [4, 1], [2, 3]])
CLASSES = np.array([0, 0, 0, 0, 1, 1, 1, 1])
LINEAR = [
    "softmax",
    "logistic_l1",
    "logistic_cd",
    "logistic_gd",
    "logistic_polynomial",
    "logistic_gaussian",
]
# The baselines, which have a search space, learn three classes in tests/learners.
CLASSIFIERS = [name for name, alias in ALIASES.items() if alias.classifier and not alias.space]


def model(name, **params):
    """Return the classifier that an alias stands for, seeded."""
    alias = ALIASES[name]
    classifier = pkgutil.resolve_name(alias.classifier)(**alias.params | params)
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=0)
    return classifier


def test_the_worked_discriminant_separates_the_eight_points():
    discriminant = model("softmax").fit(POINTS, CLASSES)
    fitted = discriminant.model_
    fitted.intercept_, fitted.coef_ = np.array([-5.0]), np.array([[1.43, 1.0]])
    assert discriminant.predict(POINTS).tolist() == CLASSES.tolist()
    assert discriminant.decision_function([[2, 2.5]]) == pytest.approx([0.36])
    assert discriminant.predict_proba([[2, 2.5]])[0, 1] == pytest.approx(0.59, abs=0.005)


@pytest.mark.parametrize(
    ("name", "tolerance"), [("logistic_gd", 0.02), ("logistic_cd", 0.02), ("logistic_sgd", 0.12)]
)
def test_each_descent_finds_the_optimum_of_the_cross_entropy(name, tolerance):
    X, y = make_classification(100, 4, flip_y=0.2, random_state=0)
    optimum = LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X)
    assert_allclose(model(name).fit(X, y).predict_proba(X), optimum, atol=tolerance)


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("C", [0.01, 10])
def test_c_is_the_inverse_of_the_penalty_in_every_scikit_learn(C):
    X, y = make_classification(100, 4, flip_y=0.2, random_state=0)

    def objective(w):
        return C * np.logaddexp(0, (1 - 2 * y) * (X @ w[1:] + w[0])).sum() + w[1:] @ w[1:] / 2

    w = minimize(objective, np.zeros(5)).x
    fitted = model("logistic_l2", C=C).fit(X, y)
    assert_allclose(fitted.decision_function(X), X @ w[1:] + w[0], atol=0.01)


def test_the_l1_penalty_sets_weights_to_zero():
    X, y = make_classification(200, 20, random_state=0)
    assert (model("logistic_l1", C=0.05).fit(X, y).model_.coef_ == 0).sum() > 10
    assert (model("logistic_cd", C=0.05).fit(X, y).model_.coef_ == 0).sum() == 0


@pytest.mark.parametrize("name", ["logistic_polynomial", "logistic_gaussian"])
def test_basis_functions_bend_the_boundary(name):
    X, y = make_circles(100, noise=0.05, factor=0.4, random_state=0)
    assert model("softmax").fit(X, y).score(X, y) < 0.7
    assert model(name).fit(X, y).score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_alias_learns_three_classes(name):
    X, y = make_classification(
        120,
        4,
        n_informative=3,
        n_redundant=0,
        n_classes=3,
        n_clusters_per_class=1,
        class_sep=2,
        random_state=0,
    )
    assert model(name).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", LINEAR)
def test_a_weight_counts_a_row_that_many_times(name, classes):
    if not has_fit_parameter(model(name), "sample_weight"):
        pytest.skip("MLPClassifier takes weights from scikit-learn 1.7")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), np.arange(60) % classes
    weights = np.where(y == 0, 4, 1)
    weighted = model(name).fit(X, y, sample_weight=weights).predict_proba(X)
    repeated = model(name).fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    # Repeated rows are also repeated centres, which weakens the penalty on their Gaussians.
    if name != "logistic_gaussian":
        assert_allclose(weighted, repeated, atol=0.02)
    assert (weighted - model(name).fit(X, y).predict_proba(X))[:, 0].mean() > 0.2
