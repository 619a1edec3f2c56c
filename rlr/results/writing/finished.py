"""A note that a study is complete in its folder, so that running it again unchanged is instant."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from rlr.files import write_atomically
from rlr.results.csv import to_csv
from rlr.results.run import MANIFEST, Run, file_digest

_NOTE = "cache/finished.json"


def note_finished(
    folder: Path, key: str, modules: Mapping[str, Any], report: Iterable[str]
) -> None:
    files = {
        name: file_digest(folder / name)
        for name in (MANIFEST, *Run(folder).manifest.files, *report)
    }
    note = {"key": key, "modules": modules, "files": files, "cache": _cache_size(folder)}
    write_atomically(folder / _NOTE, json.dumps(note).encode())


def reuse_finished(folder: Path, key: str, is_current: Callable[[Any], bool]) -> bool:
    """If the folder holds this very study and its report, mark its tasks as reused."""
    try:
        note = json.loads((folder / _NOTE).read_bytes())
        if not (
            (note["key"], note["cache"]) == (key, _cache_size(folder))
            and is_current(note["modules"])
            and all(file_digest(folder / name) == digest for name, digest in note["files"].items())
        ):
            return False
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
    run = Run(folder)
    if not run.tasks["reused"].all():
        write_atomically(folder / "tasks.csv", to_csv(run.tasks.assign(reused=True)))
        note["files"]["tasks.csv"] = run.manifest.files["tasks.csv"] = file_digest(
            folder / "tasks.csv"
        )
        write_atomically(folder / MANIFEST, run.manifest.to_json())
        note["files"][MANIFEST] = file_digest(folder / MANIFEST)
        write_atomically(folder / _NOTE, json.dumps(note).encode())
    return True


def _cache_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("cache/*.npz"))
