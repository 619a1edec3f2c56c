"""Sources of candidates. Each gives them in batches, and is told their scores."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from rlr.core.learner import Candidate, Learner

# Yields candidates, and is sent their mean validation scores: higher is better, NaN is a failure.
Batches = Generator[list[Candidate], list[float], None]


@dataclass(frozen=True)
class Search(ABC):
    learner: Learner
    seed: int

    @property
    def size(self) -> int:
        """The most candidates that it gives."""
        return self.learner.trials or 1

    @abstractmethod
    def batches(self) -> Batches: ...


class Grid(Search):
    """The grid's points in the order given, last axis fastest, or a seeded sample of them."""

    @property
    def size(self) -> int:
        whole = grid_size(self.learner.grid)
        return min(whole, self.learner.sample or whole)

    def batches(self) -> Batches:
        axes = self.learner.grid
        positions: Any = range(grid_size(axes))
        if self.size < len(positions):
            # Not ParameterSampler: stored studies were run on the points that this draws.
            positions = sorted(random.Random(self.seed).sample(positions, self.size))
        shape = [len(axis) for axis in axes.values()]
        points = (zip(axes, np.unravel_index(at, shape), strict=True) for at in positions)
        yield [{name: axes[name][at] for name, at in point} for point in points]


class Random(Search):
    """The default setting, then random draws. More trials leave the earlier ones as they were."""

    def batches(self) -> Batches:
        space = self.learner.space
        draws = {
            name: axis if hasattr(axis, "rvs") else _Axis(axis) for name, axis in space.items()
        }
        candidates: dict[str, Candidate] = {"{}": {}}
        # Repeated draws are skipped. The bound is for a space with fewer points than trials.
        for drawn in ParameterSampler(draws, 20 * self.size, random_state=self.seed):
            if len(candidates) == self.size:
                break
            candidate = {name: drawn[name] for name in space}
            candidates.setdefault(repr(candidate), candidate)
        yield list(candidates.values())


class TreeParzen(Search):
    """The default setting, then Optuna's TPE. The same scores lead to the same trials."""

    _RANDOM_TRIALS = 10

    def batches(self) -> Batches:
        import optuna

        axes = {name: _Axis(axis) for name, axis in self.learner.space.items()}
        sampler = optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=self._RANDOM_TRIALS)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        yield [{}]
        left, count = self.size - 1, self._RANDOM_TRIALS
        while left:
            trials, candidates = [], []
            for _ in range(min(left, count)):
                trials.append(trial := study.ask())
                candidates.append({name: axis.suggest(trial, name) for name, axis in axes.items()})
            for trial, score in zip(trials, (yield candidates), strict=True):
                # As the worst score, a failure steers the search away.
                study.tell(trial, -math.inf if math.isnan(score) else score)
            left, count = left - len(trials), 1


SEARCHES: dict[str, type[Search]] = {"grid": Grid, "random": Random, "tpe": TreeParzen}
SCALES = ("linear", "log", "int", "logint")


def make_search(learner: Learner, seed: int) -> Search:
    return SEARCHES[learner.search or "grid"](learner, seed)


def propose(learner: Learner, seed: int) -> Batches:
    return make_search(learner, seed).batches()


def grid_size(axes: Mapping[str, Any]) -> int:
    return math.prod(map(len, axes.values()))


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
