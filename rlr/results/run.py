"""A run's results, in memory and as the files of its folder."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rlr.errors import InputError
from rlr.results.csv import from_csv, to_csv
from rlr.results.manifest import FORMAT_VERSION, Manifest
from rlr.results.schema import TABLES

MANIFEST = "manifest.json"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `rlr.run` returns. Each DataFrame is the run folder's CSV file of that name.

    Attributes
    ----------
    folds : DataFrame
        The value and chosen parameters per dataset, model, repeat, fold and metric.
    candidates : DataFrame
        Every grid point's score.
    tasks : DataFrame
        Every task's status, error, warnings and seconds.
    splits : DataFrame
        The rows that each fold held out.
    predictions : DataFrame
        Out-of-fold predictions, by the metric that selected them.
    """

    folds: pd.DataFrame
    candidates: pd.DataFrame
    tasks: pd.DataFrame
    splits: pd.DataFrame
    predictions: pd.DataFrame
    boundaries: pd.DataFrame
    points: pd.DataFrame
    manifest: Manifest

    def scores(self, metric: str) -> pd.DataFrame:
        """Return a metric's mean over the folds, datasets × models; NaN if any fold has none."""
        rows = self.folds[self.folds["metric"] == metric]
        if rows.empty:
            known = ", ".join(self.folds["metric"].unique())
            raise KeyError(f"this study has no metric {metric!r}; it has: {known}")
        means = rows.groupby(["dataset", "model"])["value"].mean(skipna=False).unstack()
        return means.reindex(index=list(self.manifest.datasets), columns=list(self.manifest.models))

    def held_out(self) -> Iterator[tuple[str, str, pd.DataFrame]]:
        """Yield each dataset and model with its rows of `predictions`."""
        for (dataset, model), rows in self.predictions.groupby(["dataset", "model"], sort=False):
            yield dataset, model, rows

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of `tasks` that gave no result."""
        return self.tasks[~self.tasks["status"].isin(["ok", "partial"])]


def assemble(tables: dict[str, pd.DataFrame], manifest: Manifest) -> Run:
    return Run(*(tables[name] for name in TABLES), manifest)  # type: ignore[call-arg,arg-type]


def to_files(results: Run) -> dict[str, bytes]:
    """Return the folder's data files by name, and last the manifest with their checksums."""
    tables = {name.lstrip("_"): table for name, table in vars(results).items()}
    files = {f"{name}.csv": to_csv(tables[name]) for name in TABLES}
    manifest = results.manifest.model_dump() | {
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    }
    return files | {MANIFEST: (json.dumps(manifest, indent=1, ensure_ascii=False) + "\n").encode()}


def read_run(folder: Path) -> Run:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: no {MANIFEST} here. Name a folder that `rlr run` wrote.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder}: its format is {stored['format_version']}, and this rlr reads up to "
                f"{FORMAT_VERSION}. Upgrade rlr."
            )
        manifest = Manifest.model_validate(stored)
        checksums = {name: stored["files"][f"{name}.csv"] for name in TABLES}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: damaged, or not rlr's. {_RUN_AGAIN}") from None
    return assemble({name: _read(folder, name, checksums[name]) for name in TABLES}, manifest)


_RUN_AGAIN = "Run the study into this folder again; tasks in its cache are reused."


def _read(folder: Path, table: str, checksum: str) -> pd.DataFrame:
    path = folder / f"{table}.csv"
    if not path.is_file():
        raise InputError(f"{path}: missing. {_RUN_AGAIN}")
    content = path.read_bytes()
    # Git may have changed the line ends on the way.
    forms = (content, content.replace(b"\r\n", b"\n"))
    if not any(hashlib.sha256(form).hexdigest() == checksum for form in forms):
        raise InputError(f"{path}: edited, or left by an interrupted run. {_RUN_AGAIN}")
    return from_csv(content, TABLES[table])
