"""A file to a table. The format is told from the content, since extensions mislead."""

import csv
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from rlr.data.formats.arff import is_arff, read_arff
from rlr.data.formats.delimited import read_delimited
from rlr.data.formats.libsvm import is_libsvm, read_libsvm
from rlr.data.formats.parquet import is_parquet, read_parquet
from rlr.data.formats.source_file import SourceFile
from rlr.data.formats.workbook import is_workbook, read_workbook
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table
from rlr.messages.errors import InputError, did_you_mean

# zipfile raises RuntimeError for a password, and for a method or version that it does not know.
_DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, csv.Error)


def read_file(path: Path, origin: str, spec: DatasetSpec) -> Table:
    """Read any supported file. `origin` is what messages call it."""
    try:
        if not path.is_file():
            raise _not_a_file(path)
        file = SourceFile(path, origin, spec)
        return next(read(file) for recognises, read in FORMATS if recognises(file))
    except PermissionError:
        raise InputError(
            f"{origin}: permission to read the file was denied. "
            "Check its permissions, and close any program that locks it."
        ) from None
    except _DAMAGE as error:
        cause = " ".join(str(error).replace(str(path), path.name).split())[:200].rstrip(".")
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


def _refuse_old_workbook(file: SourceFile) -> Table:
    raise InputError(
        f"{file.origin}: this is an old .xls workbook, or one with a password. "
        "Save it as xlsx or CSV, without a password."
    )


# How to recognise each format and how to read it. The first that recognises a file reads it.
FORMATS: list[tuple[Callable[[SourceFile], bool], Callable[[SourceFile], Table]]] = [
    (is_parquet, read_parquet),
    (is_workbook, read_workbook),
    (lambda file: file.starts_with(b"\xd0\xcf\x11\xe0"), _refuse_old_workbook),
    (is_arff, read_arff),
    (is_libsvm, read_libsvm),
    (lambda file: True, read_delimited),
]
