"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A config, data file or folder cannot be used. The message gives place, cause and remedy."""


def did_you_mean(word: object, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return ' Did you mean "…"?' for the closest known word, or nothing if none is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(str(word).strip().casefold(), by_folded, n=1, cutoff=cutoff)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""
