"""Mean ranks on the smaller and the larger datasets, the narrower and the wider, and so on."""

from collections.abc import Callable, Iterator

import pandas as pd

from rlr.render.document import Block, ModelName, TableBlock
from rlr.render.numbers import TWO_DECIMALS, count, percent
from rlr.render.tables import cells
from rlr.results.manifest import DatasetRecord
from rlr.stats.ranks import mean_ranks
from rlr.stats.units import merits
from rlr.topics.shared.topic import Tables, Topic

# On each side of a cut.
_LEAST_DATASETS = 5
_HEADINGS: dict[str, tuple[str, Callable[[float], str]]] = {
    "rows": ("Rows", count),
    "features": ("Features", count),
    "categorical_share": ("Categorical", percent),
}


class RankBreakdown(Topic):
    title, table_name = "Ranks by kind of dataset", "rank_breakdown"

    def tables(self) -> Tables:
        comparison = self.findings.board.comparison
        merit = merits(comparison.ranked[comparison.ranks.index], comparison.metric)
        traits = pd.DataFrame([_traits(self.manifest.datasets[name]) for name in merit.index])
        rows = [
            (trait, half.min(), half.max(), len(half), model, rank)
            for trait, values in (traits.items() if comparison.is_testable else ())
            for half in _halves(values)
            for model, rank in mean_ranks(merit.iloc[half.index]).items()
        ]
        columns = ["by", "least", "most", "datasets", "model", "mean_rank"]
        return {"rank_breakdown": pd.DataFrame(rows, columns=columns)}

    def blocks(self) -> Iterator[Block]:
        comparison = self.findings.board.comparison
        columns = [("All", comparison.ranks, len(comparison.ranked))]
        for (by, *ends, size), rows in self.table.groupby(list(self.table)[:4], sort=False):
            noun, show = _HEADINGS[by]
            heading = f"{noun} {'–'.join(dict.fromkeys(map(show, ends)))}"
            columns.append((heading, rows["mean_rank"], size))
        headings, ranks, sizes = zip(*columns, strict=True)
        texts = [cells(column, TWO_DECIMALS, -1) for column in ranks]
        yield TableBlock(
            "rank_breakdown",
            f"Mean rank on {comparison.metric.label}, with the datasets cut as nearly in half as "
            "their rows, features or share of categorical features allow. Each column's best is "
            "in bold. Nothing here is tested, and a half is noisier than the whole.",
            ["Model", *headings],
            list(zip(map(ModelName, comparison.ranks.index), *texts, strict=True)),
            [["Datasets", *map(count, sizes)]],
        )


def _traits(record: DatasetRecord) -> dict[str, float]:
    features = record.numeric_features + record.categorical_features
    values = record.rows, features, record.categorical_features / features
    return dict(zip(_HEADINGS, values, strict=True))


def _halves(values: pd.Series) -> list[pd.Series]:
    """Cut nearest to the middle, keeping equal values together. If that leaves too few, do not."""
    cut = min(sorted(values), key=lambda value: abs((values <= value).sum() - len(values) / 2))
    halves = [values[values <= cut], values[values > cut]]
    return halves if min(map(len, halves)) >= _LEAST_DATASETS else []
