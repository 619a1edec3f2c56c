"""The leaderboard: one order of the models over all datasets, and what it leaves out."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from rlr.render.canvas import Canvas
from rlr.render.document import Block, Figure, TableBlock
from rlr.render.intervals import one_panel
from rlr.render.looks import FAINT, Looks
from rlr.render.numbers import MISSING, RATE, Digits, cells, level
from rlr.stats.comparison import Comparison
from rlr.stats.leaderboard import Leaderboard
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import FEW_DATASETS, MOST_NAMED, Caveat, Gravity, Tables, Topic
from rlr.wording import counted, listed

_WHOLE = Digits(0)


class Leaderboards(Topic):
    title = "Leaderboard"

    def _by_name(self) -> dict[str, Leaderboard]:
        main, *others = self.findings.leaderboards
        return {"leaderboard": main} | {f"leaderboard_{b.task or 'all'}": b for b in others}

    def tables(self) -> Tables:
        return {name: board.table.reset_index() for name, board in self._by_name().items()}

    def blocks(self) -> Iterator[Block]:
        for name, board in self._by_name().items():
            if board.comparison.is_testable:
                table = leaderboard_table(board, name)
                notes = [caveat.text for caveat in unbounded(board)]
                yield replace(table, caption=" ".join([table.caption, *notes]))
        yield from elo_figure(self.findings.board, self.findings.looks)

    def is_detail(self) -> bool:
        return not board_leads(self.findings)

    def caveats(self) -> Iterator[Caveat]:
        board = self.findings.board
        yield from left_out(board.comparison, Gravity.PARTIAL)
        if board.task:
            yield Caveat(Gravity.PARTIAL, f"The answer covers only the {board.task} datasets.")
        if absent := [model for model in self.manifest.models if model not in board.table.index]:
            yield Caveat(
                Gravity.PARTIAL,
                f"The main table ranks only the models that apply to all its datasets, so not "
                f"{listed(absent, MOST_NAMED, 'or')}.",
            )
        for comparison in self.findings.comparisons.values():
            if comparison is not board.comparison:
                yield from left_out(comparison, Gravity.MINOR)


def board_leads(findings: Findings) -> bool:
    """Tell whether the study is too large or too varied for a table of means to sum it up."""
    has_regimes = len({record.regime for record in findings.models.values()} - {None}) > 1
    return findings.board.comparison.is_testable and bool(
        len(findings.datasets) > FEW_DATASETS
        or has_regimes
        or findings.board.is_mixed
        or len(findings.leaderboards) > 1
        or findings.config.get("own")
    )


def leaderboard_table(board: Leaderboard, name: str = "leaderboard") -> TableBlock:
    table, comparison = board.table, board.comparison
    ranked = comparison.ranks.index
    places = [f"{comparison.place(model)}" if model in ranked else MISSING for model in table.index]
    intervals = [
        MISSING if pd.isna(low) else f"{_WHOLE(low)} to {_WHOLE(high)}"
        for low, high in zip(table["elo_low"], table["elo_high"], strict=True)
    ]
    columns = {
        "Place": places,
        "Elo": cells(table["elo"], _WHOLE, 1),
        f"{level(comparison.rules.alpha)} interval": intervals,
        "Wins (%)": cells(table["win_rate"], RATE, 1),
        "Mean rank": cells(table["mean_rank"], Digits(2), -1),
    }
    caption = (
        f"Over {counted(len(comparison.ranked), f'{board.task} dataset'.strip())}, by "
        f"{comparison.metric.label}{', each where it leads' * board.is_mixed}: Elo (400 points are "
        "odds of 10 to 1), the share of pairings won, and the mean rank."
    )
    if table["improvability"].notna().any():
        columns["Improvability (%)"] = cells(table["improvability"], RATE, -1)
        caption += " Improvability is the share of a model's error that a dataset's best avoids."
    rows = list(zip(table.index, *columns.values(), strict=True))
    return TableBlock(name, caption, ["Model", *columns], rows)


def elo_figure(board: Leaderboard, looks: Looks) -> Iterator[Figure]:
    table = board.table.dropna(subset="elo_low")
    if table.empty:
        return

    def draw() -> Canvas:
        values = table[["elo_low", "elo", "elo_high"]].to_numpy()
        canvas, panel = one_panel(dict(zip(table.index, values, strict=True)), "", "Elo", looks)
        if board.has_open_intervals:
            panel.set_xlim(table["elo"].min() - 500, table["elo"].max() + 500)
        panel.grid(axis="x", color=FAINT, linewidth=0.5)
        panel.set_axisbelow(True)
        return canvas

    interval = level(board.comparison.rules.alpha)
    caption = f"Elo, with its {interval} interval from resampling the datasets."
    caption += " Some may run off the axis." * board.has_open_intervals
    yield Figure("leaderboard", caption, draw)


def left_out(comparison: Comparison, gravity: Gravity) -> Iterator[Caveat]:
    scores, ranked = comparison.scores, comparison.ranked
    parts = [
        f"{listed(names, MOST_NAMED)} ({reason})"
        for names, reason in (
            (scores.columns.drop(ranked.columns), "no result on half the datasets or more"),
            (scores.index.drop(ranked.index), "not every ranked model has a result there"),
        )
        if len(names)
    ]
    if parts and len(scores) > 1 and not ranked.empty:
        yield Caveat(
            gravity, f"The ranks on {comparison.metric.label} leave out {' and '.join(parts)}."
        )


def unbounded(board: Leaderboard) -> Iterator[Caveat]:
    if board.is_unbounded:
        yield Caveat(
            Gravity.WEAK,
            "Some models lose to all those above them on every dataset. Elo has no finite value "
            "for such a lead, so its size here means nothing.",
        )
    elif board.has_open_intervals:
        yield Caveat(
            Gravity.WEAK,
            "The datasets are too few to bound some Elo intervals: read a far end as no bound.",
        )
