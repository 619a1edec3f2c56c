"""The kernel alone in order: sample, search, then average the candidates or refit the best."""

from dataclasses import replace
from math import isqrt

import numpy as np

from rlr.models.energy.kernel.basis import Expansion
from rlr.models.energy.kernel.search import (
    LAMS,
    ROUGH,
    Candidate,
    Search,
    centre_ladder,
)
from rlr.models.energy.options import Options, check_n_centres
from rlr.models.energy.solver.design import Streamed
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.newton import Stopping, refit
from rlr.models.energy.solver.rows import TrainingData, distinct_rows
from rlr.models.energy.solver.shares import find_shares
from rlr.models.gaussians import Array

SAMPLE_ROWS = 5000
MAX_AUTO_CENTRES = 1000


def fit_kernel_alone(
    data: TrainingData, loss: Loss, c: float | None, lam: float | None, tol: float, options: Options
) -> tuple[list[Expansion], list[Candidate], Array]:
    """Return the expansions whose sum is u, the candidates, and their shares in it.

    Whichever of c, λ and the number of centres is None is chosen.
    """
    allowed = check_n_centres(options.n_centres, len(data.y), data.y.shape[1])
    rows = distinct_rows(data, SAMPLE_ROWS, options.rng)
    x, y = data.values[rows.index], data.y[rows.index]
    whole, sample = (rows.problem(loss, y, options.threads, n) for n in (None, rows.n_sampled))
    # λ is relative to the total weight, so the same prior needs a larger one on a sample.
    coverage = sample.weights.sum() / whole.weights.sum()
    stopping = Stopping(options.max_iter, tol)
    lams = LAMS if lam is None else [lam / coverage]
    search = Search(x[: rows.n_sampled], sample, lams, ROUGH if rows.is_long else stopping)
    most = min(MAX_AUTO_CENTRES, allowed, rows.n_sampled)
    candidates = search.run(c, [options.n_centres] if options.n_centres else centre_ladder(most))
    best = int(np.argmin([candidate.loss for candidate in candidates]))
    shares = np.eye(len(candidates))[best]

    if rows.is_long:
        leader = candidates[best]
        # The whole table can support more centres than the search on its sample chose.
        count = min(4 * isqrt(len(y)), most)
        if options.n_centres is None and count > leader.basis.width:
            leader = replace(search, lams=[leader.lam]).fit(
                replace(leader.gaussians, centres=x[:count])
            )
        design = Streamed(
            [leader.basis], x, np.ones(len(x)), np.float64, options.threads, options.rng
        )
        candidates[best] = replace(leader, solution=refit(design, whole, leader.solution, stopping))
        candidates = [replace(fit, lam=lam or fit.lam * coverage) for fit in candidates]
    elif c is None:
        held_out = np.array([candidate.solution.held_out for candidate in candidates])
        shares = find_shares(sample, held_out - sample.offset)

    expansions = [candidates[i].expansion(shares[i]) for i in np.flatnonzero(shares)]
    expansions[0] = replace(expansions[0], b=expansions[0].b + whole.offset[0])
    return expansions, candidates, shares / shares.sum()
