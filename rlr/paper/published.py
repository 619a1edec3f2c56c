"""Our scores beside printed ones."""

from itertools import product

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.ranks import TIE

_COLUMNS = ["metric", "dataset", "model", "ours", "printed", "difference", "verdict"]


def against_published(findings: Findings) -> pd.DataFrame:
    """Return one row per dataset for each model and metric that has printed figures.

    Values are fractions. A score matches if it is within one unit of the last printed digit,
    since papers cut digits as often as they round them.
    """
    manifest = findings.run.manifest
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
