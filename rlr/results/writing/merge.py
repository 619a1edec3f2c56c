"""Runs that were made apart, joined into the run that would have held them all."""

import contextlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, product, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlr.core.metrics import Metric
from rlr.execution.loaded import source_digest
from rlr.messages.errors import InputError
from rlr.results.evidence import (
    CONFIG,
    FOLDER,
    NOTEBOOK_SOURCE,
    REQUIREMENTS,
    home_of,
    read_evidence,
    source_name,
    to_yaml,
    ways_to,
)
from rlr.results.manifest import Manifest, ModelRecord, Provenance
from rlr.results.publishing.redaction import Redactor
from rlr.results.run import MANIFEST, Run
from rlr.results.schema import SCORES, TABLES, TASK
from rlr.results.writing.joinable import check_own_metrics_agree
from rlr.results.writing.writer import RunWriter, parquet_name
from rlr.system.files import slug
from rlr.system.veiled_paths import unveiled, veiled

# The subfolder that keeps each run whose scores were replaced, numbered from 1.
REPLACED = "replaced"
_PARQUET = "predictions/"
# All that a run of scores alone does without.
ALL_BUT_SCORES = ("predictions", "splits", "subgroups", "boundaries", "points", _PARQUET, FOLDER)
# A dataset and a learner, or None for the rows that depend on no learner, such as the splits.
_Cell = tuple[str, str | None]


def merge(
    runs: Sequence[Run], folder: Path, lead: Run | None = None, without: Collection[str] = ()
) -> Path | None:
    """Write the joined run, and return what `commit` does.

    With `lead`, it has that run's name, settings and datasets. `without` names tables to leave out.
    """
    manifest = _joined_manifest(runs, lead.manifest if lead else None)
    check_own_metrics_agree(runs, manifest)
    owners = _owners(runs, manifest.datasets)
    with RunWriter(folder, manifest, Redactor()) as writer:
        for table in (table for table in TABLES if table not in without):
            chunks = _owned_rows(runs, table, owners, manifest)
            # Predictions may not fit in memory, so they are not sorted.
            for rows in chunks if table == "predictions" else [_in_order(chunks, manifest)]:
                writer.add_rows(table, rows)
        for dataset, run in () if _PARQUET in without else product(manifest.datasets, runs):
            for predictions in _candidate_predictions(run, dataset, owners):
                writer.add_candidates(dataset, predictions)
        provenance: list[Provenance] = []
        for run in dict.fromkeys([lead or runs[0], *runs]):
            for study in run.manifest.provenance:
                learners = {
                    dataset: kept
                    for dataset, names in study.learners.items()
                    if (kept := [name for name in names if owners.get((dataset, name)) is run])
                }
                if learners or not provenance:
                    number = len(provenance) + (lead is None)
                    name = f"{FOLDER}/{number}_{slug(str(study.spec.name))}" if number else FOLDER
                    moved = _carried_over(run, study, writer, "" if FOLDER in without else name)
                    provenance.append(moved.model_copy(update={"learners": learners}))
        return commit(writer, provenance)


def commit(writer: RunWriter, provenance: list[Provenance]) -> Path | None:
    """Put a run in place. If that loses scores, first copy the earlier run, and return where to."""
    folder, earlier, kept = writer.folder, None, None
    if (folder / MANIFEST).exists():
        places = (folder / REPLACED / str(number) for number in count(1))
        free = next(place for place in places if not place.exists())
        tables = list(folder.glob("*.csv"))
        try:
            earlier = Run(folder)
            for path in (path for path in tables if path.name in earlier.manifest.files):
                earlier.checked(path.name)
            if any(
                _loses(getattr(earlier, t), writer.table(t), keys) for t, keys in SCORES.items()
            ):
                merge([earlier], kept := free, without=[_PARQUET])
        except InputError:  # It was edited by hand, so its files are kept as they are.
            (kept := free).mkdir(parents=True, exist_ok=True)
            for path in [folder / MANIFEST, *tables]:
                shutil.copy(path, kept)
    writer.commit(provenance, earlier)
    return kept


def _loses(old: pd.DataFrame, new: pd.DataFrame, keys: list[str]) -> bool:
    both = old.dropna(subset="value").merge(new, "left", keys)
    return not np.isclose(both["value_x"], both["value_y"], rtol=1e-9, atol=0).all()


def _carried_over(run: Run, study: Provenance, writer: RunWriter, evidence: str) -> Provenance:
    """Copy a study's evidence. That of an older release is redacted on the way."""
    redactor = Redactor(home := home_of(run, study)).knowing(study.spec, {})
    spec, evidence = redactor.spec(study.spec), evidence if study.evidence else ""
    files, digests = {CONFIG: to_yaml(spec)}, {}
    for name in (REQUIREMENTS, NOTEBOOK_SOURCE, *starmap(source_name, study.modules.items())):
        with contextlib.suppress(InputError):  # Only `rlr verify` needs it, and will say so.
            if (content := read_evidence(run, study, name)) is not None:
                files[name] = redactor.source(content) if name.endswith(".py") else content
                digests[source_digest(content)] = source_digest(files[name])
    writer.add_files({f"{evidence}/{name}": text for name, text in files.items() if evidence})
    modules = {name: veiled(unveiled(file, home), home) for name, file in study.modules.items()}
    code = {name: {k: digests.get(v, v) for k, v in of.items()} for name, of in study.code.items()}
    moved = {"homes": ways_to(home, writer.folder), "evidence": evidence, "modules": modules}
    return study.model_copy(update=moved | {"spec": spec, "code": code})


