"""What in new rows is unlike the training table, for the whole table and row by row."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.known_categories import Matched
from rlr.data.schema import Feature
from rlr.data.table import Table
from rlr.wording import counted, quote, quoted


class Doubts:
    def __init__(self, table: Table) -> None:
        self.warnings: list[str] = []
        self._table = table
        # The rows that each remark is about. A date's several features share theirs.
        self._rows: dict[str, NDArray[np.intp]] = {}

    def by_row(self) -> NDArray[np.object_] | None:
        if not self._rows:
            return None
        remarks = np.full(len(self._table.lines), "", dtype=object)
        for remark, rows in self._rows.items():
            remarks[rows] += np.where(remarks[rows] == "", remark, f"; {remark}").astype(object)
        return remarks

    def of_categories(self, feature: Feature, matched: Matched) -> None:
        name = quote(feature.column)
        if matched.recased:
            text, category = next(iter(matched.recased.items()))
            others = len(matched.recased) - 1
            more = f", and {counted(others, 'more spelling')} likewise" * bool(others)
            self.warnings.append(f"In {name}, read {quote(text)} as {quote(category)}{more}.")
        if count := self._mark(f"unseen category in {feature.column}", matched.is_unseen):
            padded = {text.lstrip("0"): text for text in feature.categories or () if text[0] == "0"}
            lost = next((text for text in matched.unseen if text in padded), None)
            self.warnings.append(
                f"In {name}, {_rows_have(count)} a category that the training table lacks, read "
                f"as missing: {quoted(matched.unseen, 5)}."
                + (f" It has {quote(padded[lost])}: were leading zeros lost?" if lost else "")
            )
        self._of_missing(feature, (matched.codes < 0) & ~matched.is_unseen)

    def of_numbers(self, feature: Feature, values: NDArray[np.float64]) -> None:
        """Far values lie further from the training range than that range is wide."""
        self._of_missing(feature, np.isnan(values))
        low, high = feature.low, feature.high
        if low is None or high is None or feature.date_part not in (None, "days"):
            return

        def shown(value: float) -> str:
            return str(np.datetime64(int(value // 1), "D")) if feature.date_part else f"{value:g}"

        is_far = (values < low - (high - low)) | (values > high + (high - low))
        if count := self._mark(f"far outside the training range in {feature.column}", is_far):
            row = int(is_far.argmax())
            self.warnings.append(
                f"In {quote(feature.column)}, {counted(count, 'row')} "
                f"{'lies' if count == 1 else 'lie'} far outside the training range of {shown(low)} "
                f"to {shown(high)}, {'with' if count == 1 else 'such as'} {shown(values[row])} at "
                f"{self._table.place(row)}."
            )

    def of_empty_rows(self, X: pd.DataFrame) -> None:
        is_empty = X.isna().all(axis=1).to_numpy()
        if X.shape[1] > 1 and (count := self._mark("no usable feature", is_empty)):
            place = self._table.place(int(is_empty.argmax()))
            self.warnings.append(f"{_rows_have(count)} no feature to go by, first at {place}.")

    def _of_missing(self, feature: Feature, is_missing: NDArray[np.bool_]) -> None:
        remark = f"unexpected missing value in {feature.column}"
        if feature.is_complete and (count := self._mark(remark, is_missing)):
            self.warnings.append(
                f"In {quote(feature.column)}, {_rows_have(count)} no value, first at "
                f"{self._table.place(int(is_missing.argmax()))}. Every training row had one, so "
                "the model has not learnt what that means."
            )

    def _mark(self, remark: str, applies: NDArray[np.bool_]) -> int:
        """Return the count of rows that a new remark applies to."""
        if remark in self._rows or not applies.any():
            return 0
        self._rows[remark] = np.flatnonzero(applies)
        return len(self._rows[remark])


def _rows_have(count: int) -> str:
    return f"{counted(count, 'row')} {'has' if count == 1 else 'have'}"
