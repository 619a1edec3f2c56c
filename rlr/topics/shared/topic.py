"""A topic is one subject of a report, with its tables, section, caveats and methods."""

import math
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

import pandas as pd

from rlr.render.document import Block, Section
from rlr.topics.shared.findings import Findings

Tables = Mapping[str, pd.DataFrame]

# With more datasets than this, the leaderboard leads and the scores on each are detail.
FEW_DATASETS = 12
# Of the names in one sentence.
MOST_NAMED = 5


class Gravity(IntEnum):
    """How much a caveat matters, gravest first."""

    MISSING = 1
    MISLEADING = 2
    PARTIAL = 3
    WEAK = 4
    MINOR = 5


class Caveat(NamedTuple):
    """What a reader must know before trusting the verdict."""

    gravity: Gravity
    text: str


class Topic:
    """A subclass overrides what it has to say. Its entry in `TOPICS` puts it in every report.

    All topics' tables are made first, so the other methods may read any from `findings.tables`.
    """

    title = ""
    # The table that it speaks of, if any. Where that has no rows, the topic says nothing.
    table_name = ""
    # In a study of more datasets than this, the section is folded away. With 0 it always is.
    detail_above: float = math.inf

    def __init__(self, findings: Findings) -> None:
        self.findings, self.run, self.manifest = findings, findings.run, findings.manifest

    def tables(self) -> Tables:
        """Return the files of tables/ by name, unrounded and the same on every run."""
        return {}

    @property
    def table(self) -> pd.DataFrame:
        return self.findings.table(self.table_name)

    def blocks(self) -> Iterable[Block]:
        """Yield the content of the section. One with none is left out."""
        return ()

    def is_detail(self) -> bool:
        return len(self.manifest.datasets) > self.detail_above

    def sections(self) -> list[Section]:
        return [Section(self.title, list(self.blocks()), self.is_detail())]

    def headline(self) -> str:
        """Return a sentence for the report's verdict. The first topic that has one is heard."""
        return ""

    def caveats(self) -> Iterable[Caveat]:
        return ()

    def methods(self) -> Iterable[str]:
        """Yield sentences for the methods paragraph."""
        return ()


def by_dataset(table: pd.DataFrame, label: str = "dataset") -> pd.DataFrame:
    """Make the index the first column. A model, and so another column, may have its name."""
    return table.rename_axis(index=label, columns=None).reset_index(allow_duplicates=True)
