"""A stored spec as a config again, with the paths and secrets that it stands for here."""

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from rlr.config.config import Config
from rlr.config.yaml import parse
from rlr.core.study import ENSEMBLE
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import home_of, subject
from rlr.results.manifest import FROM_HOME, PYTHON_OBJECT, Provenance
from rlr.results.publishing.redaction import is_path, variable_for
from rlr.results.publishing.secrets import Place, leaves, with_leaves
from rlr.results.run import Run
from rlr.system.files import user_path
from rlr.system.veiled_paths import unveiled

# What a study takes from its first baseline unless it says otherwise, beside the datasets.
_INHERITED = ("protocol", "cv", "metrics", "select_by", "rank_by", "bagging", "regimes", "interval")
# The keys that name other models or other files, and change no fit.
_OF_THE_WHOLE = ("baselines", "published", "anchor", "control", "contenders", "show")
# A dataset and a learner.
Cell = tuple[str, str]


def stored_config(run: Run, provenance: Provenance, cells: Collection[Cell]) -> Config:
    """Return the config of some of a stored study's datasets and learners."""
    values = _stored_values(run, provenance, {dataset for dataset, _ in cells})
    entries, learners = values.get("models", {}), dict.fromkeys(name for _, name in cells)
    values["models"] = {name: entries[name] for name in learners if name in entries}
    if not values["models"] or learners.keys() - entries.keys() - {ENSEMBLE}:
        raise InputError(f"{run.folder} does not say how to fit {listed(learners)} alone.")
    places = [place for place, value in leaves(values) if str(value).startswith(PYTHON_OBJECT)]
    if places:
        nouns = {"datasets": "its table", "metrics": "a metric", "cv": "its folds"}
        objects = listed(
            dict.fromkeys(nouns.get(at[0]) or subject("model", at[1]) for at in places)
        )
        raise InputError(
            f"It cannot be refitted: {objects} came from Python, and a folder keeps no objects. "
            "Give a study files and import paths, or pass what rlr.benchmark returned to rlr.fit."
        )
    for file in (entry.get(key) for entry in values["datasets"] for key in ("path", "test")):
        if isinstance(file, str) and "${" not in file and not Path(file).exists():
            raise InputError(
                f"{Path(file).name} is not where the study read it. Put a copy in the working "
                f"directory, or beside {run.folder}."
            )
    values = {key: value for key, value in values.items() if key not in _OF_THE_WHOLE}
    return Config(values, home_of(run, provenance), is_stored=True)


def _stored_values(run: Run, provenance: Provenance, datasets: Iterable[str]) -> dict[str, Any]:
    """Return the config of one of a run's studies, with the entries of these datasets alone."""
    spec, home = provenance.spec, home_of(run, provenance)
    typed: dict[str, Any] = {}
    # Its own config comes last, and so counts most. Its datasets may be a baseline's.
    for study in (*reversed(run.manifest.provenance), provenance):
        typed |= _typed_secrets(home_of(run, study) / study.config) if study.config else {}

    def found(place: Place, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        is_file = place[0] == "datasets" and is_path(place) and not value.startswith(("${", "<P"))
        if is_file or value.startswith(FROM_HOME):
            return str(_located(value.removeprefix(FROM_HOME), home, run.folder))
        return typed.get(value, value)

    values = with_leaves(spec.to_values(), found)
    wanted = [entry for name in datasets for entry in spec.entries_of(name)]
    entries = zip(spec.datasets, values["datasets"], strict=True)
    return values | {"datasets": [located for entry, located in entries if entry in wanted]}


def inherited_values(run: Run) -> dict[str, Any]:
    """Return the config of a study with a run's datasets, splits and metrics."""
    manifest, entries = run.manifest, []
    for provenance in manifest.provenance:
        names = [name for name in manifest.datasets if manifest.provenance_of(name) is provenance]
        entries += _stored_values(run, provenance, names)["datasets"]
    values = _stored_values(run, manifest.provenance[0], ()) | {"regimes": manifest.spec.regimes}
    return {key: values[key] for key in _INHERITED if values.get(key)} | {"datasets": entries}


def _typed_secrets(config: Path) -> dict[str, Any]:
    """A secret that was typed in a config is read there again, unless its variable is set."""
    with contextlib.suppress(InputError, OSError):
        # A lone argument stands for a list of one.
        typed = (((*at, 0) if at[2:] == ("args",) else at, v) for at, v in leaves(parse(config)[0]))
        by_name = {variable_for(place): value for place, value in typed}
        return {f"${{{name}}}": value for name, value in by_name.items() if name not in os.environ}
    return {}


def _located(path: str, home: Path, folder: Path) -> Path:
    """Return a file where it was, or else a copy in the working directory or beside the run."""
    original, name = unveiled(str(user_path(path)), home), PureWindowsPath(path).name
    copies = [unveiled(path, Path.cwd()), Path.cwd() / name, folder.parent / name]
    return next(filter(os.path.exists, [original, *copies]), original)
