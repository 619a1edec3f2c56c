"""Calls to the `openml` package, with what it lacks: a deadline, and errors that name a remedy."""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from rlr.data.columns.categories import as_number
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_TIMEOUT_VARIABLE = "RLR_OPENML_TIMEOUT"
_SKIP_PARQUET = "OPENML_SKIP_PARQUET"
# The codes of OpenML's errors.
_OVERLOADED, _BAD_KEY, _PRIVATE = 107, 103, 602
UNSUPPORTED = "it is no task of supervised classification or regression."


class UnavailableError(InputError):
    """The fault is in the network, the server or this machine, and not in what was asked for."""


def ask(what: str, request: Callable[[Any], Any], is_file: bool = False) -> Any:
    """Return `request(openml)`. It runs in a thread, since it would wait for ever on a stall."""
    seconds = as_number(os.environ.get(_TIMEOUT_VARIABLE, "30")) * (10 if is_file else 1)
    if not 0 < seconds < math.inf:
        raise UnavailableError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")
    try:
        import openml  # Takes seconds, and creates folders.
    except OSError as error:
        raise _unusable_cache(error) from None
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(request(openml))
        except Exception as error:
            outcome.set_exception(_explained(what, error))

    # Only ARFF has a checksum. The package takes this choice from the environment alone.
    is_chosen = _SKIP_PARQUET in os.environ
    os.environ.setdefault(_SKIP_PARQUET, "true")
    try:
        threading.Thread(target=run, daemon=True).start()
        return outcome.result(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise UnavailableError(
            f"{what}: the server did not answer in full within {seconds:g} seconds. Try again "
            f"later, or raise the environment variable {_TIMEOUT_VARIABLE}."
        ) from None
    finally:
        if not is_chosen:
            del os.environ[_SKIP_PARQUET]


def _explained(what: str, error: Exception) -> InputError:
    """The package's own messages are not repeated: their addresses may hold the user's key."""
    from openml import exceptions
    from requests import RequestException

    key = "the apikey in the openml package's configuration"
    code = error.code if isinstance(error, exceptions.OpenMLServerException) else None
    if isinstance(error, exceptions.OpenMLPrivateDatasetError) or code == _PRIVATE:
        return InputError(f"{what}: it is private. Set {key} to that of someone with access.")
    if code == _BAD_KEY:
        return UnavailableError(f"{what}: the server refuses the key. Mend or remove {key}.")
    if isinstance(error, exceptions.OpenMLServerException) and code != _OVERLOADED:
        return InputError(f"{what}: the server answered {quote(error.message)}. Check the id.")
    if isinstance(error, NotImplementedError):
        return InputError(f"{what}: {UNSUPPORTED}")
    if isinstance(error, exceptions.OpenMLHashException):
        return UnavailableError(
            f"{what}: the download does not match its checksum. Try again later. If that fails "
            f"too, set {_SKIP_PARQUET}=false to take its Parquet file, which has no checksum."
        )
    if isinstance(error, OSError) and not isinstance(error, RequestException):
        return _unusable_cache(error)
    return UnavailableError(
        f"{what}: it is not cached, and the server cannot be reached, broke off or is overloaded, "
        "or a proxy answers for it. Check the network, and try again later."
    )


def _unusable_cache(error: OSError) -> UnavailableError:
    return UnavailableError(
        f"OpenML's cache cannot be used ({error}). "
        "Set OPENML_CACHE_DIR to a folder that you can write to."
    )
