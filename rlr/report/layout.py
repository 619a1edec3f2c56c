"""What a report holds, and in which order. A new section is one more line in `_sections`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.leaderboard import Leaderboard
from rlr.report import notices, summary
from rlr.report.caveats import Caveat, Gravity, board_caveats, shortlist, study_caveats, unbounded
from rlr.report.csv_tables import by_dataset, ranking_tables, run_tables
from rlr.report.diagnostics.sections import diagnostic_sections, headline
from rlr.report.document import (
    Block,
    Bullets,
    Document,
    Figure,
    Paragraph,
    Section,
    Table,
    arranged,
    section,
)
from rlr.report.figures.canvas import Looks, looks_of
from rlr.report.figures.intervals import interval_figures
from rlr.report.figures.predictions import boundary_figures, predicted_figures, roc_figures
from rlr.report.figures.ranks import critical_difference_diagram, elo_figure
from rlr.report.figures.tuning import learning_curve_figures, trials_figure
from rlr.report.methods import Departures, comparison_methods, run_methods
from rlr.report.render import Report
from rlr.report.sections import scores
from rlr.report.sections.datasets import datasets_blocks
from rlr.report.sections.leaderboard import leaderboard_blocks, leaderboard_table, regimes_table
from rlr.report.sections.tests import across_datasets, tests_blocks
from rlr.report.sections.timings import timings_document, timings_table
from rlr.report.sections.tuning import tuning_blocks

# With more datasets than this, the leaderboard leads and the scores on each are detail.
_FEW_DATASETS = 12


@dataclass(frozen=True, eq=False)
class Supplement:
    """What a particular kind of study adds to the report that every study gets."""

    # The models to answer for, if the config names none.
    focus: tuple[str, ...] = ()
    # Takes the place of the answer's last sentence, and comes first if the supplement leads.
    finding: str = ""
    # More columns of the main table, by heading and model, and what they mean.
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    about_columns: str = ""
    caveats: Sequence[Caveat] = ()
    sections: Sequence[Section] = ()
    # Its sections come first, and make detail of the others.
    leads: bool = False
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    departures: Departures = field(default_factory=Departures)


def study_report(findings: Findings, supplement: Supplement) -> Report:
    manifest, board = findings.run.manifest, findings.leaderboards[0]
    looks = looks_of({name: (m.learner, m.regime) for name, m in manifest.models.items()})
    board_leads = _board_leads(findings) and not supplement.leads
    caveats, lesser_caveats = shortlist(
        [*supplement.caveats, *study_caveats(findings), *(unbounded(board) if board_leads else ())]
    )
    sections = _sections(findings, supplement, looks)
    if supplement.leads:
        sections = [*supplement.sections, *(replace(part, is_detail=True) for part in sections)]
    else:
        sections[-1:-1] = supplement.sections
    document = Document(
        manifest.name,
        _answer(findings, supplement),
        _lead(findings, supplement, looks, board_leads),
        caveats,
        [*sections, lesser_caveats],
        "Times and hardware, which differ from run to run, are in timings.md and timings.html.",
    )
    times = timings_table(findings)
    return Report(
        arranged(document),
        run_tables(findings) | dict(supplement.tables),
        arranged(timings_document(findings, times, looks)),
        times.reset_index(),
    )


def _sections(findings: Findings, supplement: Supplement, looks: Looks) -> list[Section]:
    """An empty section is dropped, and so is a table or figure that has been shown already."""
    run = findings.run
    is_long, board_leads = len(run.manifest.datasets) > _FEW_DATASETS, _board_leads(findings)
    is_single = len(run.manifest.datasets) == 1
    means = (
        []
        if is_single
        else [scores.summary_table(findings, findings.leaderboards[0].comparison, {})]
    )
    methods = Paragraph(run_methods(findings, supplement.departures), name="methods")
    return [
        section("Missing results", _bullets([*notices.failures(run), *notices.gaps(run)]), True),
        section("Leaderboard", leaderboard_blocks(findings, looks), not board_leads),
        section("What tuning adds", [*regimes_table(findings), *trials_figure(findings, looks)]),
        section("Scores", [*means, *scores.scores_blocks(findings, looks)], is_long or is_single),
        *diagnostic_sections(findings, looks),
        section("What picking on the test folds would add", scores.optimism_blocks(findings)),
        section("Learning curves", learning_curve_figures(findings, looks), is_long),
        section("Decision boundaries", boundary_figures(run), is_long),
        section("Predicted against true values", predicted_figures(findings, looks), is_long),
        section("ROC curves", roc_figures(findings, looks), not is_single),
        section("Statistical tests", tests_blocks(findings, looks), True),
        section("Tuning", tuning_blocks(findings), True),
        section("Datasets", datasets_blocks(run.manifest), True),
        section("Warnings raised while fitting", _bullets(list(notices.fit_warnings(run))), True),
        section("Methods", [methods], True),
    ]


def _board_leads(findings: Findings) -> bool:
    manifest, board = findings.run.manifest, findings.leaderboards[0]
    has_regimes = len({record.regime for record in manifest.models.values()} - {None}) > 1
    return min(board.comparison.ranked.shape) > 1 and bool(
        len(manifest.datasets) > _FEW_DATASETS
        or has_regimes
        or board.is_mixed
        or len(findings.leaderboards) > 1
        or manifest.config.get("own")
    )


def _answer(findings: Findings, supplement: Supplement) -> list[str]:
    board = findings.leaderboards[0]
    leading, focus = board.comparison, findings.focus or supplement.focus
    differences = None
    if len(leading.ranked) == 1:
        # The folds of the only dataset decide, on that dataset's own metric.
        differences = findings.differences[findings.leading_metric(leading.ranked.index[0]).name]
    sentences = [
        summary.standing(leading, focus, board.kind),
        summary.verdict(leading, focus, differences),
    ]
    others = [] if board.is_mixed else list(findings.comparisons.values())
    last = supplement.finding or headline(findings) or summary.other_leaders(leading, others)
    sentences.insert(0 if supplement.leads and supplement.finding else 2, last)
    return list(filter(None, sentences))


def _lead(
    findings: Findings, supplement: Supplement, looks: Looks, board_leads: bool
) -> list[Table | Figure]:
    board = findings.leaderboards[0]
    leading = board.comparison
    if board_leads:
        return [leaderboard_table(board), *elo_figure(board, looks, "leaderboard")]
    if len(leading.scores) == 1:
        [dataset] = leading.scores.index
        figures = scores.intervals(findings, findings.leading_metric(dataset), looks)
        table = scores.one_dataset_table(findings, dataset, list(board.table.index))
        return [table, *islice(figures, 1)]
    table = scores.summary_table(findings, leading, supplement.columns)
    table = replace(table, caption=f"{table.caption} {supplement.about_columns}".strip())
    return [table, *critical_difference_diagram(leading, looks)]


def comparison_report(name: str, board: Leaderboard, notes: Sequence[str]) -> Report:
    """Return the report on a bare table of scores."""
    comparison = board.comparison
    table = comparison.scores
    looks = looks_of({model: (model, None) for model in table.columns})
    points = table.rename_axis(index="dataset", columns="model").stack().dropna()
    points = points.reset_index(name="mean").assign(low=float("nan"), high=float("nan"))
    caption = "Scores on each dataset. With one score per model, there is no interval."
    dots = interval_figures(points, list(table.columns), comparison.metric, looks, caption, {})
    lead: list[Table | Figure] = [scores.by_dataset_table(comparison)]
    caveats = [*(Caveat(Gravity.PARTIAL, note) for note in notes), *board_caveats(board)]
    if min(comparison.ranked.shape) > 1:
        lead = [leaderboard_table(board), *critical_difference_diagram(comparison, looks)]
        caveats += unbounded(board)
    shown, lesser_caveats = shortlist(caveats)
    methods = " ".join(comparison_methods(comparison))
    tests = [Paragraph(summary.summarise(comparison)), *across_datasets(comparison)]
    answer = summary.standing(
        comparison, [comparison.rules.control] if comparison.rules.control else []
    )
    document = Document(
        name,
        list(filter(None, [answer, summary.verdict(comparison), summary.best_mean(comparison)])),
        lead,
        shown,
        [
            section(
                "Scores", [scores.by_dataset_table(comparison)], len(table) > 4 * _FEW_DATASETS
            ),
            section("Elo", elo_figure(board, looks, "leaderboard"), True),
            section("Each dataset", dots, True),
            section("Statistical tests", tests, True),
            section("Methods", [Paragraph(methods, name="methods")] if methods else [], True),
            lesser_caveats,
        ],
    )
    tables = {"score": by_dataset(table), "leaderboard": board.table.reset_index()}
    return Report(arranged(document), tables | ranking_tables([comparison]))


def _bullets(items: Sequence[str]) -> list[Block]:
    return [Bullets(items)] if items else []
