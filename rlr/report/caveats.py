"""What a reader must know before trusting the answer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from rlr.analysis.comparison import Comparison
from rlr.analysis.findings import Findings
from rlr.analysis.leaderboard import Leaderboard
from rlr.analysis.ranks import TIE
from rlr.analysis.units import best_scores, unit
from rlr.report import notices
from rlr.report.document import Bullets, Section
from rlr.report.wording import digits
from rlr.wording import counted, listed

_MOST_SHOWN = 6
_MOST_NAMED = 5
# An accuracy is little above the trivial one if it avoids less than this share of its errors.
_LITTLE = 0.25


class Gravity(IntEnum):
    MISSING = 1
    MISLEADING = 2
    PARTIAL = 3
    WEAK = 4
    MINOR = 5


@dataclass(frozen=True)
class Caveat:
    gravity: Gravity
    text: str


def shortlist(caveats: Iterable[Caveat]) -> tuple[list[str], Section]:
    """Return the gravest caveats, and a section for the rest."""
    texts = list(dict.fromkeys(c.text for c in sorted(caveats, key=lambda c: c.gravity)))
    if len(texts) <= _MOST_SHOWN:
        return texts, Section("More caveats", [])
    shown, rest = texts[: _MOST_SHOWN - 1], texts[_MOST_SHOWN - 1 :]
    pointer = f'{len(rest)} lesser ones are under "More caveats".'
    return [*shown, pointer], Section("More caveats", [Bullets(rest)], is_detail=True)


def study_caveats(findings: Findings) -> Iterator[Caveat]:
    yield from _missing(findings)
    yield from _near_trivial(findings)
    yield from _narrow_probabilities(findings)
    yield from board_caveats(findings.leaderboards[0])
    yield from _outside_the_board(findings)
    for comparison in findings.comparisons.values():
        if comparison is not findings.leaderboards[0].comparison:
            yield from left_out(comparison, Gravity.MINOR)
    yield from _budgets(findings)
    records = findings.run.manifest.datasets
    suspect = {name: record.warnings for name, record in records.items() if record.warnings}
    if sum(map(len, suspect.values())) > 2:
        names = listed(suspect, _MOST_NAMED)
        yield Caveat(Gravity.PARTIAL, f'"Datasets" has warnings about the data of {names}.')
    else:
        yield from (Caveat(Gravity.PARTIAL, f"{n}: {w}") for n, own in suspect.items() for w in own)
    if edged := dict.fromkeys(e.model for tuning in findings.tunings for e in tuning.edges):
        text = "A wider grid may do better: a best point lies on the edge for"
        yield Caveat(Gravity.MINOR, f'{text} {listed(edged, _MOST_NAMED)}. See "Tuning".')


def _missing(findings: Findings) -> Iterator[Caveat]:
    run = findings.run
    lines = [*notices.failures(run), *notices.gaps(run)]
    if len(lines) > 2:
        text = (
            f'Fits failed or scores are missing, for {len(lines)} causes under "Missing results".'
        )
        lines = [f"{text} The first: {lines[0]}"]
    yield from (Caveat(Gravity.MISSING, line) for line in lines)


def _near_trivial(findings: Findings) -> Iterator[Caveat]:
    records = findings.run.manifest.datasets
    for name, comparison in findings.comparisons.items():
        metric, scores = comparison.metric, comparison.scores
        trivial = findings.trivial_scores(name)["mean"].reindex(scores.index)
        best = best_scores(scores, metric)
        gain = metric.sign * (best - trivial)
        is_beaten = gain <= [TIE * unit(value, metric) for value in trivial]
        is_near = ~is_beaten & (metric.formula == "accuracy") & (gain < _LITTLE * (1 - trivial))
        for found, gravity, claim in (
            (is_beaten, Gravity.MISLEADING, "is no better than"),
            (
                is_near,
                Gravity.MISLEADING if is_near.mean() > 0.5 else Gravity.WEAK,
                "is little above",
            ),
        ):
            datasets = list(found.index[found])
            if len(datasets) > 1:
                text = f"the best {metric.label} {claim} the trivial baseline's"
                yield Caveat(gravity, f"On {listed(datasets, _MOST_NAMED)}, {text}.")
            elif datasets:
                [dataset] = datasets
                classes, show = records[dataset].classes, digits(metric, best[dataset])
                answer = f'"{max(classes, key=classes.__getitem__)}"' if classes else "the mean"
                if classes and metric.needs != "labels":
                    answer = "the classes' shares"
                yield Caveat(
                    gravity,
                    f"On {dataset}, the best {metric.label}, {show.amount(best[dataset])}, {claim} "
                    f"the {show.amount(trivial[dataset])} of always answering {answer}.",
                )


def _narrow_probabilities(findings: Findings) -> Iterator[Caveat]:
    bands = findings.held_out.narrow_bands
    leader = list(findings.leaderboards[0].comparison.ranks.index[:1])
    for model in dict.fromkeys(band.model for band in bands):
        own = [band for band in bands if band.model == model]
        low = math.floor(100 * min(band.low for band in own)) / 100
        high = math.ceil(100 * max(band.high for band in own)) / 100
        yield Caveat(
            Gravity.MISLEADING if model in leader else Gravity.WEAK,
            f"{model}'s probabilities on {listed((band.dataset for band in own), _MOST_NAMED)} all "
            f"lie between {low:.2f} and {high:.2f}, so they cannot be read as risks.",
        )


def board_caveats(board: Leaderboard) -> Iterator[Caveat]:
    comparison = board.comparison
    yield from left_out(comparison, Gravity.PARTIAL)
    # If neither test can, the answer says so.
    is_weak = comparison.nemenyi_can_tell and bool(comparison.pairs)
    if is_weak and len(comparison.scores) < comparison.datasets_needed:
        yield Caveat(
            Gravity.WEAK,
            f"Wilcoxon's test over {counted(len(comparison.pairs), 'pair')} can find nothing on "
            f"{len(comparison.scores)} datasets: it needs {comparison.datasets_needed}.",
        )


def left_out(comparison: Comparison, gravity: Gravity) -> Iterator[Caveat]:
    scores, ranked = comparison.scores, comparison.ranked
    parts = [
        f"{listed(names, _MOST_NAMED)} ({reason})"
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


def _outside_the_board(findings: Findings) -> Iterator[Caveat]:
    board = findings.leaderboards[0]
    if board.kind:
        yield Caveat(Gravity.PARTIAL, f"The answer covers only the {board.kind} datasets.")
    if absent := [m for m in findings.run.manifest.models if m not in board.table.index]:
        yield Caveat(
            Gravity.PARTIAL,
            f"The main table ranks only the models that apply to all its datasets, so not "
            f"{listed(absent, _MOST_NAMED, 'or')}.",
        )


def _budgets(findings: Findings) -> Iterator[Caveat]:
    tasks = findings.run.tasks
    ended = tasks.groupby("model", sort=False)["out_of_budget"].agg(["sum", "size"])
    counts = [f"{int(n)} of {size} for {model}" for model, n, size in ended.itertuples() if n]
    if counts:
        yield Caveat(
            Gravity.PARTIAL,
            f"The time budget ended some searches early ({listed(counts, _MOST_NAMED)}). They keep "
            "their best so far, which depends on the machine's speed.",
        )


def unbounded(board: Leaderboard) -> Iterator[Caveat]:
    if board.is_unbounded:
        yield Caveat(
            Gravity.WEAK,
            "Some models lose to all those above them on every dataset. Elo has no finite value "
            "for such a gap, so its size here means nothing.",
        )
    elif board.has_open_intervals:
        yield Caveat(
            Gravity.WEAK,
            "The datasets are too few to bound some Elo intervals: read a far end as no bound.",
        )
