"""Columns of text to numbers: decimal marks, thousands, currency, durations and stray words."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number
from rlr.data.columns.spellings import (
    ACCOUNTING_ZERO,
    CURRENCY,
    DURATION,
    GROUPING,
    MISSING_NUMBER,
    NUMBER,
    marked,
    matches,
    without,
)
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
# The unit of a duration such as 42:33, which is read as 42 × 60 + 33 of its smaller unit.
TWO_PARTS = "mm:ss"


def plain_numbers(cells: pa.ChunkedArray) -> NDArray[np.float64] | None:
    """Return the values if every cell is null or a number as programs write them."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.to_numpy().astype(float, copy=False)
    try:
        cells[:_SAMPLE].cast(pa.float64(), safe=False)  # A long cast is slow to fail.
        return cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _without_usual_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A shortcut for missing values as programs write them, with no spaces or other case."""
    absent = pc.is_in(cells, _USUAL_MISSING)
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def _with_durations_as_numbers(
    table: Table, column: Column, cells: pa.ChunkedArray
) -> tuple[Column, pa.ChunkedArray, str]:
    """Return the column, its cells with seconds for each 42:33:00, and their unit."""
    parts = pc.extract_regex(cells, DURATION).combine_chunks()
    is_duration = marked(parts.is_valid())
    days, sign, hours, minutes, seconds = parts.flatten()
    has_two_parts = marked(pc.equal(hours, ""))
    is_unclear = has_two_parts if has_two_parts.sum() < is_duration.sum() else False
    if (is_unclear := is_unclear | matches(cells, NUMBER) & matches(cells, "[1-9]")).any():
        problem = "may be hours or minutes. Write every duration as 42:33:00."
        raise table.cell_error(column, is_unclear, problem)
    days, hours, minutes, seconds = (
        pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.float64()).to_numpy()
        for part in (days, hours, minutes, seconds)
    )
    total = np.where(marked(pc.equal(sign, "-")), -1, 1) * (3600 * hours + 60 * minutes + seconds)
    cells = pc.if_else(is_duration, pa.array(86_400 * days + total).cast(pa.string()), cells)
    stored = is_duration if column.stored is None else is_duration | column.stored
    return replace(column, stored=stored), cells, TWO_PARTS if has_two_parts.any() else "seconds"


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """A column that holds numbers, whose decimal mark may depend on the other columns."""

    table: Table
    column: Column
    cells: pa.ChunkedArray  # Missing cells are null.
    # The values if every cell is a plain number with a decimal point or none.
    plain: NDArray[np.float64] | None
    # "%", a currency's sign, the unit of durations, or "".
    unit: str = ""

    @classmethod
    def of(
        cls, table: Table, column: Column, missing: Collection[str], is_settled: bool = False
    ) -> "NumberColumn | None":
        """Return None if the column holds categories. Refuse numbers with a stray word.

        New rows of a column that held numbers in training are settled: any word is a stray one.
        """
        cells, unit = column.cells, ""
        if (plain := plain_numbers(cells)) is None:
            plain = plain_numbers(cells := _without_usual_missing(cells))
        if plain is not None:
            return cls(table, column, cells, plain)
        may_be_words = column.kind != "number" and not is_settled
        # The usual column of categories has few values, which are quick to examine.
        distinct = pc.utf8_trim_whitespace(cells.unique())
        if may_be_words and not matches(distinct, f"{NUMBER}|{DURATION}|{ACCOUNTING_ZERO}").any():
            return None
        cells = without(cells, *MISSING_NUMBER, *missing)
        if (
            matches(distinct, DURATION).any()
            and 2 * matches(cells, DURATION).sum() > matches(cells, "[^0]").sum()
        ):
            column, cells, unit = _with_durations_as_numbers(table, column, cells)
        elif len(signed := distinct.filter(matches(distinct, f"%|{CURRENCY}"))):
            cells = pc.replace_substring_regex(cells, ACCOUNTING_ZERO, "0")
            unit = re.findall(f"%|{CURRENCY}", signed[0].as_py())[0]
        is_number = matches(cells, NUMBER)
        is_word = ~is_number & marked(cells.is_valid())
        if not is_word.any():
            return cls(table, column, cells, plain_numbers(cells), unit)
        if may_be_words and _are_categories(cells.filter(is_number), cells.filter(is_word)):
            return None
        remedy = 'Mend it, or list it in the option "missing"' + (
            "." if is_settled else ', or the column in "categorical" or "drop".'
        )
        if table.columns[0].name == "column 0" and is_word[0]:
            remedy = 'If this row names the columns, set the option "header" to true.'
        others = "the column in the training table" if is_settled else "the rest of the column"
        raise table.cell_error(column, is_word, f"is not a number, unlike {others}. {remedy}")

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
    def marks(self) -> set[str]:
        """Which of the point and the comma occur in `digits`."""
        if self.column.kind == "number" and self.plain is not None:
            return set()
        possible = _OTHER_MARK if self.plain is None else "."
        parts = (self.digits[:_SAMPLE], self.digits)
        return {
            mark
            for mark in possible
            if any(pc.any(pc.match_substring(part, mark)).as_py() for part in parts)
        }

    @cached_property
    def proof(self) -> str:
        """The decimal mark of the first cell that can be read with only one, if any."""
        if not self.marks:
            return ""
        for cells in (self.digits[:10], self.digits):
            for text in filter(None, cells.unique().to_pylist()):
                fitting = [mark for mark in _VALID if re.match(_VALID[mark], text, re.IGNORECASE)]
                if len(fitting) == 1:
                    return fitting[0]
        return ""

    def mark(self, option: str | None, table_marks: Collection[str]) -> str:
        """Choose the decimal mark: the option, the column's proof, or else what others prove."""
        if option or not self.marks or (self.proof == "." and self.plain is not None):
            return option or "."
        digits = self.digits
        is_ambiguous = matches(digits, _EITHER)
        if self.proof:
            # One mistyped 1,5 must not turn a column of 1.234s into thousands.
            other = _OTHER_MARK[self.proof]
            is_ambiguous &= matches(digits, f"[{other}]")
            if not is_ambiguous.any() or matches(digits, rf"[{other}]\d+[.,]").any():
                return self.proof
        elif self.table.point_is_usual and self.marks == {"."}:
            if "," not in table_marks:
                return "."
        elif len(table_marks) == 1:
            return next(iter(table_marks))
        if not is_ambiguous.any():
            return "."
        problem = (
            "is ambiguous: its mark may be a decimal mark or separate thousands. "
            'Set the option "decimal" to "." or ",".'
        )
        raise self.table.cell_error(self.column, is_ambiguous, problem)

    def values(self, option: str | None, table_marks: Collection[str]) -> NDArray[np.float64]:
        mark = self.mark(option, table_marks)
        if self.plain is not None and (mark == "." or not self.marks):
            return self.plain
        digits = self.digits
        is_invalid = ~matches(digits, _VALID[mark] + "|^nan$") & marked(digits.is_valid())
        if is_invalid.any():
            reason = 'the option "decimal"' if option else "the column"
            problem = (
                f"is not a number with a decimal {_MARK_NAMES[mark]}, which {reason} calls for. "
                'Spell the numbers one way, or list the column in "categorical" or "drop".'
            )
            raise self.table.cell_error(self.column, is_invalid, problem)
        digits = pc.replace_substring(digits, _OTHER_MARK[mark], "")
        digits = pc.replace_substring(digits, ",", ".")
        if self.column.stored is not None:
            digits = pc.if_else(pa.array(self.column.stored), self.cells, digits)
        return self._in_one_unit(digits)

    def cleaned(self, values: NDArray[np.float64], missing: Collection[str]) -> NDArray[np.float64]:
        """Put NaN for the numbers that `missing` lists, such as -999, and refuse infinities."""
        sentinels = [as_number(text.strip()) for text in missing]
        sentinels += [float(text) for text in missing if re.fullmatch("(?i)[-+]?inf(inity)?", text)]
        if sentinels:
            values = np.where(np.isin(values, sentinels), np.nan, values)
        if (is_infinite := np.isinf(values)).any():
            problem = 'is infinite. Mend it, or list it in the option "missing".'
            raise self.table.cell_error(self.column, is_infinite, problem)
        return values

    def _in_one_unit(self, digits: pa.ChunkedArray) -> NDArray[np.float64]:
        values = digits.cast(pa.float64()).to_numpy()
        if not re.fullmatch(f"%|{CURRENCY}", self.unit):
            return values
        units = pc.replace_substring_regex(self.cells, f"[^%{CURRENCY[1:]}", "")
        differs = marked(pc.not_equal(units, self.unit)) & (values != 0)
        # A bare amount is in the column's currency, but a bare 12 may be 12% or 1200%.
        differs &= marked(pc.not_equal(units, "")) | (self.unit == "%")
        if differs.any():
            problem = f"is not in {quote(self.unit)}, as other cells are. Use one unit."
            raise self.table.cell_error(self.column, differs, problem)
        # 12.3 / 100 differs from 0.123 in the last bit, and rounding makes them equal.
        return np.round(values / 100, 14) if self.unit == "%" else values


