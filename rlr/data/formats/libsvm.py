"""LIBSVM: a label, then index:value pairs. The label is column 0, and absent entries are zero."""

import re

import numpy as np
import pyarrow as pa

from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import check_shape
from rlr.data.spec import NewRowsSpec
from rlr.data.table import Column, Table, refuse_options
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_VALUE = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
# Looser than `_ROW`, so that several labels or a decimal comma are refused, and not read as CSV.
_LIKE_A_ROW = re.compile(r"[-+]?(?:[.,\d]|[eE][-+]?)+(\s+(?:qid|\d+):[^\s,;]+(?:,\d+)?)*+")
_ROW = re.compile(
    rf"([^\s:,;]+)(?:\s+qid:(\d+))?((?:\s+\d{{1,18}}:{_VALUE})*+)", re.IGNORECASE | re.ASCII
)


def is_libsvm(file: SourceFile) -> bool:
    """Whether most rows are a label with any pairs, under no header. Faults are found later."""
    rows = [text for line in file.head if (text := _uncommented(line))][:20]
    found = [_LIKE_A_ROW.fullmatch(text) for text in rows]
    has_pairs = any(row and row[1] for row in found)
    is_mostly = sum(map(bool, found)) > len(rows) / 2
    has_header = has_pairs and not (found[0] or re.search(r"\s\d+:", rows[0]))
    return file.spec.sep is None and has_pairs and is_mostly and not has_header


def read_libsvm(file: SourceFile) -> Table:
    """scikit-learn's reader names no line in its errors, and turns labels into floats."""
    origin, spec = file.origin, file.spec
    refuse_options(spec, origin, "a LIBSVM file", "sep", "decimal", "sheet")
    if spec.target not in (0, "label") and not isinstance(spec, NewRowsSpec):
        raise InputError(f'{origin}: in LIBSVM the label comes first. Set "target" to 0.')
    rows, width = [], 0
    with file.open() as stream:
        for line, text in enumerate(map(_uncommented, stream), start=1):
            if not text:
                continue
            row = _ROW.fullmatch(text)
            words = row[3].replace(":", " ").split() if row else []
            indices = list(map(int, words[::2]))
            if not row or indices != sorted(set(indices)):
                raise InputError(
                    f"{origin}:{line}: cannot read {quote(text)}. A LIBSVM row is one label, a qid "
                    'or none, then index:number pairs with rising indices, such as "+1 2:0.5 7:1". '
                    "Mend or remove the line."
                )
            if indices and indices[-1] > width:
                check_shape(f"{origin}:{line}", file.line_count, width := indices[-1])
            rows.append(
                (line, row[1], row[2], np.array(indices, int), np.array(words[1::2], float))
            )
    lines, labels, queries, positions, values = zip(*rows, strict=True)
    matrix, features = np.zeros((width + 1, len(rows))), np.concatenate(positions)
    matrix[features, np.repeat(range(len(rows)), list(map(len, values)))] = np.concatenate(values)
    columns = [Column("label", pa.chunked_array([list(labels)], pa.string()))]
    for index in range(0 if (features == 0).any() else 1, width + 1):
        columns.append(Column(f"feature {index}", pa.chunked_array([matrix[index]]), "number"))
    if any(queries):
        columns.append(Column("qid", pa.chunked_array([list(queries)], pa.string())))
    return Table(origin, tuple(columns), np.array(lines), is_libsvm=True)


def _uncommented(line: str) -> str:
    return line.partition("#")[0].strip()
