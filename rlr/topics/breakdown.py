"""Mean ranks on the smaller and the larger datasets, the narrower and the wider, and so on."""

from collections.abc import Callable, Iterator

import pandas as pd

from rlr.render.document import Block
from rlr.render.numbers import TWO_DECIMALS, count, percent
from rlr.render.tables import model_table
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
        shown = {("All", model): TWO_DECIMALS(rank) for model, rank in comparison.ranks.items()}
        for row in self.table.itertuples():
            noun, show = _HEADINGS[row.by]
            ends = "–".join(dict.fromkeys(map(show, (row.least, row.most))))
            shown[f"{noun} {ends} ({row.datasets})", row.model] = TWO_DECIMALS(row.mean_rank)
        caption = (
            f"Mean rank on {comparison.metric.label}, with the datasets cut as nearly in half as "
            "their rows, features or share of categorical features allow. Their number is in "
            "brackets. Nothing here is tested, and a half is noisier than the whole."
        )
        yield model_table("rank_breakdown", caption, "Datasets", shown, models_as_rows=True)


def _traits(record: DatasetRecord) -> dict[str, float]:
    features = record.numeric_features + record.categorical_features
    values = record.rows, features, record.categorical_features / features
    return dict(zip(_HEADINGS, values, strict=True))


def _halves(values: pd.Series) -> list[pd.Series]:
    """Cut nearest to the middle, keeping equal values together. If that leaves too few, do not."""
    cut = min(sorted(values), key=lambda value: abs((values <= value).sum() - len(values) / 2))
    halves = [values[values <= cut], values[values > cut]]
    return halves if min(map(len, halves)) >= _LEAST_DATASETS else []
