"""Short names for models, and the models of a study that names none."""

from typing import Any

_LINEAR = "rlr.models.linear"

# Each alias is a class's import path and the parameters that differ from its defaults.
ALIASES: dict[str, tuple[str, dict[str, Any]]] = {
    "rlr": ("rlr.RLRClassifier", {}),
    "rlr_energy": ("rlr.EnergyRLRClassifier", {}),
    "logistic_l1": (f"{_LINEAR}.CoordinateDescentLogistic", {"penalty": "l1"}),
    "logistic_l2": (f"{_LINEAR}.SoftmaxRegression", {}),
    "svm": ("sklearn.svm.SVC", {"gamma": "auto"}),
    "mlp": ("sklearn.neural_network.MLPClassifier", {"alpha": 0.001}),
    "boosting": ("sklearn.ensemble.HistGradientBoostingClassifier", {}),
    "softmax": (f"{_LINEAR}.SoftmaxRegression", {}),
    "logistic_gd": (f"{_LINEAR}.GradientDescentLogistic", {}),
    "logistic_sgd": ("sklearn.linear_model.SGDClassifier", {"loss": "log_loss", "alpha": 0.01}),
    "logistic_cd": (f"{_LINEAR}.CoordinateDescentLogistic", {"penalty": "l2"}),
    "logistic_polynomial": (f"{_LINEAR}.PolynomialLogistic", {}),
    "logistic_gaussian": (f"{_LINEAR}.GaussianLogistic", {}),
}

DEFAULT_MODELS: dict[str, dict[str, Any]] = {
    "L2": {"model": "logistic_l2", "grid": {"C": [0.01, 0.1, 1, 10, 100]}},
    "RLR": {"model": "rlr", "grid": {"c": [0.03, 0.1, 0.3, 1], "lam": [0.1, 1, 10]}},
    "Energy RLR": {"model": "rlr_energy"},
    "SVM": {"model": "svm", "grid": {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}},
    "Boosting": {"model": "boosting", "grid": {"learning_rate": [0.03, 0.1], "max_depth": [2, 6]}},
}
# Their cost grows with the square of the rows, so larger tables go without them.
QUADRATIC_DEFAULTS = ("RLR", "SVM")
QUADRATIC_DEFAULTS_ROWS = 5000
