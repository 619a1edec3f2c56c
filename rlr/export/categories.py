"""Category strings to codes, as `rlr.data.columns.categories.match` reads them.

A graph cannot normalise text, so each category has a pattern of its spellings: in any letter case,
with any spaces, and for a number with any zeros. The few spellings that no pattern can follow,
such as full-width letters, fail the run unless they match as they are.
"""

import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal

from rlr.data.columns.categories import (
    BOOLEANS,
    as_number,
    by_loose_spelling,
    is_digest,
    same_value,
)
from rlr.data.columns.spellings import MISSING_CATEGORY
from rlr.data.schema import Feature
from rlr.data.table import tidy
from rlr.export.graph import NotExportableError, Tensor, unless, where
from rlr.messages.wording import quote

# The patterns are RE2's, whose own \s is narrower than Python's.
_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]"
# With many more, its automaton outgrows its memory and it turns slow.
_PATTERNS_AT_ONCE = 200
_DECIMAL = re.compile(r"(-?)(\d+)(?:\.(\d+))?", re.ASCII)
# A number that rlr may round to a category: it has an exponent, or a fraction and eight digits.
_ROUNDED = r"[-+]?(?:[\d.,]+[eE][-+]?\d+|" + "|".join(
    rf"\d{{{whole},}}[.,]\d{{{8 - whole},}}" for whole in range(8)
) + ")"  # fmt: skip


def category_codes(cells: Tensor, feature: Feature, missing: Collection[str]) -> Tensor:
    """Return positions among the K categories, with K for an unseen one and K + 1 for none."""
    categories, name = feature.categories or (), quote(feature.column)
    if any(map(is_digest, categories)):
        raise NotExportableError(
            f"its file holds the rarest categories of {name} only as digests, which a graph "
            "cannot match"
        )
    loose = {at: key for key, at in by_loose_spelling(categories).items()}
    # By number, from 1. A name that tidying would change is that of no cell.
    patterns = {
        at + 1: _spellings(text, None if text.lower() in MISSING_CATEGORY else loose.get(at))
        for at, text in enumerate(categories)
        if tidy(text) == text
    }
    # Each binary digit of the number takes one pattern: that of all categories that have it.
    number = cells.graph.constant(0)
    for digit in (2**power for power in range(len(categories).bit_length())):
        has_digit = _matches(cells, [patterns[each] for each in patterns if each & digit])
        number = number + digit * has_digit.cast()
    is_unmatched = number.equals(0)
    is_missing = is_unmatched & _matches(cells, [f"(?i:{_literal(t)})" for t in MISSING_CATEGORY])
    if missing:
        is_missing |= _matches(cells, [f"(?i:{_exactly(tidy(text))})" for text in missing])
    unclear = [f"(?s:.*(?:{_unfoldable()}|(?i:sß)).*)"]
    unclear += [_ROUNDED] if any(_DECIMAL.match(key) for key in loose.values()) else []
    codes = where(is_missing, len(categories) + 1, where(is_unmatched, len(categories), number - 1))
    message = f"{name} has a cell that may be a category in another spelling. Spell it as trained."
    return unless(is_unmatched & ~is_missing & _matches(cells, unclear), message, codes)


def _matches(cells: Tensor, patterns: Iterable[str]) -> Tensor:
    ordered, found = sorted(patterns) or [r"[^\s\S]"], []
    for at in range(0, len(ordered), _PATTERNS_AT_ONCE):
        either = "|".join(ordered[at : at + _PATTERNS_AT_ONCE])
        found.append(cells.apply("RegexFullMatch", pattern=f"{_SPACE}*(?:{either}){_SPACE}*"))
    return functools.reduce(operator.or_, found)


def _spellings(text: str, key: str | None) -> str:
    """`key` is the category's loose spelling, if no other shares it."""
    if key is None:
        return _exactly(text)
    if number := _DECIMAL.fullmatch(f"{Decimal(key):f}" if abs(as_number(key)) < 1 else key):
        sign, whole, fraction = number.groups()
        digits = f"0*{whole}" + (f"[.,]{fraction}0*" if fraction else "(?:[.,]0*)?")
        digits += rf"|\.{fraction or 0}0*" if whole == "0" else ""
        words = [f"|(?i:{word})" for word in BOOLEANS if BOOLEANS[word] == key]
        return f"{_exactly(text)}|{sign or '[+]?'}(?:{digits}){''.join(words)}"
    spaced = f"{_SPACE}+".join(map(_literal, key.split())).replace("ss", "(?:ss|ß)")
    is_covered = text.isascii() and text.lower() == key
    return f"(?i:{spaced})" if is_covered else f"(?i:{spaced})|{_literal(text)}"


def _exactly(text: str) -> str:
    plain = same_value(text)
    is_whole = re.fullmatch(r"-?(0|[1-9]\d*)", plain)
    return f"[+]?{plain}(?:[.,]00?)?" if is_whole else _literal(text)


def _literal(text: str) -> str:
    return "".join(c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)


@functools.cache
def _unfoldable() -> str:
    """Return the class of characters that rlr drops, joins to a letter, or reads as others."""
    found = {"\ufeff", "\u200b"}
    for character in map(chr, range(0x80, 0x30000)):
        found.update(unicodedata.normalize("NFD", character)[1:])
        is_replaced = unicodedata.normalize("NFKC", character) != character
        if (is_replaced or len(character.casefold()) > 1) and not character.isspace():
            found.add(character)
    points = sorted(map(ord, found - {"ß"}))
    runs = (list(run) for _, run in itertools.groupby(enumerate(points), lambda p: p[1] - p[0]))
    return "[" + "".join(f"{chr(run[0][1])}-{chr(run[-1][1])}" for run in runs) + "]"
