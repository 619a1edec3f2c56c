"""Older formats of the run folder, brought up to date as they are read."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import pandas as pd

from rlr.core.metrics import METRICS
from rlr.results.csv import read_chunks
from rlr.results.manifest import PYTHON_OBJECT
from rlr.results.schema import TABLES, splits_checksum
from rlr.results.tags import with_aliases

# What `auc` stood for under the paper's protocol.
PAPERS_AUCS = [
    replace(METRICS["balanced_accuracy"], name="auc", label="hard-label AUC", in_percent=False),
    replace(METRICS["auc"], name="auc_scores", label="AUC from scores"),
]

PICKLED_OBJECTS = "objects.pickle"
_DATE_NOTE = re.compile(r'Turned the dates or times in "(.*)" into features: (.*)\.')
_CODES = {
    "the label away": "giveaway",
    "rows of one group": "groups_shared",
    "both training and test": "groups_shared",
    "flatters the scores": "flattered",
    "training table lacks": "unseen_categories",
    "the features of an earlier row": "repeated_rows",
}


def migrate(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return a manifest in today's shape. The columns that old tables lack are read as blank."""
    stored = _from_format_1(stored, folder) if stored["format_version"] == 1 else stored
    return _from_format_2(stored, folder) if stored["format_version"] < 3 else stored


def _from_format_2(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Format 2 described a study by its config, recipe and home, and by evidence/record.json."""
    learners = [m["learner"] for m in stored["models"].values() if m.get("search") != "published"]
    everything = {name: list(dict.fromkeys(learners)) for name in stored["datasets"]}
    parts = stored.get("parts", [])
    records = {
        str(PurePosixPath(name).parent): json.loads((folder / name).read_bytes())
        for name in stored["files"]
        if re.fullmatch(r"evidence/([\w-]+/)?record\.json", name) and (folder / name).is_file()
    }
    provenance: list[dict[str, Any]] = []
    for part in [stored | {"learners": {} if parts else everything}, *parts]:
        cells = {(d, n) for d, names in part["learners"].items() for n in names if n in learners}
        study = {
            "spec": _spec(part, stored["name"], learners),
            "homes": [part.get("home") or "."],
            "config": "" if provenance else _config_name(folder),
            "is_migrated": True,
        }
        for name, record in records.items():
            covered = {(d, n) for d, names in record["learners"].items() for n in names}
            if covered & cells:
                cells -= covered
                provenance.append(study | _evidence(record, name, part, stored["versions"]))
        if cells or not provenance:
            left = {
                d: [n for n in names if (d, n) in cells] for d, names in part["learners"].items()
            }
            provenance.append(study | {"learners": left, "versions": stored["versions"]})
    # Import paths in a grid or space stay, since they must match those in candidates.csv.
    models = {
        name: with_aliases(record)
        | {key: record[key] for key in ("grid", "space") if key in record}
        for name, record in stored["models"].items()
    }
    return stored | {
        "provenance": provenance,
        "datasets": {name: _with_notices(record) for name, record in stored["datasets"].items()},
        "models": models,
        "own": stored["config"].get("own", []),
    }


def _config_name(folder: Path) -> str:
    source = folder / ".rlr-source"
    name = PureWindowsPath(source.read_text("utf-8", "replace")).name if source.is_file() else ""
    return name if name.endswith((".yaml", ".yml")) else ""


def _spec(part: dict[str, Any], name: str, learners: list[str]) -> dict[str, Any]:
    config, recipe = part["config"], with_aliases(part.get("recipe", {}))
    cv = {key: _marked(value) for key, value in config["cv"].items()} | {"legacy_splits": True}
    if "inner" in cv and cv["inner"] == cv.get("outer"):
        del cv["inner"], cv["inner_folds"]
    models = {k: entry for k, entry in recipe.get("models", {}).items() if k in learners}
    return {key: value for key, value in config.items() if key != "own"} | {
        "name": name,
        "cv": cv,
        "metrics": recipe.get("metrics") or config["metrics"],
        "models": _with_class_codes(models) or None,
        "datasets": list(map(_dataset_entry, config["datasets"])),
    }


def _dataset_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Identifiers were features then, and the column of `time` gave none."""
    entry = entry | {key: _marked(entry[key]) for key in ("call", "test") if key in entry}
    if "time" in entry:
        entry["drop"] = [*entry["drop"], entry["time"]]
    return entry if entry.keys() & {"bundled", "tabarena"} else entry | {"keep": ["*"]}


def _marked(value: Any) -> Any:
    """Format 2 stored a table, a splitter or a notebook's function as its `repr`."""
    is_object = isinstance(value, str) and re.search(
        r"^given folds$|^__main__|^\w+\(.*\)$|[<\n]", value
    )
    return f"{PYTHON_OBJECT}unknown>" if is_object else value


def _with_class_codes(value: Any, is_weights: bool = False) -> Any:
    """Turn the keys of class weights back into integers, since JSON stored every key as text."""
    if isinstance(value, list):
        return [_with_class_codes(item, is_weights) for item in value]
    if not isinstance(value, dict):
        return _marked(value) if str(value).startswith("__main__.") else value
    if is_weights:
        # They went by position. With a 0 among them, they cannot be taken for the labels 1 and 2.
        return {0: 1} | {int(key) if str(key).isdecimal() else key: value[key] for key in value}
    return {key: _with_class_codes(value[key], "class_weight" in str(key)) for key in value}


def _evidence(
    record: dict[str, Any], folder: str, part: dict[str, Any], versions: dict[str, str]
) -> dict[str, Any]:
    """Format 2 had a digest of the part of a module that was used, and one of each of rlr's."""
    whole = {
        re.sub(r"(/__init__)?\.py$", "", name).removeprefix("source/").replace("/", "."): digest
        for name, digest in record["sources"].items()
    }
    ours = {"rlr's code": versions.get("rlr models", "")}
    code = {
        name: {k: whole.get(k, v) for k, v in pieces.items() if not (k[:4] == "rlr." or "(" in v)}
        | (ours if any(k[:4] == "rlr." for k in pieces) else {})
        for name, pieces in record["code"].items()
    }
    return record | {"homes": [record["home"], part["home"]], "evidence": folder, "code": code}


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


def _checksums_of_splits(path: Path) -> dict[Any, str]:
    if not path.is_file():  # Reading the run says so.
        return {}
    splits = pd.concat(read_chunks(path, TABLES["splits"]))
    return {
        name: splits_checksum(
            (*fold, rows.to_numpy()) for fold, rows in of_dataset.groupby(["repeat", "fold"])["row"]
        )
        for name, of_dataset in splits.groupby("dataset")
    }


def _from_format_1(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    config = {"bagging": False, "regimes": [], "sizes": [], "diagnose": False} | stored["config"]
    config["cv"] = {"vary_seeds": False} | config["cv"]
    tuned_by, checksums = config.get("select_by"), _checksums_of_splits(folder / "splits.csv")

    def metrics(names: list[str]) -> list[dict[str, Any]]:
        return [
            asdict(replace(metric, function=None))
            for name in dict.fromkeys(filter(None, names))
            for metric in (
                PAPERS_AUCS if (name, config["protocol"]) == ("auc", "paper") else [METRICS[name]]
            )
        ]

    datasets = {
        name: record
        | {"kind": "binary" if len(record["classes"]) == 2 else "multiclass"}
        | {"rank_by": config["metrics"][0], "tuned_by": tuned_by}
        | {"splits_sha256": checksums.get(name, "")}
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
