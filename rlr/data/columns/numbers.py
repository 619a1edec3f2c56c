"""Columns of text to numbers: decimal marks, thousands, currency, durations and stray words."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number, has_placeholders, holds_codes
from rlr.data.columns.dates import holds_dates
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
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, decimal_mark
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_OTHER_MARK = {".": ",", ",": "."}
# A number's digits, under each decimal mark. The thousands may be grouped the Indian way, and are
# never grouped before an exponent.
_VALID = {
    mark: rf"^[-+]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity"
    rf"|[1-9](?:\d?\d?(?:[{other}]\d\d\d)+|\d?(?:[{other}]\d\d)+[{other}]\d\d\d)(?:[{mark}]\d*)?)$"
    for mark, other in _OTHER_MARK.items()
}
# A number such as 1.234 or 1,234, which is valid under either mark.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d\d\d$"
_SAMPLE = 200
_USUAL_MISSING = pa.array(["", "NA", "?"])
# The unit of a duration such as 42:33, which is read as 42 × 60 + 33 of its smaller unit.
_TWO_PARTS = "mm:ss"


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
        """Which of the point and the comma occur in numbers that a person may have typed."""
        is_typed = self.column.kind == "number" or self.cells.type != pa.string()
        if self.plain is not None and (is_typed or self.unit in ("seconds", _TWO_PARTS)):
            return set()
        parts = (self.digits[:_SAMPLE], self.digits)
        return {
            mark
            for mark in (".," if self.plain is None else ".")
            if any(pc.any(pc.match_substring(part, mark)).as_py() for part in parts)
        }

    @cached_property
    def proof(self) -> str:
        """The decimal mark of the first cell that can be read with only one, or ""."""
        for cells in (self.digits[:10], self.digits) if self.marks else ():
            for text in filter(None, cells.unique().to_pylist()):
                fitting = [mark for mark in _VALID if re.match(_VALID[mark], text, re.IGNORECASE)]
                if len(fitting) == 1:
                    return fitting[0]
        return ""

    def mark(self, spec: DatasetSpec, proofs: Iterable[str], trained: Feature | None = None) -> str:
        """Choose the decimal mark, or refuse.

        The option decides, or else the column's own cells, the `proofs` of the table's other
        columns, the training table, or the format's habit, in that order.
        """
        option = decimal_mark(spec, self.table.origin)
        if option or not self.marks or (self.proof == "." and self.plain is not None):
            return option or "."
        is_ambiguous = matches(self.digits, _EITHER)
        if self.proof:
            # One mistyped 1,5 must not turn a column of 1.234s into thousands.
            other = _OTHER_MARK[self.proof]
            is_ambiguous &= matches(self.digits, f"[{other}]")
            if not is_ambiguous.any() or matches(self.digits, rf"[{other}]\d+[.,]").any():
                return self.proof
        elif not is_ambiguous.any():
            return "."
        else:
            shown = set(proofs) - {""}
            before = trained.decimal if trained and trained.decimal else ""
            is_familiar = self.marks == {before} or (trained and trained.has_thousands)
            if before and (shown == {before} or (is_familiar and not shown)):
                return before
            if self.table.point_is_usual and self.marks == {"."}:
                if "," not in (shown or {before}):
                    return "."
            elif len(shown) == 1:
                return shown.pop()
        problem = (
            "is ambiguous: its mark may be a decimal mark or separate thousands. "
            'Set the option "decimal" to "." or ",".'
        )
        raise self.table.cell_error(self.column, is_ambiguous, problem)

    def values(self, mark: str, missing: Collection[str]) -> NDArray[np.float64]:
        """Put NaN for the numbers that `missing` lists, such as -999, and refuse infinities."""
        values = self.plain
        if values is None or (mark == "," and self.marks):
            values = self._from_digits(mark)
        sentinels = [as_number(text.strip()) for text in missing]
        sentinels += [float(text) for text in missing if re.fullmatch("(?i)[-+]?inf(inity)?", text)]
        if sentinels:
            values = np.where(np.isin(values, sentinels), np.nan, values)
        if (is_infinite := np.isinf(values)).any():
            problem = 'is infinite. Leave it empty or, in a dataset, list it under "missing".'
            raise self.table.cell_error(self.column, is_infinite, problem)
        return values

    def _from_digits(self, mark: str) -> NDArray[np.float64]:
        digits = self.digits
        is_invalid = ~matches(digits, _VALID[mark] + "|^nan$") & marked(digits.is_valid())
        if is_invalid.any():
            problem = (
                f"is not a number with a decimal {'point' if mark == '.' else 'comma'}. Spell the "
                'numbers one way, check the option "decimal", or list the column in "categorical".'
            )
            raise self.table.cell_error(self.column, is_invalid, problem)
        digits = pc.replace_substring(pc.replace_substring(digits, _OTHER_MARK[mark], ""), ",", ".")
        if self.column.stored is not None:
            digits = pc.if_else(pa.array(self.column.stored), self.cells, digits)
        values = digits.cast(pa.float64()).to_numpy()
        if not self.unit:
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

    def as_trained(
        self, trained: Feature, spec: DatasetSpec, proofs: Iterable[str]
    ) -> NDArray[np.float64]:
        """Return the values of new rows, and refuse another unit than the training table's.

        A bare number is in the other table's unit, except that 12 may be 12% or 1200%.
        """
        values = self.values(self.mark(spec, proofs, trained), spec.missing)
        units = {self.unit, trained.unit}
        if len(units) == 1 or None in units or ("" in units and not units & {"%", _TWO_PARTS}):
            return values
        is_faulty = np.abs(values) > 0
        if units == {"%", ""}:
            largest = max(1, abs(trained.low or 0), abs(trained.high or 0))
            is_faulty &= np.abs(values) > largest if trained.unit else largest > 1
        if is_faulty.any():
            unit = quote(trained.unit) if trained.unit else "bare numbers"
            problem = f"is not written as in the training table, which had {unit}. Write it so."
            raise self.table.cell_error(self.column, is_faulty, problem)
        return values


def find_numbers(table: Table, column: Column, missing: Collection[str]) -> NumberColumn | None:
    """Return None if the column holds categories. Refuse numbers with a stray word."""
    if (plain := _plain_column(table, column)) is not None:
        return plain
    may_be_words = column.kind != "number"
    # The usual column of categories has few values, which are quick to examine.
    distinct = pc.utf8_trim_whitespace(column.cells.unique())
    if may_be_words and not matches(distinct, f"{NUMBER}|{DURATION}|{ACCOUNTING_ZERO}").any():
        return None
    numbers, is_word = _spelt_column(
        table, column, without(column.cells, *MISSING_NUMBER, *missing)
    )
    if not is_word.any():
        return numbers
    if may_be_words and _are_categories(numbers.cells, is_word):
        return None
    remedy = (
        'Mend it, or list it in the option "missing", or the column in "categorical" or "drop".'
    )
    if table.columns[0].name == "column 0" and is_word[0]:
        remedy = 'If this row names the columns, set the option "header" to true.'
    problem = f"is not a number, unlike the rest of the column. {remedy}"
    raise table.cell_error(column, is_word, problem)


def require_numbers(
    table: Table, column: Column, missing: Collection[str], problem: str
) -> NumberColumn:
    """Read a column that is known to hold numbers. `problem` ends the refusal of any word."""
    if (plain := _plain_column(table, column)) is not None:
        return plain
    cells = without(column.cells, *MISSING_NUMBER, *missing)
    if matches(cells[:_SAMPLE], "^(true|false)$").any():  # Training had 1 and 0 for these.
        cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
        cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
    numbers, is_word = _spelt_column(table, column, cells)
    if is_word.any():
        raise table.cell_error(column, is_word, problem)
    return numbers


def _plain_values(cells: pa.ChunkedArray) -> NDArray[np.float64] | None:
    """Return the values if every cell is null or a number as programs write them."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.to_numpy().astype(float, copy=False)
    try:
        cells[:_SAMPLE].cast(pa.float64(), safe=False)  # A long cast is slow to fail.
        return cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _plain_column(table: Table, column: Column) -> NumberColumn | None:
    """A shortcut for numbers and missing values as programs write them."""
    cells = column.cells
    plain = _plain_values(cells)
    if plain is None and pc.any(is_absent := pc.is_in(cells, _USUAL_MISSING)).as_py():
        plain = _plain_values(cells := pc.if_else(is_absent, None, cells))
    return None if plain is None else NumberColumn(table, column, cells, plain)


