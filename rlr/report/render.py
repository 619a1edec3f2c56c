"""The order of a report's sections, and the files that it becomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.analysis.findings import Findings
from rlr.paper import sections as paper
from rlr.report import notices
from rlr.report import run_sections as sections
from rlr.report.canvas import style
from rlr.report.comparison_sections import scores_section, tests_section
from rlr.report.csv_tables import comparison_tables, run_tables
from rlr.report.document import Block, Bullets, Document, Figure, Heading, Paragraph
from rlr.report.html import to_html
from rlr.report.latex import to_latex
from rlr.report.markdown import to_markdown
from rlr.report.methods import comparison_methods, run_methods
from rlr.report.rank_figures import interval_figures
from rlr.report.run_figures import boundary_figures, roc_figures
from rlr.report.summary import summarise
from rlr.report.wording import title
from rlr.results.csv import to_csv
from rlr.wording import listed


@dataclass(frozen=True)
class Report:
    summary: Sequence[str]
    files: Mapping[str, bytes]


def render_run(findings: Findings) -> Report:
    results = findings.results
    summary = [summarise(c, findings.differences[name]) for name, c in findings.comparisons.items()]
    summary += paper.published_summary(findings)
    if not results.manifest.nested:
        summary.append(notices.PAPER_PROTOCOL)
        summary += [notices.HARD_LABEL_AUC] if "auc" in findings.comparisons else []
    with style():
        document = Document(results.manifest.name, summary, list(_run_blocks(findings)))
    return _render(document, run_tables(findings))


def render_comparison(name: str, comparison: Comparison, notes: Sequence[str]) -> Report:
    with style():
        blocks = list(_comparison_blocks(comparison, notes))
    return _render(Document(name, [summarise(comparison)], blocks), comparison_tables([comparison]))


def _run_blocks(findings: Findings) -> Iterator[Block]:
    results, manifest = findings.results, findings.results.manifest
    if suspect := [name for name, record in manifest.datasets.items() if record.warnings]:
        yield Paragraph(f"See Datasets for warnings about {listed(suspect)}.", is_caution=True)
    if gaps := [*notices.failures(results), *notices.gaps(findings)]:
        yield Paragraph("Some results are missing. No mean is taken over a gap.", is_caution=True)
        yield Bullets(gaps)
    for comparison in findings.comparisons.values():
        yield Heading(title(comparison.metric, unit=""))
        yield from scores_section(comparison)
    yield from sections.optimism_section(findings)
    yield from paper.distances_and_grades(findings)
    yield from paper.published_section(findings)
    yield from _section("Decision boundaries", boundary_figures(results))
    yield Heading("Statistical tests")
    for name, comparison in findings.comparisons.items():
        tests = [*tests_section(comparison), *sections.within_section(findings, name)]
        yield from _section(title(comparison.metric, unit=""), tests, level=3)
    yield from _section("ROC curves", roc_figures(results))
    yield from sections.datasets_section(manifest)
    yield from sections.tuning_section(findings)
    yield from sections.cost_section(findings)
    yield from _section("Methods", [Paragraph(run_methods(findings), name="methods")])


def _comparison_blocks(comparison: Comparison, notes: Sequence[str]) -> Iterator[Block]:
    yield from (Paragraph(note, is_caution=True) for note in notes)
    yield from _section("Scores", scores_section(comparison))
    points = comparison.scores.rename_axis(index="dataset", columns="model").stack().dropna()
    points = points.reset_index(name="mean").assign(low=float("nan"), high=float("nan"))
    caption = "Scores on each dataset. With one score per model, there is no interval."
    yield from interval_figures(points, list(comparison.scores.columns), comparison.metric, caption)
    yield from _section("Statistical tests", tests_section(comparison))
    if methods := " ".join(comparison_methods(comparison)):
        yield from _section("Methods", [Paragraph(methods, name="methods")])


def _section(heading: str, blocks: Iterable[Block], level: int = 2) -> list[Block]:
    content = list(blocks)
    return [Heading(heading, level), *content] if content else []


def _render(document: Document, tables: Mapping[str, pd.DataFrame]) -> Report:
    files = {f"tables/{name}.csv": to_csv(table) for name, table in tables.items()}
    for block in document.blocks:
        if isinstance(block, Figure):
            files |= {
                f"figures/{block.name}.png": block.png,
                f"figures/{block.name}.pdf": block.pdf,
            }
    texts = {f"latex/{name}": text for name, text in to_latex(document).items()}
    texts |= {"report.md": to_markdown(document), "report.html": to_html(document)}
    return Report(document.summary, files | {name: text.encode() for name, text in texts.items()})
