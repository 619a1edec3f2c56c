"""Verified downloads into the openml package's cache.

The package gives the server's address, the key and the cache's folder. Its `get_dataset`,
`get_task` and `get_suite` are not used, since they break these guarantees of docs/data.md:

- Waiting: their requests have no timeout.
- Cache: a failure deletes the dataset's or the task's whole folder, and a suite is never cached.
- Checks: a cached file is never verified, and cached splits are loaded from a pickle.
- Format: ARFF that is not UTF-8 fails their checksum.
"""

import contextlib
import hashlib
import math
import os
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar
from xml.etree import ElementTree

from rlr.data.columns.categories import as_number
from rlr.data.limits import check_bytes
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_TIMEOUT_VARIABLE = "RLR_OPENML_TIMEOUT"
_DESCRIPTION_SECONDS = 30
_FILE_FACTOR = 10  # A file gets this many times as long as a description.
# Seconds before each further attempt.
_PAUSES = (1, 2)
_OVERLOADED, _BAD_KEY, _PRIVATE, _UNKNOWN = "107", "103", ("112", "602"), ("111", "151", "601")
_T = TypeVar("_T")


class UnavailableError(InputError):
    """The fault is in the network, the server or this machine, and not in what was asked for."""


class RefusedError(InputError):
    """The server does not have it, or will not give it."""


class _TransientError(UnavailableError):
    """Worth another attempt at once."""


@dataclass(frozen=True)
class Resource(Generic[_T]):
    """One file of the server's, and its place in the cache."""

    what: str  # Its name in messages.
    # A full address, or a call of the API such as "data/31".
    address: str
    place: str  # Within the cache's folder.
    # Raises ValueError if the file is not whole. Its second argument is false for a cached file
    # that has no checksum, which it may then check more strictly.
    parse: Callable[[Path, bool], _T]
    # OpenML publishes checksums for ARFF data only. For the rest, ours is kept beside the file.
    md5: str | None = None
    needs_key: bool = True

    @property
    def path(self) -> Path:
        return cache_folder() / self.place

    def cached(self) -> _T | None:
        """Return the content, unless the file is absent or damaged."""
        try:
            stored = _checksum_file(self.path)
            expected = self.md5 or (stored.read_text("ascii") if stored.exists() else None)
            if expected and _md5(self.path) != expected.lower():
                return None
            return self.parse(self.path, bool(expected))
        except (ValueError, OSError):
            return None

    def get(self) -> _T:
        found = self.cached()
        return self.download() if found is None else found

    def download(self) -> _T:
        """Replace the cached file, but only with a whole one."""
        for pause in _PAUSES:
            try:
                return self._attempt()
            except _TransientError:
                time.sleep(pause)
        return self._attempt()

    def _attempt(self) -> _T:
        import requests

        is_call = "://" not in self.address
        seconds = _timeout() * (1 if is_call else _FILE_FACTOR)
        partial = self.path.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            _within(seconds, lambda: self._save(partial, is_call, seconds))
            content = self._verified(partial)
            partial.replace(self.path)
            if not self.md5:
                _checksum_file(self.path).write_text(_md5(self.path), "ascii")
            return content
        except (TimeoutError, requests.Timeout):
            raise UnavailableError(
                f"{self.what}: the server did not answer in full within {seconds:g} seconds. Try "
                f"again later, or raise the environment variable {_TIMEOUT_VARIABLE}."
            ) from None
        except requests.RequestException:
            state = (
                f"the cached {self.path} is damaged" if self.path.exists() else "it is not cached"
            )
            raise _TransientError(
                f"{self.what}: {state}, and the server cannot be reached or broke off. "
                "Check the network, and try again."
            ) from None
        except OSError as error:
            raise _unusable_cache(error) from None
        finally:
            # On Windows, a download that missed its deadline may still have it open.
            with contextlib.suppress(OSError):
                partial.unlink()

    def _save(self, target: Path, is_call: bool, seconds: float) -> None:
        import openml
        import requests

        url = f"{openml.config.server.rstrip('/')}/{self.address}" if is_call else self.address
        query = {"api_key": openml.config.apikey or None} if self.needs_key else {}
        with requests.get(url, query, stream=True, timeout=seconds) as reply:
            if reply.status_code != 200:
                raise _failure(self.what, reply.status_code, reply.content, is_call)
            length = reply.headers.get("Content-Length", "")
            check_bytes(self.what, int(length) if length.isdecimal() else 0)
            with target.open("wb") as file:
                for block in reply.iter_content(2**20):
                    check_bytes(self.what, file.tell() + len(block))
                    file.write(block)

    def _verified(self, path: Path) -> _T:
        if self.md5 and _md5(path) != self.md5.lower():
            raise _TransientError(
                f"{self.what}: the download does not match its checksum. Try again later."
            )
        try:
            return self.parse(path, True)
        except ValueError as error:
            raise _TransientError(
                f"{self.what}: the server's reply cannot be used as {self.path.name} "
                f"({' '.join(str(error).split())[:120].rstrip('.')}). Try again later."
            ) from None


def cache_folder() -> Path:
    try:
        import openml  # Takes seconds, and creates folders.
    except OSError as error:
        raise _unusable_cache(error) from None
    return Path(openml.config.get_cache_directory())


def _unusable_cache(error: OSError) -> UnavailableError:
    return UnavailableError(
        f"OpenML's cache cannot be used ({error}). "
        "Set OPENML_CACHE_DIR to a folder that you can write to."
    )


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.md5")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _failure(what: str, status: int, body: bytes, is_call: bool) -> InputError:
    """OpenML answers its own errors in XML, with a code. Others come from a proxy or store."""
    try:
        error = ElementTree.fromstring(body)
        code, message = (error.findtext(f"{{*}}{tag}", "").strip() for tag in ("code", "message"))
    except ElementTree.ParseError:
        code = message = ""
    said = f"{what}: the server answered {quote(message) if code else f'HTTP {status}'}."
    key = "the apikey in the openml package's configuration"
    if code in _PRIVATE or (status in (401, 403) and not code and not is_call):
        return RefusedError(f"{said} It is private. Set {key} to that of someone with access.")
    if code in _UNKNOWN:
        return RefusedError(f"{said} Check the id.")
    if code == _BAD_KEY:
        return UnavailableError(f"{said} Mend or remove {key}.")
    if code == _OVERLOADED or status >= 500 or status in (408, 429):
        return _TransientError(f"{said} It is overloaded or down. Try again later.")
    if code or (status in (404, 410) and not is_call):
        return RefusedError(
            f"{said} It lacks a part of this entry. Choose another, or tell OpenML."
        )
    return UnavailableError(f"{said} Check the network's proxy, and the server's address.")


def _timeout() -> float:
    seconds = as_number(os.environ.get(_TIMEOUT_VARIABLE, str(_DESCRIPTION_SECONDS)))
    if not 0 < seconds < math.inf:
        raise UnavailableError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")
    return min(seconds, 100_000)  # Sockets refuse much more.


def _within(seconds: float, action: Callable[[], None]) -> None:
    """Set a deadline by waiting on a thread. A socket's timeout starts again with every byte."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            action()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    outcome.result(seconds)
