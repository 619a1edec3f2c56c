"""The classes, and which of two is the positive one."""

import math
import re
from dataclasses import replace

import numpy as np

from rlr.data.columns.categories import Coded, as_number, same_value
from rlr.data.table import tidy
from rlr.errors import InputError
from rlr.wording import quote, quoted

_POSITIVE = {"yes", "y", "true", "t", "positive", "pos", "present", "+", "ja", "oui", "si", "sí"}
_NEGATIVE = {"no", "n", "false", "f", "negative", "neg", "absent", "-", "nein", "non", "none"}


def with_positive_last(labels: Coded, positive: str | None, place: str) -> Coded:
    """Order two classes so that the positive one has code 1."""
    classes = labels.values
    if len(classes) != 2:
        if positive is not None:
            raise InputError(
                f'{place}: the option "positive" is for two classes, and there are '
                f"{len(classes):,}: {quoted(classes)}. Remove it."
            )
        return labels
    chosen = _default(labels) if positive is None else _find(classes, positive, place)
    if chosen == 1:
        return labels
    return replace(labels, codes=1 - labels.codes, values=classes[::-1])


def _find(classes: tuple[str, ...], positive: str, place: str) -> int:
    for spelt in (str, same_value, str.casefold):
        found = [at for at, label in enumerate(classes) if spelt(label) == spelt(tidy(positive))]
        if len(found) == 1:
            return found[0]
    raise InputError(
        f'{place}: no row has the label {quote(positive)}. Set the option "positive" to one of '
        f"{quoted(classes)}."
    )


def _default(labels: Coded) -> int:
    if not any(math.isnan(as_number(label)) for label in labels.values):
        return 1  # The larger number.
    first, second = (label.casefold() for label in labels.values)
    lean = _positivity(second, first) - _positivity(first, second)
    if lean:
        return int(lean > 0)
    counts = np.bincount(labels.codes)
    return int(counts[1] <= counts[0])


def _positivity(label: str, other: str) -> int:
    if label in _NEGATIVE or re.fullmatch(rf"(no|not|non)[-_ ]?{re.escape(other)}", label):
        return -1
    return int(label in _POSITIVE)
