"""A report, and the files that it becomes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from tqdm import tqdm

from rlr.render.canvas import export, style
from rlr.render.document import Document, Figure
from rlr.render.html import to_html
from rlr.render.latex import to_latex
from rlr.render.markdown import to_markdown
from rlr.render.text import to_text
from rlr.results.csv import to_csv


@dataclass(frozen=True, eq=False)
class Report:
    document: Document
    # Unrounded, by name. Each that has rows is written as tables/NAME.csv.
    tables: Mapping[str, pd.DataFrame]
    # What differs from run to run: a page of its own, and the table of timings.csv.
    timings: Document | None = None
    times: pd.DataFrame | None = None

    @property
    def documents(self) -> dict[str, Document]:
        return {"report": self.document} | ({"timings": self.timings} if self.timings else {})

    @property
    def figures(self) -> dict[str, Figure]:
        blocks = (block for document in self.documents.values() for block in document.blocks())
        return {block.name: block for block in blocks if isinstance(block, Figure)}


def to_files(report: Report) -> dict[str, bytes]:
    files = {f"tables/{name}.csv": to_csv(t) for name, t in report.tables.items() if len(t)}
    if report.times is not None:
        files["timings.csv"] = to_csv(report.times.reset_index())
    # A log file gets a line now and then in place of a moving bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    figures = tqdm(report.figures.items(), "Drawing", unit="figure", delay=1, mininterval=interval)
    with style():
        images = {name: export(figure.draw()) for name, figure in figures}
    for name, image in images.items():
        files |= {f"figures/{name}.png": image.png, f"figures/{name}.pdf": image.pdf}
    texts = {"summary.txt": to_text(report.document)}
    for stem, document in report.documents.items():
        latex = to_latex(document, "results.tex" if document is report.document else f"{stem}.tex")
        texts |= to_markdown(document, f"{stem}.md")
        texts[f"{stem}.html"] = to_html(document, images)
        texts |= {f"latex/{name}": text for name, text in latex.items()}
    return files | {name: text.encode() for name, text in texts.items()}
