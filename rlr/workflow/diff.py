"""What changed from one run to another, and which scores moved by more than their noise."""

import contextlib
import json
import math
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, listed
from rlr.render.numbers import digits
from rlr.results.evidence import code_changes, version_changes
from rlr.results.manifest import Manifest, Provenance
from rlr.results.run import Run
from rlr.results.schema import MEAN_SCORE
from rlr.results.writing.joinable import data_change
from rlr.stats.within import corrected_t

# Scores that differ by less, relative to their size, differ by rounding alone.
_ROUNDING = 1e-9
_FEW = 3
_LONGEST_VALUE = 60


class _Move(NamedTuple):
    text: str
    # Its size as a multiple of its noise. NaN if the noise is unknown.
    ratio: float


def changes(before: Run, after: Run, most: int | None = None) -> Iterator[str]:
    """Say what changed under each heading, in at `most` so many lines."""
    for heading, lines in _causes(before, after).items():
        yield f"{heading}:" if lines else f"{heading}: the same."
        yield from _listing(lines, most)
    moves, compared = _moves(before, after)
    within, beyond = sum(m.ratio <= 1 for m in moves), sum(m.ratio > 1 for m in moves)
    ending = f", {beyond:,} by more than their noise:" if moves else "."
    changed = f"{len(moves):,} of {compared:,} changed{ending}"
    yield f"Scores: {changed if compared else 'the two runs have none to compare.'}"
    yield from _listing([move.text for move in moves], most or len(moves) - within + _FEW)


def replaced(kept: Path | None, folder: Path) -> Iterator[str]:
    """Say where a folder's earlier scores are kept, and in brief how the new ones differ."""
    if kept is not None:
        yield f"The scores that this replaces are kept in {kept}."
        with contextlib.suppress(InputError):  # They were edited by hand.
            yield from (f"  {line}" for line in changes(Run(kept), Run(folder), _FEW))


def _listing(lines: list[str], most: int | None) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:most])
    if most and len(lines) > most:
        yield f"  … and {counted(len(lines) - most, 'other change')}."


def _causes(before: Run, after: Run) -> dict[str, list[str]]:
    old, new = before.manifest, after.manifest
    machine = [f"hardware {old.hardware} → {new.hardware}"] * (old.hardware != new.hardware)
    # The studies that share a model, in a joined run.
    pairs = [(a, b) for a, b in product(old.provenance, new.provenance) if {*a.cells} & {*b.cells}]
    pairs = pairs or [(old.provenance_of(), new.provenance_of())]
    # A study with no evidence has only the few versions that a manifest lists.
    records = ((a, b) if a.evidence and b.evidence else (old, new) for a, b in pairs)
    versions = (version_changes(a.versions, b.versions) for a, b in records)
    return {
        "Data": list(_data_changes(old, new)),
        "Config": list(_changes(_settings(old), _settings(new))),
        "Code": _code_changes(pairs),
        "Versions": [*dict.fromkeys(chain(*versions)), *machine],
    }


def _data_changes(old: Manifest, new: Manifest) -> Iterator[str]:
    for name in old.datasets | new.datasets:
        a, b = old.datasets.get(name), new.datasets.get(name)
        if a is None or b is None:
            yield f'"{name}" was {"added" if b else "removed"}'
        elif a.sha256 != b.sha256:
            yield f'"{name}" {data_change(a, b)}'
        elif a.splits_sha256 != b.splits_sha256:
            yield f'"{name}" has other splits'


def _settings(manifest: Manifest) -> dict[str, Any]:
    """Return the spec's values, with the datasets by name and the models of all its studies."""
    values: dict[str, Any] = manifest.spec.to_values() | {"datasets": {}, "models": {}}
    del values["name"]
    for provenance in reversed(manifest.provenance):
        spec, stored = provenance.spec, provenance.spec.to_values()
        values["models"] |= stored.get("models", {})
        for name in provenance.learners:
            entries = [stored["datasets"][spec.datasets.index(e)] for e in spec.entries_of(name)]
            values["datasets"][name] = entries[0] if len(entries) == 1 else {}
    return values


