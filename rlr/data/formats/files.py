"""A file to a table. The format is told from the content, since extensions mislead."""

import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlr.data.formats.arff import is_arff, read_arff
from rlr.data.formats.delimited import read_delimited
from rlr.data.formats.libsvm import is_libsvm, read_libsvm
from rlr.data.formats.parquet import read_parquet
from rlr.data.formats.text_file import TextFile
from rlr.data.formats.workbook import is_workbook, read_workbook
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table
from rlr.errors import InputError, did_you_mean

# zipfile raises RuntimeError for a password, and for a method or version that it does not know.
_DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class _File:
    path: Path
    origin: str
    spec: DatasetSpec

    def starts_with(self, magic: bytes) -> bool:
        with self.path.open("rb") as binary:
            return binary.read(len(magic)) == magic

    @cached_property
    def text(self) -> TextFile:
        return TextFile(self.path, self.origin, self.spec.encoding or "UTF-8")

    @cached_property
    def line_count(self) -> int:
        return self.text.count_lines()

    @cached_property
    def head(self) -> list[str]:
        _ = self.line_count  # Counting checks the limits and the encoding, so it comes first.
        return self.text.head()


def read_file(path: Path, origin: str, spec: DatasetSpec) -> Table:
    """Read any supported file. `origin` is what messages call it."""
    try:
        if not path.is_file():
            raise _not_a_file(path)
        file = _File(path, origin, spec)
        return next(read(file) for recognises, read in FORMATS if recognises(file))
    except PermissionError:
        raise InputError(
            f"{path}: permission to read the file was denied. "
            "Check its permissions, and close any program that locks it."
        ) from None
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"{origin}: the file is damaged or cannot be read ({cause}). Save or copy it again."
        ) from None


def _not_a_file(path: Path) -> InputError:
    if path.exists():
        what = "a folder" if path.is_dir() else "not a regular file"
        return InputError(f"{path}: this is {what}. Name the file that holds the table.")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = did_you_mean(path.name, beside) or " Check the path."
    return InputError(f"{path}: there is no such file.{hint}")


def _refuse_old_workbook(file: _File) -> Table:
    raise InputError(
        f"{file.origin}: this is an old .xls workbook, or one with a password. "
        "Save it as xlsx or CSV, without a password."
    )


# How to recognise each format and how to read it. The first that recognises a file reads it.
FORMATS: list[tuple[Callable[[_File], bool], Callable[[_File], Table]]] = [
    (lambda f: f.starts_with(b"PAR1\x15"), lambda f: read_parquet(f.path, f.origin, f.spec)),
    (
        lambda f: f.starts_with(b"PK\x03\x04") and is_workbook(f.path),
        lambda f: read_workbook(f.path, f.origin, f.spec),
    ),
    (lambda f: f.starts_with(b"\xd0\xcf\x11\xe0"), _refuse_old_workbook),
    (lambda f: is_arff(f.head), lambda f: read_arff(f.text, f.line_count, f.spec)),
    (
        lambda f: f.spec.sep is None and is_libsvm(f.head),
        lambda f: read_libsvm(f.text, f.line_count, f.spec),
    ),
    (lambda f: True, lambda f: read_delimited(f.text, f.head, f.line_count, f.spec)),
]
