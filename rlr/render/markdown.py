"""A document as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from rlr.render.document import (
    Block,
    Bold,
    Bullets,
    Document,
    Figure,
    Paragraph,
    Subheading,
    TableBlock,
)

_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~$#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Inside a word, an underscore is no markup.
    r"|:(?=\S)|(?<=www)\."  # Links and emoji.
)
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?=\s))")
DETAILS = "details.md"


def to_markdown(document: Document, name: str) -> dict[str, str]:
    """Return the page of this name and, if the document has detail, a second page with that."""
    parts = [f"# {_escape(document.title)}", _line(document.answer)]
    parts += map(_block, document.lead)
    if document.caveats:
        parts += ["## Caveats", _block(Bullets(document.caveats))]
    contents, body, detail = [], list[str](), list[str]()
    for number, section in enumerate(document.sections, 1):
        heading = f"{number}. {section.title}"
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        page = DETAILS * section.is_detail
        contents.append(f"{number}. [{_escape(section.title)}]({page}#{anchor})")
        (detail if page else body).extend([f"## {_escape(heading)}", *map(_block, section.blocks)])
    if len(contents) > 1:
        parts += ["## Contents", "\n".join(contents)]
    pages = {name: [*parts, *body]}
    if detail:
        back = f"The verdict and the contents are on [the first page]({name})."
        pages[DETAILS] = [f"# {_escape(document.title)}: details", back, *detail]
    return {name: "\n\n".join(filter(None, page)) + "\n" for name, page in pages.items()}


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _line(text: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _escape(text))


def _block(block: Block) -> str:
    match block:
        case Subheading():
            return f"### {_escape(block.text)}"
        case Paragraph():
            return _line(block.text)
        case Bullets():
            return "\n".join(f"- {_line(item)}" for item in block.items)
        case Figure():
            return f"{_line(block.caption)}\n\n![{_escape(block.name)}](figures/{block.name}.png)"
        case TableBlock():
            rule = [":--" if i < block.text_columns else "--:" for i in range(len(block.header))]
            rows = [_row(block.header), f"| {' | '.join(rule)} |"]
            rows += map(_row, [*block.rows, *block.footer])
            return "\n".join([_line(block.caption), "", *rows])


def _row(cells: Sequence[str]) -> str:
    texts = (f"**{_escape(cell)}**" if isinstance(cell, Bold) else _escape(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"
