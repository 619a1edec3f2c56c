"""A run's results to every number that its report shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from rlr.analysis.comparison import Comparison, Rules, compare
from rlr.analysis.diagnostics.single_split import with_paired_bootstrap
from rlr.analysis.diagnostics.tables import Diagnostics, diagnose
from rlr.analysis.held_out import HeldOut, summarise_held_out
from rlr.analysis.leaderboard import Leaderboard, study_leaderboards
from rlr.analysis.progress import learning_curves, trial_curves
from rlr.analysis.tuning import Tuning, chosen_parameters, optimism, tunings
from rlr.analysis.within import within_datasets
from rlr.core.metrics import Metric
from rlr.results.run import Run


@dataclass(frozen=True, eq=False)
class Findings:
    """The dictionaries go by metric name."""

    run: Run
    # The models that the reader came for: the control, or those set beside joined baselines.
    focus: tuple[str, ...]
    # For the reported metrics.
    comparisons: dict[str, Comparison]
    # The leading one first.
    leaderboards: list[Leaderboard]
    # These three also cover a metric that only tunes or ranks.
    intervals: dict[str, pd.DataFrame]
    differences: dict[str, pd.DataFrame]
    metrics: dict[str, Metric]
    # The trivial baseline's mean and sd over the folds, by metric and dataset.
    trivial: pd.DataFrame
    optimism: dict[str, pd.DataFrame]
    parameters: pd.DataFrame
    tunings: tuple[Tuning, ...]
    trials: pd.DataFrame
    learning_curves: pd.DataFrame

    @cached_property
    def held_out(self) -> HeldOut:
        return summarise_held_out(self.run)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.run)

    def leading_metric(self, dataset: str) -> Metric:
        return self.metrics[self.run.manifest.datasets[dataset].rank_by]

    def trivial_scores(self, metric: str) -> pd.DataFrame:
        """Return the columns mean and sd by dataset, with no rows if the run has no baseline."""
        return self.trivial[self.trivial["metric"] == metric].set_index("dataset")


def analyse(run: Run) -> Findings:
    manifest = run.manifest
    config = manifest.config
    control = config.get("control")
    tested = frozenset(name for name, record in manifest.datasets.items() if record.test_file)
    rules = Rules(config["alpha"], config["rope"], control, config["cv"]["seed"], tested)
    focus = (control,) if control else tuple(config.get("own") or ())
    metrics = {metric.name: metric for metric in manifest.tuning_metrics}
    reported = [metric.name for metric in manifest.metrics]
    comparisons, within = {}, {}
    for name in dict.fromkeys([*reported, *metrics]):
        scores = run.scores(name)
        # In a mixed study, the control may not apply to this metric's datasets.
        own_rules = rules if control in scores.columns else replace(rules, control=None)
        within[name] = within_datasets(run.folds, metrics[name], own_rules)
        if name in reported:
            comparisons[name] = compare(scores, metrics[name], own_rules)
    within = with_paired_bootstrap(run, within, rules)
    return Findings(
        run=run,
        focus=focus,
        comparisons=comparisons,
        leaderboards=study_leaderboards(run, comparisons, rules, focus),
        intervals={name: tables[0] for name, tables in within.items()},
        differences={name: tables[1] for name, tables in within.items()},
        metrics=metrics,
        trivial=_trivial(run),
        optimism={
            name: optimism(run, c.metric, c.scores)
            for name, c in comparisons.items()
            if config["optimism"]
        },
        parameters=chosen_parameters(run),
        tunings=tuple(tunings(run)),
        trials=trial_curves(run),
        learning_curves=learning_curves(run),
    )


def _trivial(run: Run) -> pd.DataFrame:
    values = run.trivial.groupby(["metric", "dataset"], sort=False)["value"]
    found = values.agg(mean="mean", sd="std")
    return found[values.count() == values.size()].reset_index()