def _spelt_column(
    table: Table, column: Column, cells: pa.ChunkedArray
) -> tuple[NumberColumn, NDArray[np.bool_]]:
    """Return numbers as people write them, and mark the cells that are words."""
    distinct, unit = cells.unique(), ""
    has_durations = matches(distinct, DURATION).any()
    if has_durations and 2 * matches(cells, DURATION).sum() > matches(cells, "[^0]").sum():
        cells, unit = _in_seconds(table, column, cells)
    elif len(signed := distinct.filter(matches(distinct, f"%|{CURRENCY}"))):
        cells = pc.replace_substring_regex(cells, ACCOUNTING_ZERO, "0")
        unit = re.findall(f"%|{CURRENCY}", signed[0].as_py())[0]
    is_word = ~matches(cells, NUMBER) & marked(cells.is_valid())
    return NumberColumn(table, column, cells, _plain_values(cells), unit), is_word


def _in_seconds(
    table: Table, column: Column, cells: pa.ChunkedArray
) -> tuple[pa.ChunkedArray, str]:
    """Return the cells with seconds for each 42:33:00, and their unit. A bare number must be 0."""
    parts = pc.extract_regex(cells, DURATION).combine_chunks()
    is_duration, is_number = marked(parts.is_valid()), matches(cells, NUMBER)
    days, sign, hours, minutes, seconds = parts.flatten()
    has_two_parts = marked(pc.equal(hours, ""))
    is_unclear = has_two_parts if has_two_parts.sum() < is_duration.sum() else False
    if (is_unclear := is_unclear | is_number & matches(cells, "[1-9]|inf|∞")).any():
        problem = "may be hours or minutes. Write every duration as 42:33:00."
        raise table.cell_error(column, is_unclear, problem)
    days, hours, minutes, seconds = (
        pc.utf8_lpad(part.fill_null(""), 1, "0").cast(pa.float64()).to_numpy()
        for part in (days, hours, minutes, seconds)
    )
    total = np.where(marked(pc.equal(sign, "-")), -1, 1) * (3600 * hours + 60 * minutes + seconds)
    texts = pa.array(86_400 * days + total).cast(pa.string())
    unit = _TWO_PARTS if has_two_parts.any() else "seconds"
    return pc.if_else(is_duration | is_number, texts, cells), unit


