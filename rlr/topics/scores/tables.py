"""Tables of scores. In each, the trivial baseline follows the models, and is never the best."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.document import BEST_IN_BOLD, ModelName, TableBlock, joined
from rlr.render.numbers import MISSING, PERCENT, TWO_DECIMALS, Digits, digits, title
from rlr.render.tables import cells, emphasised
from rlr.stats.comparison import Comparison
from rlr.stats.units import best_scores, shortfalls, unit
from rlr.topics.shared.findings import Findings

_TRIVIAL = "Trivial baseline"


def _spreads(means: Array, sds: Array, show: Digits, sign: int, scale: float = 1) -> list[str]:
    *texts, trivial = map(show.spread, means, sds)
    return [*emphasised(texts, means[:-1], sign, scale), trivial]


def _on_datasets(findings: Findings, metric: Metric, models: Sequence[str]) -> dict[str, list[str]]:
    """Return, by dataset, the cells of mean ± SD over its folds. Nothing is imputed."""
    scores = findings.scores[metric.name].reindex(columns=models)
    sds = findings.intervals[metric.name].set_index(["dataset", "model"])["sd"].to_dict()
    found = {}
    for dataset, row in zip(scores.index, scores.to_numpy(float), strict=True):
        guess, guess_sd = findings.guess(metric.name, dataset)
        spread = np.array([*(sds.get((dataset, model), np.nan) for model in models), guess_sd])
        show = digits(metric, row if metric.in_target_units else scores)
        scale = unit(row, metric)
        found[dataset] = _spreads(np.append(row, guess), spread, show, metric.sign, scale)
    return found


def _over_datasets(findings: Findings, comparison: Comparison, models: Sequence[str]) -> list[str]:
    """Return the cells of mean ± SD over the ranked datasets, which no target's unit sways."""
    metric, scores = comparison.metric, findings.scores[comparison.metric.name]
    scores = scores.reindex(columns=models)
    guesses = [findings.guess(metric.name, dataset)[0] for dataset in scores.index]
    scores.insert(len(models), _TRIVIAL, guesses, allow_duplicates=True)
    scores = comparison.rules.pooled(scores).loc[comparison.ranked.index]
    show, sign = digits(metric, scores), metric.sign
    if metric.in_target_units:
        scores, show, sign = shortfalls(scores, best_scores(comparison.ranked, metric)), PERCENT, -1
    means, sds = scores.mean(skipna=False).to_numpy(), scores.std().to_numpy()
    return _spreads(means, sds, show, sign)


def _notes(findings: Findings, comparisons: Sequence[Comparison] = ()) -> str:
    """End a caption. `comparisons` are those that its table sums up over the datasets."""
    answers = dict.fromkeys(found.trivial_answer for found in findings.target_types)
    return joined(
        BEST_IN_BOLD,
        '"Behind best" is the gap to the best score on a dataset, as a share of the larger.'
        * any(c.metric.in_target_units for c in comparisons),
        "Means leave out the datasets that the ranks do."
        * any(len(c.ranked) < len(c.rules.pooled(c.scores)) for c in comparisons),
        f"The trivial baseline guesses the training rows' {' or '.join(answers)}.",
    )


def _by_model(caption: str, models: Sequence[str], columns: Mapping[str, list[str]]) -> TableBlock:
    *rows, trivial = zip([*map(ModelName, models), _TRIVIAL], *columns.values(), strict=True)
    return TableBlock("summary", caption, ["Model", *columns], rows, [trivial])


def one_dataset_table(findings: Findings, dataset: str) -> TableBlock:
    """Return models as rows and metrics as columns."""
    reported = [c.metric for c in findings.comparisons.values() if dataset in c.scores.index]
    metrics = {metric.name: metric for metric in [findings.leading_metric(dataset), *reported]}
    order = list(findings.board.table.index)
    columns = {title(m): _on_datasets(findings, m, order)[dataset] for m in metrics.values()}
    where = ": mean ± standard deviation over the folds" * bool(findings.split_counts[dataset] > 1)
    where = "'s test table" if findings.datasets[dataset].test_file else where
    losses = listed(metric.label for metric in metrics.values() if metric.lower_is_better)
    lower = f"Lower is better for {losses}." * bool(losses)
    return _by_model(
        joined(f"Scores on {dataset}{where}.", lower, _notes(findings)), order, columns
    )


def summary_table(findings: Findings, extra: Mapping[str, Mapping[str, str]]) -> TableBlock:
    """Return each model's mean rank and its means over the datasets, then the `extra` columns."""
    leading, comparisons = findings.board.comparison, list(findings.comparisons.values())
    order = list(dict.fromkeys([*leading.ranks.index, *findings.models]))
    columns = {"Mean rank": [*cells(leading.ranks.reindex(order), TWO_DECIMALS, -1), ""]}
    for comparison in comparisons:
        heading = title(comparison.metric) + " behind best (%)" * comparison.metric.in_target_units
        columns[heading] = _over_datasets(findings, comparison, order)
    for heading, by_model in extra.items():
        columns[heading] = [*(by_model.get(model, MISSING) for model in order), ""]
    caption = f"Mean rank on {leading.metric.label}, and each score's mean ± SD over the datasets."
    return _by_model(joined(caption, _notes(findings, comparisons)), order, columns)


def by_dataset_table(findings: Findings, comparison: Comparison) -> TableBlock:
    """Return datasets as rows and models as columns."""
    metric, models = comparison.metric, list(comparison.scores.columns)
    label = "Behind best (%)" if metric.in_target_units else "Mean"
    return TableBlock(
        metric.name,
        f"{title(metric)}: mean ± SD over any folds, and then over the datasets"
        f"{'; lower is better' * metric.lower_is_better}. {_notes(findings, [comparison])}",
        ["Dataset", *map(ModelName, models), _TRIVIAL],
        [[dataset, *row] for dataset, row in _on_datasets(findings, metric, models).items()],
        [
            [label, *_over_datasets(findings, comparison, models)],
            ["Mean rank", *cells(comparison.ranks.reindex(models), TWO_DECIMALS, -1), ""],
        ],
    )
