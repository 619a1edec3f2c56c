"""The parameter `monotone`: by column, 1 if the prediction may only rise with it, or -1."""

from collections.abc import Collection, Mapping
from typing import Any

from rlr.models.parameters import Rule

MONOTONE = Rule(
    ("a dict that gives columns 1, -1 or 0",),
    lambda value: isinstance(value, Mapping) and all(sign in (1, -1, 0) for sign in value.values()),
)


def monotone_fault(signs: Any, categorical: Collection[Any], classes: int) -> str:
    """Say why these constraints have no meaning for such a table, if they have none."""
    constrained = [name for name, sign in (signs or {}).items() if sign]
    if constrained and classes > 2:
        return f'"monotone" is for two classes or a number, and there are {classes} classes.'
    for name in constrained:
        if name in categorical:
            return f'"monotone" needs numbers, and "{name}" holds categories, which have no order.'
    return ""
