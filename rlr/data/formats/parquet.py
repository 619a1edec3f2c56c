"""Parquet. Its columns keep their types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlr.data.formats.source_file import SourceFile
from rlr.data.formats.typed import is_text, typed_column
from rlr.data.limits import check_bytes, check_shape
from rlr.data.table import Table, refuse_options, tidy_name


def is_parquet(file: SourceFile) -> bool:
    return file.starts_with(b"PAR1\x15")


def read_parquet(file: SourceFile) -> Table:
    origin = file.origin
    refuse_options(file.spec, origin, "a Parquet file", "sep", "encoding", "sheet")
    try:
        metadata = pq.read_metadata(file.path)
        check_shape(origin, metadata.num_rows, metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        parts = (group.column(at) for group in groups for at in range(group.num_columns))
        texts = (part for part in parts if part.physical_type == "BYTE_ARRAY")
        check_bytes(origin, sum(part.total_uncompressed_size for part in texts))
        schema = metadata.schema.to_arrow_schema()
        names = [field.name for field in schema if is_text(field.type)]
        # A text that recurs is stored once, so it is measured before it is written out in full.
        with pq.ParquetFile(file.path, read_dictionary=names) as parquet:
            stored = parquet.read()
        check_bytes(origin, sum(map(_decoded_bytes, stored.columns)))
    except pa.ArrowException as error:
        raise OSError(error) from None
    columns = tuple(
        typed_column(tidy_name(field.name), cells, field.type)
        for field, cells in zip(schema, stored.columns, strict=True)
        # pandas stores an unnamed index as a column, which its user never saw as one.
        if not field.name.startswith("__index_level_")
    )
    return Table(origin, columns, np.arange(1, len(stored) + 1), line_prefix=", row ")


def _decoded_bytes(cells: pa.ChunkedArray) -> int:
    if not (pa.types.is_dictionary(cells.type) and is_text(cells.type.value_type)):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(part, min_count=0).as_py() for part in lengths)
