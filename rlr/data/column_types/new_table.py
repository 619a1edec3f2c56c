"""New rows while they are read, and the warnings of what in them is unlike the training table."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.schema import Feature, Schema
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, decimal_mark
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote


class NewTable:
    def __init__(
        self, table: Table, schema: Schema, spec: DatasetSpec, columns: dict[int, Column]
    ) -> None:
        """`columns` are those of `table`, by the position that each had in the training table."""
        self.table, self.schema, self.spec, self.columns = table, schema, spec, columns
        self.missing = (*schema.missing, *spec.missing)
        self.decimal = decimal_mark(spec, table.origin)
        # What was assumed in order to read the cells, and what is unusual in their values.
        self.notices: list[Notice] = []
        # By feature: the rows whose category the training table lacks.
        self.unseen: dict[str, NDArray[np.intp]] = {}
        # The rows that each remark is about. A date's several features share theirs.
        self._rows: dict[str, NDArray[np.intp]] = {}

    def example(self, quotation: str) -> str:
        """Rows that have their target are a study's, whose folder shows none of their cells."""
        return "" if self.schema.target_position in self.columns else quotation

    def warn(self, code: str, feature: Feature, finding: str) -> None:
        sentence = f"In {quote(feature.column)}, {finding}"
        self.notices.append(Notice(code, sentence, feature.column, is_warning=True))

    def remark(self, remark: str, applies: NDArray[np.bool_]) -> int:
        """Attach a short remark to rows. Return their count, or 0 if it was made before."""
        if remark in self._rows or not applies.any():
            return 0
        self._rows[remark] = np.flatnonzero(applies)
        return len(self._rows[remark])

    def remarks_by_row(self) -> NDArray[np.object_] | None:
        if not self._rows:
            return None
        remarks = np.full(len(self.table.lines), "", dtype=object)
        for remark, rows in self._rows.items():
            remarks[rows] += np.where(remarks[rows] == "", remark, f"; {remark}").astype(object)
        return remarks

    def check_missing(self, feature: Feature, is_missing: NDArray[np.bool_]) -> None:
        remark = f"unexpected missing value in {feature.column}"
        if feature.is_complete and (count := self.remark(remark, is_missing)):
            self.warn(
                "unexpected_missing_value",
                feature,
                f"{rows_have(count)} no value, first at "
                f"{self.table.place(int(is_missing.argmax()))}. Every training row had one, so "
                "the model has not learnt what that means.",
            )

    def check_range(
        self, feature: Feature, values: NDArray[np.float64], shown: Callable[[float], str]
    ) -> None:
        """Warn of values that lie further from the training range than that range is wide."""
        low, high = feature.low, feature.high
        if low is None or high is None:
            return
        is_far = (values < low - (high - low)) | (values > high + (high - low))
        if count := self.remark(f"far outside the training range in {feature.column}", is_far):
            row = int(is_far.argmax())
            self.warn(
                "far_outside_range",
                feature,
                f"{counted(count, 'row')} {'lies' if count == 1 else 'lie'} far outside the "
                f"training range of {shown(low)} to {shown(high)}, first "
                f"{self.example(f'{shown(values[row])} ')}at {self.table.place(row)}.",
            )

    def check_empty_rows(self, features: Collection[Any]) -> None:
        is_empty = np.ones(len(self.table.lines), dtype=bool)
        for values in features:
            if not (is_empty := is_empty & pd.isna(values)).any():
                return
        if len(features) > 1 and (count := self.remark("no usable feature", is_empty)):
            place = self.table.place(int(is_empty.argmax()))
            sentence = f"{rows_have(count)} no feature to go by, first at {place}."
            self.notices.append(Notice("empty_rows", sentence, place, is_warning=True))


def rows_have(count: int) -> str:
    return f"{counted(count, 'row')} {'has' if count == 1 else 'have'}"
