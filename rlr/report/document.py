"""A report before it has a format. All its text is plain: each renderer escapes every word."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_caution: bool = False
    # If set, the paragraph is also written as latex/NAME.tex.
    name: str | None = None


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


class Bold(str):
    """A table cell to emphasise."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Rows that summarise the others.
    footer: Sequence[Sequence[str]] = ()
    # So many columns on the left hold words; the rest hold numbers.
    text_columns: int = 1


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    png: bytes = field(repr=False)
    pdf: bytes = field(repr=False)
    inches: float


Block = Heading | Paragraph | Bullets | Table | Figure


@dataclass(frozen=True)
class Document:
    title: str
    # The answer, in a few sentences.
    summary: Sequence[str]
    blocks: Sequence[Block]
