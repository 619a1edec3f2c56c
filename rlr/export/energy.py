"""Energy RLR's u. Each function here follows its namesake in `rlr.models.energy`."""

from typing import Any

import numpy as np
from onnx import TensorProto

from rlr.export.graph import (
    Tensor,
    expit,
    hstack,
    interpolate,
    softmax,
    squared_distances,
    take,
    where,
)
from rlr.models.energy import constants as const
from rlr.models.energy import functions
from rlr.models.energy.functions import Curve, Kernel, Lookup, Nodes, Process, Surface
from rlr.models.energy.model import Average, LabelNoise, Repeats, Sinh, SoftLog, Summand


def average(model: Average, values: Tensor) -> Tensor:
    positions = _locate(model.grids, _filled_in(model, values))
    if more := model.combinations:
        added = _locate(more.grids, _embed(more.scores, positions) @ more.weights)
        positions = hstack([positions, added])
    first, *others = (_summand(summand, positions) for summand in model.summands)
    u = sum(others, first)
    return (_repeats(model.repeats, u, positions) if model.repeats else u).clip(*model.limits)


def _filled_in(model: Average, values: Tensor) -> Tensor:
    """A column with no surrogate is its own, and so stays missing."""
    partners, intercepts, slopes = zip(
        *(model.surrogates.get(j, (j, 0, 0)) for j in range(len(model.grids))), strict=True
    )
    is_absent = values.is_nan() | values.is_inf()
    estimates = values.columns(partners) * slopes + intercepts
    return where(is_absent & ~is_absent.columns(partners), estimates, values)


def _locate(grids: list[Nodes], values: Tensor) -> Tensor:
    sizes = np.array([len(grid.nodes) for grid in grids])
    # A category's code is its position, which interpolation between the codes keeps.
    steps = [np.arange(max(size, 1), dtype=float) for size in sizes]
    nodes = [at if grid.is_category else grid.nodes for grid, at in zip(grids, steps, strict=True)]
    found = interpolate(values, nodes, steps)
    return where(values.is_nan(), sizes, where(values.is_inf(), sizes + 1, found))


def _summand(summand: Summand, positions: Tensor) -> Tensor:
    width = len(summand.intercept)
    # Zeros with a row for each row, for a summand that has no term.
    f = positions.columns([0]) * 0 + summand.intercept
    if curves := [term for term in summand.terms if isinstance(term, Curve)]:
        f += _embed(curves, positions) @ np.tile(np.eye(width), (len(curves), 1))
    for term in summand.terms:
        if not isinstance(term, Curve):
            f += _TERMS[type(term)](term, positions)
    if isinstance(summand.link, Sinh):
        grown = f.clip(summand.link.low, summand.link.high).exp()
        f = (grown - 1 / grown) / 2
    elif isinstance(summand.link, LabelNoise):
        floors = summand.link.floors
        p = expit(hstack([-f, f])) if len(floors) == 2 else softmax(f)
        f = _decisions_from((floors + (1 - floors.sum()) * p).log(), len(floors))
    elif summand.link is not None:
        assert isinstance(summand.link, SoftLog)
        f = _soft_log(summand.link, f)
    return summand.factor * f


def _soft_log(link: SoftLog, f: Tensor) -> Tensor:
    classes = len(link.s)
    f = hstack([1 - f, f]) if classes == 2 else f
    z = (f / link.s).maximum(link.floor)
    small = (-z.apply("Abs")).exp()
    # ONNX has no log1p, and 1 + small would round a tiny one away.
    softplus = z.maximum(0) + where(small > 1e-8, (1 + small).log(), small)
    u = link.slope * (link.s * softplus).log() + link.linear * f
    return _decisions_from(u, classes)


def _decisions_from(u: Tensor, classes: int) -> Tensor:
    if classes == 2:
        return u.columns([1]) - u.columns([0])
    return u - u.across("Mean") if classes > 2 else u


def _embed(curves: list[Curve], positions: Tensor) -> Tensor:
    """Read all the curves at once, from one table that has their columns end to end."""
    columns = [column for curve in curves for column in curve.table.astype(np.float64).T]
    at = positions.columns([curve.feature for curve in curves for _ in curve.table.T])
    node = at.floor()
    entry = node + np.cumsum([0, *map(len, columns[:-1])])
    rises = np.concatenate([np.diff(column, append=column[-1]) for column in columns])
    return take(np.concatenate(columns), entry) + take(rises, entry) * (at - node)


