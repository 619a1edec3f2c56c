"""The parameter `monotone`: by column, 1 if the prediction may only rise with it, or -1."""

from collections.abc import Collection, Mapping
from typing import Any

from rlr.models.capabilities import capabilities_of
from rlr.models.parameters import Allowed

MONOTONE = Allowed([Mapping])
# The libraries' names for the loss.
LOSS_PARAMETERS = (
    *("loss", "loss_function", "criterion"),
    *("objective", "objective_type", "application", "app"),
)


def broken_by_loss(estimator: Any) -> str:
    """Say why the estimator's loss would break its monotone constraint, if it would.

    Under an absolute or a quantile loss, boosters set each leaf anew once the tree is grown.
    """
    breaking = capabilities_of(estimator).losses_without_monotone
    params = estimator.get_params() if breaking else {}
    constraints = [v for name, v in params.items() if name.startswith("monoton") or name == "mc"]
    for loss in (str(params.get(name)) for name in LOSS_PARAMETERS):
        if loss.startswith(breaking) and any(signs is not None for signs in constraints):
            return (
                f'this model cannot keep a monotone constraint under the loss "{loss}". '
                "Remove one of the two."
            )
    return ""


def monotone_fault(signs: Any, categorical: Collection[Any], classes: int) -> str:
    """Say why these constraints have no meaning for such a table, if they have none."""
    signs = signs or {}
    if not isinstance(signs, Mapping) or any(sign not in (1, -1, 0) for sign in signs.values()):
        return '"monotone" must be a dict that gives columns 1, -1 or 0, as in {age: 1}.'
    constrained = [name for name, sign in signs.items() if sign]
    if constrained and classes > 2:
        return f'"monotone" is for two classes or a number, and there are {classes} classes.'
    for name in constrained:
        if name in categorical:
            return f'"monotone" needs numbers, and "{name}" holds categories, which have no order.'
    return ""
