"""Columns of text to numbers: decimal marks, thousands separators, currency and stray words."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number
from rlr.data.columns.spellings import CURRENCY, GROUPING, MISSING_NUMBER, NUMBER, marked, matches
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, decimal_mark
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
# A number's digits, under each decimal mark. The thousands may be grouped the Indian way.
_VALID = {
    mark: rf"^[-+]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d\d\d)+"
    rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d\d\d)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    for mark, other in _OTHER_MARK.items()
}
# A number such as 1.234 or 1,234, which is valid under either mark.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d\d\d$"
_SAMPLE = 200
_USUAL_MISSING = pa.array(["", "NA", "?"])


class AmbiguousError(InputError):
    """Cells can be read in two ways, and their column does not say which."""


def without(cells: pa.ChunkedArray, spellings: Collection[str]) -> pa.ChunkedArray:
    """Trim the cells, and make null those that are one of the lower-case `spellings`."""
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(spellings), pa.string()))
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def plain_numbers(cells: pa.ChunkedArray) -> NDArray[np.float64] | None:
    """Return the values if every cell is null or a number as programs write them."""
    try:
        cells[:_SAMPLE].cast(pa.float64(), safe=False)  # A long cast is slow to fail.
        return cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _without_usual_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A shortcut for missing values as programs write them, with no spaces or other case."""
    absent = pc.is_in(cells, _USUAL_MISSING)
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def _has_only_words(cells: pa.ChunkedArray) -> bool:
    """A shortcut for the usual column of categories, whose few values are quick to examine."""
    parts = (cells[:_SAMPLE], cells)
    return not any(matches(pc.utf8_trim_whitespace(part.unique()), NUMBER).any() for part in parts)


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """A column that holds numbers, whose decimal mark may depend on the other columns."""

    table: Table
    column: Column
    cells: pa.ChunkedArray  # Missing cells are null.
    # The values if every cell is a plain number with a decimal point or none.
    plain: NDArray[np.float64] | None
    # Whether these are new rows of a column that held numbers in training, so a word is an error.
    is_settled: bool = False

    @classmethod
    def of(
        cls, table: Table, column: Column, missing: Collection[str], is_settled: bool = False
    ) -> "NumberColumn | None":
        """Return None if the column holds categories. Refuse numbers with a stray word."""
        may_be_words = column.kind != "number" and not is_settled
        cells = column.cells
        plain = plain_numbers(cells)
        if plain is None:
            if may_be_words and _has_only_words(cells):
                return None
            cells = _without_usual_missing(cells)
            plain = plain_numbers(cells)
        if plain is None:
            cells = without(cells, MISSING_NUMBER | {text.strip().lower() for text in missing})
            plain = plain_numbers(cells)
        if plain is not None:
            return cls(table, column, cells, plain, is_settled)
        is_number = matches(cells, NUMBER)
        is_word = ~is_number & marked(cells.is_valid())
        if not is_word.any():
            return cls(table, column, cells, None, is_settled)
        numbers, words = (len(cells.filter(mask).unique()) for mask in (is_number, is_word))
        is_mostly_numbers = is_number.sum() >= is_word.sum() or numbers > 3 * words
        if may_be_words and not is_mostly_numbers:
            return None
        remedy = 'Mend it, or list it in the option "missing"' + (
            "." if is_settled else ', or the column in "categorical" or "drop".'
        )
        if table.columns[0].name == "column 0" and is_word[0]:
            remedy = 'If this row names the columns, set the option "header" to true.'
        others = "the column in the training table" if is_settled else "the rest of the column"
        problem = f"is not a number, unlike {others}. {remedy}"
        raise table.cell_error(column, is_word, problem)

    @cached_property
    def digits(self) -> pa.ChunkedArray:
        """The cells without currency, percent signs or spaces. A workbook's numbers are null."""
        cells = self.cells
        if self.column.stored is not None:
            cells = pc.if_else(pa.array(self.column.stored), None, cells)
        if self.plain is not None or not matches(cells, r"[^-\d.,e]|-$").any():
            return cells
        for pattern, replacement in (
            (rf"{GROUPING}|{CURRENCY}|[%\s]", ""),
            ("[−–]", "-"),
            ("∞", "inf"),
            (r"^\((.*)\)$", r"-\1"),  # Accountants' negatives.
            (r"^(.*)-$", r"-\1"),
        ):
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        return cells

    @cached_property
    def proof(self) -> dict[str, int]:
        """For each decimal mark, the first row that can be read only with it."""
        if self._is_declared:
            return {}
        if self.plain is not None and self.column.stored is None:
            # Python is quicker here: Arrow compiles its pattern anew for every column.
            for row, text in enumerate(self.cells[:_SAMPLE].to_pylist()):
                if text and "." in text and not re.match(_EITHER, text):
                    return {".": row}
        # One proof is enough here: a later cell that contradicts it is refused by `values`.
        return (_proof(self.digits[:_SAMPLE]) or _proof(self.digits)) if self.marks else {}

    @cached_property
    def marks(self) -> set[str]:
        """Which of the point and the comma occur in `digits`."""
        if self._is_declared:
            return set()
        possible = _OTHER_MARK if self.plain is None else "."
        return {mark for mark in possible if _holds(self.digits, mark)}

    @property
    def _is_declared(self) -> bool:
        return self.column.kind == "number" and self.plain is not None

    def mark(self, option: str | None, table_marks: Collection[str]) -> str:
        """Choose the decimal mark, given the option and the marks that other columns prove."""
        return "." if self._is_declared else option or self._infer_mark(table_marks)

    def values(self, option: str | None, table_marks: Collection[str]) -> NDArray[np.float64]:
        mark = self.mark(option, table_marks)
        return self.under(mark, 'the option "decimal"' if option else "the column")

    def under(self, mark: str, reason: str = "the column") -> NDArray[np.float64]:
        """Convert with this decimal mark."""
        if self.plain is not None and (mark == "." or not self.marks):
            return self.plain
        digits = self.digits
        is_invalid = ~matches(digits, _VALID[mark] + "|^nan$") & marked(digits.is_valid())
        if is_invalid.any():
            other = ', or list the column in the option "categorical" or "drop"'
            raise self.table.cell_error(
                self.column,
                is_invalid,
                f"is not a number with a decimal {_MARK_NAMES[mark]}, which {reason} calls for. "
                f"Spell the numbers one way{'' if self.is_settled else other}.",
            )
        digits = pc.replace_substring(digits, _OTHER_MARK[mark], "")
        digits = pc.replace_substring(digits, ",", ".")
        if self.column.stored is not None:
            digits = pc.if_else(pa.array(self.column.stored), self.cells, digits)
        return self._in_one_unit(digits)

    def cleaned(
        self, values: NDArray[np.float64], missing: Collection[str], allow_infinite: bool = False
    ) -> NDArray[np.float64]:
        """Put NaN for the numbers that `missing` lists, such as -999, and refuse infinities."""
        sentinels = [as_number(text.strip()) for text in missing]
        sentinels += [float(text) for text in missing if re.fullmatch("(?i)[-+]?inf(inity)?", text)]
        if sentinels:
            values = np.where(np.isin(values, sentinels), np.nan, values)
        if not allow_infinite and (is_infinite := np.isinf(values)).any():
            problem = 'is infinite. Mend it, or list it in the option "missing".'
            raise self.table.cell_error(self.column, is_infinite, problem)
        return values

    def _in_one_unit(self, digits: pa.ChunkedArray) -> NDArray[np.float64]:
        values = digits.cast(pa.float64()).to_numpy()
        if not matches(self.cells, f"%|{CURRENCY}").any():
            return values
        units = pc.replace_substring_regex(self.cells, f"[^%{CURRENCY[1:]}", "")
        is_percent = marked(pc.equal(units, "%"))
        has_unit = marked(pc.not_equal(units, ""))
        differs = marked(pc.not_equal(units, units[int(has_unit.argmax())]))
        # A bare amount is in the column's currency, but a bare 12 may be 12% or 1200%.
        differs &= (has_unit | is_percent.any()) & (values != 0)
        if differs.any():
            unit = quote(units[int(has_unit.argmax())].as_py())
            problem = f"is not in {unit}, as other cells are. Use one unit."
            raise self.table.cell_error(self.column, differs, problem)
        # 12.3 / 100 differs from 0.123 in the last bit, and rounding makes them equal.
        return np.where(is_percent, np.round(values / 100, 14), values)

    def _infer_mark(self, table_marks: Collection[str]) -> str:
        digits = self.digits
        if not self.proof and not self.marks:
            return "."
        if self.proof:
            mark = min(self.proof, key=self.proof.__getitem__)
            if self.plain is not None and mark == ".":
                return mark
            # One mistyped 1,5 must not turn a column of 1.234s into thousands.
            other = _OTHER_MARK[mark]
            is_ambiguous = matches(digits, rf"^[-+]?[1-9]\d?\d?[{other}]\d\d\d$")
            if not is_ambiguous.any() or matches(digits, rf"[{other}]\d+[.,]").any():
                return mark
        else:
            is_ambiguous = matches(digits, _EITHER)
            if not is_ambiguous.any():
                return "."
            has_usual_points = self.table.point_is_usual and not matches(digits, ",").any()
            if has_usual_points and "," not in table_marks:
                return "."
            if len(table_marks) == 1 and not has_usual_points:
                return next(iter(table_marks))
        problem = (
            "is ambiguous: its mark may be a decimal mark or separate thousands. "
            'Set the option "decimal" to "." or ",".'
        )
        raise self.table.cell_error(self.column, is_ambiguous, problem, AmbiguousError)


