"""Older formats of the run folder, brought up to date as they are read."""

import re
from dataclasses import asdict, replace
from typing import Any

from rlr.core.metrics import METRICS
from rlr.results.tags import with_aliases

# What `auc` stood for under the paper's protocol.
_FORMAT_1_AUCS = [
    replace(METRICS["balanced_accuracy"], name="auc", label="hard-label AUC", in_percent=False),
    replace(METRICS["auc"], name="auc_scores", label="AUC from scores"),
]

_DATE_NOTE = re.compile(r'Turned the dates or times in "(.*)" into features: (.*)\.')
_CODES = {
    "the label away": "giveaway",
    "rows of one group": "groups_shared",
    "both training and test": "groups_shared",
    "flatters the scores": "flattered",
    "training table lacks": "unseen_categories",
    "the features of an earlier row": "repeated_rows",
}


def migrate(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest in today's shape. The columns that old tables lack are read as blank."""
    stored = _from_format_1(stored) if stored["format_version"] == 1 else stored
    # Import paths in a grid or space stay, since they must match those in candidates.csv.
    models = {
        name: with_aliases(record)
        | {key: record[key] for key in ("grid", "space") if key in record}
        for name, record in stored["models"].items()
    }
    return stored | {
        "datasets": {name: _with_notices(record) for name, record in stored["datasets"].items()},
        "models": models,
        "recipe": with_aliases(stored.get("recipe", {})),
    }


def _with_notices(record: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 stored bare sentences. Give a code to those that reports treat apart."""
    notices = [
        {
            "code": next(
                (code for words, code in _CODES.items() if words in sentence),
                f"{kind}: {sentence[-16:]}",  # Sentences of one kind end alike.
            ),
            "sentence": sentence,
            "is_warning": kind == "warning",
        }
        for kind in ("note", "warning")
        for sentence in record.get(f"{kind}s", ())
    ]
    dates = filter(None, map(_DATE_NOTE.fullmatch, record.get("notes", ())))
    parts = {f"{m[1]} ({part})": part for m in dates for part in re.split(", | and ", m[2])}
    unit = "group" if record["grouped"] else "row"
    return {"notices": notices, "date_parts": parts, "unit": unit} | record


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    config = {"bagging": False, "regimes": [], "sizes": [], "diagnose": False} | stored["config"]
    config["cv"] = {"vary_seeds": False} | config["cv"]
    tuned_by = config.get("select_by")

    def metrics(names: list[str]) -> list[dict[str, Any]]:
        return [
            asdict(replace(metric, function=None))
            for name in dict.fromkeys(filter(None, names))
            for metric in (
                _FORMAT_1_AUCS
                if (name, config["protocol"]) == ("auc", "paper")
                else [METRICS[name]]
            )
        ]

    datasets = {
        name: record
        | {"kind": "binary" if len(record["classes"]) == 2 else "multiclass"}
        | {"rank_by": config["metrics"][0], "tuned_by": tuned_by}
        for name, record in stored["datasets"].items()
    }
    return stored | {
        "config": config,
        "recipe": {
            "models": {
                name: {key: record[key] for key in ("model", "grid")}
                | {"params": {k: v for k, v in record["params"].items() if k not in record["grid"]}}
                | {"sample": record["candidates"]}
                for name, record in stored["models"].items()
            }
        },
        "datasets": datasets,
        "models": {name: record | {"learner": name} for name, record in stored["models"].items()},
        "metrics": metrics(config["metrics"]),
        "tuning_metrics": metrics([*config["metrics"], tuned_by]),
    }
