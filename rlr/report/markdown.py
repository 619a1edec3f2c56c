"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from rlr.report.document import Block, Bold, Bullets, Document, Figure, Heading, Paragraph, Table

_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~$#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore is no markup.
    r"|:(?=\S)|(?<=www)\."  # Links and emoji.
)
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?=\s))")


def to_markdown(document: Document) -> str:
    blocks = [Heading(document.title, 1), *map(Paragraph, document.summary), *document.blocks]
    return "\n\n".join(map(_block, blocks)) + "\n"


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _line(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _escape(text))


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_escape(block.text)}"
        case Paragraph():
            return "> " * block.is_caution + _line(block.text)
        case Bullets():
            return "\n".join(f"- {_line(item)}" for item in block.items)
        case Figure():
            return f"{_line(block.caption)}\n\n![{_escape(block.name)}](figures/{block.name}.png)"
        case Table():
            rule = [":--" if i < block.text_columns else "--:" for i in range(len(block.header))]
            rows = [_row(block.header), f"| {' | '.join(rule)} |"]
            rows += map(_row, [*block.rows, *block.footer])
            return "\n".join([_line(block.caption), "", *rows])


def _row(cells: Sequence[str]) -> str:
    texts = (f"**{_escape(cell)}**" if isinstance(cell, Bold) else _escape(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"