def _are_categories(cells: pa.ChunkedArray, is_word: NDArray[np.bool_]) -> bool:
    """Whether a column of numbers and words holds categories, and not numbers with a stray word.

    It does if it is mostly words, if it has a few levels such as 0, 1, 2 and 3+, or if it has many
    codes such as "PC 17599" among its tickets' numbers.
    """
    if has_placeholders(cells.unique()):
        return False
    numbers, words = cells.filter(~is_word).drop_null(), cells.filter(is_word)
    values, levels = len(numbers.unique()), pc.value_counts(words)
    is_mostly_words = len(words) > len(numbers) and values <= 3 * len(levels)
    has_few_values = values + len(levels) <= min(20, (len(numbers) + len(words)) / 4)
    words_recur = pc.min(levels.field("counts")).as_py() >= 5
    codes = matches(levels.field("values"), r"^\pL").sum()
    return bool(is_mostly_words or (has_few_values and words_recur) or codes > max(10, values / 20))


def proofs_in(table: Table, spec: DatasetSpec) -> Iterator[str]:
    """Yield the decimal mark that each column proves. Only an ambiguous column asks for them."""
    others = {at for key in ("drop", "categorical", "text") for at in table.listed(spec, key)}
    for at, column in enumerate(table.columns):
        is_text = at not in others and column.kind in (None, "text")
        if is_text and not (holds_codes(column) or holds_dates(column, spec.missing)):
            with contextlib.suppress(InputError):
                if numbers := find_numbers(table, column, spec.missing):
                    yield numbers.proof


def read_numbers(table: Table, column: Column, spec: DatasetSpec) -> NDArray[np.float64] | None:
    """Return one column's numbers, or None if it holds words."""
    if (numbers := find_numbers(table, column, spec.missing)) is None:
        return None
    return numbers.values(numbers.mark(spec, proofs_in(table, spec)), spec.missing)
