"""The unrounded tables of a report. No timing belongs here: they are the same on every run."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields

import pandas as pd

from rlr.analysis.comparison import Comparison, Pair
from rlr.analysis.findings import Findings
from rlr.analysis.ranks import Friedman


def run_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    tables = comparison_tables(list(findings.comparisons.values()))
    tables |= {f"{name}_distance": _by_dataset(table) for name, table in findings.distances.items()}
    tables |= {f"{name}_optimism": _by_dataset(table) for name, table in findings.optimism.items()}
    if findings.grades is not None:
        tables["grades"] = _by_dataset(findings.grades, "grade")
    if not findings.published.empty:
        tables["published"] = findings.published
    datasets = [
        {
            "dataset": name,
            **record.model_dump(
                include={"rows", "numeric_features", "categorical_features", "missing_cells"}
            ),
            "classes": len(record.classes),
            "positive": record.positive or "",
        }
        for name, record in findings.results.manifest.datasets.items()
    ]
    return tables | {
        "intervals": _stacked(findings.intervals),
        "differences": _stacked(findings.differences),
        "parameters": findings.parameters,
        "datasets": pd.DataFrame(datasets),
    }


def comparison_tables(comparisons: Sequence[Comparison]) -> dict[str, pd.DataFrame]:
    """Return the unrounded tables by name."""
    ranks = [
        {"metric": c.metric.name, "model": model, "mean_rank": c.ranks.get(model, float("nan"))}
        for c in comparisons
        for model in c.scores.columns
    ]
    tests = [
        [c.metric.name, *c.ranked.shape, *astuple(c.friedman), c.critical_difference]
        for c in comparisons
        if c.friedman
    ]
    pairs = [[c.metric.name, *astuple(pair)] for c in comparisons for pair in c.pairs]
    return {c.metric.name: _by_dataset(c.scores) for c in comparisons} | {
        "ranks": pd.DataFrame(ranks),
        "friedman": pd.DataFrame(
            tests,
            columns=["metric", "datasets", "models", *_names(Friedman), "critical_difference"],
        ),
        "pairs": pd.DataFrame(pairs, columns=["metric", *_names(Pair)]),
    }


def _by_dataset(table: pd.DataFrame, label: str = "dataset") -> pd.DataFrame:
    # A model may be named "dataset" too.
    return table.rename_axis(index=label, columns=None).reset_index(allow_duplicates=True)


def _names(record: type) -> list[str]:
    return [field.name for field in fields(record)]


def _stacked(by_metric: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(by_metric, names=["metric"]).reset_index("metric")
    return stacked.infer_objects()
