"""A document's tables as booktabs LaTeX, and one file that shows them all."""

import re
import unicodedata
from collections.abc import Sequence

from rlr.report.document import Bold, Document, Figure, Paragraph, Table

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
_ROWS_PER_PAGE = 50

_PREAMBLE = r"""% Compile in this folder: pdflatex results.tex
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
% Not floats: LaTeX can hold back only a few dozen of those.
\makeatletter
\newcommand{\captioned}[3]{\bigskip\noindent\begin{minipage}{\linewidth}
  \def\@captype{#1}\centering\small\caption{#2}\medskip
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#3}
\end{minipage}\par\bigskip}
\makeatother
\begin{document}"""


def to_latex(document: Document) -> dict[str, str]:
    """Return file names with their text: a bare tabular for each table, and results.tex."""
    files = {}
    body = [rf"\section*{{{escape(document.title)}}}", *map(escape, document.summary)]
    for block in document.blocks:
        if isinstance(block, Table):
            caption = escape(block.caption)
            files[f"{block.name}.tex"] = (
                f"% {caption}\n{_tabular(block, block.rows, block.footer)}%\n"
            )
            body += [_captioned("table", caption, part) for part in _pages(block)]
        elif isinstance(block, Figure):
            image = rf"\includegraphics{{../figures/{block.name}.pdf}}"
            body.append(_captioned("figure", escape(block.caption), image))
        elif isinstance(block, Paragraph) and block.name:
            files[f"{block.name}.tex"] = escape(block.text) + "\n"
            body.append(rf"\input{{{block.name}}}")
    return files | {"results.tex": "\n\n".join([_PREAMBLE, *body, r"\end{document}"]) + "\n"}


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    # Braces keep two hyphens from becoming a dash.
    return re.sub("-(?=-)", "-{}", "".join(map(_character, text)))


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


def _pages(table: Table) -> list[str]:
    if len(table.rows) <= _ROWS_PER_PAGE:
        return [rf"\input{{{table.name}}}"]
    starts = range(0, len(table.rows), _ROWS_PER_PAGE)
    return [
        _tabular(table, table.rows[i : i + _ROWS_PER_PAGE], table.footer if i == starts[-1] else ())
        for i in starts
    ]


def _captioned(kind: str, caption: str, content: str) -> str:
    return rf"\captioned{{{kind}}}{{{caption}}}{{{content}}}"


def _tabular(table: Table, rows: Sequence[Sequence[str]], footer: Sequence[Sequence[str]]) -> str:
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(table.header), r"\midrule"]
    lines += map(_row, rows)
    if footer:
        lines += [r"\midrule", *map(_row, footer)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[str]) -> str:
    texts = (
        rf"\textbf{{{escape(cell)}}}" if isinstance(cell, Bold) else escape(cell) for cell in cells
    )
    return " & ".join(texts) + r" \\"
