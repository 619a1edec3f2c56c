"""A file to be read. Its text, compressed or not, is measured before it is held in memory."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, TextIO

from rlr.data.limits import check_bytes, check_shape
from rlr.data.spec import DatasetSpec
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote

_BLOCK = 4_000_000
_HEAD_LINES = 300
_MOST_HEAD_LINES = 10_000  # Counting empty ones.
_HEAD_CHARACTERS = 300_000
_ENCODING_REMEDY = 'Save it as UTF-8, or set the option "encoding", such as to cp1252 or utf-16.'


@dataclass(frozen=True)
class SourceFile:
    path: Path
    origin: str
    spec: DatasetSpec

    @property
    def encoding(self) -> str:
        return self.spec.encoding or "UTF-8"

    def starts_with(self, magic: bytes) -> bool:
        with self.path.open("rb") as binary:
            return binary.read(len(magic)) == magic

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[TextIO]:
        """Open at the start, past any byte-order mark. Every line end reads as a newline."""
        with self._bytes() as binary, io.TextIOWrapper(binary, self.encoding, errors) as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream

    @cached_property
    def line_count(self) -> int:
        """Count the lines, and refuse what is too large or not text."""
        size = lines = 0
        block = "\n"
        try:
            with self.open() as stream:
                for block in iter(lambda: stream.read(_BLOCK), ""):
                    self._check_block(block, lines)
                    size += len(block)
                    lines += block.count("\n")
                    check_bytes(self.origin, size)
                    check_shape(self.origin, lines - 1, 1)
        except LookupError:
            raise InputError(
                f"{self.origin}: {quote(self.encoding)} is not a known text encoding. "
                'Set the option "encoding" to one such as utf-8, cp1252 or utf-16.'
            ) from None
        except UnicodeError:
            raise InputError(
                f"{self.origin}:{self._undecodable_line()}: the file is not {self.encoding} text. "
                f"{_ENCODING_REMEDY}"
            ) from None
        return lines + (not block.endswith("\n"))

    @cached_property
    def head(self) -> list[str]:
        """The first lines, enough to tell the format and the layout from."""
        _ = self.line_count  # Counting checks the limits and the encoding, so it comes first.
        head: list[str] = []
        filled = size = 0
        with self.open() as stream:
            for line in islice(stream, _MOST_HEAD_LINES):
                head.append(line)
                filled += bool(line.strip(' \t\n,;|"'))
                size += len(line)
                if filled >= _HEAD_LINES or (size > _HEAD_CHARACTERS and filled >= 10):
                    break
                if size > 5 * _BLOCK:
                    break
        return head

    def _check_block(self, block: str, lines_before: int) -> None:
        if "\0" in block:
            line = lines_before + block.count("\n", 0, block.index("\0")) + 1
            raise InputError(
                f"{self.origin}:{line}: the file holds NUL bytes, so it is not {self.encoding} "
                f"text, nor is it xlsx or Parquet. {_ENCODING_REMEDY}"
            )
        if len(block) == _BLOCK and "\n" not in block:
            raise InputError(
                f"{self.origin}:{lines_before + 1}: the line is over the limit of {_BLOCK:,} "
                "characters. Put each row on a line of its own."
            )

    def _undecodable_line(self) -> int:
        lines = 1
        try:
            with self.open(errors="replace") as stream:
                while block := stream.read(_BLOCK):
                    before, found, _ = block.partition("\ufffd")
                    lines += before.count("\n")
                    if found:
                        break
        except UnicodeError:  # UTF-16 without its byte-order mark fails before the first line.
            pass
        return lines

    def _bytes(self) -> IO[bytes] | Any:
        with self.path.open("rb") as file:
            magic = file.read(8)
        if magic.startswith(b"\x1f\x8b"):
            return gzip.open(self.path)
        if re.match(rb"BZh\d1AY", magic):
            return bz2.open(self.path)
        if magic.startswith(b"\xfd7zXZ"):
            return lzma.open(self.path)
        if magic.startswith(b"PK\x03\x04"):
            return self._only_member()
        check_bytes(self.origin, self.path.stat().st_size)
        return self.path.open("rb")

    def _only_member(self) -> IO[bytes]:
        with zipfile.ZipFile(self.path) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            ]
            if len(members) != 1:
                raise InputError(
                    f"{self.origin}: the archive holds {counted(len(members), 'file')}, not one. "
                    "Unpack it and name the table, or save the table as CSV or xlsx."
                )
            check_bytes(self.origin, members[0].file_size)
            return archive.open(members[0])
