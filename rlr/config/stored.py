"""A stored spec's values, with the paths and secrets that they stand for on this machine."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from rlr.config.yaml import parse
from rlr.messages.errors import InputError
from rlr.results.evidence import home_of
from rlr.results.manifest import FROM_HOME, Provenance
from rlr.results.publishing.redaction import is_path, variable_for
from rlr.results.publishing.secrets import Place, leaves, with_leaves
from rlr.results.run import Run
from rlr.system.files import user_path
from rlr.system.veiled_paths import unveiled

# What a study takes from its first baseline unless it says otherwise, beside the datasets.
_INHERITED = ("protocol", "cv", "metrics", "select_by", "rank_by", "bagging", "regimes", "interval")


def stored_values(run: Run, provenance: Provenance, datasets: Iterable[str]) -> dict[str, Any]:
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
        entries += stored_values(run, provenance, names)["datasets"]
    values = stored_values(run, manifest.provenance[0], ()) | {"regimes": manifest.spec.regimes}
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
