"""What a model relies on: importances, effects, coefficients, and a model's own terms."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rlr.report.diagnostics.case import MOST_LINES, MOST_ROWS, RATE, Case, three_digits
from rlr.report.diagnostics.sentences import reliance, relied_on
from rlr.report.document import Block, Figure, Paragraph, Table
from rlr.report.figures.canvas import FAINT, GREY, WIDTH, Canvas, Look, inches, panels, short
from rlr.report.wording import MISSING, title
from rlr.wording import quote

_GAP = "(missing)"
_MOST_TERMS = 8


def leader_blocks(case: Case) -> Iterator[Block]:
    """Show the best model that was explained, then the others' leading columns."""
    explained = dict(case.by_model("importances"))
    for model in list(explained)[:1]:
        yield Paragraph(reliance(case, model))
        yield _importance_figure(case, model)
        # A model's own curves say as much, with bands.
        if model != case.leader or case.rows("terms", model).empty:
            yield from _effects_figure(case, model)
    yield from _own_reasons(case, case.leader)
    if len(explained) > 1:
        yield Table(
            case.name("importances"),
            "The three columns that each model relies on most.",
            ["Model", "First", "Second", "Third"],
            [[model, *_leading_columns(rows)] for model, rows in explained.items()],
            text_columns=4,
        )


def other_blocks(case: Case) -> Iterator[Block]:
    """Show what `leader_blocks` left: effects, and the best models with terms and coefficients."""
    if not case.rows("terms", case.leader).empty:
        yield from _effects_figure(case, case.leader)
    best = [next(iter(dict(case.by_model(table))), None) for table in ("terms", "coefficients")]
    for model in dict.fromkeys(best):
        if model and model != case.leader:
            yield from _own_reasons(case, model)


def _own_reasons(case: Case, model: str) -> Iterator[Block]:
    if not case.rows("terms", model).empty:
        yield from _term_blocks(case, model)
    elif not case.rows("coefficients", model).empty:
        yield _coefficients_table(case, model)


def _descending(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.sort_values(column, ascending=False, kind="stable")


def _leading_columns(rows: pd.DataFrame) -> list[str]:
    return [*relied_on(rows)["feature"], *[MISSING] * 3][:3]


def _importance_figure(case: Case, model: str) -> Figure:
    metric, every = case.shuffled_by(model), case.rows("importances", model)
    rows, folds = _descending(every, "importance")[:MOST_ROWS], every["folds"].max()

    def draw() -> Canvas:
        labels, scale = [short(name) for name in rows["feature"]], 100 if metric.in_percent else 1
        left = inches(labels) + 0.15
        xlabel = f"{title(metric, ' (points)')}: how much it worsens"
        canvas, [panel] = panels([""], 0.19 * len(rows) + 0.1, xlabel, width=left + 3.2, left=left)
        places = np.arange(len(rows))
        panel.barh(places, scale * rows["importance"], 0.65, color=case.looks[model].colour)
        panel.hlines(places, scale * rows["least"], scale * rows["most"], GREY, linewidth=0.9)
        panel.set_ylim(len(rows) - 0.4, -0.6)
        panel.set_yticks(places, labels)
        panel.tick_params(axis="y", length=0)
        return canvas

    which = f"the leading {len(rows)} of {len(every)} columns" * (len(rows) < len(every))
    spread = f" Bars are means over {folds} folds, and lines span those folds." * int(folds > 1)
    caption = f"{model}'s permutation importance on {metric.label}, for {which or 'each column'}."
    return Figure(case.name("importances"), caption + spread, draw)


def _effects_figure(case: Case, model: str) -> Iterator[Figure]:
    if (rows := case.rows("effects", model)).empty:
        return
    ylabel = "Probability" if rows["kind"].iloc[0] == "effect" else "Decision value"
    subject = f"{ylabel.lower()}{_of_which_class(case)}"
    if not case.record.classes:
        ylabel = subject = f"predicted {case.record.target}"
    yield Figure(
        case.name("effects"),
        f"Effects of {model}'s leading columns: the mean {subject}, when every row is given the "
        f"same value in one column (partial dependence{_on_which_fit(case, ', ')}).",
        lambda: _curves(case, model, rows, ylabel[0].upper() + ylabel[1:]),
    )


def _term_blocks(case: Case, model: str) -> Iterator[Block]:
    rows = case.rows("terms", model)
    unit = f"log odds{_of_which_class(case)}" if case.record.classes else case.record.target
    yield Figure(
        case.name("terms"),
        f"{model}'s own curves: what each column adds to the {unit}, with a 95% band"
        f"{_on_which_fit(case, ', ')}. They leave out pairs, and what the term "
        '"all features" adds.',
        lambda: _curves(case, model, rows, "Log odds" if case.record.classes else unit),
    )
    every = case.rows("term_importances", model)
    if not every.empty:
        shares = _descending(every, "value")
        rest = shares["value"][_MOST_TERMS:]
        yield Table(
            case.name("term_importances"),
            f"{model}'s terms, with their shares of the mean absolute effect.",
            ["Term", "Share (%)"],
            [[row.feature, RATE(row.value)] for row in shares[:_MOST_TERMS].itertuples()],
            [[f"{len(rest)} more", RATE(rest.sum())]] * bool(len(rest)),
        )


def _coefficients_table(case: Case, model: str) -> Table:
    rows = case.rows("coefficients", model)
    classes = _shown_classes(case)
    by_class = rows.pivot_table("value", "feature", "class", sort=False).reindex(columns=classes)
    sizes = by_class.abs().max(axis=1).sort_values(ascending=False, kind="stable")
    shown = by_class.loc[sizes.index[:MOST_ROWS]]
    show = three_digits(sizes[:MOST_ROWS])
    is_usual = case.findings.run.manifest.models[model].preprocess == "default"
    return Table(
        case.name("coefficients"),
        f"{model}'s {f'{len(shown)} largest ' * (len(shown) < len(sizes))}coefficients"
        f"{_of_which_class(case).replace(' of ', ' for ', 1)}{_on_which_fit(case, ', ')}."
        + " Those of numbers are for one standard deviation."
        * is_usual,
        ["Feature", *(label or "Coefficient" for label in classes)],
        [[name, *(show(v, signed=True) for v in values)] for name, values in shown.iterrows()],
    )


def _shown_classes(case: Case) -> list[str]:
    """Return the commonest classes in their order; with two or none, the one blank label."""
    counts = case.record.classes
    commonest = sorted(counts, key=lambda label: -counts[label])[:MOST_LINES]
    return [label for label in counts if label in commonest] if len(counts) > 2 else [""]


def _of_which_class(case: Case) -> str:
    if case.record.kind != "multiclass":
        return f" of {quote(case.record.positive)}" if case.record.positive else ""
    is_all = len(case.record.classes) <= MOST_LINES
    return " of each class" if is_all else f" of the {MOST_LINES} commonest classes"


def _on_which_fit(case: Case, prefix: str) -> str:
    return "" if case.record.test_file else f"{prefix}as fitted in one fold"


def _curves(case: Case, model: str, rows: pd.DataFrame, ylabel: str) -> Canvas:
    """Draw a panel for each feature, on one scale, from the columns at, class and value."""
    classes = _shown_classes(case)
    looks = {label: Look(at) if label else case.looks[model] for at, label in enumerate(classes)}
    rows = rows[rows["class"].isin(classes)]
    features = dict(list(rows.groupby("feature", sort=False)))
    levels = {name: _levels(own) for name, own in features.items()}
    turned = [short(text, 16) for own in levels.values() if _is_crowded(own) for text in own]
    canvas, axes = panels(
        list(features),
        1.35,
        ylabel=ylabel,
        columns=4,
        width=min(WIDTH, 1 + 2 * len(features)),
        left=0.5,
        between=0.2,
        below=max(0.22, 0.85 * inches(turned) + 0.1),
        legend={label: look.dotted_line for label, look in looks.items() if label},
    )
    axes[0].yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    columns = set(case.rows("importances").get("feature", ()))
    for at, (panel, (name, own)) in enumerate(zip(axes, features.items(), strict=True)):
        if at:
            panel.sharey(axes[0])
        panel.tick_params(labelleft=at % 4 == 0)
        panel.grid(axis="y", color=FAINT, linewidth=0.5)
        panel.set_axisbelow(True)
        if levels[name]:
            _by_level(panel, own, levels[name], looks)
            continue
        _by_number(panel, own, looks)
        if name.endswith(" (days)") and name.removesuffix(" (days)") in columns:
            panel.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=1))
            panel.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(int(days), "D")))
    return canvas


