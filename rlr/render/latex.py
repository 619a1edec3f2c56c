"""A document as LaTeX: each table as a booktabs tabular, and one file that shows everything."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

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

_COMMANDS = {
    **{character: rf"\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\, these are arguments.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "≥": r"$\geq$",
    "²": "$^2$",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "…": r"\ldots{}",
    "’": "'",
}
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "η": "eta", "λ": "lambda", "χ": "chi"}
# The accents that LaTeX's default font encoding can place.
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ROWS_PER_PART = 48
# A table with longer rows would be too small to read, once shrunk to the page's width.
_CHARACTERS_PER_PART = 135

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
% Not floats: LaTeX can hold back only a few dozen of those.
\newcommand{\captioned}[2]{\par\bigskip\noindent\begin{minipage}{\linewidth}
  \small #1\par\medskip\centering
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#2}
\end{minipage}\par\bigskip}
\renewcommand{\labelitemi}{$\bullet$}
\sloppy
\raggedbottom
\begin{document}"""


def to_latex(document: Document, name: str) -> dict[str, str]:
    """Return file names with their text: a bare tabular for each table, and the whole as `name`."""
    files = {}
    for block in document.blocks():
        if isinstance(block, TableBlock):
            files[f"{block.name}.tex"] = f"% {escape(block.caption)}\n{_tabular(block)}%\n"
        elif isinstance(block, Paragraph) and block.name:
            files[f"{block.name}.tex"] = escape(block.text) + "\n"
    body = [rf"\section*{{{escape(document.title)}}}", escape(document.answer)]
    body += map(_block, document.lead)
    if document.caveats:
        body += [r"\subsection*{Caveats}", _block(Bullets(document.caveats))]
    for section in document.sections:
        body += [rf"\section{{{escape(section.title)}}}", *map(_block, section.blocks)]
    preamble = f"% Compile in this folder: pdflatex {name}\n{_PREAMBLE}"
    return files | {name: "\n\n".join([preamble, *body, r"\end{document}"]) + "\n"}


def _block(block: Block) -> str:
    match block:
        case Subheading():
            return rf"\subsection*{{{escape(block.text)}}}"
        case Paragraph():
            return rf"\input{{{block.name}}}" if block.name else escape(block.text)
        case Bullets():
            items = [rf"\item {escape(item)}" for item in block.items]
            return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case Figure():
            return _captioned(block.caption, rf"\includegraphics{{../figures/{block.name}.pdf}}")
        case TableBlock():
            first, *rest = _parts(block)
            whole = _tabular(first) if rest else rf"\input{{{block.name}}}"
            continued = [_captioned("Continued.", _tabular(part)) for part in rest]
            return "\n\n".join([_captioned(block.caption, whole), *continued])


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    # Braces keep two hyphens from becoming a dash.
    text = re.sub("-(?=-)", "-{}", "".join(map(_character, text)))
    return re.sub(r"(?<![^ (])''(?=\w)", "``", text)


@cache
def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character in _GREEK:
        return rf"$\{_GREEK[character]}$"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    is_latin = character <= "ž" and letter.isascii() and all(mark in _ACCENTS for mark in marks)
    if character.isprintable() and (is_latin or character in "ßæÆœŒøØłŁ°µ£€"):
        return character
    code = f"(U+{ord(character):04X})"
    # Only XeLaTeX and LuaLaTeX can set the rest.
    return (
        rf"\ifdefined\Umathchar {character}\else{code}\fi{{}}" if character.isprintable() else code
    )


def _parts(table: TableBlock) -> Iterator[TableBlock]:
    """Cut a table into parts that fit a page. Each keeps the header and the first column."""
    widths = [max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)]
    groups = [[0]]
    for column in range(1, len(widths)):
        is_full = sum(widths[i] for i in [*groups[-1], column]) > _CHARACTERS_PER_PART
        if is_full and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    starts = range(0, max(1, len(table.rows)), _ROWS_PER_PART)
    for columns, start in product(groups, starts):
        rows = table.rows[start : start + _ROWS_PER_PART]
        footer = table.footer if start == starts[-1] else ()
        yield replace(
            table,
            header=[table.header[i] for i in columns],
            rows=[[row[i] for i in columns] for row in rows],
            footer=[[row[i] for i in columns] for row in footer],
            text_columns=sum(i < table.text_columns for i in columns),
        )


def _captioned(caption: str, content: str) -> str:
    return rf"\captioned{{{escape(caption)}}}{{{content}}}"


def _tabular(table: TableBlock) -> str:
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(table.header), r"\midrule"]
    lines += map(_row, table.rows)
    if table.footer:
        lines += [r"\midrule", *map(_row, table.footer)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[str]) -> str:
    texts = (
        rf"\textbf{{{escape(cell)}}}" if isinstance(cell, Bold) else escape(cell) for cell in cells
    )
    return " & ".join(texts) + r" \\"
