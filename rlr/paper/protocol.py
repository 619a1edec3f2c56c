"""The paper's protocol, as choices of split and of metric."""

from dataclasses import replace

from sklearn.model_selection import KFold

from rlr.core.metrics import METRICS, Metric
from rlr.core.resampling import Resampling
from rlr.results.migrate import PAPERS_AUCS

# Config keys that need inner folds, which this protocol has none of.
NEEDS_INNER_FOLDS = (
    "optimism",
    "bagging",
    "regimes",
    "budget",
    "search",
    "calibrate",
    "threshold",
    "ensemble",
    "interval",
)


def paper_resampling(resampling: Resampling) -> Resampling:
    return replace(resampling, stratified=False, tunes_on_test=True, scales_on_all_rows=True)


def paper_metrics(metrics: list[Metric]) -> list[Metric]:
    """The paper computes its "AUC" from predicted labels, which makes it balanced accuracy."""
    replaced = (PAPERS_AUCS if metric == METRICS["auc"] else [metric] for metric in metrics)
    return [metric for group in replaced for metric in group]


def on_all_rows(resampling: Resampling) -> Resampling:
    """Return what picks, for a final model, the candidate that was best on the test folds."""
    folds = resampling.outer or KFold(resampling.folds, shuffle=True, random_state=resampling.seed)
    return replace(resampling, tunes_on_test=False, inner=folds)
