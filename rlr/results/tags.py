"""The stable name of each of rlr's classes that a saved model or a run folder may hold.

A tag never changes. To move or rename a class, change its path here and keep the path that format
1 knew as `was`. To change its attributes, append a migration, which raises its version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

State = dict[str, Any]


@dataclass(frozen=True)
class Stored:
    path: str
    was: str | None = None
    # The first takes the attributes of version 1 to those of version 2, and so on.
    migrations: tuple[Callable[[State], State], ...] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)


def renaming(**new_by_old: str) -> Callable[[State], State]:
    return lambda state: {new_by_old.get(name, name): value for name, value in state.items()}


def adding(**defaults: Any) -> Callable[[State], State]:
    return lambda state: defaults | state


_CORE, _LEARNERS, _LINEAR = "rlr.core", "rlr.learners", "rlr.models.linear"
_ENERGY, _TERMS = "rlr.models.energy", "rlr.models.energy.terms"
# An estimator's tag is its alias and its role.
TAGS = {
    "predictor": Stored(f"{_CORE}.choosing.final.Predictor"),
    "member": Stored(f"{_CORE}.fitting.outputs.Member", was=f"{_CORE}.choosing.final.Member"),
    "submodel": Stored(f"{_CORE}.choosing.final.Submodel"),
    "interval": Stored(f"{_CORE}.choosing.interval.Interval"),
    "text_features": Stored(f"{_CORE}.fitting.text.TextFeatures"),
    "adjustment": Stored(f"{_CORE}.choosing.adjustment.Adjustment"),
    "scores": Stored(f"{_CORE}.choosing.adjustment.Scores"),
    "encoder": Stored(f"{_CORE}.fitting.preprocessing.Encoder"),
    "seen_categories": Stored(f"{_CORE}.fitting.preprocessing.SeenCategories"),
    "lightgbm.classifier": Stored(f"{_LEARNERS}.lightgbm.LightGBMClassifier"),
    "lightgbm.regressor": Stored(f"{_LEARNERS}.lightgbm.LightGBMRegressor"),
    "xgboost.classifier": Stored(f"{_LEARNERS}.xgboost.XGBoostClassifier"),
    "xgboost.regressor": Stored(f"{_LEARNERS}.xgboost.XGBoostRegressor"),
    "catboost.classifier": Stored(f"{_LEARNERS}.catboost.CatBoostClassifier"),
    "catboost.regressor": Stored(f"{_LEARNERS}.catboost.CatBoostRegressor"),
    "ebm.classifier": Stored(f"{_LEARNERS}.ebm.EBMClassifier"),
    "ebm.regressor": Stored(f"{_LEARNERS}.ebm.EBMRegressor"),
    "forest.classifier": Stored(f"{_LEARNERS}.classic.ForestClassifier"),
    "forest.regressor": Stored(f"{_LEARNERS}.classic.ForestRegressor"),
    "knn.classifier": Stored(f"{_LEARNERS}.classic.NeighboursClassifier"),
    "knn.regressor": Stored(f"{_LEARNERS}.classic.NeighboursRegressor"),
    "ridge.regressor": Stored(f"{_LEARNERS}.classic.RidgeRegression"),
    "svm.regressor": Stored(f"{_LEARNERS}.classic.ScaledSVR"),
    "mlp.regressor": Stored(f"{_LEARNERS}.classic.ScaledMLP"),
    "boosting.regressor": Stored(f"{_LEARNERS}.classic.ScaledBoosting"),
    "softmax.classifier": Stored(f"{_LINEAR}.SoftmaxRegression"),
    "logistic_cd.classifier": Stored(f"{_LINEAR}.CoordinateDescentLogistic"),
    "logistic_gd.classifier": Stored(f"{_LINEAR}.GradientDescentLogistic"),
    "logistic_polynomial.classifier": Stored(f"{_LINEAR}.PolynomialLogistic"),
    "logistic_gaussian.classifier": Stored(f"{_LINEAR}.GaussianLogistic"),
    "rlr.classifier": Stored("rlr.models.paper.classifier.RLRClassifier"),
    "rlr_energy.classifier": Stored(f"{_ENERGY}.classifier.EnergyRLRClassifier"),
    "rlr_energy.regressor": Stored(f"{_ENERGY}.regressor.EnergyRLRRegressor"),
    "energy.tweedie_loss": Stored(f"{_ENERGY}.solver.losses.Tweedie"),
    "energy.soft_log": Stored(f"{_ENERGY}.full.fit.SoftLog"),
    "energy.columns": Stored(f"{_ENERGY}.columns.Columns"),
    "energy.expansion": Stored(f"{_ENERGY}.kernel.basis.Expansion"),
    "energy.gaussians": Stored(f"{_ENERGY}.kernel.basis.Gaussians"),
    "energy.axis": Stored(f"{_TERMS}.bases.axes.Axis"),
    "energy.term_model": Stored(
        f"{_TERMS}.model.TermModel",
        migrations=(renaming(reasons="explanation"), adding(repeats=None)),
    ),
    "energy.member": Stored(f"{_TERMS}.model.Member", migrations=(adding(loss=None),)),
    "energy.explanation": Stored(f"{_TERMS}.model.Explanation", was=f"{_TERMS}.model.Reasons"),
    "energy.fading": Stored(f"{_TERMS}.model.Fading"),
    "energy.scale": Stored(f"{_TERMS}.scale.Scale", migrations=(renaming(bends="is_asinh"),)),
    "energy.function": Stored(f"{_ENERGY}.solver.design.Function", was=f"{_TERMS}.shapes.Function"),
    "energy.curve": Stored(f"{_TERMS}.shapes.Curve"),
    "energy.surface": Stored(f"{_TERMS}.shapes.Surface"),
    "energy.kernel": Stored(f"{_TERMS}.shapes.Kernel"),
    "energy.repeats": Stored(f"{_TERMS}.repeats.Repeats"),
    "energy.logistic_loss": Stored(f"{_ENERGY}.solver.losses.Logistic"),
    "energy.mislabelled_loss": Stored(f"{_ENERGY}.solver.mislabelled.Mislabelled"),
    "energy.squared_loss": Stored(f"{_ENERGY}.solver.losses.Squared"),
    "energy.full_kernel": Stored(
        f"{_ENERGY}.full.fit.FullKernel", migrations=(adding(curves=None),)
    ),
    "energy.calibration": Stored(f"{_ENERGY}.full.fit.Calibration"),
    "energy.cells": Stored(f"{_ENERGY}.full.cells.Cells"),
    "energy.tree": Stored(f"{_ENERGY}.full.cells.Tree"),
    "energy.combinations": Stored(f"{_ENERGY}.full.coordinates.Combinations"),
    "energy.metric": Stored(f"{_ENERGY}.full.metric.Metric"),
}
_PUBLIC = {
    "rlr.classifier": "rlr.RLRClassifier",
    "rlr_energy.classifier": "rlr.EnergyRLRClassifier",
    "rlr_energy.regressor": "rlr.EnergyRLRRegressor",
}


def tag_of(path: str) -> str | None:
    """Return the tag of the class that has this import path, or had it in an older file."""
    if not path.startswith("rlr."):
        return None
    path = path.replace("rlr.models._linear.", "rlr.models.linear.")  # In run folders of format 1.
    return next((tag for tag, stored in TAGS.items() if path in (stored.path, stored.was)), None)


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
