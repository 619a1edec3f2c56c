"""A report, and the files that it becomes."""

import gc
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from rlr.report.document import Document, Figure
from rlr.report.figures.canvas import Image, export, style
from rlr.report.formats.html import to_html
from rlr.report.formats.latex import to_latex
from rlr.report.formats.markdown import to_markdown
from rlr.report.formats.text import to_text
from rlr.results.csv import to_csv


@dataclass(frozen=True, eq=False)
class Report:
    document: Document
    # Unrounded, by name.
    tables: Mapping[str, pd.DataFrame]
    # All that changes from run to run is in these two, and so in files of its own.
    timings: Document | None = None
    times: pd.DataFrame | None = None

    @property
    def figures(self) -> dict[str, Figure]:
        blocks = [*self.document.blocks(), *(self.timings.blocks() if self.timings else ())]
        return {block.name: block for block in blocks if isinstance(block, Figure)}


def to_files(report: Report) -> dict[str, bytes]:
    files = {f"tables/{name}.csv": to_csv(table) for name, table in report.tables.items()}
    with style():
        images = {name: _image(figure) for name, figure in report.figures.items()}
    for name, image in images.items():
        files |= {f"figures/{name}.png": image.png, f"figures/{name}.pdf": image.pdf}
    texts = {"summary.txt": to_text(report.document)}
    pages = [(report.document, "report", "results.tex"), (report.timings, "timings", "timings.tex")]
    for document, stem, whole in pages:
        if document:
            texts |= to_markdown(document, f"{stem}.md")
            texts[f"{stem}.html"] = to_html(document, images)
            texts |= {f"latex/{name}": text for name, text in to_latex(document, whole).items()}
    if report.times is not None:
        files["timings.csv"] = to_csv(report.times)
    return files | {name: text.encode() for name, text in texts.items()}


def _image(figure: Figure) -> Image:
    """Hold off the garbage collector, whose passes over the whole heap slow the drawing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return export(figure.draw())
    finally:
        # The figure is full of cycles, and all of it is still in the youngest generation.
        gc.collect(0)
        if was_enabled:
            gc.enable()
