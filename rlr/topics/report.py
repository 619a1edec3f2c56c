"""A whole report: its verdict, main table and caveats, then a section from each topic."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from rlr.messages.errors import InputError
from rlr.render.document import (
    BEST_IN_BOLD,
    Document,
    Figure,
    Paragraph,
    Section,
    TableBlock,
    arranged,
    joined,
)
from rlr.render.files import Report
from rlr.render.looks import looks_of
from rlr.render.numbers import digits
from rlr.render.tables import cells
from rlr.results.run import Run
from rlr.stats.leaderboard import Leaderboard
from rlr.topics.datasets import BLOCKS_FOUND, GIVEAWAY, notices_by_code
from rlr.topics.leaderboard import board_leads, elo_figure, leaderboard_table, left_out, main_rows
from rlr.topics.methods import methods_paragraph
from rlr.topics.registry import TOPICS
from rlr.topics.scores.intervals import score_figures
from rlr.topics.scores.tables import one_dataset_table, summary_table
from rlr.topics.shared.diagnostic import Diagnostic, diagnose
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.rank_diagram import critical_difference_diagram
from rlr.topics.shared.sentences import certainty, other_winners, standing
from rlr.topics.shared.topic import FEW_DATASETS, Topic, by_dataset
from rlr.topics.significance import across_datasets, comparison_methods, ranking_tables
from rlr.topics.timings import timings
from rlr.topics.verdict import verdict

_APART = "Times and memory differ from run to run, so each run writes them apart, to timings.md."
_TIMINGS = Section("Timings", [Paragraph(_APART)], is_detail=True)


class Supplement(Topic):
    """A topic that may also reshape the report, for a study that follows another's protocol."""

    # Its headline and sections come first, and make detail of the other sections.
    leads = False
    # The models to answer for, if the config names none.
    focus: tuple[str, ...] = ()

    def main_table(self) -> TableBlock:
        return summary_table(self.findings, {})


def study_report(run: Run, supplement_type: type[Supplement]) -> Report:
    findings = Findings(run)
    supplement = supplement_type(findings)
    topics = [topic_type(findings) for topic_type in TOPICS.values()]
    _make_tables(findings, [*topics, supplement])
    topics = [topic for topic in topics if not topic.table_name or len(topic.table)]

    caveats = dict.fromkeys(caveat for topic in [supplement, *topics] for caveat in topic.caveats())
    sections = [section for topic in topics for section in topic.sections()]
    if supplement.leads:
        sections = [*supplement.sections(), *(replace(s, is_detail=True) for s in sections)]
    else:
        sections += supplement.sections()
    answer, basis = _answer(findings, supplement, topics)
    table, *figures = _lead(findings, supplement)
    document = Document(
        run.manifest.name,
        answer,
        [table, Paragraph(basis), *figures],
        [caveat.text for caveat in sorted(caveats, key=lambda caveat: caveat.gravity)],
        [*sections, _methods(methods_paragraph(findings, [supplement, *topics])), _TIMINGS],
    )
    return Report(arranged(document, findings.shown), findings.tables, *timings(findings))


def _make_tables(findings: Findings, topics: Sequence[Topic]) -> None:
    diagnostics = [topic for topic in topics if isinstance(topic, Diagnostic)]
    by_model, findings.diagnosed = diagnose(findings, diagnostics)
    findings.tables.update(by_model)
    for topic in topics:
        for name, table in topic.tables().items():
            if findings.tables.setdefault(name, table) is not table:
                raise InputError(
                    f'two tables of the report are named "{name}". If a metric has that name, '
                    "give it another."
                )


def _answer(findings: Findings, supplement: Supplement, topics: list[Topic]) -> tuple[str, str]:
    """Return the first paragraph, and the note on the tests behind it."""
    board, notices = findings.board, notices_by_code(findings.manifest)
    leading, focus = board.comparison, findings.focus or supplement.focus
    dataset = leading.only_dataset
    differences = findings.differences[findings.leading_metric(dataset).name] if dataset else None
    claim, basis = certainty(leading, focus, differences)
    headline = next(filter(None, (topic.headline() for topic in topics)), "")
    others = () if board.is_mixed else findings.comparisons.values()
    answer = joined(
        notices[GIVEAWAY][1] if GIVEAWAY in notices else "",
        supplement.headline(),
        *verdict(findings, focus),
        claim,
        headline or other_winners(leading, others),
        *(notices[code][1] for code in (BLOCKS_FOUND, "cut_for_budget") if code in notices),
    )
    return answer, basis


def _lead(findings: Findings, supplement: Supplement) -> list[TableBlock | Figure]:
    board, leading = findings.board, findings.board.comparison
    if board_leads(findings) and not supplement.leads:
        focus, models = findings.focus, main_rows(findings)
        table = leaderboard_table(board, "leaderboard", focus, models)
        return [table, *elo_figure(board, findings.looks, focus, models)]
    if len(leading.scores) == 1:
        [dataset] = leading.scores.index
        figures = score_figures(findings, findings.leading_metric(dataset))
        return [one_dataset_table(findings, dataset), *islice(figures, 1)]
    return [supplement.main_table(), *critical_difference_diagram(leading, findings.looks)]


def _methods(text: str) -> Section:
    return Section("Methods", [Paragraph(text, name="methods")], is_detail=True)


def comparison_report(name: str, board: Leaderboard, notes: Sequence[str]) -> Report:
    """Return the report on a bare table of scores, which has no run for the topics to read."""
    comparison = board.comparison
    scores, metric = comparison.scores, comparison.metric
    looks = looks_of({model: (model, None) for model in scores.columns})
    table = TableBlock(
        "score",
        f"Scores on each dataset{'; lower is better' * metric.lower_is_better}. {BEST_IN_BOLD}",
        ["Dataset", *scores.columns],
        [[d, *cells(row, digits(metric, row), metric.sign)] for d, row in scores.iterrows()],
    )
    claim, basis = certainty(comparison)
    main = leaderboard_table(board) if comparison.is_testable else table
    caveats = [*notes, *(caveat.text for caveat in left_out(comparison))]
    sections = [
        Section("Scores", [table], is_detail=len(scores) > 4 * FEW_DATASETS),
        Section("Elo", list(elo_figure(board, looks)), is_detail=True),
        Section("Statistical tests", list(across_datasets(comparison)), is_detail=True),
        _methods(joined(*comparison_methods(comparison))),
    ]
    answer = joined(standing(comparison, comparison.rules.focus), claim)
    diagram = critical_difference_diagram(comparison, looks)
    document = Document(name, answer, [main, Paragraph(basis), *diagram], caveats, sections)
    tables = {"score": by_dataset(scores), "leaderboard": board.table.reset_index()}
    return Report(arranged(document), tables | ranking_tables([comparison]))