def _levels(rows: pd.DataFrame) -> list[str]:
    """Return the categories to show, those of most effect, or nothing if the feature is numeric."""
    texts = list(rows["at"].unique())
    if texts != [_GAP] and all(_is_float(text) for text in texts if text != _GAP):
        return []
    sizes = rows["value"].abs().groupby(rows["at"], sort=False).max()
    return [text for text in texts if text in sizes.nlargest(MOST_ROWS).index]


def _is_float(text: str) -> bool:
    """A number is stored as Python prints a float, unlike a category such as 7 or 007."""
    try:
        return math.isfinite(float(text)) and text == str(float(text))
    except ValueError:
        return False


def _is_crowded(levels: list[str]) -> bool:
    return len(levels) * (inches(levels) + 0.04) > 1.4


def _by_level(panel: Axes, rows: pd.DataFrame, levels: list[str], looks: dict[str, Look]) -> None:
    for at, (label, look) in enumerate(looks.items()):
        own = rows[rows["class"] == label].drop_duplicates("at").set_index("at").reindex(levels)
        x = np.arange(len(levels)) + 0.6 * ((at + 0.5) / len(looks) - 0.5)
        _dots(panel, x, own, look)
    labels = [short(text, 16) for text in levels]
    panel.set_xticks(range(len(levels)), labels, rotation=90 * _is_crowded(levels), size=8)
    panel.set_xlim(-0.6, len(levels) - 0.4)


def _by_number(panel: Axes, rows: pd.DataFrame, looks: dict[str, Look]) -> None:
    is_gap = rows["at"] == _GAP
    numbers = rows["at"].mask(is_gap).astype(float)
    beyond = numbers.max() + 0.18 * (numbers.max() - numbers.min() or 1)
    for label, look in looks.items():
        is_own = rows["class"] == label
        own, x = rows[is_own & ~is_gap], numbers[is_own & ~is_gap]
        stroke: Any = look.dotted_line if len(own) <= MOST_ROWS else look.line
        panel.plot(
            x, own["value"], markersize=2.5, **stroke | ({} if label else {"linestyle": "-"})
        )
        if "low" in own:
            panel.fill_between(x, own["low"], own["high"], color=look.colour, alpha=0.18, lw=0)
        _dots(panel, [beyond] * (is_own & is_gap).sum(), rows[is_own & is_gap], look)
    if is_gap.any():
        place: Any = {"transform": panel.get_xaxis_transform(), "ha": "center", "va": "bottom"}
        panel.text(beyond, 0.02, "missing", size=7, color=GREY, rotation=90, **place)


def _dots(panel: Axes, x: Any, rows: pd.DataFrame, look: Look) -> None:
    panel.plot(x, rows["value"], markersize=3.5, **look.dot)
    if "low" in rows and len(rows):
        panel.vlines(x, rows["low"], rows["high"], color=look.colour, linewidth=0.8)
