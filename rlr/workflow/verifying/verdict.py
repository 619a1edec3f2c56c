"""What verifying a folder found, and how that is said."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rlr.messages.wording import counted, listed

EDITED = "edited results"
EDITED_SOURCE = "code, since the stored source was edited"
_MOST_SHOWN = 12


@dataclass(eq=False)
class Verdict:
    # How many "files" were checked, "tasks" there are, were "refitted", and so on.
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    # By likely cause: each difference. By reason: what was not checked.
    differences: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unchecked: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    is_complete: bool = True

    def differ(self, cause: str, differences: Iterable[str]) -> None:
        for text in differences:
            self.differences[cause].append(text)

    def skip(self, what: str, reason: str, is_needed: bool = True) -> None:
        """A pass does not need what nobody could check, such as published scores."""
        self.unchecked[reason].append(what)
        self.is_complete &= not is_needed

    @property
    def status(self) -> int:
        return 1 if self.differences else 0 if self.is_complete and self.counts["refitted"] else 2

    def lines(self) -> Iterator[str]:
        counts = self.counts
        yield (
            f"Checked {counted(counts['files'], 'file')} against their checksums, "
            f"{counts['rescored']:,} of {counted(counts['scores'], 'score')} against the stored "
            f"predictions, and {counted(counts['report'], 'file')} of the report against the "
            "scores."
        )
        yield f"Refitted {counts['refitted']:,} of {counted(counts['tasks'], 'task')}."
        yield from (f"Note: {note}" for note in dict.fromkeys(self.notes))
        for reason, names in self.unchecked.items():
            yield f"Not checked: {listed(dict.fromkeys(names), most=6)}. {reason}"
        for cause, found in self.differences.items():
            yield f"\nLikely cause: {cause}."
            yield from (f"  {text}" for text in found[:_MOST_SHOWN])
            if len(found) > _MOST_SHOWN:
                yield f"  … and {len(found) - _MOST_SHOWN:,} more."
        yield (
            "\nVerified. The scores follow from the stored predictions, and the refitted tasks "
            "follow from the stored config and code on these data. That does not show that the "
            "data or the code are sound, nor that this was the only study tried.",
            f"\nFailed: {counted(sum(map(len, self.differences.values())), 'difference')}.",
            "\nNot verified: nothing that was checked differs, but not all could be checked.",
        )[self.status]