def _surface(surface: Surface, positions: Tensor) -> Tensor:
    pairs = zip(surface.features, surface.places, strict=True)
    at = _embed([Curve(feature, places[:, None]) for feature, places in pairs], positions)
    node, outputs = at.floor(), surface.table.shape[1]
    # Each corner's row and column in the grid, with their weights.
    sides = hstack([node, (node + 1).minimum(np.array(surface.shape) - 1)])
    shares = hstack([1 - (at - node), at - node])
    rows, columns = [0, 0, 2, 2], [1, 3, 1, 3]
    cells = sides.columns(rows) * surface.shape[1] + sides.columns(columns)
    weights = shares.columns(rows) * shares.columns(columns)
    corners = np.arange(4).repeat(outputs)
    values = take(surface.table, cells.columns(corners) * outputs + np.tile(range(outputs), 4))
    return (values * weights.columns(corners)) @ np.tile(np.eye(outputs), (4, 1))


def _kernel(kernel: Kernel, positions: Tensor) -> Tensor:
    return _kernel_matrix(_embed(kernel.coordinates, positions), kernel.centres) @ kernel.table


def _process(process: Process, positions: Tensor) -> Tensor:
    x, parts = _embed(process.coordinates, positions), []
    for cell in process.cells:
        centres = functions.embed(process.coordinates, process.centres[cell.rows])
        part = _kernel_matrix(x, centres, process.power) @ cell.table
        for direction, offset in zip(cell.directions, cell.offsets, strict=True):
            part *= (x @ direction[:, None] + offset).clip(0, 1)
        parts.append(part)
    return sum(parts[1:], parts[0])


def _kernel_matrix(x: Tensor, centres: Any, power: float = 1.0) -> Tensor:
    r2 = squared_distances(x, centres)
    r2 = r2 if power == 1 else ((r2 + const.SOFTENING).log() * power).exp()
    return (-r2).maximum(const.LEAST_EXPONENT).exp()


def _lookup(lookup: Lookup, positions: Tensor) -> Tensor:
    at, outputs = _place_among(lookup.keys, positions, lookup.features), lookup.table.shape[1]
    return where(at >= 0, take(lookup.table, at * outputs + np.arange(outputs)), 0)


_TERMS: dict[type, Any] = {Surface: _surface, Kernel: _kernel, Process: _process, Lookup: _lookup}


def _repeats(repeats: Repeats, u: Tensor, positions: Tensor) -> Tensor:
    at, outputs = _place_among(repeats.keys, positions, repeats.features), repeats.means.shape[1]
    share, means = take(repeats.shares, at), take(repeats.means, at * outputs + np.arange(outputs))
    if repeats.link == "logit":
        pooled = (1 - share) * (expit(u) if outputs == 1 else softmax(u)) + share * means
        pooled = pooled.clip(const.TINY, 1 - const.TINY)
        pooled = (pooled / (1 - pooled) if outputs == 1 else pooled).log()
    elif repeats.link == "log":
        pooled = ((1 - share) * u.exp() + share * means).maximum(np.finfo(float).tiny).log()
    else:
        pooled = (1 - share) * u + share * means
    return where(at >= 0, pooled, u)


def _place_among(keys: Any, positions: Tensor, features: list[int]) -> Tensor:
    """Return the place of each row's key, or −1."""
    at = _row_keys(positions, features).apply(
        "LabelEncoder",
        keys_int64s=keys.view(np.int64).tolist(),
        values_int64s=range(len(keys)),
        default_int64=-1,
    )
    return at.cast()


def _row_keys(positions: Tensor, features: list[int]) -> Tensor:
    """The keys are signed here, since runtimes need not multiply unsigned integers."""
    graph, exponents = positions.graph, np.arange(-126, 32)
    single = positions.columns(features).cast(TensorProto.FLOAT).cast()
    # Read as an integer, a float's bits rise linearly from one power of two to the next.
    powers, as_integers = np.append(0, 2.0**exponents), np.append(0, (exponents + 127) * 2.0**23)
    bits = interpolate(single, [powers] * len(features), [as_integers] * len(features))
    factor = graph.constant(np.uint64(0x9E3779B97F4A7C15).view(np.int64), np.int64)
    keys, shift = graph.constant(0, np.int64), graph.constant(29, np.uint64)
    for j in range(len(features)):
        keys = (keys + bits.cast(TensorProto.INT64).columns([j])) * factor
        high = keys.cast(TensorProto.UINT64).apply("BitShift", shift, direction="RIGHT")
        keys = keys.apply("BitwiseXor", high.cast(TensorProto.INT64))
    return keys
