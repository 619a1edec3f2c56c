"""Tables of scores: by model, and by dataset."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import listed
from rlr.render.document import ModelName, TableBlock
from rlr.render.numbers import MISSING, PERCENT, Digits, cells, digits, emphasised, title
from rlr.stats.comparison import Comparison
from rlr.stats.units import best_scores, shortfalls, unit
from rlr.topics.scores.intervals import interval_kind
from rlr.topics.shared.findings import Findings

TRIVIAL = "Trivial baseline"
_OVER_FOLDS = ": mean ± SD over the folds"
_ON_TEST_TABLE = "'s test table"
_BEHIND = (
    '"Behind best" is the gap to the best score on a dataset, as a share of the larger of the two.'
)


def _spreads(means: pd.Series, sds: pd.Series, show: Digits, metric: Metric) -> list[str]:
    texts = [show.spread(mean, sd) for mean, sd in zip(means, sds, strict=True)]
    return emphasised(texts, means, metric.sign, unit(means, metric))


def _about_trivial(findings: Findings) -> str:
    answers = dict.fromkeys(found.trivial_answer for found in findings.target_types)
    return f" The trivial baseline guesses the training rows' {' or '.join(answers)}."


def one_dataset_table(findings: Findings, dataset: str, order: list[str]) -> TableBlock:
    """Return models as rows and metrics as columns."""
    leading = findings.leading_metric(dataset)
    reported = [c.metric for c in findings.comparisons.values() if dataset in c.scores.index]
    metrics = list({metric.name: metric for metric in [leading, *reported]}.values())
    columns, footer = [], []
    for metric in metrics:
        rows = findings.intervals[metric.name]
        by_model = rows[rows["dataset"] == dataset].set_index("model").reindex(order)
        show = digits(metric, by_model["mean"])
        columns.append(_spreads(by_model["mean"], by_model["sd"], show, metric))
        trivial = findings.trivial_scores(metric.name).reindex([dataset]).iloc[0]
        footer.append(show.spread(trivial["mean"], trivial["sd"]))
    has_trivial = set(footer) != {MISSING}
    losses = listed(metric.label for metric in metrics if metric.lower_is_better)
    where = _OVER_FOLDS * bool(findings.split_counts[dataset] > 1)
    where = _ON_TEST_TABLE if findings.datasets[dataset].test_file else where
    return TableBlock(
        "summary",
        f"Scores on {dataset}{where}. The best are in bold."
        f"{f' Lower is better for {losses}.' * bool(losses)}"
        f"{_about_trivial(findings) * has_trivial}",
        ["Model", *map(title, metrics)],
        list(zip(map(ModelName, order), *columns, strict=True)),
        [[TRIVIAL, *footer]] * has_trivial,
    )


def summary_table(findings: Findings, extra: Mapping[str, Mapping[str, str]]) -> TableBlock:
    """Return each model's mean rank and its means over the datasets, then the `extra` columns."""
    leading = findings.board.comparison
    order = list(dict.fromkeys([*leading.ranks.index, *findings.models]))
    columns = {"Mean rank": cells(leading.ranks.reindex(order), Digits(2), -1)}
    footer, notes = [""], {}
    for name, comparison in findings.comparisons.items():
        metric, ranked = comparison.metric, comparison.ranked.reindex(columns=order)
        trivial = findings.rules.pooled(findings.trivial_scores(name)[["mean"]])["mean"]
        trivial = trivial.reindex(ranked.index)
        heading, show = title(metric), digits(metric, ranked)
        if metric.in_target_units and len(ranked) > 1:
            best = best_scores(ranked, metric)
            ranked, trivial = shortfalls(ranked, best), shortfalls(trivial.to_frame(), best)["mean"]
            heading, show = f"{heading} behind best (%)", PERCENT
            metric = Metric(name, name, name, lower_is_better=True)
            notes[f" {_BEHIND}"] = True
        if len(ranked) < len(findings.rules.pooled(comparison.scores)):
            notes[" Datasets with a missing score are left out."] = True
        columns[heading] = _spreads(ranked.mean(), ranked.std(), show, metric)
        footer.append(show.spread(trivial.mean(skipna=False), trivial.std()))
    has_trivial = set(footer[1:]) != {MISSING}
    for heading, by_model in extra.items():
        columns[heading] = [by_model.get(model, MISSING) for model in order]
    return TableBlock(
        "summary",
        f"Mean rank on {leading.metric.label}, and each score's mean ± SD over the datasets. The "
        f"best are in bold.{''.join(notes)}{_about_trivial(findings) * has_trivial}",
        ["Model", *columns],
        list(zip(map(ModelName, order), *columns.values(), strict=True)),
        [[TRIVIAL, *footer, *[""] * len(extra)]] * has_trivial,
    )


