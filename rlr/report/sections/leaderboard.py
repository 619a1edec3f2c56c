"""The leaderboard, and what tuning and ensembling add to it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.leaderboard import Leaderboard
from rlr.report.caveats import unbounded
from rlr.report.document import Block, Table
from rlr.report.figures.canvas import Looks
from rlr.report.figures.ranks import elo_figure
from rlr.report.sections.scores import cells
from rlr.report.wording import MISSING, Digits, capitalised, digits, level, number
from rlr.wording import counted

_TENTHS = Digits(1, in_percent=True)
_whole = partial(number, decimals=0)


def board_name(board: Leaderboard, leading: Leaderboard) -> str:
    return "leaderboard" if board is leading else f"leaderboard_{board.kind or 'all'}"


def leaderboard_table(board: Leaderboard, name: str = "leaderboard") -> Table:
    table, comparison = board.table, board.comparison
    ranked = comparison.ranks.index
    places = [f"{comparison.place(model)}" if model in ranked else MISSING for model in table.index]
    intervals = [
        MISSING if pd.isna(low) else f"{_whole(low)} to {_whole(high)}"
        for low, high in zip(table["elo_low"], table["elo_high"], strict=True)
    ]
    columns = {
        "Place": places,
        "Elo": cells(table["elo"], _whole, 1),
        f"{level(comparison.rules.alpha)} interval": intervals,
        "Wins (%)": cells(table["win_rate"], _TENTHS, 1),
        "Mean rank": cells(table["mean_rank"], partial(number, decimals=2), -1),
    }
    caption = (
        f"Over {counted(len(comparison.ranked), f'{board.kind} dataset'.strip())}, by "
        f"{comparison.metric.label}{', each where it leads' * board.is_mixed}: Elo (400 points are "
        "odds of 10 to 1), the share of pairings won, and the mean rank."
    )
    if table["improvability"].notna().any():
        columns["Improvability (%)"] = cells(table["improvability"], _TENTHS, -1)
        caption += " Improvability is the share of a model's error that a dataset's best avoids."
    rows = list(zip(table.index, *columns.values(), strict=True))
    return Table(name, caption, ["Model", *columns], rows)


def leaderboard_blocks(findings: Findings, looks: Looks) -> Iterator[Block]:
    leading = findings.leaderboards[0]
    for board in findings.leaderboards:
        if min(board.comparison.ranked.shape) > 1:
            table = leaderboard_table(board, board_name(board, leading))
            notes = [caveat.text for caveat in unbounded(board)]
            yield replace(table, caption=" ".join([table.caption, *notes]))
    yield from elo_figure(leading, looks, "leaderboard")


def regimes_table(findings: Findings) -> Iterator[Table]:
    """Return learners as rows and regimes as columns."""
    records, board = findings.run.manifest.models, findings.leaderboards[0]
    regimes = list(dict.fromkeys(record.regime for record in records.values() if record.regime))
    ranked, metric = board.comparison.ranked, board.comparison.metric
    if len(regimes) < 2 or ranked.empty:
        return
    values, show, sign, what = board.table["elo"], _whole, 1, "Elo"
    if len(ranked) == 1:
        values, sign, what = ranked.iloc[0], metric.sign, capitalised(metric.label)
        show = digits(metric, values)  # type: ignore[assignment]
    names = {(record.learner, record.regime): name for name, record in records.items()}
    learners = [records[m].learner for m in board.comparison.ranks.index if records[m].regime]
    yield Table(
        "regimes",
        f"{what} of each learner under each regime. Each row's best is in bold.",
        ["Learner", *map(capitalised, regimes)],
        [
            [
                learner,
                *cells(values.reindex([names.get((learner, r)) for r in regimes]), show, sign),
            ]
            for learner in dict.fromkeys(learners)
        ],
    )
