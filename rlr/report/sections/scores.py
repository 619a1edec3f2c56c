"""Tables of scores: by model, and by dataset."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.analysis.findings import Findings
from rlr.analysis.ranks import TIE
from rlr.analysis.units import best_scores, shortfalls, unit
from rlr.core.metrics import Metric
from rlr.report.diagnostics.within import interval_kind
from rlr.report.document import Block, Bold, Figure, Heading, Paragraph, Table
from rlr.report.figures.canvas import Looks
from rlr.report.figures.intervals import interval_figures
from rlr.report.figures.ranks import critical_difference_diagram
from rlr.report.summary import summarise
from rlr.report.wording import MISSING, PERCENT, Digits, digits, number, title
from rlr.wording import listed

TRIVIAL = "Trivial baseline"
_OVER_FOLDS = ": mean ± SD over the folds"
_ON_TEST_TABLE = "'s test table"


def cells(
    values: pd.Series, show: Callable[[float], str], sign: int = 0, scale: float = 1
) -> list[str]:
    """Return a cell for each value. With a sign, the best is bold."""
    return _emphasised([show(value) for value in values], values, sign, scale)


def _emphasised(texts: list[str], values: pd.Series, sign: int, scale: float = 1) -> list[str]:
    merit = sign * values.to_numpy(float)
    if not sign or len(merit) < 2 or np.isnan(merit).all():
        return texts
    is_best = merit >= np.nanmax(merit) - TIE * scale
    return [Bold(text) if best else text for text, best in zip(texts, is_best, strict=True)]


def score_rows(
    scores: pd.DataFrame, show: Callable[[float], str], sign: int = 0
) -> list[list[str]]:
    """Return a row of cells per dataset. With a sign, each row's best is bold."""
    return [[name, *cells(values, show, sign)] for name, values in scores.iterrows()]


def _spreads(means: pd.Series, sds: pd.Series, show: Digits, metric: Metric) -> list[str]:
    texts = [show.spread(mean, sd) for mean, sd in zip(means, sds, strict=True)]
    return _emphasised(texts, means, metric.sign, unit(means, metric))


def about_trivial(findings: Findings) -> str:
    kinds = {record.kind == "regression" for record in findings.run.manifest.datasets.values()}
    answers = [("commonest class", "mean")[is_number] for is_number in sorted(kinds)]
    return f" The trivial baseline, unranked, answers the training rows' {' or '.join(answers)}."


def one_dataset_table(findings: Findings, dataset: str, order: list[str]) -> Table:
    """Return models as rows and metrics as columns."""
    leading = findings.leading_metric(dataset)
    reported = [c.metric for c in findings.comparisons.values() if dataset in c.scores.index]
    metrics = list({metric.name: metric for metric in [leading, *reported]}.values())
    columns, footer = [], []
    for metric in metrics:
        rows = findings.intervals[metric.name]
        own = rows[rows["dataset"] == dataset].set_index("model").reindex(order)
        show = digits(metric, own["mean"])
        columns.append(_spreads(own["mean"], own["sd"], show, metric))
        trivial = findings.trivial_scores(metric.name).reindex([dataset]).iloc[0]
        footer.append(show.spread(trivial["mean"], trivial["sd"]))
    has_trivial = set(footer) != {MISSING}
    losses = listed(metric.label for metric in metrics if metric.lower_is_better)
    is_tested = findings.run.manifest.datasets[dataset].test_file
    return Table(
        "summary",
        f"Scores on {dataset}{_ON_TEST_TABLE if is_tested else _OVER_FOLDS}, the best in bold"
        f"{f'; lower is better for {losses}' * bool(losses)}."
        f"{about_trivial(findings) * has_trivial}",
        ["Model", *map(title, metrics)],
        list(zip(order, *columns, strict=True)),
        [[TRIVIAL, *footer]] * has_trivial,
    )


def summary_table(
    findings: Findings, leading: Comparison, extra: Mapping[str, Mapping[str, str]]
) -> Table:
    """Return each model's mean rank and its means over the datasets, then the `extra` columns."""
    order = list(dict.fromkeys([*leading.ranks.index, *findings.run.manifest.models]))
    columns = {"Mean rank": cells(leading.ranks.reindex(order), lambda rank: number(rank, 2), -1)}
    footer, notes = [""], {}
    for name, comparison in findings.comparisons.items():
        metric, ranked = comparison.metric, comparison.ranked.reindex(columns=order)
        trivial = findings.trivial_scores(name)["mean"].reindex(ranked.index)
        heading, show = title(metric), digits(metric, ranked)
        if metric.in_target_units and len(ranked) > 1:
            best = best_scores(ranked, metric)
            ranked, trivial = shortfalls(ranked, best), shortfalls(trivial.to_frame(), best)["mean"]
            heading, show = f"{heading} behind best (%)", PERCENT
            metric = Metric(name, name, name, lower_is_better=True)
            notes[f" {_BEHIND}"] = True
        if len(ranked) < len(comparison.scores):
            notes[" Datasets with a gap are left out."] = True
        columns[heading] = _spreads(ranked.mean(), ranked.std(), show, metric)
        footer.append(show.spread(trivial.mean(skipna=False), trivial.std()))
    has_trivial = set(footer[1:]) != {MISSING}
    for heading, by_model in extra.items():
        columns[heading] = [by_model.get(model, MISSING) for model in order]
    return Table(
        "summary",
        f"Mean rank on {leading.metric.label}, and each score's mean ± SD over the datasets; the "
        f"best is in bold.{''.join(notes)}{about_trivial(findings) * has_trivial}",
        ["Model", *columns],
        list(zip(order, *columns.values(), strict=True)),
        [[TRIVIAL, *footer, *[""] * len(extra)]] * has_trivial,
    )


