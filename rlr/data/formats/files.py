"""A file to a table. The format is told from the content, since extensions mislead."""

import lzma
import zipfile
import zlib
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


def read_file(path: Path, origin: str, spec: DatasetSpec) -> Table:
    """Read any supported file. `origin` is what messages call it."""
    try:
        if not path.is_file():
            raise _not_a_file(path)
        return _read(path, origin, spec)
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


def _read(path: Path, origin: str, spec: DatasetSpec) -> Table:
    with path.open("rb") as binary:
        magic = binary.read(8)
    if magic.startswith(b"PAR1\x15"):
        return read_parquet(path, origin, spec)
    if magic.startswith(b"PK\x03\x04") and is_workbook(path):
        return read_workbook(path, origin, spec)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{origin}: this is an old .xls workbook, or one with a password. "
            "Save it as xlsx or CSV, without a password."
        )
    file = TextFile(path, origin, spec.encoding or "UTF-8")
    line_count = file.count_lines()
    head = file.head()
    if is_arff(head):
        return read_arff(file, line_count, spec)
    if spec.sep is None and is_libsvm(head):
        return read_libsvm(file, line_count, spec)
    return read_delimited(file, head, line_count, spec)
