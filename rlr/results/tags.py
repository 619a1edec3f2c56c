"""The stable name of each of rlr's classes that a saved model or a run folder may hold.

A tag never changes. To move or rename a class, change its path here. To change its attributes, see
model_migrations.py.
"""

from typing import Any

from rlr.results.publishing.secrets import with_leaves

_CORE, _LEARNERS, _LINEAR = "rlr.core", "rlr.learners", "rlr.models.linear"
_ENERGY = "rlr.models.energy"
ROLES = ("classifier", "regressor")
# By alias: the path of its classifier and of its regressor, up to that word.
WRAPPERS = {
    "lightgbm": f"{_LEARNERS}.lightgbm.LightGBM",
    "xgboost": f"{_LEARNERS}.xgboost.XGBoost",
    "catboost": f"{_LEARNERS}.catboost.CatBoost",
    "ebm": f"{_LEARNERS}.ebm.EBM",
    "forest": f"{_LEARNERS}.classic.Forest",
    "knn": f"{_LEARNERS}.classic.Neighbours",
}
_FUNCTIONS = ("Nodes", "Curve", "Surface", "Kernel", "Cell", "Process", "Lookup", "Unsaved")
_LINKS = ("Sinh", "SoftLog", "LabelNoise")
_MODEL = ("Average", "Summand", "Combinations", "Repeats", "Explanation", *_LINKS)
# An estimator's tag is its alias and its role.
TAGS = {
    "predictor": f"{_CORE}.choosing.final.Predictor",
    "member": f"{_CORE}.fitting.outputs.Member",
    "submodel": f"{_CORE}.choosing.final.Submodel",
    "interval": f"{_CORE}.choosing.interval.Interval",
    "text_features": f"{_CORE}.fitting.text.TextFeatures",
    "adjustment": f"{_CORE}.choosing.adjustment.Adjustment",
    "scores": f"{_CORE}.choosing.adjustment.Scores",
    "encoder": f"{_CORE}.fitting.preprocessing.Encoder",
    "seen_categories": f"{_CORE}.fitting.preprocessing.SeenCategories",
    **{f"{name}.{role}": stem + role.title() for name, stem in WRAPPERS.items() for role in ROLES},
    "ridge.regressor": f"{_LEARNERS}.classic.RidgeRegression",
    "svm.regressor": f"{_LEARNERS}.classic.ScaledSVR",
    "mlp.regressor": f"{_LEARNERS}.classic.ScaledMLP",
    "boosting.regressor": f"{_LEARNERS}.classic.ScaledBoosting",
    "softmax.classifier": f"{_LINEAR}.SoftmaxRegression",
    "logistic_cd.classifier": f"{_LINEAR}.CoordinateDescentLogistic",
    "logistic_gd.classifier": f"{_LINEAR}.GradientDescentLogistic",
    "logistic_polynomial.classifier": f"{_LINEAR}.PolynomialLogistic",
    "logistic_gaussian.classifier": f"{_LINEAR}.GaussianLogistic",
    "rlr.classifier": "rlr.models.paper.classifier.RLRClassifier",
    "rlr_energy.classifier": f"{_ENERGY}.classifier.EnergyRLRClassifier",
    "rlr_energy.regressor": f"{_ENERGY}.regressor.EnergyRLRRegressor",
    "energy.columns": f"{_ENERGY}.columns.Columns",
    **{f"energy.fitted.{name.lower()}": f"{_ENERGY}.functions.{name}" for name in _FUNCTIONS},
    **{f"energy.fitted.{name.lower()}": f"{_ENERGY}.model.{name}" for name in _MODEL},
    "energy.retired": "rlr.results.energy_migration.OldPart",
}
_RETIRED_PATHS = (
    *("kernel.basis.Expansion", "kernel.basis.Gaussians", "terms.bases.axes.Axis"),
    *("terms.model.TermModel", "terms.model.Member", "terms.model.Reasons", "terms.model.Fading"),
    *("terms.shapes.Function", "terms.shapes.Curve", "terms.shapes.Surface", "terms.shapes.Kernel"),
    "terms.scale.Scale",
)
# Format 1, of models and of run folders, named classes by the paths that they had then.
_TAGS_BY_PATH = {
    **{path: tag for tag, path in TAGS.items()},
    **{path.replace(_LINEAR, "rlr.models._linear"): tag for tag, path in TAGS.items()},
    f"{_CORE}.choosing.final.Member": "member",
    **{f"{_ENERGY}.{path}": "energy.retired" for path in _RETIRED_PATHS},
}
_PUBLIC = {
    "rlr.classifier": "rlr.RLRClassifier",
    "rlr_energy.classifier": "rlr.EnergyRLRClassifier",
    "rlr_energy.regressor": "rlr.EnergyRLRRegressor",
}


def tag_of(path: str) -> str | None:
    """Return the tag of the class that has this import path, or had it in an older file."""
    return _TAGS_BY_PATH.get(path)


def tag_of_object(instance: Any) -> str | None:
    return tag_of(f"{type(instance).__module__}.{type(instance).__qualname__}")


def is_retired(tag: str) -> bool:
    """Tell a part of an earlier release's Energy RLR, which only a migration reads."""
    return tag.count(".") == 1 and tag.startswith("energy.") and tag != "energy.columns"


def with_aliases(values: Any) -> Any:
    """Replace the internal import paths of estimators, at any depth, by aliases or public paths."""

    def public(_: Any, value: Any) -> Any:
        tag = isinstance(value, str) and tag_of(value)
        return _PUBLIC.get(tag, tag.partition(".")[0]) if tag and tag.endswith(ROLES) else value

    return with_leaves(values, public)
