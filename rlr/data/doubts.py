"""What in new rows is unlike the training table: warnings by column, and remarks by row."""

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import Matched
from rlr.data.schema import Feature
from rlr.data.table import Table
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted


class Doubts:
    def __init__(self, table: Table, quotes_cells: bool) -> None:
        """A study's folder shows no cell of its test table, so the notices then quote none."""
        self.table, self.quotes_cells = table, quotes_cells
        self.notices: list[Notice] = []
        # The rows that each remark is about. A date's several features share theirs.
        self._rows: dict[str, NDArray[np.intp]] = {}

    def remarks_by_row(self) -> NDArray[np.object_] | None:
        if not self._rows:
            return None
        remarks = np.full(len(self.table.lines), "", dtype=object)
        for remark, rows in self._rows.items():
            remarks[rows] += np.where(remarks[rows] == "", remark, f"; {remark}").astype(object)
        return remarks

    def check_categories(self, feature: Feature, matched: Matched) -> None:
        if matched.respelt:
            text, category = next(iter(matched.respelt.items()))
            example = f", such as {quote(text)} for {quote(category)}" * self.quotes_cells
            sentence = f"In {quote(feature.column)}, matched other spellings{example}."
            self.notices.append(Notice("spellings_merged", sentence, feature.column))
        if rows := self._remark(f"unseen category in {feature.column}", matched.is_unseen):
            examples = f": {quoted(matched.unseen, 5)}" * self.quotes_cells
            finding = (
                f"{rows} a category that the training table lacks, so the model gives it no effect "
                f"of its own{examples}."
            )
            self._warn("unseen_category", feature, finding)

    def check_missing(self, feature: Feature, is_missing: NDArray[np.bool_]) -> None:
        remark = f"unexpected missing value in {feature.column}"
        if feature.is_complete and (rows := self._remark(remark, is_missing)):
            finding = (
                f"{rows} no value, first at {self.table.place(int(is_missing.argmax()))}. Every "
                "training row had one, so the model has not learnt what that means."
            )
            self._warn("unexpected_missing_value", feature, finding)

    def check_numbers(self, feature: Feature, values: NDArray[np.float64]) -> None:
        """Warn also of values that lie further from the training range than that range is wide."""
        self.check_missing(feature, np.isnan(values))
        low, high = feature.low, feature.high
        if low is None or high is None or feature.date_part not in (None, "days"):
            return
        is_far = (values < low - (high - low)) | (values > high + (high - low))
        remark = f"far outside the training range in {feature.column}"
        if rows := self._remark(remark, is_far, "lies", "lie"):
            row = int(is_far.argmax())
            start, end, value = (
                np.datetime64(int(number // 1), "D") if feature.date_part else f"{number:g}"
                for number in (low, high, values[row])
            )
            finding = (
                f"{rows} far outside the training range of {start} to {end}, first "
                f"{f'{value} ' * self.quotes_cells}at {self.table.place(row)}."
            )
            self._warn("far_outside_range", feature, finding)

    def _remark(
        self, remark: str, applies: NDArray[np.bool_], verb: str = "has", plural: str = "have"
    ) -> str:
        """Attach a remark to rows. Return words such as "2 rows have", or "" if it is not new."""
        if remark in self._rows or not applies.any():
            return ""
        rows = self._rows[remark] = np.flatnonzero(applies)
        return f"{counted(len(rows), 'row')} {verb if len(rows) == 1 else plural}"

    def _warn(self, code: str, feature: Feature, finding: str) -> None:
        sentence = f"In {quote(feature.column)}, {finding}"
        self.notices.append(Notice(code, sentence, feature.column, is_warning=True))
