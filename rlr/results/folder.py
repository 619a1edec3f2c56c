"""An output folder, held by one process at a time, in which only rlr's own files are replaced."""

import contextlib
import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from rlr.messages.errors import InputError
from rlr.results.manifest import FORMAT_VERSION
from rlr.results.run import MANIFEST
from rlr.system.files import has_content, slug, write_atomically
from rlr.system.veiled_paths import unveiled, veiled

# Its first line is the command that owns the folder, and the others list the report's files.
_MARKER = ".rlr-folder"
LOG = "run.log"
_LOCK = ".rlr-lock"
_IGNORED = {_LOCK, f".{_MARKER}.partial", ".DS_Store", ".gitkeep"}

# The config, data file or table of scores that the folder is about, veiled.
_SOURCE = ".rlr-source"

# "report" draws a run's report again, whether `run` or `merge` made it.
Command = Literal["run", "merge", "compare", "score", "report"]


class OutputFolder:
    def __init__(self, path: Path, command: Command) -> None:
        self.path = path
        self.cache = path / "cache"
        self._command: str = command

    def log(self, text: str) -> None:
        with (self.path / LOG).open("a", encoding="utf-8") as file:
            file.write(text)

    def redact_older_files(self, redact: Callable[[str], str]) -> None:
        """An earlier release named directories in its log, and in a cache that is of no use now."""
        if 0 < _stored_run(self.path)[0] < FORMAT_VERSION:
            for entry in self.cache.glob("*-*.npz"):
                entry.unlink()
            if (log := self.path / LOG).is_file():
                write_atomically(log, redact(log.read_text("utf-8", "replace")).encode())

    def replace_report(self, files: Mapping[str, bytes]) -> None:
        """Write the report, and remove the files of an earlier one that it has no use for."""
        earlier = set(self._read_marker()[1:])
        # With no list, as in a copy without hidden files, our files cannot be told from the user's.
        make_way(self.path, files.keys(), earlier or files.keys())
        self._write_marker(files.keys())
        for name, content in files.items():
            write_atomically(self.path / name, content)

    def _read_marker(self) -> list[str]:
        marker = self.path / _MARKER
        return marker.read_text("utf-8", "replace").splitlines() if marker.is_file() else []

    def _write_marker(self, names: Iterable[str]) -> None:
        lines = [self._command, *sorted(names), ""]
        write_atomically(self.path / _MARKER, "\n".join(lines).encode())

    def _refuse_if_unrelated(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path}: this is a file. Give --out a folder.")
        version, is_a_merge = _stored_run(self.path)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: written by a newer rlr. Upgrade, or choose another --out."
            )
        owner = next(iter(self._read_marker()), None)
        owner = "run" if version and owner != "merge" else owner
        if self._command == "report":
            self._command = owner or "run"
        is_empty = {entry.name for entry in self.path.iterdir()} <= _IGNORED
        if not (is_empty or owner == self._command or (self._command == "merge" and is_a_merge)):
            raise InputError(
                f"{self.path}: this folder holds files that `rlr {self._command}` did not write. "
                "Give --out a new or empty folder."
            )


def make_way(folder: Path, new: Set[str], ours: Set[str]) -> None:
    """Refuse new files that would replace a user's. Remove those of ours that nothing replaces."""
    for path in filter(has_content, (folder / name for name in sorted(new - ours))):
        raise InputError(
            f"{path}: rlr did not write this file, and now needs the name. Move it, and repeat the "
            "command."
        )
    for stale in (folder / name for name in ours - new):
        # The names come from a file in the folder, and must not lead out of it.
        if stale.is_file() and stale.resolve().is_relative_to(folder.resolve()):
            stale.unlink()
            with contextlib.suppress(OSError):  # It is not empty.
                os.removedirs(stale.parent)


@contextlib.contextmanager
def claim(path: Path, command: Command, source: Path | None = None) -> Iterator[OutputFolder]:
    """Hold a new, empty or earlier output folder. The system frees the lock if the process dies."""
    folder = OutputFolder(path, command)
    folder._refuse_if_unrelated()
    path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{path}: another rlr is working in this folder. Wait for it, or choose another --out."
        ) from None
    with held:
        folder._write_marker(folder._read_marker()[1:])
        if source is not None:
            write_atomically(path / _SOURCE, os.fsencode(veiled(source, path)))
        yield folder


def default_folder(source: Path) -> Path:
    """Return where the report on a config, data file or table of scores goes unless told.

    That is reports/ and the file's name, or a longer name if that folder is another source's.
    """
    # `slug` would leave nothing of a name in a non-Latin script.
    name = slug(source.stem) if source.stem.isascii() else _unicode_slug(source.stem)
    with_parent = _unicode_slug(f"{source.resolve().parent.name}-{name}")
    names = itertools.chain([name, with_parent], (f"{name}-{n}" for n in itertools.count(2)))
    folder = next(
        path for path in map(Path("reports").joinpath, names) if _is_free_for(path, source)
    )
    if folder.name != name:
        print(
            f"{Path('reports', name)} is about another file, so this goes to {folder}.",
            file=sys.stderr,
        )
    return folder


def _unicode_slug(name: str) -> str:
    return re.sub(r"[\x00-/:-@\[-^`{-\x7f\s]+", "-", name.lower())[:50].strip("-") or "unnamed"


def _is_free_for(folder: Path, source: Path) -> bool:
    if not (folder / _SOURCE).is_file():
        return True
    about = unveiled(os.fsdecode((folder / _SOURCE).read_bytes()), folder)
    return about.resolve() == source.resolve()


def _stored_run(folder: Path) -> tuple[int, bool]:
    """Return the format of the folder's run, or 0 if it has none, and whether that is a merge."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        # Older releases marked a merge as a run. A run with baselines is joined too, but has "own".
        is_a_merge = manifest.get("joined") and not manifest.get("config", manifest).get("own")
        return int(manifest["format_version"]) * ("rlr" in manifest["versions"]), bool(is_a_merge)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return 0, False
