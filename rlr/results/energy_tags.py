"""The tags of the parts of a fitted Energy RLR. See tags.py."""

_ENERGY, _MIGRATION = "rlr.models.energy", "rlr.results.energy_migration"
_FUNCTIONS = ("Nodes", "Curve", "Surface", "Kernel", "Cell", "Process", "Unsaved")
_LINKS = ("Sinh", "SoftLog", "LabelNoise")
_MODEL = ("Average", "Summand", "Combinations", "Repeats", "Explanation", *_LINKS)
# Classes of earlier releases, whose objects a migration reads.
_RETIRED = (
    *("term_model", "member", "explanation", "fading", "scale", "repeats", "axis", "function"),
    *("curve", "surface", "kernel", "expansion", "gaussians", "full_kernel", "calibration"),
    *("soft_log", "cells", "tree", "combinations", "metric", "logistic_loss", "mislabelled_loss"),
    *("squared_loss", "tweedie_loss"),
)
ENERGY_TAGS = {
    "energy.columns": f"{_ENERGY}.columns.Columns",
    **{f"energy.fitted.{name.lower()}": f"{_ENERGY}.functions.{name}" for name in _FUNCTIONS},
    **{f"energy.fitted.{name.lower()}": f"{_ENERGY}.model.{name}" for name in _MODEL},
    **{f"energy.{name}": f"{_MIGRATION}.OldPart" for name in _RETIRED},
}
# Format 1 named classes by their paths.
_OLD_PATHS = (
    *("kernel.basis.Expansion", "kernel.basis.Gaussians", "terms.bases.axes.Axis"),
    *("terms.model.TermModel", "terms.model.Member", "terms.model.Reasons", "terms.model.Fading"),
    *("terms.shapes.Function", "terms.shapes.Curve", "terms.shapes.Surface", "terms.shapes.Kernel"),
    "terms.scale.Scale",
)
ENERGY_TAGS_BY_OLD_PATH = {f"{_ENERGY}.{path}": "energy.function" for path in _OLD_PATHS}
