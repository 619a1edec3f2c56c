"""The study that `rlr run --data` makes of one table."""

import importlib.util
import re
from pathlib import Path
from typing import Any

from rlr.config.config import Config
from rlr.data.columns.categories import as_number
from rlr.learners.aliases import ALIASES, DEFAULT_MODELS, DefaultModels

# So that a budget which runs out has been spent on as many models as possible.
_CHEAPEST_FIRST = (
    *("L2", "Ridge", "LightGBM", "XGBoost", "Boosting", "Compact RLR", "Energy RLR", "CatBoost"),
    *("SVM", "RLR"),
)
_QUICK = {
    # At its rate of 0.1, a loss that has not fallen for so many rounds seldom does again.
    # With no cap, it would be fitted twice wherever a column has more categories.
    "XGBoost": {"early_stopping_rounds": 20, "max_categories": 32},
    # At its own default, which combines categories and is patient, it takes minutes for one fit.
    "CatBoost": {
        "learning_rate": 0.08,
        "early_stopping_rounds": 50,
        "one_hot_max_size": 10,
        "max_ctr_complexity": 1,
    },
}
_QUADRATIC_ROWS = 2000
# With 7% positives, accuracy rewards the model that finds none. The first that applies leads.
_METRICS = ("auc", "log_loss", "accuracy", "deviance", "rmse", "mae", "r2")
# A saved model's probabilities must be right, which AUC does not ask.
_TUNED_BY = {"binary": "log_loss", "multiclass": "log_loss", "counts": "deviance"}
_TUNED_BY["regression"] = "rmse"
_INTERVAL = 0.9


def one_table_config(path: Path, options: dict[str, Any], flags: dict[str, Any]) -> Config:
    """`options` are the dataset's. `flags` may hold metric, threshold, interval and budget."""
    metric, threshold = flags.get("metric"), _threshold(flags.get("threshold"))
    cut = {} if threshold is None else {"threshold": threshold}
    values = {
        "datasets": [{"path": str(path), **options}],
        "metrics": list(dict.fromkeys([metric.strip().lower(), *_METRICS] if metric else _METRICS)),
        "select_by": metric or _TUNED_BY,
        "rank_by": metric or _TUNED_BY | {"binary": "auc"},
        "ensemble": cut or True,
        "interval": flags.get("interval", _INTERVAL),
        "budget": flags.get("budget"),
        "diagnose": True,
    }
    defaults = DefaultModels({name: e | cut for name, e in _models().items()}, _QUADRATIC_ROWS)
    return Config(values, source=path, implied={"interval"} - flags.keys(), defaults=defaults)


def _models() -> dict[str, dict[str, Any]]:
    entries = {}
    for name in _CHEAPEST_FIRST:
        if entry := DEFAULT_MODELS.entries.get(name):
            is_encoded = isinstance(ALIASES[entry["model"]].preprocess, dict)
            entries[name] = entry | ({"params": {"max_categories": "auto"}} if is_encoded else {})
            # The one has no probabilities, and the other's own would take further fits.
            if name in DEFAULT_MODELS.quadratic:
                entries[name]["calibrate"] = True
        elif importlib.util.find_spec(name.lower()):
            # The ensemble needs the inner folds' models anyway, so a bag spares the refit.
            entries[name] = {"model": name.lower(), "bagging": True, "params": _QUICK.get(name, {})}
    # scikit-learn's boosting is LightGBM's method, and its grid takes ten times as long.
    if "LightGBM" in entries:
        entries.pop("Boosting", None)
    return entries


def _threshold(text: str | None) -> Any:
    """Read 0.3, f1, cost=5 or sensitivity=0.9 as a config would hold them."""
    if text is None:
        return None
    *rule, goal = re.split(r"\s*[=:]\s*", text.strip("{} ").lower(), maxsplit=1)
    value = goal if (number := as_number(goal)) != number else number
    return {rule[0]: value} if rule else value
