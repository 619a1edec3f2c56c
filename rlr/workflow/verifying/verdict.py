"""What verifying a folder found, and how that is said."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rlr.messages.wording import counted, listed

EDITED = "edited results"
EDITED_SOURCE = "code, since the stored source was edited"
CHANGED_DATA = "the data have changed"
_MOST_SHOWN = 12

_PROVES = (
    "The scores follow from the stored predictions, and the refitted tasks follow from the stored "
    "config and code on these data. That does not show that the data or the code are sound, nor "
    "that this was the only study tried."
)


@dataclass(eq=False)
class Verdict:
    # How many "scores" were recomputed, "tasks" refitted, and so on.
    counts: Counter[str] = field(default_factory=Counter)
    # By likely cause: each difference.
    differences: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # By reason: what could not be checked, though a pass needs it.
    unchecked: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # By reason: what nobody could check, such as the published scores of baselines.
    uncheckable: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        return 1 if self.differences else 2 if self.unchecked or not self.counts["refitted"] else 0

    def lines(self) -> Iterator[str]:
        counts = self.counts
        yield (
            f"Checked {counted(counts['files'], 'file')} against their checksums, "
            f"{counts['rescored']:,} of {counted(counts['scores'], 'score')} against the stored "
            f"predictions, and {counted(counts['report'], 'file')} of the report against those."
        )
        yield f"Refitted {counts['refitted']:,} of {counted(counts['tasks'], 'task')}."
        yield from (f"Note: {note}" for note in dict.fromkeys(self.notes))
        for reason, names in (*self.uncheckable.items(), *self.unchecked.items()):
            yield f"Not checked: {listed(dict.fromkeys(names), most=6)}. {reason}"
        differences = {
            cause: list(dict.fromkeys(found)) for cause, found in self.differences.items()
        }
        for cause, found in differences.items():
            yield f"\nLikely cause: {cause}."
            yield from (f"  {text}" for text in found[:_MOST_SHOWN])
            if len(found) > _MOST_SHOWN:
                yield f"  … and {len(found) - _MOST_SHOWN:,} more."
        if self.differences:
            yield f"\nFailed: {counted(sum(map(len, differences.values())), 'difference')}."
        elif self.status:
            yield "\nNot verified: nothing that was checked differs, but not all could be checked."
        else:
            rest = " Add --all to refit the rest." * (counts["skipped"] > 0)
            yield f"\nVerified. {_PROVES}{rest}"
