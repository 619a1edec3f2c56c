"""What went wrong in a run, in full: failed fits, missing scores and warnings."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from rlr.messages.wording import counted, listed
from rlr.render.document import Block, Bullets
from rlr.results.run import Run
from rlr.topics.shared.topic import Caveat, Gravity, Topic

_MOST_WARNINGS = 15


class MissingResults(Topic):
    title, detail_above = "Missing results", 0

    @cached_property
    def _causes(self) -> list[str]:
        return [*_failures(self.run), *_missing_scores(self.run)]

    def blocks(self) -> list[Block]:
        return [Bullets(self._causes)]

    def caveats(self) -> list[Caveat]:
        lines = self._causes
        if len(lines) > 2:
            text = f'Some fits failed or gave no score. "{self.title}" lists {len(lines)} causes.'
            lines = [f"{text} The first: {lines[0]}"]
        return [Caveat(Gravity.MISSING, line) for line in lines]


def _failures(run: Run) -> Iterator[str]:
    """Describe failed tasks and grid points, the same cause once."""
    is_cut = run.failures["out_of_budget"] & (run.failures["status"] == "timeout")
    for error, rows in run.failures[is_cut].groupby("error", sort=False):
        models, datasets = (listed(rows[key].unique(), 12) for key in ("model", "dataset"))
        yield f"{models} did not finish on {datasets}: {error}. A rerun goes on from there."
    for (model, error), rows in run.failures[~is_cut].groupby(["model", "error"], sort=False):
        where = listed(rows["dataset"].unique())
        yield f"{model} failed in {counted(len(rows), 'task')}, on {where}: {error}"
    failed = run.candidates[run.candidates["error"] != ""]
    for model, rows in failed.groupby("model", sort=False):
        first = rows.iloc[0]
        yield (
            f"{model} was tuned without {counted(rows['params'].nunique(), 'grid point')} that "
            f"failed, on {listed(rows['dataset'].unique())}. The first, {first['params']}: "
            f"{first['error']}"
        )


def _missing_scores(run: Run) -> Iterator[str]:
    """Describe the metrics that are missing although their task ended well."""
    manifest = run.manifest
    leading = {record.rank_by for record in manifest.datasets.values()}
    shown = [*manifest.metrics, *(m for m in manifest.tuning_metrics if m.name in leading)]
    labels = {metric.name: metric.label for metric in shown}
    missing = run.folds[run.folds["value"].isna()]
    missing = missing[~missing["reason"].isin(run.failures["error"])]
    missing = missing[missing["metric"].isin(labels)]
    for (model, reason), rows in missing.groupby(["model", "reason"], sort=False):
        metrics = listed((labels[name] for name in rows["metric"].unique()), conjunction="or")
        yield f"{model} has no {metrics} on {listed(rows['dataset'].unique())}: {reason}."


class FitWarnings(Topic):
    title, detail_above = "Warnings raised while fitting", 0

    def blocks(self) -> list[Block]:
        counts: Counter[tuple[str, str]] = Counter()
        for model, warned in self.run.tasks[["model", "warnings"]].itertuples(index=False):
            counts.update({(model, text): n for text, n in json.loads(warned or "{}").items()})
        commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WARNINGS]
        lines = [f"{model}, {counted(n, 'time')}: {text}" for (model, text), n in commonest]
        if rarer := len(counts) - len(commonest):
            lines.append(f"The run also met {counted(rarer, 'rarer warning')}.")
        return [Bullets(lines)]
