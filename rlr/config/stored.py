"""A stored run's settings, for a study that joins it or fits one of its models again."""

from pathlib import Path
from typing import Any

from rlr.core.fitting.estimators import is_description
from rlr.results.manifest import Manifest, with_paths_from

# What a study takes from its first baseline unless it says otherwise, beside datasets and metrics.
_INHERITED = ("protocol", "cv", "select_by", "rank_by", "bagging", "regimes", "interval")


def home_of(manifest: Manifest) -> Path:
    """Return the folder of a run's config or, if that is gone, the working directory."""
    home = Path(manifest.home)
    return (home if home.is_dir() else Path()).absolute()


def settings_of(manifest: Manifest, dataset: str | None = None) -> dict[str, Any]:
    """Return the config of a study with the same splits, metrics and datasets, or one of those."""
    config = manifest.config
    entries = config["datasets"] if dataset is None else manifest.entries_of(dataset)
    return {key: config[key] for key in _INHERITED if key in config} | {
        "metrics": manifest.recipe.get("metrics") or config["metrics"],
        "datasets": [with_paths_from(home_of(manifest), entry) for entry in entries],
    }


def entry_of(manifest: Manifest, learner: str, dataset: str) -> Any:
    """Return a model's entry. An estimator that was given as an object is named by its class."""
    entry = _with_class_codes(manifest.recipe["models"][learner])
    if not isinstance(entry, dict):
        return entry
    model, regressor = entry["model"], entry.get("regressor")
    if regressor is not None and not manifest.datasets[dataset].target_type.has_classes:
        model = regressor
    if is_description(model):
        params = model["params"] | entry.get("params", {})
        return entry | {"model": model["model"], "regressor": None, "params": params}
    # The estimator that this dataset does not use may be an object too.
    if is_description(entry["model"]):
        return entry | {"model": regressor, "regressor": None}
    return entry | {"regressor": None if is_description(regressor) else regressor}


def _with_class_codes(value: Any, is_weights: bool = False) -> Any:
    """Turn the keys of class weights back into integers, since JSON stores every key as text."""
    if isinstance(value, list):
        return [_with_class_codes(item, is_weights) for item in value]
    if not isinstance(value, dict):
        return value
    if is_weights:
        return {int(key) if str(key).isdecimal() else key: value[key] for key in value}
    return {key: _with_class_codes(value[key], "class_weight" in str(key)) for key in value}
