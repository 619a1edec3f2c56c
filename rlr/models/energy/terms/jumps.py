"""Finding where a curve jumps, which a penalty on its squared slope would smear."""

import numpy as np

from rlr.models.energy.functions import Curve, Positions
from rlr.models.energy.solver.design import Basis, gathered
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.terms.axes import Axis
from rlr.models.gaussians import Array


def jump_basis(
    feature: int,
    curve: Basis,
    axis: Axis,
    tau: Array,
    positions: Positions,
    derivatives: tuple[Array, Array],
    least: float,
) -> Basis | None:
    """Return the step function with the greatest score statistic z², if that is over `least`.

    z² = g²/v, where g is the loss's derivative in the step's coefficient, and v is its second
    derivative after adjusting for the curve's basis, of prior variances τ. `derivatives` are the
    loss's first and second in u, n × K.
    """
    slopes, curvatures = (gathered(curve.term, positions, part) for part in derivatives)
    steps = axis.centred(np.tri(len(axis.nodes), k=-1)[:, 1:-2])
    B, scores = curve.term.table, np.zeros(steps.shape[1])
    for slope, h, variances in zip(slopes.T, curvatures.T, tau.T, strict=True):
        overlap = (B.T * h) @ steps
        projection = np.linalg.solve((B.T * h) @ B + np.diag(1 / variances), overlap)
        v = h @ steps**2 - np.sum(overlap * projection, axis=0)
        # The floor keeps a few stray rows from making a jump.
        scores = np.maximum(scores, (slope @ steps) ** 2 / (np.maximum(v, 0) + h.sum() / 2000))
    if scores.max() <= least:
        return None
    return Basis(Curve(feature, steps[:, [scores.argmax()]]), [(Kind.JUMP, 1)])
