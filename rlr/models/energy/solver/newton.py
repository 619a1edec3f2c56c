"""Newton's method on Σᵢ aᵢ loss(yᵢ, offsetᵢ + zᵢᵀw) + Σⱼ wⱼ²/(2τⱼ), and its leave-one-out.

Steps alternate with updates of the prior variances τ, which raise the evidence (the marginal
likelihood). `edf` is each coefficient's effective degrees of freedom, γ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Index
from rlr.models.energy.solver.design import Dense, Design, Streamed
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.posterior import Curvature, Posterior, curvature_of
from rlr.models.energy.solver.prior import Prior
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Stopping:
    """Stop after min_iter steps or more, once one promises less than tol times the energy."""

    max_iter: int
    tol: float = np.inf
    min_iter: int = 1


@dataclass(frozen=True)
class Solution:
    """Coefficients w, p × K, with the values u and their leave-one-out form, n × K."""

    w: Array
    u: Array
    held_out: Array
    prior: Prior
    loss: Loss
    posteriors: list[Posterior]
    grams: list[Curvature]
    n_iter: int
    converged: bool


def solve(
    design: Design,
    problem: FitProblem,
    prior: Prior,
    w: Array,
    stop: Stopping,
    grams: Sequence[Curvature] = (),
) -> Solution:
    """Start from w, and update the variances after each factorisation but the last.

    `grams` are each class's ZᵀCZ from an earlier fit of Z's first columns, to be extended.
    """
    y, a, loss = problem.y, problem.weights[:, None], problem.loss
    hessian = _Hessian(design, problem, min(const.STALE_CURVATURE, stop.tol**0.5), grams)
    u = problem.offset + design.times(w)
    training_loss = problem.total_loss(u)
    for n_iter in range(1, stop.max_iter + 1):
        tau = prior.variances
        hessian.factorise(a * design.curvature(loss, y, u), tau, n_iter)
        promised = 0.0
        # Where Z is in memory, a second step on the same factorisation costs little.
        for _ in range(2 if hessian.drawn is design else 1):
            gradient = design.gather(a * loss.derivatives(y, u)[0]) + w / tau
            step = hessian.step(gradient, tau, loss, u)
            move, slope = (step, design.times(step)), float(np.vdot(gradient, step))
            w, u, energy = _line_search(replace(problem, loss=loss), tau, (w, u), move, slope)
            promised -= slope / 2
        previous_loss, training_loss = training_loss, problem.total_loss(u)
        settled = prior.is_fixed or training_loss > (1 - const.WORTHWHILE_GAIN) * previous_loss
        converged = settled and promised <= stop.tol * max(energy, 1e-6 * a.sum())
        if n_iter == stop.max_iter or (converged and n_iter >= stop.min_iter):
            break
        edf = _edf(hessian.posteriors)
        prior, loss = prior.updated(w, edf), loss.updated(y, u, problem.weights, edf.sum())

    # Only the scored rows are left out. The rest keep their fitted values. Each class moves as
    # if the others stayed, which errs on the side of caution.
    held_out, sample = u.copy(), slice(problem.n_scored)
    if problem.n_scored:
        Z = design.rows(sample).Z
        pairs = zip(hessian.posteriors, hessian.curvatures().T, strict=True)
        h = np.column_stack(
            problem.threads.map(lambda pair: pair[0].sketched_variances(Z, pair[1]), pairs)
        )
        slopes = a[sample] * loss.derivatives(y[sample], u[sample])[0]
        shift = left_out_shift(slopes, hessian.curvatures(), h, problem.left_out[sample])
        held_out[sample] += np.clip(shift, -loss.max_shift, loss.max_shift)
    return Solution(
        w,
        u,
        held_out,
        prior,
        loss,
        hessian.posteriors,
        [hessian.grams[k] for k in range(y.shape[1])],
        n_iter,
        converged,
    )


def refit(design: Streamed, problem: FitProblem, start: Solution) -> Solution:
    """Carry a sample's solution over to a long table."""
    if len(problem.y) > const.THINNED_ABOVE:
        rows = slice(None, None, const.THINNING)
        x, emphasis = np.asfortranarray(design.x[rows]), design.emphasis[rows]
        thinned = replace(problem.rows(rows), n_scored=0)
        start = refit(replace(design, x=x, emphasis=emphasis), thinned, start)
    stop = Stopping(const.REFIT_STEPS, const.REFIT_TOL)
    return solve(design, replace(problem, loss=start.loss), start.prior, start.w, stop)


def without_folds(
    design: Dense, problem: FitProblem, whole: Solution
) -> Iterator[tuple[Index, Index, Array]]:
    """Yield each fold's training rows, its tested rows, and w for the training rows alone.

    That takes one more factorisation at the same variances, and is exact for a squared loss.
    """
    prior = replace(whole.prior, is_fixed=True)
    for train, test in problem.folds():
        part = replace(problem.rows(train), loss=whole.loss, n_scored=0)
        yield train, test, solve(design.rows(train), part, prior, whole.w, Stopping(1)).w


def left_out_shift(slopes: Array, curvatures: Array, variances: Array, left_out: Array) -> Array:
    """Return how far each row's u moves, by one Newton step, once a share of it is left out.

    The slopes and curvatures are weighted, and the variances are u's under the posterior that
    those curvatures made. It is exact for a squared loss.
    """
    h = variances * left_out[:, None]
    return slopes * h / np.maximum(1 - curvatures * h, 1e-6)


