"""RLR's decision values u to probabilities, by a map that is fitted on held-out values.

The logit is a |u|ᵖ with the sign of u, where the slope a is one number below 0 and another above.
That rises with u and is 0 at 0, so the likeliest class is always the predicted one. The power is
needed since u shrinks by orders of magnitude with the distance from the training rows.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from rlr.models.gaussians import Array

# Of a normal prior on the logarithms of the slopes and the power. It keeps them finite where the
# held-out values separate the classes.
_PRECISION = np.array([0.1, 0.1, 1.0])


def fit_calibration(u: Array, targets: Array) -> Array:
    """Return the two slopes and the power. Both arguments are rows × modelled classes."""
    indicators = np.hstack([1 - targets, targets]) if targets.shape[1] == 1 else targets
    unit = np.sqrt(np.mean(u**2)) if u.any() else 1.0

    def loss(logs: Array) -> float:
        log_likelihood = np.vdot(indicators, _log_probabilities(u / unit, np.exp(logs)))
        return _PRECISION @ logs**2 / 2 - log_likelihood

    # A power above 1 would make it far too sure of any u beyond those that were held out.
    bounds = [(-8, 5), (-8, 5), (-3, 0)]
    below, above, power = np.exp(minimize(loss, np.zeros(3), bounds=bounds).x)
    return np.array([below / unit**power, above / unit**power, power])


def probabilities(u: Array, calibration: Array) -> Array:
    return np.exp(_log_probabilities(u.reshape(len(u), -1), calibration))


def _log_probabilities(u: Array, calibration: Array) -> Array:
    below, above, power = calibration
    logits = np.where(u > 0, above, -below) * np.abs(u) ** power
    return log_softmax(np.hstack([0 * logits, logits]) if u.shape[1] == 1 else logits, axis=1)
