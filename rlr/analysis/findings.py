"""A run's results to every number that its report shows."""

from dataclasses import dataclass

import pandas as pd

from rlr.analysis.comparison import Comparison, Rules, compare
from rlr.analysis.tuning import Edge, chosen_parameters, edges, optimism
from rlr.analysis.within import within_datasets
from rlr.core.metrics import Metric, resolve_metrics
from rlr.paper.grades import distances, grade_counts
from rlr.paper.published import against_published
from rlr.results.run import Run


@dataclass(frozen=True, eq=False)
class Findings:
    """The dictionaries go by metric name."""

    results: Run
    comparisons: dict[str, Comparison]
    intervals: dict[str, pd.DataFrame]
    differences: dict[str, pd.DataFrame]
    # Among the contenders, for accuracy and AUC.
    distances: dict[str, pd.DataFrame]
    grades: pd.DataFrame | None
    optimism: dict[str, pd.DataFrame]
    published: pd.DataFrame
    parameters: pd.DataFrame
    # The metric whose tuning the report shows.
    tuned_for: Metric
    edges: tuple[Edge, ...]


def analyse(results: Run) -> Findings:
    manifest = results.manifest
    config, metrics = manifest.config, manifest.metrics
    rules = Rules(config["alpha"], config["rope"], config.get("control"), config["cv"]["seed"])
    scores = {metric.name: results.scores(metric.name) for metric in metrics}
    within = {metric.name: within_datasets(results.folds, metric, rules) for metric in metrics}
    contenders = list(dict.fromkeys(config["contenders"] or manifest.models))
    graded = {name: scores[name][contenders] for name in ("accuracy", "auc") if name in scores}
    tuned_for = resolve_metrics([config.get("select_by", metrics[0].name)], config["protocol"])[0]
    return Findings(
        results=results,
        comparisons={m.name: compare(scores[m.name], m, rules) for m in metrics},
        intervals={name: tables[0] for name, tables in within.items()},
        differences={name: tables[1] for name, tables in within.items()},
        distances={name: distances(table) for name, table in graded.items()},
        grades=grade_counts(graded["auc"]) if "auc" in graded else None,
        optimism={m.name: optimism(results, m) for m in metrics if config["optimism"]},
        published=against_published(results),
        parameters=chosen_parameters(results),
        tuned_for=tuned_for,
        edges=tuple(edges(results, tuned_for)),
    )
