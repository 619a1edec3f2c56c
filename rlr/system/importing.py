"""Importing the numerical libraries a quarter faster."""

import contextlib
import gc
import importlib
from collections.abc import Iterator
from types import ModuleType


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Turn the garbage collector off for a while: what an import creates is never garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This moves all to the oldest generation, with no scan.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def import_quickly(name: str) -> ModuleType:
    """Keep the collector from all that exists for good, which suits only rlr's own processes."""
    with uncollected():
        module = importlib.import_module(name)
        gc.freeze()
        return module


def preload(name: str) -> None:
    """For a worker, which could not send a module back."""
    import_quickly(name)
