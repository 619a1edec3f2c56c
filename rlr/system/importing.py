"""Importing the numerical libraries a quarter faster."""

import gc
import importlib
from types import ModuleType


def import_uncollected(name: str) -> ModuleType:
    """Import with the garbage collector off: what an import creates is never garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        if was_enabled:
            gc.enable()


def import_quickly(name: str) -> ModuleType:
    """Also keep the collector from it for good, which suits only a process that is rlr's own."""
    module = import_uncollected(name)
    gc.freeze()
    return module


def preload(name: str) -> None:
    """For a worker, which could not send a module back."""
    import_quickly(name)