def _changes(old: dict[str, Any], new: dict[str, Any], place: str = "") -> Iterator[str]:
    for key in old | new:
        a, b = (_shown(values[key]) if key in values else "not set" for values in (old, new))
        if place in ("models.", "datasets.") and (key in old) != (key in new):
            # A dataset that comes or goes is listed under the data.
            if place == "models.":
                yield f"{place}{key} was {'added' if key in new else 'removed'}"
        elif all(isinstance(values.get(key, {}), dict) for values in (old, new)):
            yield from _changes(old.get(key, {}), new.get(key, {}), f"{place}{key}.")
        elif a != b:
            yield f"{place}{key}: {_shortened(a)} → {_shortened(b)}"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shortened(text: str) -> str:
    return text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE)


def _code_changes(pairs: list[tuple[Provenance, Provenance]]) -> list[str]:
    if not all(old.evidence and new.evidence for old, new in pairs):
        return ["not known, since a run of an older release keeps no record of it"]
    subjects: dict[str, dict[str, None]] = {}
    for name, what in chain(*(code_changes(*pair).items() for pair in pairs)):
        subjects.setdefault(what, {})[name] = None
    return [f"{what} changed, in {listed(names, most=4)}" for what, names in subjects.items()]


def _moves(before: Run, after: Run) -> tuple[list[_Move], int]:
    """Return the scores that changed, the clearest first, and how many both runs have."""
    metrics = {metric.name: metric for metric in after.manifest.tuning_metrics}
    old, new = (run.folds.groupby(MEAN_SCORE, sort=False).indices for run in (before, after))
    values = [run.folds["value"].to_numpy() for run in (before, after)]
    moves, cells = [], [cell for cell in new if cell in old and cell[2] in metrics]
    for dataset, model, metric in cells:
        at = old[dataset, model, metric], new[dataset, model, metric]
        means = [float(values[side][at[side]].mean()) for side in (0, 1)]
        if not np.isclose(means[0], means[1], rtol=_ROUNDING, atol=0, equal_nan=True):
            a, b = before.manifest.datasets[dataset], after.manifest.datasets[dataset]
            is_paired = a.splits_sha256 == b.splits_sha256 and len(at[0]) == len(at[1])
            folds = before.folds.iloc[at[0]], after.folds.iloc[at[1]]
            noise = _noise(*folds, is_paired, after.manifest.spec.alpha)
            moves.append(_move(f"{model} on {dataset}", metrics[metric], means[0], means[1], noise))
    return sorted(moves, key=lambda move: -np.nan_to_num(move.ratio, nan=1 + _ROUNDING)), len(cells)


def _noise(old: pd.DataFrame, new: pd.DataFrame, is_paired: bool, alpha: float) -> float:
    """Return half the width of the corrected t interval for the change in the mean."""

    def margin(values: Any, folds: pd.DataFrame) -> float:
        found = corrected_t(values, folds["n_test"].sum() / folds["n_train"].sum(), alpha)
        return found.high - found.value

    a, b = old["value"].to_numpy(), new["value"].to_numpy()
    return margin(b - a, new) if is_paired else math.hypot(margin(a, old), margin(b, new))


def _move(place: str, metric: Metric, old: float, new: float, noise: float) -> _Move:
    show = digits(metric, [score for score in (old, new) if not math.isnan(score)])
    a, b = ("no score" if math.isnan(score) else show.amount(score) for score in (old, new))
    text = f"{place}, {metric.label}: {a} → {b}"
    if math.isnan(old + new):
        return _Move(text, math.inf)
    if math.isnan(noise):
        return _Move(f"{text} (one split, so its noise is not known)", math.nan)
    ratio = abs(new - old) / noise if noise else math.inf
    side = "beyond" if ratio > 1 else "within"
    return _Move(f"{text} ({side} its noise of ±{show(noise)})", ratio)
