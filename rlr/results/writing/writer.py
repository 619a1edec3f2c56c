"""A run's data files, written as its tasks end and put in place once all are whole."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rlr.results.csv import read_chunks, to_csv
from rlr.results.folder import make_way
from rlr.results.manifest import FORMAT_VERSION, Manifest, Provenance
from rlr.results.publishing.redaction import Redactor
from rlr.results.run import MANIFEST, Run, file_digest
from rlr.results.schema import TABLES, Block, block_size, columns_of, frame
from rlr.system.files import slug, write_atomically

_ALWAYS_WRITTEN = ("folds", "candidates", "tasks", "splits", "predictions")
_ROWS_HELD = 20_000
_BLOCKS_HELD = 500
_ROWS_PER_GROUP = 200_000


class RunWriter:
    """All that it writes is redacted. Until `commit`, an earlier run in the folder stays whole."""

    def __init__(self, folder: Path, manifest: Manifest, redactor: Redactor) -> None:
        self.folder, self._staging, self._manifest = folder, folder / ".partial", manifest
        self._redactor = redactor
        most = max(len(record.classes) for record in manifest.datasets.values())
        self._kinds = {table: columns_of(table, most) for table in TABLES}
        self._blocks: dict[str, list[Block]] = {table: [] for table in TABLES}
        self._sizes = dict.fromkeys(TABLES, 0)
        self._parquet: Any = None
        self._dataset: str | None = None
        self._candidates: list[pa.Table] = []

    def __enter__(self) -> Self:
        shutil.rmtree(self._staging, ignore_errors=True)
        (self._staging / "predictions").mkdir(parents=True)
        for table in _ALWAYS_WRITTEN:
            self._append(table, frame(self._kinds[table], []))
        return self

    def __exit__(self, *_: object) -> None:
        if self._parquet:
            self._parquet.close()
        shutil.rmtree(self._staging, ignore_errors=True)

    def add(self, table: str, /, **block: Any) -> None:
        """Add rows by column: an array, or one value for all. A column left out is blank."""
        self._blocks[table].append(block)
        self._sizes[table] += block_size(block)
        if self._sizes[table] > _ROWS_HELD or len(self._blocks[table]) > _BLOCKS_HELD:
            self._flush(table)

    def add_rows(self, table: str, rows: pd.DataFrame) -> None:
        if len(rows):
            self._append(table, self._redacted(rows.reindex(columns=list(self._kinds[table]))))

    def add_files(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            (self._staging / name).parent.mkdir(parents=True, exist_ok=True)
            (self._staging / name).write_bytes(content)

    def add_candidates(self, dataset: str, predictions: pa.Table) -> None:
        """Add to a dataset's Parquet file. Datasets come one after the other."""
        if dataset != self._dataset:
            self._flush_parquet(closes=True)
            self._dataset, path = dataset, self._staging / parquet_name(self._manifest, dataset)
            repetitive = [field.name for field in predictions.schema if field.type != pa.float64()]
            self._parquet = pq.ParquetWriter(path, predictions.schema, use_dictionary=repetitive)
        self._candidates.append(predictions)
        rows = sum(map(len, self._candidates))
        if rows > _ROWS_PER_GROUP or len(self._candidates) > _BLOCKS_HELD:
            self._flush_parquet(closes=False)

    def table(self, name: str) -> pd.DataFrame:
        """Return the rows that are about to be put in place."""
        self._flush(name)
        path, kinds = self._staging / f"{name}.csv", self._kinds[name]
        return pd.concat(read_chunks(path, kinds)) if path.exists() else frame(kinds, [])

    def commit(self, provenance: list[Provenance], earlier: Run | None) -> None:
        for table in TABLES:
            self._flush(table)
        self._flush_parquet(closes=True)
        staged = sorted(filter(Path.is_file, self._staging.rglob("*")))
        files = {path.relative_to(self._staging).as_posix(): file_digest(path) for path in staged}
        if earlier:
            # A run that was stopped right here has left files that no manifest lists.
            left = {
                name
                for name, digest in files.items()
                if name not in earlier.manifest.files
                and (path := self.folder / name).is_file()
                and (name.startswith("predictions") or file_digest(path) == digest)
            }
            make_way(self.folder, files.keys(), left.union(earlier.manifest.files))
        for name in files:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._staging / name).replace(self.folder / name)
        update = {"format_version": FORMAT_VERSION, "provenance": provenance, "files": files}
        manifest = self._redactor.records(self._manifest).model_copy(update=update)
        write_atomically(self.folder / MANIFEST, manifest.to_json())

    def _redacted(self, rows: pd.DataFrame) -> pd.DataFrame:
        text, values = self._redactor.text, self._redactor.values
        changes: dict[str, Callable[[str], str]] = {
            **dict.fromkeys(("error", "traceback", "reason"), text),
            "params": _in_json(values),
            "warnings": _in_json(lambda counts: {text(k): count for k, count in counts.items()}),
        }
        for column in changes.keys() & set(rows):
            cells = rows[column].fillna("")
            changed = {cell: cell and changes[column](cell) for cell in cells.unique()}
            rows[column] = cells.map(changed).astype(object)
        return rows

    def _append(self, table: str, rows: pd.DataFrame) -> None:
        with (self._staging / f"{table}.csv").open("ab") as file:
            file.write(to_csv(rows, header=not file.tell()))

    def _flush(self, table: str) -> None:
        if self._blocks[table]:
            self.add_rows(table, frame(self._kinds[table], self._blocks[table]))
        self._blocks[table], self._sizes[table] = [], 0

    def _flush_parquet(self, closes: bool) -> None:
        if self._candidates:
            self._parquet.write_table(pa.concat_tables(self._candidates))
        if self._parquet and closes:
            self._parquet.close()
        self._candidates = []


def _in_json(change: Callable[[Any], Any]) -> Callable[[str], str]:
    return lambda text: json.dumps(change(json.loads(text)), ensure_ascii=False)


def parquet_name(manifest: Manifest, dataset: str) -> str:
    return f"predictions/{list(manifest.datasets).index(dataset) + 1}_{slug(dataset)}.parquet"
