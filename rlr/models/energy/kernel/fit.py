"""The whole fit in order: sample, search, then blend the candidates or refit the best."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from rlr.models.decisions import modelled_classes
from rlr.models.energy.kernel.basis import Expansion
from rlr.models.energy.kernel.blend import blend_shares, inverse_temperature
from rlr.models.energy.kernel.blocks import minimise_in_blocks
from rlr.models.energy.kernel.newton import Stopping
from rlr.models.energy.kernel.sample import LabelledRows, Sample, draw_sample
from rlr.models.energy.kernel.search import (
    ROUGH,
    Candidate,
    best_of,
    centre_ladder,
    fit_candidate,
    search,
)
from rlr.models.gaussians import Array

# The Hessians hold K·m² numbers, and factorising them takes K·m³/3 operations.
MAX_HESSIAN_ENTRIES = 5000**2
MAX_AUTO_CENTRES = 1000


@dataclass(frozen=True)
class Blend:
    """The model u = T Σⱼ sⱼ uⱼ: candidates uⱼ, their shares s, and the inverse temperature T."""

    candidates: list[Candidate]
    shares: Array
    T: float

    def members(self) -> list[tuple[Candidate, float]]:
        """Return the candidates in use with their shares, the least loss first."""
        pairs = zip(self.candidates, self.shares, strict=True)
        return sorted((pair for pair in pairs if pair[1] > 0), key=lambda pair: pair[0].loss)

    def terms(self) -> list[Expansion]:
        """Return the expansions whose sum is u."""
        return [member.expansion.times(self.T * share) for member, share in self.members()]


def check_n_centres(n_centres: int | None, n_rows: int, limit: int, scope: str = "") -> None:
    if n_centres is not None and min(n_centres, n_rows) > limit:
        raise ValueError(
            f"n_centers={n_centres} is over the limit of {limit}{scope}. "
            'Pass a smaller number, or "auto".'
        )


def fit_energy(
    table: LabelledRows,
    c: float | None,
    lam: float | None,
    n_centres: int | None,
    stopping: Stopping,
    rng: np.random.RandomState,
) -> Blend:
    """Fit the table, choosing whichever of c, λ and the number of centres is None."""
    allowed = isqrt(MAX_HESSIAN_ENTRIES // len(modelled_classes(len(table.class_weights))))
    check_n_centres(n_centres, len(table.rows), allowed, f" for {len(table.class_weights)} classes")
    sample = draw_sample(table, rng)
    most = min(MAX_AUTO_CENTRES, allowed, len(sample.rows))
    counts = centre_ladder(most) if n_centres is None else [n_centres]

    if sample.coverage == 1:
        candidates = search(sample, c, lam, counts, stopping)
        return _blend(candidates, sample, only=None if c is None else best_of(candidates))

    # The loss is a mean over rows, so the same prior needs a larger λ on a sample: λ/coverage.
    candidates = search(sample, c, None if lam is None else lam / sample.coverage, counts, ROUGH)
    leader = best_of(candidates)
    # The whole table can support more centres than the search on its sample chose.
    count = min(4 * isqrt(len(table.rows)), most)
    if n_centres is None and count > leader.n_offered:
        grown = replace(leader.basis.gaussians, centres=sample.rows[:count])
        leader = fit_candidate(sample, grown, [leader.lam], ROUGH)

    def for_table(candidate: Candidate) -> Candidate:
        return replace(candidate, lam=lam or candidate.lam * sample.coverage)

    start = for_table(leader)
    v, n_iter, converged = minimise_in_blocks(table, start.basis, start.lam, start.v, stopping, rng)
    final = replace(start, v=v, n_iter=n_iter, converged=converged)
    others = [for_table(candidate) for candidate in candidates if candidate is not leader]
    return _blend([*others, final], sample, only=final)


def _blend(candidates: list[Candidate], sample: Sample, only: Candidate | None) -> Blend:
    """Calibrate the average of the candidates, or `only` one of them."""
    held_out = np.array([candidate.held_out for candidate in candidates])
    if only is None:
        shares = blend_shares(held_out, sample.targets, sample.weights)
    else:
        shares = np.array([float(candidate is only) for candidate in candidates])
    T = inverse_temperature(np.tensordot(shares, held_out, 1), sample.targets, sample.weights)
    return Blend(candidates, shares, T)
