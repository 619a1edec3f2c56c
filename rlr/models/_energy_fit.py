"""The whole fit in order: sample, search, then blend the candidates or refit the best."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from rlr.models._energy_basis import Expansion
from rlr.models._energy_blend import blend_shares, sharpness
from rlr.models._energy_blocks import minimise_in_blocks
from rlr.models._energy_newton import Stopping
from rlr.models._energy_sample import Sample, Table, draw_sample
from rlr.models._energy_search import (
    ROUGH,
    Candidate,
    best_of,
    centre_ladder,
    fit_candidate,
    search,
)
from rlr.models._gaussians import Array

# The Hessians hold K·m² numbers, and factorising them takes K·m³/3 operations.
MAX_HESSIAN_ENTRIES = 5000**2
MAX_AUTO_CENTRES = 1000


@dataclass(frozen=True)
class Blend:
    """The model u = T Σⱼ sⱼ uⱼ: candidates uⱼ, their shares s, and the sharpness T."""

    candidates: list[Candidate]
    shares: Array
    sharpness: float

    def members(self) -> list[tuple[Candidate, float]]:
        """Return the candidates in use with their shares, the largest share first."""
        order = np.argsort(-self.shares, kind="stable")
        return [(self.candidates[j], self.shares[j]) for j in order if self.shares[j] > 0]

    def terms(self) -> list[Expansion]:
        """Return the expansions whose sum is u."""
        return [member.expansion.times(self.sharpness * share) for member, share in self.members()]


def fit_energy(
    table: Table,
    c: float | None,
    lam: float | None,
    n_centres: int | None,
    stopping: Stopping,
    rng: np.random.RandomState,
) -> Blend:
    """Fit the table, choosing whichever of c, λ and the number of centres is None."""
    allowed = isqrt(MAX_HESSIAN_ENTRIES // len(table.modelled_classes))
    if n_centres is not None and min(n_centres, len(table.rows)) > allowed:
        raise ValueError(
            f"n_centers={n_centres} is over the limit of {allowed} for "
            f'{len(table.class_weights)} classes. Pass a smaller number, or "auto".'
        )
    sample = draw_sample(table, rng)
    most = min(MAX_AUTO_CENTRES, allowed, len(sample.rows))
    counts = centre_ladder(most) if n_centres is None else [n_centres]

    if sample.coverage == 1:
        candidates = search(sample, c, lam, counts, stopping)
        if c is None:
            held_out = np.array([candidate.held_out for candidate in candidates])
            shares = blend_shares(held_out, sample.targets, sample.weights)
        else:
            shares = np.eye(len(candidates))[np.argmin([each.loss for each in candidates])]
        return _calibrated(candidates, shares, sample)

    # The penalty is a prior, worth a fixed number of rows: beside fewer rows it weighs more.
    sample_lam = None if lam is None else lam / sample.coverage
    candidates = search(sample, c, sample_lam, counts, ROUGH)
    count = min(4 * isqrt(len(table.rows)), most)
    leader = best_of(candidates)
    if n_centres is None and count > leader.n_offered:
        grown = replace(leader.basis.gaussians, centres=sample.rows[:count])
        leader = fit_candidate(sample, grown, [leader.lam], ROUGH)
        candidates.append(leader)

    shares = np.array([float(candidate is leader) for candidate in candidates])
    candidates = [replace(each, lam=lam or each.lam * sample.coverage) for each in candidates]
    chosen = int(shares.argmax())
    leader = candidates[chosen]
    v, n_iter, converged = minimise_in_blocks(
        table, leader.basis, leader.lam, leader.v, stopping, rng
    )
    candidates[chosen] = replace(leader, v=v, n_iter=n_iter, converged=converged)
    return _calibrated(candidates, shares, sample)


def _calibrated(candidates: list[Candidate], shares: Array, sample: Sample) -> Blend:
    held_out = np.tensordot(shares, [candidate.held_out for candidate in candidates], 1)
    return Blend(candidates, shares, sharpness(held_out, sample.targets, sample.weights))
