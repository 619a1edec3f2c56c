"""Whether the scores of two runs can be compared, and so joined."""

import sys
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import code_changes, sources_in, subject
from rlr.results.manifest import PYTHON_OBJECT, DatasetRecord, Manifest, ModelRecord, Provenance
from rlr.results.run import Run
from rlr.results.schema import SCORE

_FACTS = ("rows", "target", "classes", "numeric_features", "categorical_features", "missing_cells")


def check_runs(runs: Mapping[str, Run]) -> None:
    """Refuse runs, given by their places, in which one name stands for two things."""
    sources = sources_in(runs.values())
    for (place, run), (other_place, other) in combinations(runs.items(), 2):
        check_joinable(run.manifest, place, other.manifest, other_place)
        check_same_code({place: run.manifest, other_place: other.manifest}, sources)
        both = run.folds.merge(other.folds, on=SCORE).dropna(subset=["value_x", "value_y"])
        conflicts = both[~np.isclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0)]
        for model, rows in conflicts.groupby("model", sort=False):
            raise InputError(
                f'"{model}" has other scores on {listed(rows["dataset"].unique(), most=4)} in '
                f"{place} than in {other_place}. Leave it out of one run, or rename it there."
            )


def check_joinable(first: Manifest, place: str, second: Manifest, other_place: str) -> None:
    """Refuse two runs, and name the first setting that differs."""

    def require_equal(what: str, a: Any, b: Any, remedy: str = "Run both with the same") -> None:
        if a != b:
            raise InputError(f"{what} is {a} in {place} and {b} in {other_place}. {remedy}.")

    for key in ("protocol", "bagging"):
        require_equal(key, getattr(first.spec, key), getattr(second.spec, key))
    cv, other_cv = (manifest.spec.to_values()["cv"] for manifest in (first, second))
    for key in sorted({*cv, *other_cv} - {"legacy_splits"}):
        # The checksums below compare the folds that only Python knew.
        if PYTHON_OBJECT not in f"{cv.get(key)}{other_cv.get(key)}":
            require_equal(f"cv.{key}", cv.get(key), other_cv.get(key))
    same_data = "The data differ: use the same table and options, or name them apart"
    if any(study.is_migrated for study in (*first.provenance, *second.provenance)):
        same_data += ". If they are the same, an earlier release read them otherwise: run it again"
    is_one_older = first.spec.cv.legacy_splits != second.spec.cv.legacy_splits
    same_splits = "Use the same splits" + ": set cv.legacy_splits for the newer" * is_one_older
    for name in (name for name in first.datasets if name in second.datasets):
        mine, theirs, of = first.datasets[name], second.datasets[name], f'dataset "{name}"'
        if mine.sha256 != theirs.sha256:
            fact, a, b = _data_differences(mine, theirs)[0]
            require_equal(f"{of}: {fact}", a, b, same_data)
        a, b = mine.splits_sha256[:16], theirs.splits_sha256[:16]
        require_equal(f"{of}: the checksum of its splits", a, b, same_splits)
        require_equal(f"{of}: select_by", mine.tuned_by, theirs.tuned_by)
    if not set(first.metrics) & set(second.metrics):
        a, b = (", ".join(metric.name for metric in run.metrics) for run in (first, second))
        raise InputError(
            f"metrics is {a} in {place} and {b} in {other_place}. Give them one in common: that "
            "refits little."
        )
    their_learners = {record.learner for record in second.models.values()}
    for name, record in first.models.items():
        # The same entry has different records in a classification run and in a regression run.
        a, b = (manifest.entry_of(record.learner) for manifest in (first, second))
        other = second.models.get(name)
        is_same = other and (a == b is not None or _identity(other) == _identity(record))
        if record.learner in their_learners and not is_same:
            remedy = 'Only one can have "ensemble"' if record.is_ensemble else "Rename one"
            raise InputError(
                f'the model "{record.learner}" has other settings in {place} than in '
                f"{other_place}. {remedy}."
            )


def check_same_code(manifests: Mapping[str, Manifest], sources: Mapping[str, bytes]) -> None:
    """Refuse two versions of a model, metric or splitter. Tables are told apart by their values."""
    place, other_place = manifests
    studies = ([p for p in manifest.provenance if p.learners] for manifest in manifests.values())
    for mine, theirs in product(*studies):
        learners = {name for _, name in mine.cells} & {name for _, name in theirs.cells}
        models = {subject("model", name) for name in learners}
        for name, what in code_changes(mine, theirs, sources).items():
            if name in models or not name.startswith(("the model", "the dataset")):
                raise InputError(
                    f"{name} has other code in {place} than in {other_place}: {what} differs. "
                    "Run both with the same code, or name them apart."
                )
        if models and not (mine.evidence and theirs.evidence):
            print(
                f"warning: {place} or {other_place} is of a release that kept no record of its "
                f"code, so {listed(sorted(models), most=4)} may stand for two versions.",
                file=sys.stderr,
            )


def _identity(record: ModelRecord) -> Any:
    """A published model is known by its table's checksum, whatever a release said of it."""
    return record.params.get("sha256") if record.is_published else record


def _data_differences(first: DatasetRecord, second: DatasetRecord) -> list[tuple[str, Any, Any]]:
    """Return the facts in which two tables of other values differ, or else their checksums."""
    facts = ((k.replace("_", " "), getattr(first, k), getattr(second, k)) for k in _FACTS)
    # Format 1 has no target's name.
    found = [(fact, a, b) for fact, a, b in facts if a != b and "" not in (a, b)]
    return found or [("the checksum of its values", first.sha256[:16], second.sha256[:16])]


def may_be_read_otherwise(study: Provenance, then: DatasetRecord, now: DatasetRecord) -> bool:
    """Tell whether other values may come of the same file, which an earlier release read."""
    sizes = (record.rows + record.unlabelled_rows for record in (then, now))
    return study.is_migrated and len(set(sizes)) == 1


def data_change(first: DatasetRecord, second: DatasetRecord) -> str:
    """Say how the values of two tables differ, as far as their records tell."""
    facts = "; ".join(f"{fact} {a} → {b}" for fact, a, b in _data_differences(first, second))
    return f"has other values ({facts})"


def check_own_metrics_agree(runs: Sequence[Run], joined: Manifest) -> None:
    """Refuse two functions under one name. They show by what they give the trivial baseline."""
    for metric in joined.tuning_metrics:
        if metric.formula == "custom":
            scores = pd.concat(run.trivial[run.trivial["metric"] == metric.name] for run in runs)
            by_fold = scores.dropna().groupby(["dataset", "repeat", "fold"])["value"]
            if not np.allclose(by_fold.min(), by_fold.max(), rtol=1e-9, atol=0):
                raise InputError(
                    f'the metric "{metric.label}" gives the same predictions different scores in '
                    "these runs. Use one function, or name them apart."
                )
