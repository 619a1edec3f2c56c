"""A report before it has a format. All its text is plain: each renderer escapes every word."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from rlr.messages.wording import counted
from rlr.system.files import slug

if TYPE_CHECKING:
    from rlr.render.canvas import Canvas

# A caption's sentence that plain text leaves out.
BEST_IN_BOLD = "The best are in bold."


@dataclass(frozen=True)
class Subheading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    # If set, the paragraph is also written as latex/NAME.tex.
    name: str | None = None


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


class Bold(str):
    """A table cell to emphasise."""

    __slots__ = ()


class ModelName(str):
    """A cell that names the model of its row or, in a header, of its column."""

    __slots__ = ()


@dataclass(frozen=True)
class TableBlock:
    """It is also written as latex/NAME.tex."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Rows that summarise the others, or stand outside them.
    footer: Sequence[Sequence[str]] = ()
    # So many columns on the left hold words; the rest hold numbers.
    text_columns: int = 1

    def showing(self, models: Collection[str]) -> "TableBlock":
        """Leave out the rows and columns of other models, and say so."""

        def is_hidden(cell: str) -> bool:
            return isinstance(cell, ModelName) and cell not in models

        def cut(row: Sequence[str]) -> list[str]:
            return [cell for cell, top in zip(row, self.header, strict=True) if not is_hidden(top)]

        hidden = set(filter(is_hidden, chain(self.header, *self.rows)))
        if not hidden:
            return self
        rows = [cut(row) for row in self.rows if not any(map(is_hidden, row))]
        note = "Not shown, but counted in any rank, test or best:"
        return replace(
            self,
            caption=f"{self.caption} {note} {counted(len(hidden), 'more model')}.",
            header=cut(self.header),
            rows=rows if len(cut(self.header)) > 1 else [],
            footer=list(map(cut, self.footer)),
            text_columns=sum(not is_hidden(top) for top in self.header[: self.text_columns]),
        )


@dataclass(frozen=True)
class Figure:
    """It is written as figures/NAME.png and figures/NAME.pdf."""

    name: str
    caption: str
    draw: Callable[[], "Canvas"]


Block = Subheading | Paragraph | Bullets | TableBlock | Figure


@dataclass(frozen=True)
class Section:
    # In our own words, never a user's: links are made from it.
    title: str
    blocks: Sequence[Block]
    # Detail is folded away in HTML, and goes to the second page in Markdown.
    is_detail: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    # The first screen: the verdict, then a table, a note on the tests and a figure.
    answer: str = ""
    lead: Sequence[TableBlock | Figure | Paragraph] = ()
    # Gravest first.
    caveats: Sequence[str] = ()
    sections: Sequence[Section] = ()

    def blocks(self) -> Iterator[Block]:
        yield from self.lead
        for part in self.sections:
            yield from part.blocks


def arranged(document: Document, models: Collection[str] = ()) -> Document:
    """Put detail last, drop repeats and all that is empty, and number what follows the lead.

    If `models` are given, the tables show no others.
    """

    def shown(blocks: Iterable[Any]) -> Iterator[Any]:
        for block in blocks:
            if models and isinstance(block, TableBlock):
                block = block.showing(models)
            match block:
                case TableBlock(rows=[]) | Bullets(items=[]) | Paragraph(text=""):
                    continue
            yield block

    seen = {(type(block), block.name) for block in document.lead}
    counts: Counter[type] = Counter()
    sections = []
    for part in sorted(document.sections, key=lambda part: part.is_detail):
        blocks: list[Block] = []
        for block in shown(part.blocks):
            if isinstance(block, TableBlock | Figure):
                kind = type(block)
                if (kind, block.name) in seen:
                    continue
                seen.add((kind, block.name))
                counts[kind] += 1
                word = "Figure" if kind is Figure else "Table"
                block = replace(block, caption=f"{word} {counts[kind]}. {block.caption}")
            blocks.append(block)
        if blocks := _without_empty_headings(blocks):
            sections.append(replace(part, blocks=blocks))
    return replace(document, lead=list(shown(document.lead)), sections=sections)


def _without_empty_headings(blocks: list[Block]) -> list[Block]:
    return [
        block
        for block, following in zip(blocks, [*blocks[1:], Subheading("")], strict=False)
        if not (isinstance(block, Subheading) and isinstance(following, Subheading))
    ]


def joined(*sentences: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))


def file_name(name: str, names: Sequence[str]) -> str:
    """Return a safe form of a name; its position keeps it apart from those that look alike."""
    return f"{names.index(name) + 1}_{slug(name)}"


def pages(items: Sequence[Any], name: str, most: int = 12) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield a figure's name with the items that fit on it."""
    for page, start in enumerate(range(0, len(items), most), 1):
        yield name if page == 1 else f"{name}_{page}", items[start : start + most]
