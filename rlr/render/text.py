"""A document's first screen, for a terminal. The table comes last, where the eye ends."""

import unicodedata

from rlr.render.document import BEST_IN_BOLD, Document, TableBlock


def to_text(document: Document) -> str:
    parts = [_plain(document.answer)]
    parts.append("\n".join(f"- {_plain(caveat)}" for caveat in document.caveats))
    for block in document.lead:
        if isinstance(block, TableBlock):
            parts += [_plain(block.caption.replace(f" {BEST_IN_BOLD}", "")), _table(block)]
    return "\n\n".join(filter(None, parts))


def _table(table: TableBlock) -> str:
    rows = [[_plain(cell) for cell in row] for row in [table.header, *table.rows, *table.footer]]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        padding = " " * (widths[at] - _width(cell))
        return cell + padding if at < table.text_columns else padding + cell

    lines = ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]
    rule = "  ".join("-" * width for width in widths)
    if table.footer:
        lines.insert(-len(table.footer), rule)
    return "\n".join([lines[0], rule, *lines[1:]])


def _plain(text: str) -> str:
    """Replace control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def _width(text: str) -> int:
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF") - bool(unicodedata.combining(char))
        for char in text
    )
