"""A run folder, read. Each table is loaded when it is first used."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from rlr.data.target_types import TARGET_TYPES
from rlr.messages.errors import InputError
from rlr.results.csv import read_chunks
from rlr.results.manifest import FORMAT_VERSION, Manifest
from rlr.results.migrate import migrate
from rlr.results.schema import BLANKS, TABLES, columns_of

MANIFEST = "manifest.json"
_RUN_AGAIN = "Run the study into this folder again; tasks in its cache are reused."


def _table(name: str, doc: str) -> Any:
    def read(run: "Run") -> pd.DataFrame:
        return pd.concat(run.chunks(name), ignore_index=True)

    read.__doc__ = doc
    return cached_property(read)


class Run:
    folds = _table("folds", "The value and chosen parameters per dataset, model, fold and metric.")
    candidates = _table("candidates", "Every candidate's score.")
    tasks = _table("tasks", "Every task's status, error, warnings and seconds.")
    splits = _table("splits", "The rows that each fold held out.")
    predictions = _table(
        "predictions", "Out-of-fold predictions, by the metric that selected them."
    )
    curves = _table("curves", "The value at each training size of the learning curves.")
    perturbed = _table("perturbed", "The value under each perturbation and level.")
    trivial = _table("trivial", "The scores of predicting the commonest class, or the mean.")
    subgroups = _table("subgroups", "Each row's value in the columns that scores are split by.")
    explanations = _table("explanations", "Importances, effects and coefficients.")
    boundaries = _table("boundaries", "The class predicted at each point of a mesh.")
    points = _table("points", "The rows that are drawn over the boundaries.")

    # The study that it came from, if that was given as objects and this process still has them.
    study: object = None

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder.absolute(), _read_manifest(folder)

    def scores(self, metric: str) -> pd.DataFrame:
        """Return a metric's mean over the folds, datasets × models; NaN if any fold has none."""
        known = {metric.label: metric.name for metric in self.manifest.tuning_metrics}
        name = metric if metric in known.values() else known.get(metric)
        rows = self.folds[self.folds["metric"] == name]
        if rows.empty:
            raise KeyError(
                f"this study has no metric {metric!r}; it has: {', '.join(known.values())}"
            )
        cells = rows.groupby(["dataset", "model"])["value"]
        means = cells.mean().where(cells.count() == cells.size()).unstack()
        return means.reindex(
            index=[name for name in self.manifest.datasets if name in means.index],
            columns=[name for name in self.manifest.models if name in means.columns],
        )

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of `tasks` that gave no result."""
        return self.tasks[~self.tasks["status"].isin(["ok", "partial"])]

    def ensemble_members(self, dataset: str) -> list[str]:
        """Return the learners that the study's ensemble could choose from on this dataset."""
        rows = self.candidates.query("dataset == @dataset and model == 'Ensemble'")
        columns = (json.loads(params)["model"] for params in rows["params"].unique())
        return list(dict.fromkeys(self.manifest.models[column].learner for column in columns))

    def held_out(self, *within: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
        """Yield each dataset and model with its rows of `predictions`, one in memory at a time.

        It is yielded once for each value of the columns `within`.
        """
        # Go by learner, since the rows of its regimes alternate from fold to fold.
        learners = {name: record.learner for name, record in self.manifest.models.items()}
        parts = chain.from_iterable(
            chunk.groupby(["dataset", chunk["model"].map(learners), *within], sort=False)
            for chunk in self.chunks("predictions")
        )
        for (dataset, *_), of_learner in groupby(parts, key=itemgetter(0)):
            rows = pd.concat((part for _, part in of_learner), ignore_index=True)
            for model in (models := rows["model"].unique()):
                own = rows[rows["model"] == model] if len(models) > 1 else rows
                yield dataset, model, own if own is rows else own.reset_index(drop=True)

    def chunks(self, table: str) -> Iterator[pd.DataFrame]:
        """Yield a table in parts, in today's columns."""
        if table in vars(self):
            yield vars(self)[table]
            return
        most = max(len(record.classes) for record in self.manifest.datasets.values())
        kinds, name = columns_of(table, most), f"{table}.csv"
        if name not in self.manifest.files:
            yield pd.DataFrame({column: pd.Series(dtype=kind) for column, kind in kinds.items()})
            return
        # A chunk must fit a whole row, and a traceback may be long. Predictions' rows are short.
        for chunk in read_chunks(self.checked(name), kinds, 1 if table == "predictions" else 4):
            lacking = {k: BLANKS[kind] for k, kind in kinds.items() if k not in chunk}
            yield chunk.assign(**lacking)[list(kinds)] if lacking else chunk

    def checked(self, name: str) -> Path:
        """Return the path of one of the run's files, if it is as it was written."""
        path = self.folder / name
        if not (path.is_file() and path.resolve().is_relative_to(self.folder.resolve())):
            raise InputError(f"{path}: missing. {_RUN_AGAIN}")
        if file_digest(path) != (expected := self.manifest.files[name]):
            # Git may have changed the line ends on the way.
            content = path.read_bytes().replace(b"\r\n", b"\n")
            if hashlib.sha256(content).hexdigest() != expected:
                raise InputError(f"{path}: edited, or replaced by another run. {_RUN_AGAIN}")
        return path

    def check(self) -> None:
        for name in self.manifest.files:
            if name.endswith(".csv"):
                self.checked(name)

    def load_whole(self) -> None:
        """Read every table now, so that the folder is no longer needed."""
        for table in TABLES:
            getattr(self, table)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_manifest(folder: Path) -> Manifest:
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
        manifest = Manifest.model_validate(migrate(stored, folder) | {"files": stored["files"]})
        for record in manifest.datasets.values():
            TARGET_TYPES[record.kind]  # An unknown kind raises.
        return manifest
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: damaged, or not rlr's. {_RUN_AGAIN}") from None
