"""Random effects of exact values, of one feature or of two together.

A number may be a code, a price on a list or a day, whose effect its neighbours do not share. Two
categories may have an effect for each combination. Curves, pairs and kernels smooth both away.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Index, Lookup, Positions, row_keys
from rlr.models.energy.solver.prior import sums_by
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.terms.levels import random_effects
from rlr.models.gaussians import Array

Key = tuple[int, ...]


def find_value_effects(
    features: list[int], positions: Positions, problem: FitProblem, u: Array, fewest_rows: int
) -> tuple[list[Lookup], Array]:
    """Add effects to the held-out u one at a time, while they lower its loss. Return it too.

    The features come in order of relevance. A value of fewer rows than asked gets no effect.
    """
    codes = _repeated_values(features, positions)
    found: list[Lookup] = []
    failures, scores = 0, _scores(codes, problem, u)
    while scores and len(found) < const.MOST_VALUE_TERMS and failures < const.VALUE_FAILURES:
        key = max(scores, key=scores.__getitem__)
        del scores[key]
        rows = np.flatnonzero(np.bincount(codes[key])[codes[key]] >= fewest_rows)
        keys, own = np.unique(row_keys(positions[rows], list(key)), return_inverse=True)
        effects, _, shift = random_effects(own, len(keys), problem.rows(rows), u[rows])
        moved = u.copy()
        moved[rows] += shift
        if problem.total_loss(u) - problem.total_loss(moved) < const.VALUE_GAIN:
            failures += 1
            continue
        found.append(Lookup(list(key), keys, effects))
        u, scores = moved, _scores({key: codes[key] for key in scores}, problem, moved)
    return found, u


def _repeated_values(features: list[int], positions: Positions) -> dict[Key, Index]:
    """Number the values of each feature, and of each leading pair, where enough of them recur."""
    most = const.DISTINCT_SHARE * len(positions)
    alone = {j: codes for j in features if (codes := pd.factorize(positions[:, j])[0]).max() < most}
    found: dict[Key, Index] = {(j,): codes for j, codes in alone.items()}
    for i, j in combinations(list(alone)[: const.PAIRED_VALUES], 2):
        if (codes := pd.factorize(alone[i] * len(positions) + alone[j])[0]).max() < most:
            found[i, j] = codes
    return found


def _scores(codes: dict[Key, Index], problem: FitProblem, u: Array) -> dict[Key, float]:
    """Return the keys that are worth a fit, with a z-score for rows of one value erring alike.

    It is the sum of the products of such rows' slopes, over its deviation were they independent.
    """
    slopes = problem.weights[:, None] * problem.loss.derivatives(problem.y, u)[0]
    squares = slopes**2 * problem.left_out[:, None]
    powers = np.asfortranarray(np.hstack([slopes, squares, squares**2 * problem.left_out[:, None]]))
    scores = {}
    for key, own in codes.items():
        first, second, fourth = np.hsplit(sums_by(own, powers), 3)
        # Without these weights a few common values would drown the rest.
        weights = 1 / (1 + np.bincount(own) / const.VALUE_ROWS)
        variance = max(2 * np.sum(weights**2 @ (second**2 - fourth)), const.TINY)
        if (z := np.sum(weights @ (first**2 - second)) / variance**0.5) > const.VALUE_SCORE:
            # A feature goes before the pairs that only repeat its effect.
            scores[key] = float(z) - len(key) / 2
    return scores
