"""Everything that one datasets × models table says about the models."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.stats.paired import bayesian_signed_rank, datasets_needed, holm, signed_ranks, wilcoxon
from rlr.stats.ranks import (
    TIE,
    TIE_DIGITS,
    Friedman,
    complete_part,
    critical_difference,
    friedman,
    mean_ranks,
)
from rlr.stats.units import merits, relative_difference


@dataclass(frozen=True)
class Rules:
    """How models are tested. All but the last are the config's keys of these names."""

    alpha: float
    rope: float
    control: str | None
    seed: int
    # The datasets that have a separate test table, where the paired bootstrap decides.
    bootstrapped: frozenset[str] = frozenset()

    def among(self, models: Collection[str]) -> "Rules":
        """Drop a control that is not one of these models, as happens in a study of mixed tasks."""
        return self if self.control in models else replace(self, control=None)

    def pairs(self, models: list[str]) -> list[tuple[str, str]]:
        """Return the pairs to test: the control with each other model, or else all pairs."""
        if self.control is None:
            return list(combinations(models, 2))
        return [(self.control, other) for other in models if other != self.control]


class Pair(NamedTuple):
    """Two models on the datasets that both have. Wins and losses are the first one's."""

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    # First minus second, in the metric's own direction; a share, for a metric in target units.
    mean_difference: float
    statistic: float
    p: float
    p_holm: float
    # By how much the first is better on each dataset.
    gains: Array


@dataclass(frozen=True, eq=False)
class Comparison:
    metric: Metric
    rules: Rules
    scores: pd.DataFrame
    # The part of `scores` that has no missing values, which the ranks use.
    ranked: pd.DataFrame
    # Best first.
    ranks: pd.Series
    # These need two models and two datasets.
    friedman: Friedman | None
    critical_difference: float | None
    pairs: tuple[Pair, ...]

    @property
    def is_testable(self) -> bool:
        return self.friedman is not None

    @property
    def datasets_needed(self) -> int:
        return datasets_needed(max(1, len(self.pairs)), self.rules.alpha)

    @cached_property
    def posteriors(self) -> list[tuple[float, float, float]]:
        """For each pair, the probabilities that the first is better, equivalent and worse."""
        return [bayesian_signed_rank(p.gains, self.rules.rope, self.rules.seed) for p in self.pairs]

    @cached_property
    def _significant(self) -> dict[tuple[str, str], int]:
        """The side that the signed ranks favour, which the count of wins may not."""
        found = [pair for pair in self.pairs if pair.p_holm <= self.rules.alpha]
        return {(p.first, p.second): int(np.sign(signed_ranks(p.gains).sum())) for p in found}

    @property
    def uses_nemenyi(self) -> bool:
        # For two models it is a rough sign test, which takes four wins of four as significant.
        return self.critical_difference is not None and len(self.ranks) > 2

    @property
    def nemenyi_can_tell(self) -> bool:
        """Tell whether the datasets are enough for any difference in rank to be significant."""
        return self.uses_nemenyi and (self.critical_difference or 0) <= len(self.ranks) - 1

    def by_wilcoxon(self, a: str, b: str) -> int:
        """Return 1 if `a` is significantly better than `b`, -1 if it is worse, else 0."""
        return self._significant.get((a, b), 0) - self._significant.get((b, a), 0)

    def by_nemenyi(self, a: str, b: str) -> int:
        """Return 1 if `a` ranks significantly better than `b`, -1 if worse, else 0."""
        if not self.uses_nemenyi or a not in self.ranks or b not in self.ranks:
            return 0
        lead = self.ranks[b] - self.ranks[a]
        return int(np.sign(lead)) if abs(lead) >= self.critical_difference else 0

    def differ(self, a: str, b: str) -> bool:
        return bool(self.by_wilcoxon(a, b) or self.by_nemenyi(a, b))

    def level_with(self, model: str) -> list[str]:
        """Return the ranked models that have the same mean rank as this one, itself included."""
        return list(self.ranks.index[(self.ranks - self.ranks[model]).abs() <= TIE])

    def place(self, model: str) -> int:
        return 1 + int((self.ranks < self.ranks[model] - TIE).sum())

    def groups(self) -> list[tuple[str, ...]]:
        """Return the longest runs of neighbours in rank of which no two differ."""
        names, runs, end = list(self.ranks.index), [], 0
        for start in range(len(names)):
            stop = max(end, start + 1)
            while stop < len(names) and not any(
                self.differ(n, names[stop]) for n in names[start:stop]
            ):
                stop += 1
            if stop > end and stop - start > 1:
                runs.append(tuple(names[start:stop]))
            end = stop
        return runs


def compare(scores: pd.DataFrame, metric: Metric, rules: Rules) -> Comparison:
    ranked = complete_part(scores)
    merit = merits(ranked, metric)
    by_mean = merit.mean().round(TIE_DIGITS).sort_values(ascending=False, kind="stable").index
    ranks = mean_ranks(merit[by_mean]).sort_values(kind="stable")
    n, k = ranked.shape
    testable = n > 1 and k > 1
    return Comparison(
        metric,
        rules,
        scores,
        ranked,
        ranks,
        friedman(ranks, n) if testable else None,
        critical_difference(k, n, rules.alpha) if testable else None,
        _pairs(scores, [*ranks.index, *scores.columns.drop(ranks.index)], metric, rules),
    )


def _gains(a: Array, b: Array, metric: Metric) -> Array:
    differences = relative_difference(a, b) if metric.in_target_units else a - b
    return metric.sign * differences[~np.isnan(differences)]


def _pairs(
    scores: pd.DataFrame, order: list[str], metric: Metric, rules: Rules
) -> tuple[Pair, ...]:
    columns = dict(zip(scores.columns, scores.to_numpy(float).T, strict=True))
    gains = {(a, b): _gains(columns[a], columns[b], metric) for a, b in rules.pairs(order)}
    gains = {names: gain for names, gain in gains.items() if len(gain) > 1}
    tests = [wilcoxon(gain) for gain in gains.values()]
    adjusted = holm([p for _, p in tests])
    return tuple(
        Pair(
            *names,
            int((gain > TIE).sum()),
            int((abs(gain) <= TIE).sum()),
            int((gain < -TIE).sum()),
            float(metric.sign * gain.mean()),
            *test,
            float(p_holm),
            gain,
        )
        for (names, gain), test, p_holm in zip(gains.items(), tests, adjusted, strict=True)
    )
