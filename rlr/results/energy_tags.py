"""The tags of the parts of a fitted Energy RLR. See tags.py."""

_ENERGY, _TERMS = "rlr.models.energy", "rlr.models.energy.terms"
ENERGY_TAGS = {
    "energy.tweedie_loss": f"{_ENERGY}.solver.losses.Tweedie",
    "energy.soft_log": f"{_ENERGY}.full.fit.SoftLog",
    "energy.columns": f"{_ENERGY}.columns.Columns",
    "energy.expansion": f"{_ENERGY}.kernel.basis.Expansion",
    "energy.gaussians": f"{_ENERGY}.kernel.basis.Gaussians",
    "energy.axis": f"{_TERMS}.bases.axes.Axis",
    "energy.term_model": f"{_TERMS}.model.TermModel",
    "energy.member": f"{_TERMS}.model.Member",
    "energy.explanation": f"{_TERMS}.model.Explanation",
    "energy.fading": f"{_TERMS}.model.Fading",
    "energy.scale": f"{_TERMS}.scale.Scale",
    "energy.function": f"{_ENERGY}.solver.design.Function",
    "energy.curve": f"{_TERMS}.shapes.Curve",
    "energy.surface": f"{_TERMS}.shapes.Surface",
    "energy.kernel": f"{_TERMS}.shapes.Kernel",
    "energy.repeats": f"{_TERMS}.repeats.Repeats",
    "energy.logistic_loss": f"{_ENERGY}.solver.losses.Logistic",
    "energy.mislabelled_loss": f"{_ENERGY}.solver.mislabelled.Mislabelled",
    "energy.squared_loss": f"{_ENERGY}.solver.losses.Squared",
    "energy.full_kernel": f"{_ENERGY}.full.fit.FullKernel",
    "energy.calibration": f"{_ENERGY}.full.fit.Calibration",
    "energy.cells": f"{_ENERGY}.full.cells.Cells",
    "energy.tree": f"{_ENERGY}.full.cells.Tree",
    "energy.combinations": f"{_ENERGY}.full.coordinates.Combinations",
    "energy.metric": f"{_ENERGY}.full.metric.Metric",
}
# The paths that format 1 knew them by.
ENERGY_TAGS_BY_OLD_PATH = {
    f"{_TERMS}.model.Reasons": "energy.explanation",
    f"{_TERMS}.shapes.Function": "energy.function",
}
