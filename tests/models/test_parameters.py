import numpy as np
import pytest
from sklearn.base import clone
from sklearn.svm import SVC

from rlr import RLRClassifier
from rlr.models.linear import GaussianLogistic, SoftmaxRegression
from rlr.models.parameters import parameter_fault


@pytest.mark.parametrize("kind", [ValueError, TypeError])
def test_fit_refuses_in_scikit_learns_words(kind):
    with pytest.raises(kind) as theirs:
        SVC(tol=-1).fit([[0], [1]], [0, 1])
    with pytest.raises(kind) as ours:
        RLRClassifier(eta=-1).fit([[0], [1]], [0, 1])
    assert str(ours.value) == str(theirs.value).replace("'tol'", "'eta'").replace(
        "SVC", "RLRClassifier"
    )


@pytest.mark.parametrize(
    ("model", "name", "good", "bad"),
    [
        (RLRClassifier(), "c", [1, 1e-9, np.float32(2)], [0, np.nan, np.inf, "1", None, [1]]),
        (RLRClassifier(), "lam", [0, 0.0, 3], [-1e-9, np.inf, np.ones(2)]),
        (RLRClassifier(), "max_iter", [1, np.int8(3)], [0, 2.0]),
        (SoftmaxRegression(), "class_weight", [None, "balanced", {0: 2}], ["even", [1, 2]]),
        (GaussianLogistic(), "random_state", [None, 0, np.random.RandomState(0)], [-1, 2**32]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_fit_accepts_a_parameters_values_and_no_others(model, name, good, bad):
    for value in good:
        clone(model).set_params(**{name: value}).fit([[0], [1]], [0, 1])
    for value in bad:
        with pytest.raises(ValueError, match=f"The '{name}' parameter of"):
            clone(model).set_params(**{name: value}).fit([[0], [1]], [0, 1])


def test_a_misspelt_word_gets_a_suggestion():
    fault = parameter_fault(RLRClassifier(), "damping", "Adaptiv")
    assert fault.endswith("Got 'Adaptiv' instead. Did you mean \"adaptive\"?")


def test_what_has_no_rule_has_no_fault():
    assert parameter_fault(RLRClassifier(), "z", 1) is parameter_fault(object(), "C", -1) is None


def test_scikit_learns_own_rules_are_read_without_a_fit():
    assert parameter_fault(SVC(), "kernel", "rfb").endswith('Did you mean "rbf"?')
