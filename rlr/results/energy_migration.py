"""Energy RLR as the releases 758e92a and b56c69e saved it, turned into today's fitted model.

Those files hold two dozen classes that are gone. Each is loaded as an `OldPart`, and is told from
the others by its attributes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rlr.models.energy.columns import Columns
from rlr.models.energy.fit import merged
from rlr.models.energy.functions import (
    Cell,
    Curve,
    Kernel,
    Nodes,
    Process,
    Surface,
    Unsaved,
    embed,
    locate,
)
from rlr.models.energy.given_kernel import straight_coordinates
from rlr.models.energy.model import (
    Average,
    Combinations,
    Explanation,
    LabelNoise,
    Repeats,
    Sinh,
    SoftLog,
    Summand,
)
from rlr.models.energy.process.fit import calibrating
from rlr.models.energy.scale import Scale
from rlr.models.energy.terms.axes import Axis

State = dict[str, Any]
_GONE = (
    "c_",
    "lam_",
    "n_centers_",
    "feature_scales_",
    "search_results_",
    "_expansions",
    "_log_mean",
)


class OldPart:
    """The attributes of an object whose class is gone."""

    def __getattr__(self, name: str) -> Any:
        """An attribute that a later release added reads as None."""
        if name.startswith("__"):
            raise AttributeError(name)
        return None


def _migrated(state: State) -> State:
    """Return an estimator's attributes in today's form."""
    new = {name: value for name, value in state.items() if name not in _GONE}
    new = {"monotone": None} | new | {"weights_are_counts": state.get("weights_are_counts") is True}
    if "classes_" not in state:
        new = {"loss": "squared_error", "_has_exposure": False} | new
    if "_model" not in state:  # It was never fitted.
        return new
    new["_held_out"] = Unsaved()
    if (old := state["_model"]) is None:
        d = state["n_features_in_"]
        names = list(state.get("feature_names_in_", [f"x{j}" for j in range(d)]))
        new |= {"_columns": Columns(names, [None] * d, {}), "_explanation": Explanation()}
        return new | {"_model": _of_expansions(state["_expansions"])}

    axes = [Axis(axis.nodes, axis.is_category, axis.mass) for axis in old.axes]
    link = (
        "logit" if "classes_" in state else "identity" if new["loss"] == "squared_error" else "log"
    )
    model, told = _of_members(old, axes, link), old.explanation or old.reasons
    curves = [Curve(j, effect) for j, effect in enumerate(told.effects)]
    pairs = [Surface(s.features, s.places, s.shape, table) for s, table in told.pairs]
    return new | {
        "_model": model.shifted(state["_log_mean"]) if link == "log" else model,
        "_explanation": Explanation(curves, told.errors, [axis.seen for axis in axes], pairs),
    }


def _of_members(old: Any, axes: list[Axis], link: str) -> Average:
    """758e92a also faded u to a constant beyond the training range, and that is left out.

    It turned a rising risk round.
    """
    summands, constant, combinations = [], old.constant, None
    for member in old.members:
        if cells := member.function.cells:
            parts, found = _of_process(member.function), cells.metric.combinations
            if found.axes:
                scores = list(map(Curve, found.features, found.scores))
                grids = [Nodes(axis.nodes, is_category=False) for axis in found.axes]
                combinations = Combinations(scores, found.weights, grids)
        else:
            floors = member.loss and member.loss.floors
            parts = [
                replace(
                    _of_function(member.function),
                    link=None if floors is None else LabelNoise(floors),
                )
            ]
        was = member.scale
        limits = (limit * was.deviation + was.mean for limit in was.limits)
        sinh = Sinh(*limits) if was.is_asinh or was.bends else None
        scale = Scale(was.origin, was.unit, was.mean, was.deviation, sinh)
        summands += [replace(s, factor=member.factor * s.factor) for s in map(scale.undone, parts)]
        constant = constant + member.factor * scale.origin
    repeats = None
    if was := old.repeats:
        varying = [j for j, axis in enumerate(axes) if axis.varies]
        repeats = Repeats(varying, was.keys, was.means, was.shares, link)
    grids = [Nodes(axis.nodes, axis.is_category) for axis in axes]
    return Average(grids, merged(summands, constant), combinations=combinations, repeats=repeats)


def _of_function(function: Any) -> Summand:
    terms: list[Any] = []
    for shape, table in function.terms:
        if shape.places:
            terms.append(Surface(shape.features, shape.places, shape.shape, table))
        elif shape.tables:
            stretch = np.sqrt(shape.c / 2)
            coordinates = list(map(Curve, shape.features, (stretch * t for t in shape.tables)))
            terms.append(Kernel(coordinates, stretch * shape.centres, table))
        else:
            terms.append(Curve(shape.feature, table))
    return Summand(terms, function.intercept)


def _of_process(old: Any) -> list[Summand]:
    was, metric, tree, cells = old.cells, old.cells.metric, old.cells.tree, []
    width = sum(table.shape[1] for table in metric.tables)
    for leaf, (rows, table) in enumerate(zip(was.members, was.alphas, strict=True)):
        directions, offsets, node = [], [], len(tree.bands) + leaf
        while node:  # Node i had the lower child 2i + 1 and the upper child 2i + 2.
            node, is_upper = divmod(node - 1, 2)
            start, end = tree.bands[node][:: 1 if is_upper else -1]
            directions.append(tree.directions[node] / (end - start))
            offsets.append(-start / (end - start))
        cells.append(Cell(rows, table, np.reshape(directions, (-1, width)), np.array(offsets)))
    centres, found = was.centres, metric.combinations
    if found.axes:
        values = embed(list(map(Curve, found.features, found.scores)), centres) @ found.weights
        added = locate([Nodes(axis.nodes, is_category=False) for axis in found.axes], values)
        centres = np.hstack([centres, added.astype(np.float32)])
    process = Process(
        list(map(Curve, metric.features, metric.tables)), metric.power, centres, cells
    )
    curves = _of_function(old.curves).terms if old.curves else []
    if not old.calibration:
        return [Summand([process, *curves], was.mean)]
    link, constant = SoftLog(np.array([old.calibration.s or 1.0]), floor=-3.0), 0 * was.mean
    if old.calibration.shares is not None:
        link, constant = calibrating(old.calibration.shares, old.calibration.parameters)
    return [Summand([process], was.mean, link), Summand(curves, constant)]


def _of_expansions(expansions: list[Any]) -> Average:
    """Each was a set of Gaussians on the features as given, times scales of its own."""
    scales = np.array([e.gaussians.scales * np.sqrt(e.gaussians.c / 2) for e in expansions])
    least = np.where(scales > 0, scales, np.inf).min(axis=0)
    least[np.isinf(least)] = 0
    grids, plain = straight_coordinates(np.vstack([e.gaussians.centres for e in expansions]), least)
    kernels: list[Any] = []
    for expansion, own in zip(expansions, scales, strict=True):
        curves = [
            Curve(c.feature, c.table * own[c.feature] / (least[c.feature] or 1)) for c in plain
        ]
        centres = embed(curves, locate(grids, expansion.gaussians.centres))
        kernels.append(Kernel(curves, centres, expansion.w))
    return Average(grids, [Summand(kernels, np.sum([e.b for e in expansions], axis=0))])


ENERGY_MIGRATIONS: dict[str, tuple[Callable[[State], State], ...]] = {
    "rlr_energy.classifier": (_migrated,),
    "rlr_energy.regressor": (_migrated,),
    "energy.columns": (lambda state: {"words": {}} | state,),
}
