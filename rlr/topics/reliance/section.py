"""The tables and sentences on what each model relies on."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from rlr.core.metrics import METRICS, Metric
from rlr.data.target_types import LOG_LINK_LOSSES
from rlr.messages.wording import listed, quote
from rlr.render.document import Block, Figure, Paragraph, TableBlock, joined
from rlr.render.intervals import interval_panels
from rlr.render.numbers import PERCENT, RATE, three_digits, title
from rlr.render.tables import frame_table, score_rows
from rlr.topics.reliance.curves import feature_curves, shown_classes
from rlr.topics.shared.diagnostic import MOST_ROWS, DatasetView, Diagnostic
from rlr.topics.shared.findings import is_multiclass
from rlr.topics.shared.topic import Tables

# The tables that are rows of the run's explanations: the kinds of row, and the columns.
_COPIED = {
    "effects": (["effect", "effect_decision"], ["kind", "feature", "at", "class", "value"]),
    "coefficients": (["coefficient"], ["feature", "class", "value"]),
    "terms": (["term"], ["feature", "at", "class", "value", "low", "high"]),
    "term_importances": (["term_importance"], ["feature", "value"]),
}


class Reliance(Diagnostic):
    """Show the best model that was explained."""

    title, table_name = "What it relies on", "importances"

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
        return {"importances": importances.reset_index(), **copied}

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        rows = view.best_rows("importances")
        rows = rows.sort_values("importance", ascending=False, kind="stable")
        model, name = rows.iloc[0][["model", "metric"]]
        # The importances' metric need not be one of the study's.
        metric = (METRICS | self.findings.metrics)[name]
        yield Paragraph(_sentence(model, metric, rows))
        yield _importance_figure(view, model, metric, rows[:MOST_ROWS])
        if len(effects := view.best_rows("effects")):
            yield _effects_figure(view, effects)

    def methods(self) -> Iterator[str]:
        yield "Importances come from permuting each column among held-out rows."


class ModelInsides(Diagnostic):
    """Show the best model that has terms of its own, and the best that has coefficients."""

    title, detail_above = "Inside the models", 0

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        if len(terms := view.best_rows("terms")):
            yield _terms_figure(view, terms)
        if len(shares := view.best_rows("term_importances")):
            yield frame_table(
                view.name("term_importances"),
                f"{shares['model'].iloc[0]}'s largest terms, with their shares of the mean "
                "absolute effect.",
                shares.nlargest(MOST_ROWS, "value"),
                {"Term": ("feature", str), "Share (%)": ("value", RATE)},
            )
        if len(coefficients := view.best_rows("coefficients")):
            yield _coefficients_table(view, coefficients)


def _sentence(model: str, metric: Metric, rows: pd.DataFrame) -> str:
    """Name the first of the columns that have over a hundredth of the greatest importance."""
    rows = rows[rows["importance"] > max(0, rows["importance"].max() / 100)]
    if rows.empty:
        return f"No column, when shuffled, worsens {model}'s {metric.label}."
    top, rest = rows.iloc[0], list(rows["feature"][1:3])
    show = PERCENT if metric.in_percent else three_digits(top["importance"])
    return joined(
        f"{model} relies most on {top['feature']}: shuffling that column among held-out rows "
        f"worsens its {metric.label} by {show.difference(top['importance'])}"
        f"{', though not in every fold' * bool(top['least'] <= 0)}.",
        f"Next it relies on {listed(rest)}." * bool(rest),
        "This shows what the model uses, not what causes the target. Two columns that carry the "
        "same information both look unimportant.",
    )


def _importance_figure(view: DatasetView, model: str, metric: Metric, rows: pd.DataFrame) -> Figure:
    ends = rows[["least", "importance", "most"]].to_numpy() * (100 if metric.in_percent else 1)
    intervals = dict(zip(rows["feature"], ends, strict=True))
    looks = dict.fromkeys(intervals, view.findings.looks[model])
    xlabel = f"{title(metric, ' (points)')}: how much it worsens"
    return Figure(
        view.name("importances"),
        f"What shuffling each of its leading columns costs {model} in {metric.label}: the mean and "
        "the range over the folds that were explained.",
        partial(interval_panels, {"": intervals}, looks, xlabel, {"": 0}),
    )


def _effects_figure(view: DatasetView, rows: pd.DataFrame) -> Figure:
    model, kind = rows.iloc[0][["model", "kind"]]
    what = "probability" if kind == "effect" else "decision value"
    what = what if view.record.target_type.has_classes else f"predicted {view.record.target}"
    return Figure(
        view.name("effects"),
        f"The features that move {model}'s predictions most, in one of its fits. Each curve is the "
        f"mean {what}{_of_which_class(view)} when every row is given that value (partial "
        "dependence).",
        partial(feature_curves, view, model, rows, what[0].upper() + what[1:]),
    )


def _terms_figure(view: DatasetView, rows: pd.DataFrame) -> Figure:
    model = rows["model"].iloc[0]
    unit = "log odds" if view.record.target_type.has_classes else view.record.target
    unit = f"logarithm of {unit}" if _has_log_link(view, model) else unit
    return Figure(
        view.name("terms"),
        f"{model}'s largest curves, in one of its fits: what a column adds to the {unit}"
        f"{_of_which_class(view)}{', with a 95% band' * bool(rows['low'].count())}. They leave out "
        "what columns do together.",
        partial(feature_curves, view, model, rows, unit),
    )


def _coefficients_table(view: DatasetView, rows: pd.DataFrame) -> TableBlock:
    model, classes = rows["model"].iloc[0], shown_classes(view)
    by_class = rows.pivot_table("value", "feature", "class", sort=False).reindex(columns=classes)
    sizes = by_class.abs().max(axis=1).nlargest(MOST_ROWS)
    is_usual = view.findings.models[model].preprocess == "default"
    return TableBlock(
        view.name("coefficients"),
        f"{model}'s largest coefficients, in one of its fits{_of_which_class(view, ', for')}."
        + " Those of numeric features are for one standard deviation." * is_usual
        + f" They add to the logarithm of {view.record.target}." * _has_log_link(view, model),
        ["Feature", *(label or "Coefficient" for label in classes)],
        score_rows(by_class.loc[sizes.index], partial(three_digits(sizes), signed=True)),
    )


def _has_log_link(view: DatasetView, model: str) -> bool:
    record = view.findings.models[model]
    by_default = record.default_loss if view.record.target_type.loss else None
    return record.params.get("loss", by_default) in LOG_LINK_LOSSES


def _of_which_class(view: DatasetView, word: str = " of") -> str:
    if is_multiclass(view.record):
        return f"{word} each of the commonest classes"
    return f"{word} {quote(view.record.positive)}" if view.record.positive else ""