def read_numbers(
    table: Table, column: Column, spec: DatasetSpec, allow_infinite: bool = False
) -> NDArray[np.float64] | None:
    """Return one column's numbers, or None if it holds words."""
    numbers = NumberColumn.of(table, column, spec.missing)
    if numbers is None:
        return None
    option = decimal_mark(spec, table.origin)
    try:
        values = numbers.values(option, ())
    except InputError:
        # The other columns may settle its decimal mark.
        marks = set()
        for other in table.columns:
            with contextlib.suppress(InputError):
                if other.kind is None and (found := NumberColumn.of(table, other, spec.missing)):
                    marks |= set(found.proof)
        values = numbers.values(option, marks)
    return numbers.cleaned(values, spec.missing, allow_infinite)


def _holds(digits: pa.ChunkedArray, mark: str) -> bool:
    parts = (digits[:_SAMPLE], digits)
    return any(pc.any(pc.match_substring(part, mark)).as_py() for part in parts)


def _proof(digits: pa.ChunkedArray) -> dict[str, int]:
    if not any(_holds(digits, mark) for mark in _OTHER_MARK):
        return {}
    valid = {mark: matches(digits, pattern) for mark, pattern in _VALID.items()}
    only = {mark: valid[mark] & ~valid[other] for mark, other in _OTHER_MARK.items()}
    return {mark: int(rows.argmax()) for mark, rows in only.items() if rows.any()}
