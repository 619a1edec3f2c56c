"""What is known about each bundled table. Listing it needs no numerical library."""

import functools
import tomllib
from dataclasses import dataclass

from rlr.system.bundled import bundled


@dataclass(frozen=True)
class Entry:
    """One bundled table. `classes` is a count; `traps` are whole sentences."""

    name: str
    title: str
    rows: int
    features: int
    classes: int
    source: str
    credit: str
    licence: str
    sha256: str
    traps: tuple[str, ...]
    positive: str | None = None
    generated: bool = False


@functools.cache
def catalogue() -> dict[str, Entry]:
    """Return the bundled tables by name, the public ones first."""
    text = (bundled("datasets") / "catalogue.toml").read_text(encoding="utf-8")
    return {
        name: Entry(name=name, **fields | {"traps": tuple(fields["traps"])})
        for name, fields in tomllib.loads(text).items()
    }
