"""Whether a name stands for the same code in runs that are to be joined."""

import sys
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import SPLITTER, Evidence, evidence_of, subject, version_changes
from rlr.results.manifest import Manifest
from rlr.results.run import Run
from rlr.results.writing.joinable import check_same_settings

_REMEDY = "Run both with the same code, or name them apart."


def check_parts(runs: Iterable[tuple[str, Run]]) -> None:
    """Refuse runs, given with their places, in which one name stands for two things."""
    for (place, run), (other_place, other) in combinations(runs, 2):
        check_same_settings(run.manifest, place, other.manifest, other_place)
        known = check_same_code(run.manifest, evidence_of(run), place, other, other_place)
        _check_overlap(run, place, other, other_place, known)


def check_same_code(
    manifest: Manifest, evidence: Sequence[Evidence], place: str, other: Run, other_place: str
) -> set[str]:
    """Refuse two versions of a model, metric or splitter. Return those known to be the same."""
    shared = _subjects(manifest) & _subjects(other.manifest)
    known, doubts, versions = set(), set(), set()
    for mine, theirs in product(evidence, evidence_of(other)):
        both = _subjects(manifest, mine) & _subjects(other.manifest, theirs)
        for name, what in mine.code_changes(theirs).items():
            cause = f"{name} has other code in {place} than in {other_place}: {what} differs."
            if name in both:
                raise InputError(f"{cause} {_REMEDY}")
            if name in (subject("dataset", d) for d in mine.learners.keys() & theirs.learners):
                # Different values were refused already, by their checksum.
                doubts.add(f"{cause} It gave both the same table.")
        known |= both
        if any(name.startswith("the model") for name in both):
            versions |= set(version_changes(mine.versions, theirs.versions))
    if versions:
        changes = listed(sorted(versions), most=6)
        doubts.add(f"one model ran on other versions in {place} than in {other_place}: {changes}.")
    if manifest.datasets.keys() == other.manifest.datasets.keys():
        # A model that both have ran on the same data, so its scores will tell.
        shared = {name for name in shared if not name.startswith("the model")}
    if unknown := sorted(shared - known - {SPLITTER}):
        doubts.add(
            f"{place} or {other_place} keeps no record of its code, so {listed(unknown, most=4)} "
            "may stand for two versions."
        )
    for doubt in sorted(doubts):
        print(f"warning: {doubt}", file=sys.stderr)
    return known


def _subjects(manifest: Manifest, evidence: Evidence | None = None) -> set[str]:
    """Return what may hold code in a run, or in one of its parts."""
    learners = {record.learner for record in manifest.models.values() if not record.is_published}
    if evidence:
        learners = {name for names in evidence.learners.values() for name in names}
    metrics = (metric.label for metric in manifest.tuning_metrics if metric.formula == "custom")
    return {
        SPLITTER,
        *(subject("model", n) for n in learners),
        *(subject("metric", n) for n in metrics),
    }


def _check_overlap(first: Run, place: str, second: Run, other_place: str, same: set[str]) -> None:
    """Where both have a result, the first is kept. That is only harmless if they agree."""
    both = first.folds.merge(second.folds, on=["dataset", "model", "repeat", "fold", "metric"])
    agree = np.isclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0, equal_nan=True)
    for model, rows in both[~agree].groupby("model", sort=False):
        record = first.manifest.models.get(model)
        name = subject("model", record.learner if record else model)
        datasets = listed(rows["dataset"].unique(), most=4)
        cause = f"{name} has other scores on {datasets} in {place} than in {other_place}"
        if name not in same and rows[["value_x", "value_y"]].notna().all(axis=1).any():
            raise InputError(f"{cause}, so its code may have changed. {_REMEDY}")
        print(f"warning: {cause}. Those of {place} are kept.", file=sys.stderr)