def _are_categories(numbers: pa.ChunkedArray, words: pa.ChunkedArray) -> bool:
    """Whether a column of both holds categories, and not numbers with a stray word.

    It does if it is mostly words, if it has a few levels such as 0, 1, 2 and 3+, or if it has many
    codes such as "PC 17599" among its tickets' numbers.
    """
    values, levels = len(numbers.unique()), pc.value_counts(words)
    is_mostly_words = len(words) > len(numbers) and values <= 3 * len(levels)
    has_few_values = values + len(levels) <= min(20, (len(numbers) + len(words)) / 4)
    words_recur = pc.min(levels.field("counts")).as_py() >= 5
    codes = matches(levels.field("values"), r"^\pL").sum()
    return bool(is_mostly_words or (has_few_values and words_recur) or codes > max(10, values / 20))


def read_numbers(table: Table, column: Column, spec: DatasetSpec) -> NDArray[np.float64] | None:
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
    return numbers.cleaned(values, spec.missing)


def read_exposure(
    table: Table, column: Column, spec: DatasetSpec, weights: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Return how long, or how much, each row was at risk. A row of weight 0 may hold anything."""
    values = read_numbers(table, column, spec)
    if values is not None and weights is not None:
        values = np.where(weights > 0, values, 1.0)
    if values is None or not (values > 0).all():
        problem = "is no exposure. Give every row a number above 0."
        raise table.cell_error(column, values is None or ~(values > 0), problem)
    return values
