"""The predictions that a task has gathered, and their scores."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rlr.core.learner import Candidate
from rlr.core.prediction import Array, Failure, Finding, Prediction
from rlr.data.dataset import Rows
from rlr.messages.notice import Notice

# Candidates by their position, with weights that sum to 1. Empty if none has a score.
Choice = dict[int, float]


@dataclass(eq=False)
class Outcome:
    """An integer key is a position in `candidates`. Scores hold a value or NaN for each metric."""

    candidates: list[Candidate] = field(default_factory=list)
    # So many came from the search. The default setting follows them if a grid lacks it.
    searched: int = 0
    validation_rows: list[Rows] = field(default_factory=list)
    # One for each inner fold, or else the model's own held-out predictions.
    validation: dict[int, list[Prediction]] = field(default_factory=dict)
    validates_itself: bool = False
    # One for each model of the bag, or else the one refit.
    test: dict[int, list[Prediction]] = field(default_factory=dict)
    inner_scores: dict[int, Array] = field(default_factory=dict)
    test_scores: dict[int, Array] = field(default_factory=dict)
    # For an ensemble of models: the nats by which each one's validation predictions flatter it.
    optimism: dict[int, float] = field(default_factory=dict)
    # By regime and metric.
    choices: dict[tuple[str, str], Choice] = field(default_factory=dict)
    # By metric: why it had no value somewhere.
    reasons: dict[str, str] = field(default_factory=dict)
    errors: dict[int, Failure] = field(default_factory=dict)
    # Why the task as a whole has no result.
    failure: Failure | None = None
    warnings: Counter[Notice] = field(default_factory=Counter)
    seconds: float = 0.0
    # The most that any of its fits needed.
    peak_megabytes: float = np.nan
    # CPU seconds of each candidate's fits in the inner folds.
    inner_cpu: dict[int, float] = field(default_factory=dict)
    reused: bool = True
    out_of_budget: bool = False
    explanation: Sequence[Finding] = ()

    def parameters_without_effect(self) -> list[str]:
        """Name the tuned parameters that were varied on their own and never moved a prediction."""
        if len(self.candidates) < 2:
            return []
        hashes = {
            at: hash(tuple(values.tobytes() for fit in fits for values in fit.outputs.values()))
            for at, fits in (self.validation or self.test).items()
        } | dict.fromkeys(self.errors)
        names = []
        for name in dict.fromkeys(name for candidate in self.candidates for name in candidate):
            # The candidates that differ in this parameter alone.
            alike = defaultdict(list)
            for at in hashes:
                if name in (candidate := self.candidates[at]):
                    alike[repr(candidate | {name: None})].append(hashes[at])
            varied = [set(group) for group in alike.values() if len(group) > 1]
            if varied and all(len(group) == 1 and None not in group for group in varied):
                names.append(name)
        return names

    def table(self, scores: dict[int, Array], metrics: int) -> Array:
        """Return candidates × metrics."""
        nothing = np.full(metrics, np.nan)
        rows = [scores.get(position, nothing) for position in range(len(self.candidates))]
        return np.array(rows).reshape(-1, metrics)
