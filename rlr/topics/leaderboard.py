"""The leaderboard: one order of the models over all datasets, and what it leaves out."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import pandas as pd

from rlr.messages.wording import counted, listed
from rlr.render.document import Block, Bold, Figure, TableBlock
from rlr.render.intervals import interval_panels
from rlr.render.looks import Looks, in_grey_but
from rlr.render.numbers import MISSING, RATE, TWO_DECIMALS, Digits, level
from rlr.render.tables import cells
from rlr.stats.comparison import Comparison
from rlr.stats.leaderboard import Leaderboard
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import FEW_DATASETS, MOST_NAMED, Caveat, Gravity, Tables, Topic

_WHOLE = Digits(0)
# A longer leaderboard is shortened on the first page.
MOST_ROWS = 30
_NEIGHBOURS = 2


class Leaderboards(Topic):
    title = "Leaderboard"

    def _by_name(self) -> dict[str, Leaderboard]:
        main, *others = self.findings.leaderboards
        return {"leaderboard": main} | {f"leaderboard_{b.task or 'all'}": b for b in others}

    def tables(self) -> Tables:
        return {name: board.table.reset_index() for name, board in self._by_name().items()}

    def blocks(self) -> Iterator[Block]:
        findings = self.findings
        for name, board in self._by_name().items():
            if board.comparison.is_testable:
                whole = "_whole" * (board is findings.board and len(board.table) > MOST_ROWS)
                yield leaderboard_table(board, name + whole, findings.focus)

    def is_detail(self) -> bool:
        return not board_leads(self.findings) or len(self.findings.board.table) > MOST_ROWS

    def methods(self) -> Iterator[str]:
        if self.findings.imputed:
            whose = self.findings.stand_in or "the trivial baseline"
            yield f"Where one of our models failed, we imputed the score of {whose}."

    def caveats(self) -> Iterator[Caveat]:
        board = self.findings.board
        yield from left_out(board.comparison)
        if imputed := [f"{model} on {dataset}" for dataset, model in self.findings.imputed]:
            yield Caveat(
                Gravity.MISSING,
                f"There is no score for {listed(imputed, MOST_NAMED)}. The ranks and tests impute "
                f"that of {self.findings.stand_in or 'guessing'}.",
            )
        if variants := self.findings.rules.variants:
            yield Caveat(
                Gravity.PARTIAL,
                "Variants of one table are averaged, and count as one dataset in ranks and tests: "
                f"{listed((f'{a} with {b}' for a, b in variants.items()), MOST_NAMED)}.",
            )
        if (anchor := self.findings.spec.anchor) and not board.anchor:
            text = f"The anchor, {anchor}, is not ranked, so the mean Elo is 1,000."
            yield Caveat(Gravity.PARTIAL, text)
        if board.task:
            yield Caveat(Gravity.PARTIAL, f"The verdict covers only the {board.task} datasets.")
        if absent := [model for model in self.manifest.models if model not in board.table.index]:
            yield Caveat(
                Gravity.PARTIAL,
                f"The main table leaves out {listed(absent, MOST_NAMED)}. It ranks only the models "
                "that apply to all its datasets.",
            )


def board_leads(findings: Findings) -> bool:
    """Tell whether the study is too large or too varied for a table of means to sum it up."""
    has_regimes = len({record.regime for record in findings.models.values()} - {None}) > 1
    return findings.board.comparison.is_testable and bool(
        len(findings.datasets) > FEW_DATASETS
        or has_regimes
        or findings.board.is_mixed
        or len(findings.leaderboards) > 1
        or findings.rules.own
    )


def main_rows(findings: Findings) -> list[str]:
    """Of a long leaderboard, keep the user's models, their neighbours and each family's best."""
    order = list(findings.board.table.index)
    if len(order) <= MOST_ROWS:
        return order
    families = {findings.models[model].learner: model for model in reversed(order)}
    kept = {*families.values(), findings.board.anchor, *findings.spec.show}
    places = [at for at, model in enumerate(order) if model in findings.focus]
    return [
        model
        for at, model in enumerate(order)
        if model in kept or any(abs(at - place) <= _NEIGHBOURS for place in places)
    ]


def leaderboard_table(
    board: Leaderboard,
    name: str = "leaderboard",
    focus: Collection[str] = (),
    models: Sequence[str] = (),
) -> TableBlock:
    table, comparison = board.table.loc[list(models) or board.table.index], board.comparison
    ranked = comparison.ranks.index
    columns = {
        "Model": [Bold(f"{model} *") if model in focus else model for model in table.index],
        "Place": [f"{comparison.place(m)}" if m in ranked else MISSING for m in table.index],
        "Elo": cells(table["elo"], _WHOLE, 1),
        f"{level(comparison.rules.alpha)} interval": [
            MISSING if pd.isna(low) else f"{_WHOLE(low)} to {_WHOLE(high)}"
            for low, high in zip(table["elo_low"], table["elo_high"], strict=True)
        ],
        "Wins (%)": cells(table["win_rate"], RATE, 1),
        "Mean rank": cells(table["mean_rank"], TWO_DECIMALS, -1),
    }
    caption = (
        f"The models over {counted(len(comparison.ranked), f'{board.task} dataset'.strip())}, by "
        f"{comparison.metric.label}{', as suits each dataset' * board.is_mixed}. A model that is "
        "400 Elo points above another beats it ten times for each loss."
    )
    caption += f" {board.anchor} is set at 1,000." * bool(board.anchor)
    if table["improvability"].notna().any():
        columns["Improvability (%)"] = cells(table["improvability"], RATE, -1)
        caption += " Improvability is how much of a model's error the best one would remove."
    if "elo_by_split" in table and not table["elo_by_split"].equals(table["elo"]):
        columns["Elo by split"] = cells(table["elo_by_split"], _WHOLE, 1)
        caption += " The last column compares models split by split, as TabArena does."
    if board.is_unbounded:
        caption += (
            " A model that wins or loses on nearly every dataset gets an extreme Elo, which shows "
            "its place but not the size of its gap to the others."
        )
    caption += " A * marks the models that the summary is about." * bool(
        table.index.isin(focus).any()
    )
    if len(table) < len(board.table):
        caption += f' These are {len(table)} of {len(board.table)} models. "Leaderboard" has all.'
    return TableBlock(name, caption, list(columns), list(zip(*columns.values(), strict=True)))


def elo_figure(
    board: Leaderboard, looks: Looks, focus: Collection[str] = (), models: Sequence[str] = ()
) -> Iterator[Figure]:
    table = board.table.loc[list(models) or board.table.index, ["elo_low", "elo", "elo_high"]]
    table = table.dropna(subset="elo_low")
    if table.empty:
        return
    if focus and len(board.table) > MOST_ROWS:
        looks = in_grey_but(looks, focus)
    if board.is_unbounded:
        table = table.clip(table["elo"].min() - 500, table["elo"].max() + 500)
    intervals = {"": dict(zip(table.index, table.to_numpy(), strict=True))}
    draw = partial(interval_panels, intervals, {m: looks[m] for m in table.index}, "Elo", {})
    interval = level(board.comparison.rules.alpha)
    caption = f"Elo, with its {interval} interval from resampling the datasets."
    caption += " An interval is cut off 500 points beyond all ratings." * board.is_unbounded
    yield Figure("leaderboard", caption, draw)


def left_out(comparison: Comparison) -> Iterator[Caveat]:
    scores, ranked = comparison.rules.pooled(comparison.scores), comparison.ranked
    parts = [
        f"{listed(names, MOST_NAMED)} ({reason})"
        for names, reason in (
            (scores.columns.drop(ranked.columns), "no result on half the datasets or more"),
            (scores.index.drop(ranked.index), "not every ranked model has a result there"),
        )
        if len(names)
    ]
    if parts and len(scores) > 1 and not ranked.empty:
        yield Caveat(Gravity.PARTIAL, f"The ranks leave out {' and '.join(parts)}.")
