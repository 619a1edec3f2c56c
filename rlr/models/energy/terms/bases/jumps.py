"""Finding where a curve jumps, which a penalty on its squared slope would smear."""

import numpy as np

from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.energy.terms.bases.design import Basis, Kind
from rlr.models.gaussians import Array


def jump_basis(
    curve: Basis,
    axis: Axis,
    tau: Array,
    positions: Positions,
    derivatives: tuple[Array, Array],
    least: float,
) -> Basis | None:
    """Return the step between two nodes of the greatest score z², if that is over `least`.

    z² = g²/v, where g is the loss's slope along the step, and v is the curvature along it that
    the curve's own basis, with its variances τ, cannot take up. The derivatives are n × K.
    """
    slopes, curvatures = (curve.shape.gather(positions, each) for each in derivatives)
    steps = axis.centred(np.tri(len(axis.nodes), k=-1)[:, 1:-2])
    B, scores = curve.transform, np.zeros(steps.shape[1])
    for slope, h, variances in zip(slopes.T, curvatures.T, tau.T, strict=True):
        overlap = (B.T * h) @ steps
        taken = np.linalg.solve((B.T * h) @ B + np.diag(1 / variances), overlap)
        v = h @ steps**2 - np.sum(overlap * taken, axis=0)
        # The floor keeps a few stray rows from making a jump.
        scores = np.maximum(scores, (slope @ steps) ** 2 / (np.maximum(v, 0) + h.sum() / 2000))
    if scores.max() <= least:
        return None
    return Basis(curve.shape, steps[:, [scores.argmax()]], np.zeros(1), [(Kind.JUMP, 1)])
