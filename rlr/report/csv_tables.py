"""The unrounded tables of a report. No timing belongs here: they are the same on every run."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields

import pandas as pd

from rlr.analysis.comparison import Comparison, Pair
from rlr.analysis.findings import Findings
from rlr.analysis.ranks import Friedman
from rlr.report.sections.leaderboard import board_name


def run_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    leading = findings.leaderboards[0]
    comparisons = list(findings.comparisons.values())
    tables = {c.metric.name: by_dataset(c.scores) for c in comparisons}
    if leading.comparison not in comparisons:
        comparisons.append(leading.comparison)
    tables |= ranking_tables(comparisons)
    tables |= {board_name(b, leading): b.table.reset_index() for b in findings.leaderboards}
    tables |= {f"{name}_optimism": by_dataset(table) for name, table in findings.optimism.items()}
    optional = {
        "trivial": findings.trivial,
        "trials": findings.trials,
        "learning_curves": findings.learning_curves,
    }
    tables |= {name: table for name, table in optional.items() if not table.empty}
    tables |= findings.diagnostics.tables
    reported = findings.comparisons
    datasets = [
        {
            "dataset": name,
            **record.model_dump(
                include={"rows", "numeric_features", "categorical_features", "missing_cells"}
            ),
            "classes": len(record.classes),
            "positive": record.positive or "",
        }
        for name, record in findings.run.manifest.datasets.items()
    ]
    return tables | {
        "intervals": _stacked({name: findings.intervals[name] for name in reported}).drop(
            columns="sd"
        ),
        "differences": _stacked({name: findings.differences[name] for name in reported}),
        "parameters": findings.parameters,
        "datasets": pd.DataFrame(datasets),
    }


def ranking_tables(comparisons: Sequence[Comparison]) -> dict[str, pd.DataFrame]:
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
    return {
        "ranks": pd.DataFrame(ranks),
        "friedman": pd.DataFrame(
            tests,
            columns=["metric", "datasets", "models", *_names(Friedman), "critical_difference"],
        ),
        "pairs": pd.DataFrame(pairs, columns=["metric", *_names(Pair)]).drop(columns="direction"),
    }


def by_dataset(table: pd.DataFrame, label: str = "dataset") -> pd.DataFrame:
    # A model may be named "dataset" too.
    return table.rename_axis(index=label, columns=None).reset_index(allow_duplicates=True)


def _names(record: type) -> list[str]:
    return [field.name for field in fields(record)]


def _stacked(by_metric: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    filled = {name: table for name, table in by_metric.items() if len(table)}
    stacked = pd.concat(filled or by_metric, names=["metric"]).reset_index("metric")
    return stacked.infer_objects()