class _Hessian:
    """Each class's ZᵀCZ, reused while its curvatures C stay nearly proportional, and factorised."""

    drawn: Dense
    posteriors: list[Posterior]

    def __init__(
        self, design: Design, problem: FitProblem, stale_at: float, earlier: Sequence[Curvature]
    ) -> None:
        self.design, self.problem, self.stale_at = design, problem, stale_at
        self.earlier, self.grams = earlier, dict[int, Curvature]()
        # The shares of the curvature when each ZᵀCZ was made, and the sample's weights in it.
        self.at = np.zeros(problem.y.shape)
        self.used = np.zeros(problem.y[: problem.n_scored].shape)

    def factorise(self, curvatures: Array, tau: Array, n_iter: int) -> None:
        self.totals, threads = curvatures.sum(axis=0), self.problem.threads
        shares = curvatures / self.totals
        stale = np.abs(shares - self.at).sum(axis=0) > self.stale_at
        stale |= n_iter % const.STEPS_PER_HESSIAN == 1
        if stale.any():
            effort = 1 if n_iter <= const.STEPS_PER_HESSIAN else 4
            self.drawn, self.rows, self.chance = self.design.draw(shares, effort)

        omits_flat = self.problem.loss.link != "log"

        def of_class(k: int) -> Posterior:
            if stale[k]:
                self.at[:, k] = shares[:, k]
                drawn, old = shares[self.rows, k] / self.chance, self._reusable(k, n_iter)
                if old and np.abs(drawn - old.weights).sum() <= self.stale_at:
                    self.grams[k] = old.extended(self.drawn.Z)
                    self.at[:, k] = drawn = old.weights
                else:
                    self.grams[k] = curvature_of(self.drawn.Z, drawn, threads, omits_flat)
                self.used[:, k] = np.bincount(self.rows, drawn, len(shares))[: len(self.used)]
            return self.grams[k].posterior(tau[:, k], self.totals[k])

        self.posteriors = threads.map(of_class, range(len(stale)))

    def _reusable(self, k: int, n_iter: int) -> Curvature | None:
        """Return the earlier ZᵀCZ if it has this precision, and is most of the one wanted."""
        if not self.earlier or n_iter > 1 or (old := self.earlier[k]).by_rows:
            return None
        Z = self.drawn.Z
        return old if old.matrix.dtype == Z.dtype and 2 * len(old.matrix) > Z.shape[1] else None

    def curvatures(self) -> Array:
        """Return the sample's curvatures as factorised. High leverage would magnify a mismatch."""
        return self.used * self.totals

    def step(self, gradient: Array, tau: Array, loss: Loss, u: Array) -> Array:
        """Return −H⁻¹ gradient, p × K.

        A softmax couples the classes, and its whole Hessian would cost K² times one class's. So
        each class's own block preconditions conjugate gradients, which need only products with Z.
        """

        def by_class(residual: Array) -> Array:
            pairs = zip(self.posteriors, residual.T, strict=True)
            return np.column_stack([posterior.times(column) for posterior, column in pairs])

        if len(self.posteriors) == 1:
            return -by_class(gradient)

        def precondition(residual: Array) -> Array:
            # A shift common to all classes changes no probability, so its curvature is the prior's.
            return by_class(residual) + (residual.sum(axis=1) / (1 / tau).sum(axis=1))[:, None]

        p, curvatures = (
            loss.mean(u[self.rows]),
            loss.derivatives(self.problem.y[self.rows], u[self.rows])[1],
        )
        # This is 1 but where a loss doubts a row's label.
        trust = curvatures.sum(axis=1) / np.maximum(p * (1 - p), const.TINY).sum(axis=1)
        weights = (trust * self.problem.weights[self.rows] / self.chance)[:, None]
        step, residual = np.zeros(gradient.shape), -gradient
        direction = precondition(residual)
        first = size = np.vdot(residual, direction)
        for _ in range(const.CG_ROUNDS):
            if size <= const.CG_RESIDUAL * first:
                break
            change = self.drawn.times(direction)
            change = weights * p * (change - np.einsum("ik,ik->i", p, change)[:, None])
            hessian_product = self.drawn.gather(change) + direction / tau
            length = size / np.vdot(direction, hessian_product)
            step += length * direction
            residual = residual - length * hessian_product
            solved, last = precondition(residual), size
            size = np.vdot(residual, solved)
            direction = solved + size / last * direction
        return step


def _line_search(
    problem: FitProblem,
    tau: NDArray,
    start: tuple[Array, Array],
    move: tuple[Array, Array],
    slope: float,
) -> tuple[Array, Array, float]:
    """Return w, u and the energy after backtracking along the move, which is (δw, δu)."""

    def energy(w: Array, u: Array) -> float:
        return problem.total_loss(u) + float(np.sum(w**2 / tau)) / 2

    (w, u), (step, change) = start, move
    current = energy(w, u)
    for size in 0.5 ** np.arange(30):
        reached = w + size * step, u + size * change
        if (lower := energy(*reached)) <= current + const.SUFFICIENT_DECREASE * size * slope:
            return *reached, lower
    return w, u, current


def _edf(posteriors: list[Posterior]) -> Array:
    """Return γ, p × K. A softmax ignores a shift common to its K classes, so K count as K − 1."""
    edf = np.column_stack([posterior.edf() for posterior in posteriors])
    return edf if len(posteriors) == 1 else edf * (1 - edf / len(posteriors))
