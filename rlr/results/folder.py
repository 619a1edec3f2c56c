"""An output folder, held by one process at a time, in which only rlr's own files are replaced."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from rlr.errors import InputError
from rlr.files import slug, write_atomically
from rlr.results.manifest import FORMAT_VERSION

# Says which command owns the folder, and lists the report's files.
_MARKER = ".rlr-folder"
LOG = "run.log"
_LOCK = ".rlr-lock"
_IGNORED = {_LOCK, f".{_MARKER}.partial", ".DS_Store", ".gitkeep"}

Command = Literal["run", "compare"]


class OutputFolder:
    def __init__(self, path: Path, command: Command) -> None:
        self.path = path
        self.cache = path / "cache"
        self._command = command

    def log(self, text: str) -> None:
        with (self.path / LOG).open("a", encoding="utf-8") as file:
            file.write(text)

    def _write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(self.path / name, content)

    def replace_report(self, files: Mapping[str, bytes]) -> None:
        """Write the report, and remove the files of an earlier one that it has no use for."""
        earlier = self._read_marker()[1:]
        self._write_marker({*earlier, *files})
        self._write(files)
        for name in set(earlier) - set(files):
            stale = self.path / name
            if stale.resolve().is_relative_to(self.path.resolve()) and stale.is_file():
                stale.unlink()
        self._write_marker(set(files))

    def _read_marker(self) -> list[str]:
        marker = self.path / _MARKER
        return marker.read_text("utf-8", "replace").splitlines() if marker.is_file() else []

    def _write_marker(self, names: set[str]) -> None:
        lines = [self._command, *sorted(names), ""]
        write_atomically(self.path / _MARKER, "\n".join(lines).encode())

    def _refuse_if_unrelated(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path}: this is a file. Give --out a folder.")
        version = self._format_version()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: written by a newer rlr. Upgrade, or choose another --out."
            )
        owner = "run" if version else next(iter(self._read_marker()), None)
        is_empty = {entry.name for entry in self.path.iterdir()} <= _IGNORED
        if owner != self._command and not is_empty:
            raise InputError(
                f"{self.path}: this folder holds files that `rlr {self._command}` did not write. "
                "Give --out a new or empty folder."
            )

    def _format_version(self) -> int:
        try:
            manifest = json.loads((self.path / "manifest.json").read_bytes())
            return int(manifest["format_version"]) if "rlr" in manifest["versions"] else 0
        except (OSError, ValueError, KeyError, TypeError):
            return 0


@contextlib.contextmanager
def claim(path: Path, command: Command) -> Iterator[OutputFolder]:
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
        folder._write_marker(set(folder._read_marker()[1:]))
        yield folder


def default_folder(source: Path) -> Path:
    """Return where the report on a config, data file or table of scores goes unless told."""
    return Path("reports", slug(source.stem))
