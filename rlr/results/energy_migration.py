"""The migrations of a saved Energy RLR. See model_migrations.py."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]


def _adding(**defaults: Any) -> Callable[[State], State]:
    return lambda state: defaults | state


def _renaming(old: str, new: str) -> Callable[[State], State]:
    return lambda state: {new if name == old else name: value for name, value in state.items()}


_ESTIMATOR = (_adding(monotone=None, weights_are_counts=False),)
ENERGY_MIGRATIONS: dict[str, tuple[Callable[[State], State], ...]] = {
    "rlr_energy.classifier": _ESTIMATOR,
    "rlr_energy.regressor": _ESTIMATOR,
    "energy.term_model": (_renaming("reasons", "explanation"), _adding(repeats=None)),
    "energy.member": (_adding(loss=None),),
    "energy.scale": (_renaming("bends", "is_asinh"),),
    "energy.full_kernel": (_adding(curves=None),),
}
