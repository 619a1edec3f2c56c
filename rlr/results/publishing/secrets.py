"""Telling a password, token or connection string by its name or by its looks."""

import re
from collections.abc import Callable, Iterator
from typing import Any

# The keys and list positions that lead to a value.
Place = tuple[Any, ...]

_NAME = re.compile(
    r"(password|passwd|passphrase|secret|token|credentials?|authorization|cookie|(^|_)(pass|pwd?|"
    r"auth|dsn)|(api|access|secret|private|account)_?key|conn(ection)?_?str(ing)?)\W*$",
    re.IGNORECASE,
)
# Each finds the secret itself: in user:secret@host, in password=secret, or as a long token.
_LOOKS = re.compile(
    r"://[^\s:/@]*:([^\s{}]+)@|(?<=://)[^\s@/:{}]+(?=@)|(?<=\w:)[^\s@/{}]{1,200}(?=@\w)"
    r"|(?:password|passwd|pwd|secret|token|[_?&;]key|apikey|accountkey|\bsig(?:nature)?)="
    r"(?![%?:<])([^\s;&{}'\"]+)|\bbearer (\S{8,})"
    r"|(?<![a-z0-9])(?=(?:[a-z]{0,40}\d){3})(?=(?:\d{0,40}[a-z]){3})[a-z0-9]{20,}",
    re.IGNORECASE,
)
_LITERAL = r"""(["']{1,3})((?:\\.|[^\\\n])+?)\1"""
# name = "text", name: str = "text", "name": "text", or the same with a tuple or list of texts.
_NAMED_TEXT = re.compile(
    r"""\b(\w+)["'\]]*\s*(?::[\w\[\]| .]+=|[=!]=|[=:])\s*[rbu]?"""
    r"""([(\[]\s*["'][^)\]]*|["'].*?(?<![\\"'])["']+)"""
)


def secrets_within(text: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _LOOKS.finditer(text)]


def is_secret(place: Place, value: Any) -> bool:
    """Tell whether a value, or any name that it stands under, marks it as a secret."""
    if not (isinstance(value, str) and value) and not (type(value) is int and value > 9999):
        return False
    if "${" in str(value):  # Only what is typed beside a variable counts.
        return bool(secrets_within(re.sub(r"\$\{\w+\}", "{}", str(value))))
    names = [name for name in place if isinstance(name, str)]
    is_key = names and names[-1].lower().endswith("key") and re.search(r"\d.{7}|.{7}\d", str(value))
    return bool(is_key or any(map(_NAME.search, names)) or secrets_within(str(value)))


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield all that is no container, with its place."""
    if type(value) in (dict, list, tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def with_leaves(value: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    """Return a copy in which `change` has replaced each of the `leaves`."""
    if type(value) is dict:
        return {key: with_leaves(item, change, (*place, key)) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_leaves(v, change, (*place, at)) for at, v in enumerate(value))
    return change(place, value)


def secrets_in_source(source: bytes) -> set[str]:
    """Return the text that code assigns or passes under a secret's name.

    It is not parsed, since a notebook's lambda comes as a line from the middle of a statement.
    """
    return {
        literal[2]
        for name, value, *_ in _NAMED_TEXT.findall(source.decode(errors="replace"))
        for literal in re.finditer(_LITERAL, value)
        if is_secret((name,), literal[2])
    }
