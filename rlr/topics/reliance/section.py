"""The tables and sentences on what each model relies on."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from rlr.core.metrics import METRICS, Metric
from rlr.data.target_types import LOG_LINK_LOSSES
from rlr.messages.wording import listed, quote
from rlr.render.canvas import Canvas, row_panel
from rlr.render.document import Block, Figure, Paragraph, TableBlock
from rlr.render.looks import GREY
from rlr.render.numbers import MISSING, PERCENT, RATE, three_digits, title
from rlr.topics.reliance.curves import feature_curves, shown_classes
from rlr.topics.shared.diagnostic import MOST_LINES, MOST_ROWS, DatasetView, Diagnostic
from rlr.topics.shared.findings import is_multiclass
from rlr.topics.shared.topic import Tables, unless_empty

# The tables that are rows of the run's explanations: the kinds of row, and the columns.
_COPIED = {
    "effects": (["effect", "effect_decision"], ["kind", "feature", "at", "class", "value"]),
    "coefficients": (["coefficient"], ["feature", "class", "value"]),
    "terms": (["term"], ["feature", "at", "class", "value", "low", "high"]),
    "term_importances": (["term_importance"], ["feature", "value"]),
}
_MOST_TERMS = 8


class Reliance(Diagnostic):
    """Show the best model that was explained, then the others' leading columns."""

    title = "What it relies on"

    def tables(self) -> Tables:
        if not any(map(self.applies_to, self.manifest.datasets)):
            return {}
        rows, keys = self.run.explanations, ["dataset", "model"]
        shuffled = rows[rows["kind"] == "importance"].rename(columns={"at": "metric"})
        by_fold = shuffled.groupby([*keys, "metric", "feature"], sort=False)["value"]
        importances = by_fold.agg(importance="mean", least="min", most="max", folds="size")
        copied = {
            name: rows.loc[rows["kind"].isin(kinds), [*keys, *columns]]
            for name, (kinds, columns) in _COPIED.items()
        }
        # A model's own bands take its rows to be independent, and are too narrow if they are not.
        blocked = [name for name, r in self.manifest.datasets.items() if r.grouped or r.timed]
        copied["terms"].loc[copied["terms"]["dataset"].isin(blocked), ["low", "high"]] = np.nan
        return unless_empty(importances=importances.reset_index(), **copied)

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        explained = dict(view.by_model("importances"))
        for model, rows in list(explained.items())[:1]:
            # The importances' metric need not be one of the study's.
            metric = (METRICS | self.findings.metrics)[rows["metric"].iloc[0]]
            yield Paragraph(_sentence(model, metric, _relied_on(rows)))
            yield _importance_figure(view, model, metric)
            yield from _effects_figure(view, model)
        if len(explained) > 1:
            yield TableBlock(
                view.name("importances"),
                "The three columns that each model relies on most.",
                ["Model", "First", "Second", "Third"],
                [[model, *_leading_columns(rows)] for model, rows in explained.items()],
                text_columns=4,
            )

    def methods(self) -> Iterator[str]:
        if "importances" in self.findings.tables:
            yield "Importances come from permuting each column among held-out rows."


class ModelInsides(Diagnostic):
    """Show the best model that has terms of its own, and the best that has coefficients."""

    title, detail_above = "Inside the models", 0

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        for model, _ in islice(view.by_model("terms"), 1):
            yield from _term_blocks(view, model)
        for model, _ in islice(view.by_model("coefficients"), 1):
            yield _coefficients_table(view, model)


