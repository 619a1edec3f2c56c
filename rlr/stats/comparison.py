"""Everything that one datasets × models table says about the models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.stats.paired import (
    bayesian_signed_rank,
    datasets_needed,
    detectable_shift,
    holm,
    signed_ranks,
    wilcoxon,
)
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
    """How models are tested. The first four are the config's keys of these names."""

    alpha: float
    rope: float
    control: str | None
    seed: int
    # The datasets that have a separate test table, where the paired bootstrap decides.
    bootstrapped: frozenset[str] = frozenset()
    # The user's models, where the others were joined from `baselines`.
    own: tuple[str, ...] = ()
    # For each dataset that is a variant of another's table, that other's name.
    variants: Mapping[str, str] = field(default_factory=dict)

    @property
    def focus(self) -> tuple[str, ...]:
        """The models that the reader came for. They are chosen before any score is seen."""
        return self.own if self.control is None else (self.control,)

    def among(self, models: Collection[str]) -> "Rules":
        """Drop from the focus what is not one of these models, as happens with mixed tasks."""
        control = self.control if self.control in models else None
        return replace(self, control=control, own=tuple(m for m in self.own if m in models))

    def pooled(self, by_dataset: pd.DataFrame) -> pd.DataFrame:
        """Average the rows of one table's variants, which are not independent evidence."""
        if not self.variants:
            return by_dataset
        rows = by_dataset.rename(index=self.variants).groupby(level=0, sort=False)
        return rows.mean().where(rows.count().eq(rows.size(), axis=0))

    def pairs(self, models: list[str]) -> list[tuple[str, str]]:
        """Return the pairs to test: those that begin with a model in focus, or else all."""
        focus = set(self.focus or models)
        pairs = combinations(sorted(models, key=lambda model: model not in focus), 2)
        return [pair for pair in pairs if pair[0] in focus]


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
    # What the ranks use: the part of `scores` with no missing values, and variants pooled.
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
    def only_dataset(self) -> str | None:
        """The dataset whose own folds decide, if the ranks rest on no other."""
        first, *others = [*self.ranked.index] or [None]
        return None if others or first in self.rules.variants.values() else first

    @property
    def datasets_needed(self) -> int:
        return datasets_needed(max(1, len(self.pairs)), self.rules.alpha)

    @property
    def most_shared(self) -> int:
        """The most datasets that any pair was tested on."""
        return max((len(pair.gains) for pair in self.pairs), default=0)

    @property
    def has_too_few_datasets(self) -> bool:
        """Tell whether no pair would be significant, even if one model won on every dataset."""
        return 0 < self.most_shared < self.datasets_needed

    def detectable(self, model: str) -> list[float]:
        """Return, for each of a model's pairs, the true difference that its test should find."""
        alpha = self.rules.alpha / max(1, len(self.pairs))
        gains = [pair.gains for pair in self.pairs if model in (pair.first, pair.second)]
        return [g.std(ddof=1) * detectable_shift(len(g), alpha) for g in gains if np.ptp(g) > TIE]

    @cached_property
    def posteriors(self) -> list[tuple[float, float, float]]:
        """For each pair, the probabilities that the first is better, equivalent and worse."""
        return [bayesian_signed_rank(p.gains, self.rules.rope, self.rules.seed) for p in self.pairs]

    @cached_property
    def _significant(self) -> dict[tuple[str, str], int]:
        """The side that the signed ranks favour, which the count of wins may not."""
        found = [pair for pair in self.pairs if pair.p_holm <= self.rules.alpha]
        return {(p.first, p.second): int(np.sign(signed_ranks(p.gains).sum())) for p in found}

    def outcome(self, a: str, b: str) -> int:
        """Return 1 if `a` is significantly better than `b`, -1 if it is worse, else 0.

        One test decides. Taking whichever of two rejects would err more often than α.
        """
        return self._significant.get((a, b), 0) - self._significant.get((b, a), 0)

    def level_with(self, model: str) -> list[str]:
        """Return the ranked models that have the same mean rank as this one, itself included."""
        return list(self.ranks.index[(self.ranks - self.ranks[model]).abs() <= TIE])

    def place(self, model: str) -> int:
        return 1 + int((self.ranks < self.ranks[model] - TIE).sum())

    def groups(self) -> list[tuple[str, ...]]:
        """Return the longest runs of neighbours in rank of which no two differ.

        A run without a model in focus is left out, since none of its pairs was tested.
        """
        names, runs, end = list(self.ranks.index), [], 0
        for start in range(len(names)):
            stop = max(end, start + 1)
            while stop < len(names) and not any(
                self.outcome(n, names[stop]) for n in names[start:stop]
            ):
                stop += 1
            if stop > end and stop - start > 1:
                runs.append(tuple(names[start:stop]))
            end = stop
        return [run for run in runs if set(run) & set(self.rules.focus or run)]


def compare(scores: pd.DataFrame, metric: Metric, rules: Rules) -> Comparison:
    pooled = rules.pooled(scores)
    ranked = complete_part(pooled)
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
        _pairs(pooled, [*ranks.index, *scores.columns.drop(ranks.index)], metric, rules),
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
