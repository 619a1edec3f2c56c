"""Which separator and quote mark a delimited file uses."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from rlr.data.columns.spellings import is_number
from rlr.data.formats.layout import Row
from rlr.data.spec import DatasetSpec
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

# In order of preference: commas often occur inside the fields of the others.
_SEPARATORS = "\t;|,"
_NAMED = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    r"\t": "\t",
    **dict.fromkeys(["space", "spaces", "whitespace", r"\s+"], " "),
}


@dataclass(frozen=True)
class Dialect:
    sep: str  # A space stands for any run of spaces and tabs.
    quote: str

    def normalised(self, lines: Iterable[str]) -> Iterable[str]:
        return (" ".join(line.split()) + "\n" for line in lines) if self.sep == " " else lines

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Split normalised lines. A row with a line break in quotes takes several."""
        reader = csv.reader(lines, delimiter=self.sep, quotechar=self.quote, skipinitialspace=True)
        line = 1
        for cells in reader:
            yield Row(line, cells, 1 + reader.line_num - line)
            line = 1 + reader.line_num

    def top(self, head: list[str]) -> list[Row]:
        """Return the rows of `head` that hold anything."""
        rows: list[Row] = []
        with suppress(csv.Error):  # The pass over the whole file reports it, with its line.
            rows.extend(row for row in self.rows(self.normalised(head)) if row.span)
        return rows


@dataclass(frozen=True)
class _Trial:
    """The first rows under one separator, with counts of ragged rows and of numeric cells."""

    dialect: Dialect
    rows: list[Row]
    width: int
    misfits: int
    numbers: int
    has_target: bool


def find_dialect(head: list[str], spec: DatasetSpec, origin: str) -> Dialect:
    """Choose the separator that gives rows of one width and leaves numbers whole."""
    if spec.sep is not None:
        sep = _NAMED.get(spec.sep.lower(), spec.sep)
        if len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0':
            raise InputError(
                f'{origin}: {quote(spec.sep)} cannot separate fields. Set the option "sep" to '
                "one punctuation mark, or to tab or space."
            )
        return _with_quote(sep, head)

    spaces = _try(" ", head, spec)
    # A mark that occurs only in quoted fields between spaces divides nothing.
    mark = spaces.dialect.quote
    unquoted = re.sub(rf"(?<!\S){mark}(?:[^{mark}\n]|{mark * 2})*+{mark}(?!\S)", "", "".join(head))
    marks = [sep for sep in _SEPARATORS if sep in unquoted]
    trials = [trial for sep in marks if (trial := _try(sep, head, spec)).width > 1]
    if not trials:
        return spaces.dialect
    if any(not trial.misfits for trial in trials):
        # One mark splits every row. Another that leaves the header whole occurs inside fields.
        trials = [trial for trial in trials if len(trial.rows[0].cells) > 1]
    # Titles, footers and ragged rows misfit under the right separator too.
    tolerated = min(trial.misfits for trial in trials) + 3 + len(head) // 10
    best = max(
        (trial for trial in trials if trial.misfits <= tolerated),
        key=lambda trial: (trial.has_target, trial.numbers, -trial.misfits),
    )
    return spaces.dialect if _spaces_fit_better(spaces, best) else best.dialect


def _spaces_fit_better(spaces: _Trial, other: _Trial) -> bool:
    if spaces.width > 1 and spaces.has_target and not (other.has_target or spaces.misfits):
        return True
    sep = other.dialect.sep
    cells = [cell for row in spaces.rows[-20:] for cell in row.cells]
    if spaces.width < 2 or any(sep in cell and not is_number(cell) for cell in cells):
        return False
    if sep == "\t":  # Tabs that only pad: doubled on some lines, or mixed with spaces.
        return spaces.misfits < other.misfits and spaces.has_target >= other.has_target
    is_decimal_mark = not any(cell.strip(sep) != cell for cell in cells)
    return is_decimal_mark and spaces.misfits <= other.misfits and spaces.numbers >= other.numbers


def _try(sep: str, head: list[str], spec: DatasetSpec) -> _Trial:
    dialect = _with_quote(sep, head)
    rows = dialect.top(head)
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return _Trial(
        dialect,
        rows,
        width,
        misfits=sum(not row.span <= width <= len(row.cells) for row in rows),
        numbers=sum(is_number(cell.strip()) for row in rows[-30:] for cell in row.cells[:100]),
        has_target=any(row.positions_of(spec.target) for row in rows[:20]),
    )


def _with_quote(sep: str, head: list[str]) -> Dialect:
    """Single quotes count only if they wrap whole fields: an apostrophe alone is text."""
    text, edge = "".join(head), re.escape(sep) + "\n"
    opened = len(re.findall(f"(?:^|[{edge}]) ?'[^{edge}]", text))
    wrapped = len(re.findall(f"(?:^|[{edge}]) ?'(?:[^'\n]|'')+' ?(?=[{edge}]|$)", text))
    is_single = wrapped > 0.9 * opened and wrapped > text.count('"') / 2
    return Dialect(sep, "'" if is_single else '"')
