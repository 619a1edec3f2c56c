"""Users' paths, safe file names, and atomic writes."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from rlr.messages.errors import InputError


def user_path(path: str | os.PathLike[str]) -> Path:
    # Unlike Path.expanduser, this leaves a name such as "~$book.xlsx" alone.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def has_content(path: Path) -> bool:
    """Tell whether writing here would lose something. An empty file or a pipe holds nothing."""
    return path.is_file() and path.stat().st_size > 0


def check_free(path: Path, is_ours: Callable[[Path], bool], otherwise: str) -> None:
    """Refuse an output's path if writing there would lose what rlr cannot write again."""
    if path.is_dir() or (has_content(path) and not is_ours(path)):
        raise InputError(f"{path}: this exists, and {otherwise}. Give --out another name.")


def start_of(path: Path) -> bytes:
    """Return enough of a file to tell its format."""
    with path.open("rb") as file:
        return file.read(64)


def write_atomically(path: Path, content: bytes) -> None:
    # The folder's lock keeps a second writer away from this name.
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(content)
    partial.replace(path)


def slug(name: str) -> str:
    """Return a name that is safe as part of a path, on any system and in LaTeX."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:40].strip("-") or "unnamed"
    # On Windows these are devices, whatever their extension.
    return f"{plain}_" if re.fullmatch(r"con|prn|aux|nul|(com|lpt)[0-9]", plain) else plain
