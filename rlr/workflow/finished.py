"""A finished study, cached as the checksums of its files, so that an unchanged rerun is instant."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from rlr.config.plan import Plan
from rlr.core.metrics import METRICS
from rlr.execution.cache import Behind, Cache
from rlr.execution.fingerprints import digest, own_code
from rlr.results.csv import to_csv
from rlr.results.run import MANIFEST, Run, file_digest
from rlr.system.files import write_atomically


def key_of(plan: Plan) -> str | None:
    """Hash all that the files depend on. None if that includes a metric's or splitter's code."""
    study = plan.study
    built_in = [metric.function for metric in METRICS.values()]
    if study.resampling.inner is not None or any(m.function not in built_in for m in study.metrics):
        return None
    learners = [
        [plan.keys.learners[learner], learner.grid, learner.sample, learner.space, learner.trials]
        for by_kind in study.learners.values()
        for learner in by_kind.values()
    ]
    trains = [split.train for splits in study.splits.values() for split in splits]
    subgroups = [list(map(pd.util.hash_array, data.subgroups.values())) for data in study.datasets]
    baselines = [run.manifest.to_json() for run in plan.config.baselines.values()]
    inputs = [plan.manifest.to_json(), plan.keys.datasets, learners, trains, subgroups, baselines]
    return digest([*inputs, own_code(".")])


def remember(out: Path, cache: Cache, key: str, names: Iterable[str]) -> None:
    modules = {name: pair for loaded in cache.loaded.values() for name, pair in loaded.items()}
    _put(out, cache, key, names, Behind(modules, {}))


def _put(out: Path, cache: Cache, key: str, names: Iterable[str], behind: Behind) -> None:
    cache.put(key, {name: file_digest(out / name) for name in names}, behind)


def reuse(out: Path, cache: Cache, key: str) -> bool:
    """Tell whether the folder holds this very study and its report. If so, mark it as reused."""
    for files, behind, _ in cache.entries(key):
        if all((out / name).is_file() and file_digest(out / name) == files[name] for name in files):
            if not (run := Run(out)).tasks["reused"].all():
                write_atomically(out / "tasks.csv", to_csv(run.tasks.assign(reused=True)))
                run.manifest.files["tasks.csv"] = file_digest(out / "tasks.csv")
                write_atomically(out / MANIFEST, run.manifest.to_json())
                _put(out, cache, key, files, behind)
            return True
    return False
