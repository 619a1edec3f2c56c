"""Names, cells and counts as they appear in messages."""

from collections.abc import Iterable, Sequence

_LONGEST = 40


def quote(text: str) -> str:
    """Quote a cell on one short line, whatever it holds."""
    shown = "".join(char if char.isprintable() else " " for char in text[:_LONGEST])
    return f'"{shown}…"' if len(text) > _LONGEST else f'"{shown}"'


def quoted(words: Sequence[str], most: int = 8) -> str:
    """Return '"a", "b" and "c"', counting the words past `most`."""
    shown = [quote(word) for word in words[:most]]
    if len(words) > most:
        shown.append(f"{len(words) - most:,} more")
    return listed(shown, most + 1)


def counted(count: int, noun: str) -> str:
    """Return '1 row' or '2,000 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 12, conjunction: str = "and") -> str:
    """Return 'a, b and c' in at most `most` items, the last of which may be '5 more'."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
