"""Everything that one datasets × models table says about the models."""

from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from rlr.analysis.paired import bayesian_signed_rank, datasets_needed, holm, wilcoxon
from rlr.analysis.ranks import (
    TIE,
    TIE_DIGITS,
    Friedman,
    complete_part,
    critical_difference,
    friedman,
    mean_ranks,
)
from rlr.core.metrics import Metric


@dataclass(frozen=True)
class Rules:
    alpha: float
    rope: float
    control: str | None
    seed: int


@dataclass(frozen=True)
class Pair:
    """Two models on the datasets that both have. Wins and `p_better` are the first one's."""

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    # First minus second, in the metric's own direction.
    mean_difference: float
    statistic: float
    p: float
    p_holm: float
    p_better: float
    p_equivalent: float
    p_worse: float


@dataclass(frozen=True, eq=False)
class Comparison:
    metric: Metric
    rules: Rules
    scores: pd.DataFrame
    # The part of `scores` that has no gaps, which the ranks use.
    ranked: pd.DataFrame
    # Best first.
    ranks: pd.Series
    # These need two models and two datasets.
    friedman: Friedman | None
    critical_difference: float | None
    pairs: tuple[Pair, ...]

    @property
    def datasets_needed(self) -> int:
        return datasets_needed(max(1, len(self.pairs)), self.rules.alpha)

    def differ(self, a: str, b: str) -> bool:
        """Tell whether Nemenyi's test or Wilcoxon's separates two ranked models."""
        if (
            self.critical_difference
            and abs(self.ranks[a] - self.ranks[b]) >= self.critical_difference
        ):
            return True
        return any(
            {p.first, p.second} == {a, b} and p.p_holm <= self.rules.alpha for p in self.pairs
        )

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
    merit = metric.sign * ranked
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


def _pairs(
    scores: pd.DataFrame, order: list[str], metric: Metric, rules: Rules
) -> tuple[Pair, ...]:
    if rules.control is None:
        wanted = list(combinations(order, 2))
    else:
        wanted = [(rules.control, other) for other in order if other != rules.control]
    gains = {(a, b): metric.sign * (scores[a] - scores[b]).dropna().to_numpy() for a, b in wanted}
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
            *bayesian_signed_rank(gain, rules.rope, rules.seed),
        )
        for (names, gain), test, p_holm in zip(gains.items(), tests, adjusted, strict=True)
    )