def _joined_manifest(runs: Sequence[Run], lead: Manifest | None) -> Manifest:
    manifests = [run.manifest for run in runs]
    first = lead or manifests[0]
    datasets: dict[str, Any] = {}
    for manifest in [lead] if lead else manifests:
        datasets |= {name: datasets.get(name, record) for name, record in manifest.datasets.items()}
    kinds = {record.kind for record in datasets.values()}
    reported = (metric for run in (first, *manifests) for metric in run.metrics)
    metrics = _shared(reported, manifests, kinds)
    tuned = (metric for run in manifests for metric in run.tuning_metrics)
    tuning = _shared([*metrics, *tuned], manifests, kinds)
    for name, record in datasets.items():
        usable = [metric.name for metric in tuning if metric.applies_to(record.kind)]
        if not usable:
            raise InputError(f'the runs share no metric for "{name}". Give them one in common.')
        if record.rank_by not in usable:
            datasets[name] = record.model_copy(update={"rank_by": usable[0]})
    own = [name for run in manifests for name in run.own] * all(run.own for run in manifests)
    models: dict[str, ModelRecord] = {}
    for name, model in (pair for run in manifests for pair in run.models.items()):
        # One run may know only an entry's classifier, and another only its regressor.
        earlier = models.get(name, model)
        classifier = model if earlier.model == earlier.regressor else earlier
        regressor = earlier.regressor or model.regressor
        models[name] = classifier.model_copy(update={"regressor": regressor})
    others = [run.name for run in manifests if run is not first]
    return first.model_copy(
        update={
            "datasets": datasets,
            "models": models,
            "own": lead.own or list(lead.models) if lead else list(dict.fromkeys(own)),
            "published": list(dict.fromkeys(cell for run in manifests for cell in run.published)),
            "metrics": metrics,
            "tuning_metrics": tuning,
            "joined": list(dict.fromkeys([*first.joined, *others])),
        }
    )


def _shared(
    metrics: Iterable[Metric], manifests: Sequence[Manifest], kinds: Collection[str]
) -> tuple[Metric, ...]:
    """Keep the metrics for these kinds that no run lacks, unless they suit none of its datasets."""
    return tuple(
        metric
        for metric in dict.fromkeys(metrics)
        if any(map(metric.applies_to, kinds))
        and all(
            metric in manifest.tuning_metrics
            or not any(metric.applies_to(record.kind) for record in manifest.datasets.values())
            for manifest in manifests
        )
    )


def _owners(runs: Sequence[Run], datasets: Collection[str]) -> dict[_Cell, Run]:
    """Return the run that supplies each cell: the first of those with the most scores there."""
    scores: dict[_Cell, dict[Run, int]] = defaultdict(dict)
    for run in runs:
        scored = run.folds[run.folds["value"].notna()].drop_duplicates(TASK)
        counts = Counter(_cells(scored, run.manifest))
        # A run of scores alone has no splits, so it supplies a dataset only if no other run does.
        counts.update((dataset, None) for dataset in run.splits["dataset"].unique())
        shared = ((dataset, None) for dataset in run.manifest.datasets)
        for cell in {*_cells(run.folds, run.manifest), *shared}:
            scores[cell][run] = counts[cell]
    return {cell: max(of, key=of.__getitem__) for cell, of in scores.items() if cell[0] in datasets}


def _cells(rows: pd.DataFrame, manifest: Manifest) -> list[_Cell]:
    learners: dict[Any, str] = {name: record.learner for name, record in manifest.models.items()}
    pairs = zip(rows["dataset"], rows.get("model", [None] * len(rows)), strict=True)
    return [(dataset, learners.get(model, model)) for dataset, model in pairs]


def _owned_rows(
    runs: Sequence[Run], table: str, owners: dict[_Cell, Run], manifest: Manifest
) -> Iterator[pd.DataFrame]:
    for run in runs:
        for chunk in run.chunks(table):
            rows = chunk.loc[[owners.get(cell) is run for cell in _cells(chunk, manifest)]]
            yield manifest.with_its_metrics(rows)


def _in_order(chunks: Iterable[pd.DataFrame], manifest: Manifest) -> pd.DataFrame:
    """Sort by dataset and learner, as one run would have written them."""
    learners = dict.fromkeys([None, *(record.learner for record in manifest.models.values())])
    ranks = {cell: at for at, cell in enumerate(product(manifest.datasets, learners))}
    rows = pd.concat(chunks)
    return rows.iloc[np.argsort([ranks[cell] for cell in _cells(rows, manifest)], kind="stable")]


def _candidate_predictions(run: Run, dataset: str, owners: dict[_Cell, Run]) -> Iterator[pa.Table]:
    name = parquet_name(run.manifest, dataset) if dataset in run.manifest.datasets else ""
    if name in run.manifest.files and (run.folder / name).exists():
        owned = [cell[1] for cell, owner in owners.items() if owner is run and cell[0] == dataset]
        learners = pa.array(owned, pa.string())
        with pq.ParquetFile(run.checked(name)) as file:
            for batch in file.iter_batches():
                yield pa.Table.from_batches([batch.filter(pc.is_in(batch["model"], learners))])