def by_dataset_table(comparison: Comparison, findings: Findings | None = None) -> TableBlock:
    """Return datasets as rows. A run's findings add the spread and the trivial baseline."""
    metric, scores = comparison.metric, comparison.scores
    sds, trivial = scores * np.nan, pd.DataFrame(columns=["mean", "sd"], dtype=float)
    if findings:
        scores = findings.scores[metric.name]  # With nothing imputed.
        sds = findings.intervals[metric.name].pivot(index="dataset", columns="model", values="sd")
        sds, trivial = sds.reindex_like(scores), findings.trivial_scores(metric.name)
    has_trivial, trivial = not trivial.empty, trivial.reindex(scores.index)
    overall = digits(metric, scores)
    rows = []
    for dataset, means in scores.iterrows():
        show = digits(metric, means) if metric.in_target_units or not findings else overall
        beside = show.spread(trivial.at[dataset, "mean"], trivial.at[dataset, "sd"])
        rows.append([dataset, *_spreads(means, sds.loc[dataset], show, metric), beside])
    footer, note = [], ""
    if len(scores) > 1 and metric.in_target_units:
        best = best_scores(scores, metric)
        behind = cells(shortfalls(scores, best).mean(skipna=False), PERCENT, -1)
        beside = PERCENT(shortfalls(trivial[["mean"]], best)["mean"].mean(skipna=False))
        footer, note = [["Behind best (%)", *behind, beside]], f" {_BEHIND}"
    elif len(scores) > 1:
        means = _spreads(scores.mean(skipna=False), scores.std(), overall, metric)
        beside = overall.spread(trivial["mean"].mean(skipna=False), trivial["mean"].std())
        footer, note = [["Mean", *means, beside]], " Beside the mean is the SD over the datasets."
    if len(scores) > 1:
        ranks = comparison.ranks.reindex(scores.columns)
        footer.append(["Mean rank", *cells(ranks, Digits(2), -1), ""])
    if scores.isna().any(axis=None):
        note += f" {MISSING} marks a missing result."
    spread = _OVER_FOLDS * bool(sds.notna().any(axis=None))
    kept = slice(None if has_trivial else -1)
    return TableBlock(
        metric.name,
        f"{title(metric)}{spread}{'; lower is better' * metric.lower_is_better}. Each row's best "
        f"is in bold.{note}{_about_trivial(findings) if findings and has_trivial else ''}",
        ["Dataset", *map(ModelName, scores.columns), TRIVIAL][kept],
        [row[kept] for row in rows],
        [row[kept] for row in footer],
    )


def intervals_table(findings: Findings, comparison: Comparison) -> TableBlock:
    """Return a metric's scores on its only dataset, with models as rows."""
    metric = comparison.metric
    order = list(dict.fromkeys([*comparison.ranks.index, *comparison.scores.columns]))
    by_model = findings.intervals[metric.name].set_index("model").reindex(order)
    show = digits(metric, by_model["mean"])
    means = _spreads(by_model["mean"], by_model["sd"], show, metric)
    [dataset], rules = comparison.scores.index, comparison.rules
    what = (
        f"{_OVER_FOLDS * bool(by_model['sd'].count())}, with its {interval_kind(rules, [dataset])}"
    )
    if not by_model["low"].count():
        what = ", with no interval"
    ends = (cells(by_model[end], show) for end in ("low", "high"))
    return TableBlock(
        metric.name,
        f"{title(metric)} on {dataset}{what}.",
        ["Model", title(metric), "From", "To"],
        list(zip(map(ModelName, order), means, *ends, strict=True)),
    )
