"""Our scores beside printed ones."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Bold, TableBlock
from rlr.render.numbers import Digits, digits, title
from rlr.render.tables import model_table
from rlr.stats.ranks import TIE
from rlr.topics.shared.findings import Findings

_COLUMNS = ["metric", "dataset", "model", "ours", "printed", "difference", "verdict"]
_MOST_NAMED = 6


def against_published(findings: Findings) -> pd.DataFrame:
    """Return one row per dataset for each model and metric that has printed figures.

    Values are fractions. A score matches if rounding or cutting its digits gives the printed one.
    Otherwise it is near, if it is within one unit of the last printed digit.
    """
    manifest = findings.manifest
    printed = {(f.metric, f.dataset, f.model): f for f in manifest.published}
    rows = []
    for metric in manifest.metrics:
        models = {model for name, _, model in printed if name == metric.name}
        scores = findings.comparisons[metric.name].scores
        for dataset, model in product(scores.index, scores.columns):
            ours = scores.loc[dataset, model]
            if model not in models:
                continue
            row = {"metric": metric.name, "dataset": dataset, "model": model, "ours": ours}
            if figure := printed.get((metric.name, dataset, model)):
                scale = 100 if figure.percent else 1
                value, unit = round(figure.value / scale, 12), 10.0**-figure.decimals / scale
                row |= {"printed": value, "difference": ours - value}
                rows.append(row | {"verdict": _verdict(ours, value, unit)})
            else:
                rows.append(row | {"verdict": "not printed"})
    return pd.DataFrame(rows, columns=_COLUMNS)


def _verdict(ours: float, printed: float, unit: float) -> str:
    if pd.isna(difference := ours - printed):
        return "no result"
    # Cutting digits moves a figure towards zero, by less than a unit.
    is_cut = ours * printed >= 0 and 0 <= abs(ours) - abs(printed) < unit - TIE
    if is_cut or abs(difference) <= unit / 2 + TIE:
        return "matches"
    if abs(difference) <= unit + TIE:
        return "near"
    return "higher" if difference > 0 else "lower"


def match_counts(published: pd.DataFrame) -> dict[str, str]:
    """Count each model's matches, the model with the largest share first."""
    printed = published.dropna(subset="printed")
    counts = (printed["verdict"] == "matches").groupby(printed["model"], sort=False)
    found = counts.agg(["sum", "size", "mean"]).sort_values("mean", ascending=False, kind="stable")
    return {model: f"{matches} of {size}" for model, matches, size, _ in found.itertuples()}


def what_reproduces(published: pd.DataFrame) -> str:
    if published.empty:
        return ""
    counts = [f"{count} for {model}" for model, count in match_counts(published).items()]
    near = int((published["verdict"] == "near").sum())
    return (
        f"Of the paper's published scores, this run reproduces {listed(counts, _MOST_NAMED)}. "
        "That means that our score, rounded or truncated, has the same digits."
        + f" Another {near} {'is' if near == 1 else 'are'} off by at most 1 in the last digit."
        * bool(near)
    )


def published_tables(findings: Findings, published: pd.DataFrame) -> Iterator[TableBlock]:
    for name, rows in published.groupby("metric", sort=False):
        metric = findings.metrics[name]
        figure = next(f for f in findings.manifest.published if f.metric == name)
        decimals = max(0, figure.decimals + 2 * (figure.percent - metric.in_percent))
        printed, cells = Digits(decimals, metric.in_percent), {}
        for row in rows.itertuples():
            text = f"{digits(metric, row.ours)(row.ours)} / {printed(row.printed)} {row.verdict}"
            cells[row.dataset, row.model] = Bold(text) if row.verdict == "matches" else text
        caption = (
            f"{title(metric)}: ours / printed, and whether ours matches, is near, is higher or is "
            "lower. A match, in bold, gives the printed score when it is rounded or truncated. "
            "Near is no match, but within one unit of the last printed digit."
        )
        yield model_table(f"published_{name}", caption, "Dataset", cells, has_words=True)
