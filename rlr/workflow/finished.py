"""A finished study, cached as its files' sizes and times, so that an unchanged rerun is instant."""

from collections import ChainMap
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.core.metrics import METRICS
from rlr.execution.cache import Cache, LoadedCode
from rlr.execution.fingerprints import digest, own_code
from rlr.results.csv import to_csv
from rlr.results.run import MANIFEST, Run, file_digest
from rlr.system.files import write_atomically


def key_of(study: CheckedStudy) -> str | None:
    """Hash all that the files depend on. None if that includes a metric's or splitter's code."""
    built_in = [metric.function for metric in METRICS.values()]
    if study.resampling.inner is not None or any(m.function not in built_in for m in study.metrics):
        return None
    learners = [
        [study.keys.learners[learner], learner.grid, learner.sample, learner.space, learner.trials]
        for by_kind in study.learners.values()
        for learner in by_kind.values()
    ]
    trains = [split.train for splits in study.splits.values() for split in splits]
    subgroups = [list(map(pd.util.hash_array, data.subgroups.values())) for data in study.datasets]
    manifests = [
        study.manifest.to_json(),
        *(r.manifest.to_json() for r in study.baselines.values()),
    ]
    code = [study.code.folder, dict(study.code.modules), own_code(".")]
    return digest([manifests, study.keys.datasets, learners, trains, subgroups, code])


def remember(run: Run, cache: Cache, key: str, report: Iterable[str]) -> None:
    """Note a study as finished, unless some task or score is still to be tried again."""
    has_variants = all(rows["value"].notna().all() for rows in (run.curves, run.perturbed))
    if (run.tasks["status"] == "ok").all() and has_variants:
        loaded = ChainMap(*cache.loaded.values())
        # The key has all of rlr's own modules already.
        modules = {name: loaded[name] for name in loaded if not name.startswith("rlr.")}
        _put(run.folder, cache, key, [MANIFEST, *run.manifest.files, *report], LoadedCode(modules))


def _put(out: Path, cache: Cache, key: str, names: Iterable[str], code: LoadedCode) -> None:
    cache.put(key, {name: _stamp(out / name) for name in names}, code)


def _stamp(path: Path) -> list[int]:
    return [(stat := path.stat()).st_size, stat.st_mtime_ns] if path.is_file() else []


def reuse(out: Path, cache: Cache, key: str) -> bool:
    """Tell whether the folder holds this very study and its report. If so, mark it as reused."""
    for files, code, _ in cache.entries(key):
        if all(_stamp(out / name) == stamp for name, stamp in files.items()):
            if not (run := Run(out)).tasks["reused"].all():
                write_atomically(out / "tasks.csv", to_csv(run.tasks.assign(reused=True)))
                run.manifest.files["tasks.csv"] = file_digest(out / "tasks.csv")
                write_atomically(out / MANIFEST, run.manifest.to_json())
                _put(out, cache, key, files, code)
            return True
    return False
