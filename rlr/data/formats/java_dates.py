"""Dates in the patterns of Java's SimpleDateFormat, which is how ARFF declares them."""

import re
from collections.abc import Callable
from datetime import datetime

_PIECE = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.")
# Each letter's directive when it is written once, twice, and so on. The last serves for longer.
_DIRECTIVES = {
    "y": "YyY",
    "M": "mmbB",
    "d": "d",
    "D": "j",
    "E": "aaaA",
    "H": "H",
    "h": "I",
    "a": "p",
    "m": "M",
    "s": "S",
    "S": "f",
    **dict.fromkeys("XZz", "z"),
}


def date_parser(pattern: str) -> Callable[[str], datetime]:
    """Return a function from text to its moment. Both raise ValueError for what is unreadable."""
    if not pattern:
        return datetime.fromisoformat
    form, used = "", []
    for piece in _PIECE.finditer(pattern):
        text, letter = piece[0], piece[1]
        if not letter:
            literal = text[1:-1].replace("''", "'") or "'" if text[0] == "'" else text
            form += literal.replace("%", "%%")
            continue
        if letter not in _DIRECTIVES:
            raise ValueError(f'the letter "{letter}" is not supported')
        used.append(letter)
        form += "%" + _DIRECTIVES[letter][: len(text)][-1]
    if len(set(used)) < len(used) or ({"y", "d"} <= set(used) and "M" not in used):
        raise ValueError('it must name each part once, with "MM" for months and "mm" for minutes')
    year, year_form = ("", "") if "y" in used else ("1970 ", "%Y ")

    def parse(text: str) -> datetime:
        if "%z" in form:
            text = re.sub(r"(GMT|UTC)([-+]?)", lambda zone: zone[2] or "Z", text)
        return datetime.strptime(year + text, year_form + form)

    return parse
