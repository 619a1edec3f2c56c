"""Sources of candidates. Each gives them in batches, and is told their scores."""

import math
import random
from collections.abc import Generator
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from rlr.core.learner import Candidate, Learner

# Yields candidates, and is sent their mean validation scores: higher is better, NaN is a failure.
Batches = Generator[list[Candidate], list[float], None]
SCALES = ("linear", "log", "int", "logint")
# TPE draws so many trials at random before it learns from their scores.
_RANDOM_TRIALS = 10


def _grid(learner: Learner, seed: int) -> Batches:
    """The grid's points in the order given, last axis fastest, or a seeded sample of them."""
    axes = learner.grid
    positions: Any = range(learner.grid_size)
    if learner.n_candidates < len(positions):
        # Not ParameterSampler: stored studies were run on the points that this draws.
        positions = sorted(random.Random(seed).sample(positions, learner.n_candidates))
    shape = [len(axis) for axis in axes.values()]
    points = (zip(axes, np.unravel_index(at, shape), strict=True) for at in positions)
    yield [{name: axes[name][at] for name, at in point} for point in points]


def _random(learner: Learner, seed: int) -> Batches:
    """The default setting, then random draws. More trials leave the earlier ones as they were."""
    space = learner.space
    draws = {name: axis if hasattr(axis, "rvs") else _Axis(axis) for name, axis in space.items()}
    candidates: dict[str, Candidate] = {"{}": {}}
    # Repeated draws are skipped. The bound is for a space with fewer points than trials.
    for drawn in ParameterSampler(draws, 20 * learner.n_candidates, random_state=seed):
        if len(candidates) == learner.n_candidates:
            break
        candidate = {name: drawn[name] for name in space}
        candidates.setdefault(repr(candidate), candidate)
    yield list(candidates.values())


def _tree_parzen(learner: Learner, seed: int) -> Batches:
    """The default setting, then Optuna's TPE. The same scores lead to the same trials."""
    import optuna

    axes = {name: _Axis(axis) for name, axis in learner.space.items()}
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    yield [{}]
    left, count = learner.n_candidates - 1, _RANDOM_TRIALS
    while left:
        trials, candidates = [], []
        for _ in range(min(left, count)):
            trials.append(trial := study.ask())
            candidates.append({name: axis.suggest(trial, name) for name, axis in axes.items()})
        for trial, score in zip(trials, (yield candidates), strict=True):
            # As the worst score, a failure steers the search away.
            study.tell(trial, -math.inf if math.isnan(score) else score)
        left, count = left - len(trials), 1


SEARCHES = {"grid": _grid, "random": _random, "tpe": _tree_parzen}


def propose(learner: Learner, seed: int) -> Batches:
    return SEARCHES[learner.search or "grid"](learner, seed)


class _Axis:
    """One parameter of a space: a list to choose from, or {scale: [low, high]}."""

    def __init__(self, axis: Any) -> None:
        self._choices = axis if isinstance(axis, list) else []
        bounds: dict[str, Any] = {"int": (0, len(axis) - 1)} if self._choices else axis
        [(scale, (self._low, self._high))] = bounds.items()
        self._is_log, self._is_whole = scale.startswith("log"), scale.endswith("int")

    def rvs(self, random_state: np.random.RandomState) -> Any:
        low, high, share = self._low, self._high + self._is_whole, random_state.uniform()
        number = low * (high / low) ** share if self._is_log else low + share * (high - low)
        return self._value(number)

    def suggest(self, trial: Any, name: str) -> Any:
        if self._choices:
            return self._choices[trial.suggest_categorical(name, list(range(len(self._choices))))]
        suggest = trial.suggest_int if self._is_whole else trial.suggest_float
        return self._value(suggest(name, self._low, self._high, log=self._is_log))

    def _value(self, number: float) -> Any:
        # Six digits read well in a report, and are the same on every machine.
        value: Any = int(number // 1) if self._is_whole else float(f"{number:.6g}")
        value = min(max(value, self._low), self._high)
        return self._choices[value] if self._choices else value if self._is_whole else float(value)
