"""The metrics that a study can ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MetricName = Literal["accuracy", "balanced_accuracy", "auc", "f1", "mcc", "log_loss", "brier"]


@dataclass(frozen=True)
class Metric:
    """`name` names its tables, `formula` what is computed, and `label` is for sentences."""

    name: str
    formula: str
    label: str
    needs: Literal["labels", "scores", "probabilities", "numbers"] = "labels"
    lower_is_better: bool = False
    in_percent: bool = False
    in_target_units: bool = False

    @property
    def sign(self) -> int:
        """Multiply by this to make higher better."""
        return -1 if self.lower_is_better else 1


_METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", "accuracy", "accuracy", in_percent=True),
        Metric("balanced_accuracy", "balanced_accuracy", "balanced accuracy", in_percent=True),
        Metric("auc", "auc", "AUC", needs="scores"),
        Metric("f1", "f1", "F1"),
        Metric("mcc", "mcc", "MCC"),
        Metric("log_loss", "log_loss", "log loss", needs="probabilities", lower_is_better=True),
        Metric("brier", "brier", "Brier score", needs="probabilities", lower_is_better=True),
    ]
}
_PAPER_AUC = (
    Metric("auc", "balanced_accuracy", "hard-label AUC"),
    Metric("auc_scores", "auc", "AUC from scores", needs="scores"),
)


def resolve_metrics(names: Sequence[str], protocol: str) -> tuple[Metric, ...]:
    """Return the metrics behind these names. Under the paper's protocol, `auc` stands for two."""
    metrics: list[Metric] = []
    for name in dict.fromkeys(names):
        metrics += _PAPER_AUC if (name, protocol) == ("auc", "paper") else [_METRICS[name]]
    return tuple(metrics)
