"""A file to be read. Its text, compressed or not, is measured before it is held in memory."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

from rlr.data.limits import check_bytes, check_shape
from rlr.data.spec import DatasetSpec
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote

_BLOCK = 4_000_000
_HEAD_LINES = 300
_MOST_HEAD_LINES = 10_000  # Counting empty ones.
_HEAD_CHARACTERS = 300_000
ZIP = b"PK\x03\x04"
_COMPRESSED = {b"\x1f\x8b": "gz", b"BZh": "bz2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zst"}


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
    def open(self) -> Iterator[TextIO]:
        """Open past any byte-order mark. Every line end reads as a newline."""
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        # Undecodable bytes are let through, so that `line_count` can name their line.
        with (
            self._bytes() as binary,
            io.TextIOWrapper(binary, encoding, "surrogateescape") as stream,
        ):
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
            raise self._not_text(lines + 1) from None
        except (InputError, OSError):
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            raise OSError(error) from None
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
        fault = block.find("\0")
        try:
            block.encode()
        except UnicodeEncodeError as error:
            fault = error.start
        if fault >= 0:
            raise self._not_text(lines_before + block.count("\n", 0, fault) + 1)
        if len(block) == _BLOCK and "\n" not in block:
            raise InputError(
                f"{self.origin}:{lines_before + 1}: the line is over the limit of {_BLOCK:,} "
                "characters. Put each row on a line of its own."
            )

    def _not_text(self, line: int) -> InputError:
        return InputError(
            f"{self.origin}:{line}: the file is not {self.encoding} text, nor is it xlsx or "
            'Parquet. Save it as UTF-8, or set the option "encoding", such as to cp1252 or utf-16.'
        )

    def _bytes(self) -> IO[bytes]:
        check_bytes(self.origin, self.path.stat().st_size)
        for magic, compression in _COMPRESSED.items():
            if self.starts_with(magic):
                from xopen import xopen  # Slow to import, and most files are plain.

                return xopen(self.path, "rb", threads=0, format=compression)
        if not self.starts_with(ZIP):
            return self.path.open("rb")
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
            return archive.open(members[0])
