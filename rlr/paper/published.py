"""Our scores beside printed ones."""

import pandas as pd

from rlr.analysis.ranks import TIE
from rlr.results.run import Run

_COLUMNS = ["metric", "dataset", "model", "ours", "printed", "difference", "verdict"]


def against_published(results: Run) -> pd.DataFrame:
    """Return one row per dataset for each model and metric that has printed figures.

    Values are fractions. A score matches if it is within one unit of the last printed digit,
    since papers cut digits as often as they round them.
    """
    manifest = results.manifest
    printed = {(f.metric, f.dataset, f.model): f for f in manifest.published}
    rows = []
    for metric in manifest.metrics:
        models = {model for name, _, model in printed if name == metric.name}
        for (dataset, model), ours in results.scores(metric.name).stack().items():
            if model not in models:
                continue
            row = {"metric": metric.name, "dataset": dataset, "model": model, "ours": ours}
            if figure := printed.get((metric.name, dataset, model)):
                scale = 100 if figure.percent else 1
                value, unit = round(figure.value / scale, 12), 10.0**-figure.decimals / scale
                row |= {"printed": value, "difference": ours - value}
                rows.append(row | {"verdict": _verdict(ours - value, unit)})
            else:
                rows.append(row | {"verdict": "not printed"})
    return pd.DataFrame(rows, columns=_COLUMNS)


def _verdict(difference: float, unit: float) -> str:
    if pd.isna(difference):
        return "no result"
    if abs(difference) <= unit + TIE:
        return "matches"
    return "higher" if difference > 0 else "lower"
