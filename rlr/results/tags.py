"""The stable name of each of rlr's classes that a saved model or a run folder may hold.

A tag never changes. To move or rename a class, change its path here. To change its attributes, see
model_migrations.py.
"""

from typing import Any

from rlr.results.energy_tags import ENERGY_TAGS, ENERGY_TAGS_BY_OLD_PATH

_CORE, _LEARNERS, _LINEAR = "rlr.core", "rlr.learners", "rlr.models.linear"
_ENERGY = "rlr.models.energy"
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
    "lightgbm.classifier": f"{_LEARNERS}.lightgbm.LightGBMClassifier",
    "lightgbm.regressor": f"{_LEARNERS}.lightgbm.LightGBMRegressor",
    "xgboost.classifier": f"{_LEARNERS}.xgboost.XGBoostClassifier",
    "xgboost.regressor": f"{_LEARNERS}.xgboost.XGBoostRegressor",
    "catboost.classifier": f"{_LEARNERS}.catboost.CatBoostClassifier",
    "catboost.regressor": f"{_LEARNERS}.catboost.CatBoostRegressor",
    "ebm.classifier": f"{_LEARNERS}.ebm.EBMClassifier",
    "ebm.regressor": f"{_LEARNERS}.ebm.EBMRegressor",
    "forest.classifier": f"{_LEARNERS}.classic.ForestClassifier",
    "forest.regressor": f"{_LEARNERS}.classic.ForestRegressor",
    "knn.classifier": f"{_LEARNERS}.classic.NeighboursClassifier",
    "knn.regressor": f"{_LEARNERS}.classic.NeighboursRegressor",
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
    **ENERGY_TAGS,
}
# Format 1, of models and of run folders, named classes by the paths that they had then.
_TAGS_BY_PATH = {
    **{path: tag for tag, path in TAGS.items()},
    **{path.replace(_LINEAR, "rlr.models._linear"): tag for tag, path in TAGS.items()},
    f"{_CORE}.choosing.final.Member": "member",
    **ENERGY_TAGS_BY_OLD_PATH,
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


def with_aliases(value: Any) -> Any:
    """Replace the internal import paths of estimators, at any depth, by aliases or public paths."""
    if isinstance(value, dict):
        return {key: with_aliases(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_aliases, value))
    if not (isinstance(value, str) and (tag := tag_of(value))):
        return value
    alias, _, role = tag.partition(".")
    return _PUBLIC.get(tag, alias) if role in ("classifier", "regressor") else value
