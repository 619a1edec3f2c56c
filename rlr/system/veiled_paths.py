"""Paths that lead back to a file on the machine that wrote them, and name none of its folders.

Each folder's name is replaced by a short digest, as in ../<5f1c09ab>/churn.csv. The way back is
found by looking for the folder whose name has that digest.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

_VEILED = re.compile(r"<[0-9a-f]{8}>")


def veiled(path: Path, start: Path | None = None, is_folder: bool = False) -> str:
    """Return a path as seen from `start`, or else from the root. A file keeps its name."""
    folder, name = (path, []) if is_folder else (path.parent, [path.name])
    folder = folder.resolve()
    with contextlib.suppress(ValueError):  # They are on different drives.
        folder = Path(os.path.relpath(folder, start.resolve())) if start else folder
    parts = (part if part in ("..", folder.anchor) else _veil(part) for part in folder.parts)
    return Path(*parts, *name).as_posix()


def unveiled(path: str, start: Path) -> Path:
    """Return where a path leads from `start`. If no folder matches, the result does not exist."""
    found = start.resolve()
    for part in Path(path).parts:
        if _VEILED.fullmatch(part):
            # A shared machine may not let us list the folders above our own.
            names = [*Path.home().parts, *Path.cwd().parts]
            with contextlib.suppress(OSError):
                names += [entry.name for entry in found.iterdir()]
            part = next((name for name in names if _veil(name) == part), part)
        found = found.parent if part == ".." else found / part
    return found


def _veil(name: str) -> str:
    is_veiled = _VEILED.fullmatch(name)
    return name if is_veiled else f"<{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}>"
