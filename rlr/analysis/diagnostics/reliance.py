"""What the models rely on, and the thresholds that they chose, as tables."""

import pandas as pd

from rlr.results.run import Run

_CELL = ["dataset", "model"]
# For each table, its kind of explanation and its columns.
_COPIED = {
    "effects": (["effect", "effect_decision"], ["kind", "feature", "at", "class", "value"]),
    "coefficients": (["coefficient"], ["feature", "class", "value"]),
    "terms": (["term"], ["feature", "at", "class", "value", "low", "high"]),
    "term_importances": (["term_importance"], ["feature", "value"]),
}


def reliance_tables(run: Run) -> dict[str, pd.DataFrame]:
    rows = run.explanations
    shuffled = rows[rows["kind"] == "importance"].rename(columns={"at": "metric"})
    by_fold = shuffled.groupby([*_CELL, "metric", "feature"], sort=False)["value"]
    importances = by_fold.agg(importance="mean", least="min", most="max", folds="size")
    return {"importances": importances.reset_index()} | {
        name: rows.loc[rows["kind"].isin(kinds), [*_CELL, *columns]]
        for name, (kinds, columns) in _COPIED.items()
    }


def thresholds(run: Run) -> pd.DataFrame:
    """Return each fold's threshold, under the parameters that the diagnostics describe."""
    folds = run.folds
    leading = {name: one.tuned_by or one.rank_by for name, one in run.manifest.datasets.items()}
    is_shown = folds["threshold"].notna() & (folds["metric"] == folds["dataset"].map(leading))
    return folds.loc[is_shown, [*_CELL, "repeat", "fold", "threshold"]]