_BEHIND = (
    '"Behind best" is the gap to a dataset\'s best score, as a share of the larger of the two.'
)


def by_dataset_table(comparison: Comparison, findings: Findings | None = None) -> Table:
    """Return datasets as rows. A run's findings add the spread and the trivial baseline."""
    metric, scores = comparison.metric, comparison.scores
    sds, trivial = scores * np.nan, pd.DataFrame(columns=["mean", "sd"], dtype=float)
    if findings:
        sds = findings.intervals[metric.name].pivot(index="dataset", columns="model", values="sd")
        sds, trivial = sds.reindex_like(scores), findings.trivial_scores(metric.name)
    has_trivial, trivial = not trivial.empty, trivial.reindex(scores.index)
    overall = digits(metric, scores)
    rows = []
    for dataset, means in scores.iterrows():
        show = digits(metric, means) if metric.in_target_units or not findings else overall
        beside = show.spread(*trivial.loc[dataset, ["mean", "sd"]])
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
        footer.append(["Mean rank", *cells(ranks, lambda rank: number(rank, 2), -1), ""])
    if scores.isna().any(axis=None):
        note += f" {MISSING} marks a missing result."
    spread = _OVER_FOLDS * bool(sds.notna().any(axis=None))
    kept = slice(None if has_trivial else -1)
    return Table(
        metric.name,
        f"{title(metric)}{spread}{'; lower is better' * metric.lower_is_better}. Each row's best "
        f"is in bold.{note}{about_trivial(findings) if findings and has_trivial else ''}",
        ["Dataset", *scores.columns, TRIVIAL][kept],
        [row[kept] for row in rows],
        [row[kept] for row in footer],
    )


def _intervals_table(findings: Findings, comparison: Comparison) -> Table:
    """Return a metric's scores on its only dataset, with models as rows."""
    metric = comparison.metric
    order = list(dict.fromkeys([*comparison.ranks.index, *comparison.scores.columns]))
    own = findings.intervals[metric.name].set_index("model").reindex(order)
    show = digits(metric, own["mean"])
    means = _spreads(own["mean"], own["sd"], show, metric)
    [dataset], rules = comparison.scores.index, comparison.rules
    what = f"{_OVER_FOLDS}, and the mean's"
    what = f"{_ON_TEST_TABLE}, with its" if dataset in rules.bootstrapped else what
    return Table(
        metric.name,
        f"{title(metric)} on {dataset}{what} {interval_kind(rules, metric, [dataset])}.",
        ["Model", title(metric), "From", "To"],
        list(zip(order, means, cells(own["low"], show), cells(own["high"], show), strict=True)),
    )


def scores_blocks(findings: Findings, looks: Looks) -> Iterator[Block]:
    for name, comparison in findings.comparisons.items():
        if len(findings.comparisons) > 1:
            yield Heading(title(comparison.metric, unit=""))
        yield Paragraph(summarise(comparison, findings.differences[name]))
        if len(comparison.scores) == 1:
            yield _intervals_table(findings, comparison)
        else:
            yield by_dataset_table(comparison, findings)
        yield from critical_difference_diagram(comparison, looks)


def intervals(findings: Findings, metric: Metric, looks: Looks) -> Iterator[Figure]:
    rows = findings.intervals[metric.name]
    models = [model for model in findings.run.manifest.models if model in set(rows["model"])]
    if rows["dataset"].nunique() == 1:
        models = list(rows.sort_values("mean", ascending=metric.sign < 0, kind="stable")["model"])
    rules = findings.leaderboards[0].comparison.rules
    caption = f"{title(metric)}, with its {interval_kind(rules, metric, rows['dataset'])}."
    trivial = findings.trivial_scores(metric.name)["mean"].to_dict()
    return interval_figures(rows, models, metric, looks, caption, trivial)


def optimism_blocks(findings: Findings) -> Iterator[Block]:
    if not findings.optimism:
        return
    models, rows = findings.run.manifest.models, []
    for name, gains in findings.optimism.items():
        metric, scores = findings.comparisons[name].metric, findings.comparisons[name].scores
        label, show = title(metric, " (points)"), digits(metric, scores)
        if metric.in_target_units:
            label, show = f"{label} (% of the score)", PERCENT
            gains = gains / scores.abs().where(gains != 0, 1)
        means = gains.mean(skipna=False).reindex(list(models))
        rows.append([label, *(show(mean, signed=True) for mean in means)])
    yield Table(
        "optimism",
        "The gain of the grid point that is best on the test folds over nested tuning, on the same "
        "splits, averaged over the datasets. A model with no grid has nothing to pick.",
        ["Metric", *models],
        rows,
        [["Grid points", *(f"{record.candidates:,}" for record in models.values())]],
    )
