"""Short names for models, and the models of a study that names none."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rlr.learners import spaces

_ENCODER = "rlr.core.fitting.preprocessing.Encoder"
# For models that depend on the number of columns, and have no parameter that names one.
_COMPACT = {"model": _ENCODER, "params": {"compact": True}}
_BOUNDED = {"model": _ENCODER, "params": {"compact": True, "max_categories": 100}}


@dataclass(frozen=True)
class Alias:
    """Import paths, and the parameters that differ from their classes' defaults."""

    classifier: str | None
    regressor: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    # None leaves it to `usual_preprocessing`.
    preprocess: Any = field(default_factory=lambda: _COMPACT)
    space: spaces.Space = field(default_factory=dict)
    # The library that it wraps, if that is an extra. The extra has the alias's name.
    library: str | None = None
    # For an estimator that is no `Wrapper`: its own names for parameters that all aliases share.
    synonyms: dict[str, str] = field(default_factory=dict)


def _wrapper(
    stem: str, space: spaces.Space, preprocess: Any = "none", library: str | None = None
) -> Alias:
    path = f"rlr.learners.{stem}"
    return Alias(f"{path}Classifier", f"{path}Regressor", {}, preprocess, space, library)


_LINEAR = "rlr.models.linear"
_SOFTMAX, _RIDGE = f"{_LINEAR}.SoftmaxRegression", "rlr.learners.classic.RidgeRegression"
_ENERGY = "rlr.EnergyRLRClassifier", "rlr.EnergyRLRRegressor"
ALIASES = {
    "rlr": Alias("rlr.RLRClassifier"),
    "rlr_energy": Alias(*_ENERGY, preprocess=None),
    "rlr_compact": Alias(*_ENERGY, {"n_centers": 300}, preprocess=None),
    "lightgbm": _wrapper("lightgbm.LightGBM", spaces.LIGHTGBM, library="lightgbm"),
    "xgboost": _wrapper("xgboost.XGBoost", spaces.XGBOOST, library="xgboost"),
    "catboost": _wrapper("catboost.CatBoost", spaces.CATBOOST, library="catboost"),
    "ebm": _wrapper("ebm.EBM", spaces.EBM, library="interpret"),
    "forest": _wrapper("classic.Forest", spaces.FOREST),
    "knn": _wrapper("classic.Neighbours", spaces.KNN, _BOUNDED),
    "linear": Alias(_SOFTMAX, _RIDGE, preprocess=_BOUNDED, space=spaces.LINEAR),
    "ridge": Alias(None, _RIDGE),
    "logistic_l1": Alias(f"{_LINEAR}.CoordinateDescentLogistic", params={"penalty": "l1"}),
    "logistic_l2": Alias(_SOFTMAX),
    "svm": Alias("sklearn.svm.SVC", "rlr.learners.classic.ScaledSVR", {"gamma": "auto"}),
    "mlp": Alias(
        "sklearn.neural_network.MLPClassifier", "rlr.learners.classic.ScaledMLP", {"alpha": 0.001}
    ),
    "boosting": Alias(
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "rlr.learners.classic.ScaledBoosting",
        preprocess={"model": _ENCODER, "params": {"as_frame": True}},
        synonyms={"monotone": "monotonic_cst"},
    ),
    "softmax": Alias(_SOFTMAX),
    "logistic_gd": Alias(f"{_LINEAR}.GradientDescentLogistic"),
    "logistic_sgd": Alias(
        "sklearn.linear_model.SGDClassifier", params={"loss": "log_loss", "alpha": 0.01}
    ),
    "logistic_cd": Alias(f"{_LINEAR}.CoordinateDescentLogistic", params={"penalty": "l2"}),
    "logistic_polynomial": Alias(f"{_LINEAR}.PolynomialLogistic"),
    "logistic_gaussian": Alias(f"{_LINEAR}.GaussianLogistic"),
}


@dataclass(frozen=True)
class DefaultModels:
    # A config's `models`. Each is used if some dataset suits it.
    entries: dict[str, dict[str, Any]]
    # Longer tables go without the models whose cost grows with the square of the rows.
    quadratic_rows: int
    quadratic: tuple[str, ...] = ("RLR", "SVM")


_STRENGTHS = {"C": [0.01, 0.1, 1, 10, 100]}
DEFAULT_MODELS = DefaultModels(
    {
        "L2": {"model": "logistic_l2", "grid": _STRENGTHS},
        "Ridge": {"model": "ridge", "grid": _STRENGTHS},
        "RLR": {"model": "rlr", "grid": {"c": [0.03, 0.1, 0.3, 1], "lam": [0.1, 1, 10]}},
        "Energy RLR": {"model": "rlr_energy"},
        # It holds no training row, so `rlr fit` may save it unasked.
        "Compact RLR": {"model": "rlr_compact"},
        "SVM": {"model": "svm", "grid": {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}},
        "Boosting": {
            "model": "boosting",
            "grid": {"learning_rate": [0.03, 0.1], "max_depth": [2, 6]},
        },
    },
    quadratic_rows=5000,
)


def usual_preprocessing(path: str, params: Iterable[str]) -> Any:
    """Return the preprocessing of a model that was not named by an alias."""
    if path in ("rlr.RLRClassifier", "rlr.models.paper.classifier.RLRClassifier"):
        return _COMPACT
    if "EnergyRLR" in path and path.startswith("rlr."):
        # A number for c applies to the columns as given, so they are scaled first.
        return _COMPACT if "c" in params else "none"
    return "default"


def wrapped_libraries(paths: Iterable[str]) -> set[str]:
    named = set(paths)
    wrappers = (alias for alias in ALIASES.values() if named & {alias.classifier, alias.regressor})
    return {alias.library for alias in wrappers if alias.library}