def _descending(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.sort_values(column, ascending=False, kind="stable")


def _relied_on(importances: pd.DataFrame) -> pd.DataFrame:
    """Return the columns with over a hundredth of the greatest importance, greatest first."""
    rows = _descending(importances, "importance")
    return rows[rows["importance"] > max(0, rows["importance"].max() / 100)]


def _sentence(model: str, metric: Metric, rows: pd.DataFrame) -> str:
    if rows.empty:
        return f"No column, when shuffled, worsens {model}'s {metric.label}."
    top, rest = rows.iloc[0], list(rows["feature"][1:3])
    show = PERCENT if metric.in_percent else three_digits(top["importance"])
    return (
        f"{model} relies most on {top['feature']}: shuffling that column among held-out rows "
        f"worsens its {metric.label} by {show.difference(top['importance'])}"
        f"{', though not in every fold' * bool(top['least'] <= 0)}."
        + f" Next {'come' if len(rest) > 1 else 'comes'} {listed(rest)}."
        * bool(rest)
        + " This shows what the model uses, not what causes the target. Two columns that carry "
        "the same information both look unimportant."
    )


def _leading_columns(rows: pd.DataFrame) -> list[str]:
    return [*_relied_on(rows)["feature"], *[MISSING] * 3][:3]


def _importance_figure(view: DatasetView, model: str, metric: Metric) -> Figure:
    every = view.rows("importances", model)
    colour = view.findings.looks[model].colour
    rows, folds = _descending(every, "importance")[:MOST_ROWS], every["folds"].max()

    def draw() -> Canvas:
        xlabel = f"{title(metric, ' (points)')}: how much it worsens"
        canvas, panel = row_panel("", rows["feature"], xlabel, 0.19 * len(rows) + 0.1, 3.2)
        places, scale = np.arange(len(rows)), 100 if metric.in_percent else 1
        panel.barh(places, scale * rows["importance"], 0.65, color=colour)
        panel.hlines(places, scale * rows["least"], scale * rows["most"], GREY, linewidth=0.9)
        return canvas

    which = f"the leading {len(rows)} of {len(every)} columns" * (len(rows) < len(every))
    spread = f" Bars are means over {folds} folds, and lines span those folds." * int(folds > 1)
    caption = (
        f"What shuffling a column costs {model} in {metric.label}, for {which or 'each column'}."
    )
    return Figure(view.name("importances"), caption + spread, draw)


def _effects_figure(view: DatasetView, model: str) -> Iterator[Figure]:
    if (rows := view.rows("effects", model)).empty:
        return
    ylabel = "Probability" if rows["kind"].iloc[0] == "effect" else "Decision value"
    subject = f"{ylabel.lower()}{_of_which_class(view)}"
    if not view.record.target_type.has_classes:
        ylabel = subject = f"predicted {view.record.target}"
    yield Figure(
        view.name("effects"),
        f"The features that move {model}'s predictions most. Each curve is the mean {subject} when "
        f"every row is given that value (partial dependence{_on_which_fit(view)}).",
        lambda: feature_curves(view, model, rows, ylabel[0].upper() + ylabel[1:]),
    )


def _term_blocks(view: DatasetView, model: str) -> Iterator[Block]:
    rows = view.rows("terms", model)
    has_classes = view.record.target_type.has_classes
    unit = f"log odds{_of_which_class(view)}" if has_classes else view.record.target
    unit = f"logarithm of {unit}" if _has_log_link(view, model) else unit
    yield Figure(
        view.name("terms"),
        f"{model}'s largest curves: what a column adds to the {unit}"
        f"{', with a 95% band' * bool(rows['low'].count())}{_on_which_fit(view)}. They leave out "
        "what columns do together.",
        lambda: feature_curves(view, model, rows, "Log odds" if has_classes else unit),
    )
    every = view.rows("term_importances", model)
    if not every.empty:
        shares = _descending(every, "value")
        rest = shares["value"][_MOST_TERMS:]
        yield TableBlock(
            view.name("term_importances"),
            f"{model}'s terms, with their shares of the mean absolute effect.",
            ["Term", "Share (%)"],
            [[row.feature, RATE(row.value)] for row in shares[:_MOST_TERMS].itertuples()],
            [[f"{len(rest)} more", RATE(rest.sum())]] * bool(len(rest)),
        )


def _coefficients_table(view: DatasetView, model: str) -> TableBlock:
    rows = view.rows("coefficients", model)
    classes = shown_classes(view)
    by_class = rows.pivot_table("value", "feature", "class", sort=False).reindex(columns=classes)
    sizes = by_class.abs().max(axis=1).sort_values(ascending=False, kind="stable")
    shown = by_class.loc[sizes.index[:MOST_ROWS]]
    show = three_digits(sizes[:MOST_ROWS])
    is_usual = view.findings.models[model].preprocess == "default"
    return TableBlock(
        view.name("coefficients"),
        f"{model}'s {f'{len(shown)} largest ' * (len(shown) < len(sizes))}coefficients"
        f"{_of_which_class(view).replace(' of ', ' for ', 1)}{_on_which_fit(view)}."
        + " Those of numeric features are for one standard deviation." * is_usual
        + f" They add to the logarithm of {view.record.target}." * _has_log_link(view, model),
        ["Feature", *(label or "Coefficient" for label in classes)],
        [[name, *(show(v, signed=True) for v in values)] for name, values in shown.iterrows()],
    )


def _has_log_link(view: DatasetView, model: str) -> bool:
    record = view.findings.models[model]
    by_default = record.default_loss if view.record.target_type.loss else None
    return record.params.get("loss", by_default) in LOG_LINK_LOSSES


def _of_which_class(view: DatasetView) -> str:
    if not is_multiclass(view.record):
        return f" of {quote(view.record.positive)}" if view.record.positive else ""
    is_all = len(view.record.classes) <= MOST_LINES
    return " of each class" if is_all else f" of the {MOST_LINES} commonest classes"


def _on_which_fit(view: DatasetView) -> str:
    return "" if view.record.test_file else ", as fitted in one fold"
