"""LIBSVM: a label, then index:value pairs. The label is column 0, and absent entries are zero."""

import io
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import check_shape
from rlr.data.table import Column, Table, refuse_options
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_VALUE = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_ROW = re.compile(
    rf"([^\s:,;]+)(?:\s+qid:(\d+))?((?:\s+\d{{1,18}}:{_VALUE})*+)", re.IGNORECASE | re.ASCII
)


def is_libsvm(file: SourceFile) -> bool:
    rows = [text for line in file.head if (text := _uncommented(line))][:20]
    with_pairs = sum(bool(re.match(r"[-+.,\de]+\s+(qid|\d+):[-+.\d]", text)) for text in rows)
    labels_alone = sum(len(text.split()) == 1 for text in rows)
    # A header shows that "12:30" is a time, in a table separated by spaces.
    has_header = bool(rows) and len(rows[0].split()) > 1 and not re.search(r"\d", rows[0])
    has_plain_cells = any(":" not in word for text in rows[1:] for word in text.split()[1:])
    # Dates and times in a comma-separated row look like a label and a pair.
    has_delimited_header = bool(rows) and bool(
        re.fullmatch(r"[^:]*[^\W\de][^:]*[,;][^:]*", rows[0])
    )
    if file.spec.sep is not None or (has_header and has_plain_cells) or has_delimited_header:
        return False
    return with_pairs > 0 and with_pairs + labels_alone > len(rows) / 2


def read_libsvm(file: SourceFile) -> Table:
    from sklearn.datasets import load_svmlight_file  # A second to import.

    origin, spec = file.origin, file.spec
    refuse_options(spec, origin, "a LIBSVM file", "sep", "decimal", "sheet")
    if spec.target not in (0, "label"):
        raise InputError(
            f'{origin}: in LIBSVM the label comes first. Set the option "target" to 0.'
        )

    # scikit-learn reports no lines and turns labels into floats, so it gets only checked pairs.
    labels, queries, lines, pairs, width = [], [], [], io.BytesIO(), 0
    with file.open() as stream:
        for line, raw in enumerate(stream, start=1):
            if not (text := _uncommented(raw)):
                continue
            row = _ROW.fullmatch(text)
            indices = [int(index) for index in re.findall(r"\s(\d+):", row[3])] if row else []
            if not row or any(left >= right for left, right in pairwise(indices)):
                raise InputError(
                    f"{origin}:{line}: cannot read {quote(text)}. A LIBSVM row is one label, a qid "
                    'or none, then index:number pairs with rising indices, such as "+1 2:0.5 7:1". '
                    "Mend or remove the line."
                )
            if indices and indices[-1] > width:
                width = indices[-1]
                check_shape(f"{origin}:{line}", file.line_count, width)
            labels.append(row[1])
            queries.append(row[2])
            lines.append(line)
            pairs.write(f"0{row[3]}\n".encode())
    pairs.seek(0)
    matrix = load_svmlight_file(pairs, zero_based=True)[0]
    first = 0 if (matrix.indices == 0).any() else 1
    values = matrix.toarray(order="F")
    columns = [
        Column(f"feature {index}", pa.chunked_array([values[:, index]]), "number")
        for index in range(first, values.shape[1])
    ]
    label = Column("label", pa.chunked_array([labels], pa.string()))
    table = Table(origin, (label, *columns), np.array(lines, dtype=np.int64))
    if not any(queries):
        return table
    qid = Column("qid", pa.chunked_array([queries], pa.string()))
    return replace(table, columns=(*table.columns, qid), group_column=qid.name)


def _uncommented(line: str) -> str:
    return line.partition("#")[0].strip()
