"""Whether the report in a folder says what its scores give."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.render.latex import to_latex
from rlr.render.markdown import to_markdown
from rlr.render.text import to_text
from rlr.results.csv import to_csv
from rlr.results.run import Run
from rlr.workflow.presentation import compose


def report_files(run: Run, is_drawn_alike: bool) -> Iterator[tuple[str, bool]]:
    """Yield each file of tables or text that is there, and whether it agrees.

    Another release words and tests differently, so then only the tables of scores are compared.
    """
    if not (run.folder / "tables").is_dir() and not (run.folder / "report.md").is_file():
        return
    report, metrics = compose(run), [metric.name for metric in run.manifest.metrics]
    for name, table in report.tables.items():
        path = run.folder / "tables" / f"{name}.csv"
        if (is_drawn_alike or name in metrics) and path.is_file():
            yield f"tables/{name}.csv", _is_same_table(path.read_bytes(), to_csv(table))
    if is_drawn_alike:
        texts = {"summary.txt": to_text(report.document)}
        texts |= to_markdown(report.document, "report.md")
        texts |= {
            f"latex/{k}": text for k, text in to_latex(report.document, "results.tex").items()
        }
        for name, text in texts.items():
            if (path := run.folder / name).is_file():
                yield name, path.read_bytes().splitlines() == text.encode().splitlines()


def _is_same_table(stored: bytes, drawn: bytes) -> bool:
    if stored.splitlines() == drawn.splitlines():
        return True
    try:
        old, new = (pd.read_csv(io.BytesIO(content)) for content in (stored, drawn))
        numbers = new.select_dtypes("number").columns
        is_close = np.allclose(old[numbers], new[numbers], rtol=1e-6, atol=1e-12, equal_nan=True)
        return is_close and old.drop(columns=numbers).equals(new.drop(columns=numbers))
    except (ValueError, KeyError, TypeError):
        return False
