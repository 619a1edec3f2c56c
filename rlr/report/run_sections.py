"""The parts of a report that describe a run: its datasets, tuning and cost."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.report import notices
from rlr.report.comparison_sections import adjusted_p, score_rows
from rlr.report.document import Block, Bold, Bullets, Heading, Paragraph, Table
from rlr.report.rank_figures import interval_figures
from rlr.report.run_figures import grid_figures, time_figure
from rlr.report.wording import MISSING, number, score, settings, title
from rlr.results.manifest import Manifest
from rlr.wording import listed


def within_section(findings: Findings, name: str) -> Iterator[Block]:
    comparison, differences = findings.comparisons[name], findings.differences[name]
    metric, rules, models = comparison.metric, comparison.rules, list(comparison.scores.columns)
    level = f"{100 * (1 - rules.alpha):g}%"
    caption = f"{title(metric)} on each dataset, with its {level} corrected resampled t interval."
    yield from interval_figures(findings.intervals[name], models, metric, caption)
    if differences.empty:
        return
    signed = partial(score, metric=metric, signed=True)
    caption = (
        f"Corrected resampled t-tests on {metric.label}: "
        f"{rules.control or 'the best model on each dataset'} minus each "
        f"model{', in points' * metric.in_percent}"
    )
    if len(comparison.scores) == 1:
        yield Table(
            f"differences_{name}",
            f"{caption}, with its {level} interval and p after Holm's correction.",
            ["First", "Second", "Difference", "From", "To", "Holm p"],
            [
                [
                    r.first,
                    r.second,
                    *map(signed, (r.mean, r.low, r.high)),
                    adjusted_p(r.p_holm, rules.alpha),
                ]
                for r in differences.itertuples()
            ],
            text_columns=2,
        )
        return
    others = [model for model in models if model != rules.control]
    rows = []
    for dataset, own in differences.groupby("dataset", sort=False):
        cells = {own["first"].iloc[0]: "best"}
        for row in own.itertuples():
            text = f"{signed(row.mean)} ± {score(row.high - row.mean, metric)}"
            cells[row.second] = Bold(text) if row.p_holm <= rules.alpha else text
        rows.append([dataset, *(cells.get(model, MISSING) for model in others)])
    caption += (
        f", ± half its {level} interval. Bold is significant after Holm's correction within the "
        "row."
    )
    yield Table(f"differences_{name}", caption, ["Dataset", *others], rows)


def optimism_section(findings: Findings) -> Iterator[Block]:
    if not findings.optimism:
        return
    yield Heading("What picking on the test folds would add")
    rows: list[list[str]] = []
    for name, gains in findings.optimism.items():
        metric = findings.comparisons[name].metric
        means = gains.mean(skipna=False).to_frame(title(metric, " (points)")).T
        rows += score_rows(means, partial(score, metric=metric, signed=True))
    models = findings.results.manifest.models
    yield Table(
        "optimism",
        "The gain of the grid point that is best on the test folds over nested tuning, on the same "
        "splits, averaged over the datasets. A model with no grid has nothing to pick.",
        ["Metric", *models],
        rows,
        [["Grid points", *(f"{record.candidates:,}" for record in models.values())]],
    )


def datasets_section(manifest: Manifest) -> Iterator[Block]:
    yield Heading("Datasets")
    yield Table(
        "datasets",
        "The datasets as they were read. With two classes, the positive one is named.",
        [
            "Dataset",
            "Positive class",
            "Rows",
            "Features",
            "Categorical",
            "Missing cells",
            "Classes",
            "Smallest class",
        ],
        [
            [
                name,
                record.positive or MISSING,
                *(
                    f"{count:,}"
                    for count in (
                        record.rows,
                        record.numeric_features + record.categorical_features,
                        record.categorical_features,
                        record.missing_cells,
                        len(record.classes),
                        min(record.classes.values()),
                    )
                ),
            ]
            for name, record in manifest.datasets.items()
        ],
        text_columns=2,
    )
    yield Bullets(
        [
            " ".join([f"{name}: {record.source.rstrip('.')}.", *notices.about_dataset(record)])
            for name, record in manifest.datasets.items()
        ]
    )


def tuning_section(findings: Findings) -> Iterator[Block]:
    results, metric = findings.results, findings.tuned_for
    manifest = results.manifest
    chosen = findings.parameters[findings.parameters["metric"] == metric.name]
    if chosen.empty:
        return
    yield Heading("Tuning")
    models = [model for model in manifest.models if model in set(chosen["model"])]
    rows = []
    for dataset, own in chosen.groupby("dataset", sort=False):
        cells = {model: _commonest(counts, manifest) for model, counts in own.groupby("model")}
        rows.append([dataset, *(cells.get(model, MISSING) for model in models)])
    how = ": the commonest choice, and how many outer folds made it" if manifest.nested else ""
    caption = f"Parameters chosen for {metric.label}{how}."
    yield Table("parameters", caption, ["Dataset", *models], rows, text_columns=1 + len(models))
    if edges := list(notices.grid_edges(findings)):
        yield Paragraph(
            "Where the best point lies on a grid's edge, a wider grid may do better.",
            is_caution=True,
        )
        yield Bullets(edges)
    yield from grid_figures(results, metric)


def _commonest(counts: pd.DataFrame, manifest: Manifest) -> str:
    top = counts.loc[counts["folds"].idxmax()]
    share = f" ({top['folds']}/{counts['folds'].sum()})" if manifest.nested else ""
    return settings(json.loads(top["params"])) + share


def cost_section(findings: Findings) -> Iterator[Block]:
    results = findings.results
    manifest = results.manifest
    done = results.tasks.drop(results.failures.index)
    seconds = results.folds.groupby("model")[["fit_seconds", "predict_seconds"]].mean()
    seconds["task"] = done.groupby("model")["seconds"].mean()
    shared = seconds.index[seconds["fit_seconds"].notna() & seconds["predict_seconds"].isna()]
    note = (
        f" For {listed(shared)}, fit is one point's share of solving the grid at once, prediction "
        "included."
    )
    yield Heading("Time and warnings")
    yield Table(
        "time",
        f"Mean seconds on one thread ({manifest.hardware}): one fit and one prediction at the "
        f"chosen parameters, and a whole outer fold with its tuning.{note * bool(len(shared))}",
        ["Model", "Fit", "Predict", "Outer fold"],
        score_rows(seconds.reindex(list(manifest.models)), partial(number, decimals=4)),
    )
    yield from time_figure(results, next(iter(findings.comparisons.values())))
    if warned := list(notices.fit_warnings(results)):
        yield Paragraph("Warnings raised while fitting:")
        yield Bullets(warned)
