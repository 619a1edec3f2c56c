"""How a search's scores grow with its trials."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.core.prediction import Array
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Tables, Topic


class Trials(Topic):
    def tables(self) -> Tables:
        columns = ["dataset", "model", "metric", "trials", "inner_score", "test_score"]
        return {"trials": pd.DataFrame(_trial_curves(self.findings), columns=columns)}


def _trial_curves(findings: Findings) -> Iterator[tuple[object, ...]]:
    """Yield the mean scores of the candidate that a search would pick after each trial.

    The pick goes by inner scores. A search that ended early keeps its last pick.
    """
    searched = [name for name, record in findings.learners.items() if record.space]
    rows = findings.run.candidates[findings.run.candidates["model"].isin(searched)]
    by_search = findings.chosen(rows).groupby(["dataset", "model", "metric"], sort=False)
    for (dataset, model, metric), tried in by_search:
        tasks = tried.groupby(["repeat", "fold"]).ngroup().to_numpy()
        if tasks.max() + 1 < findings.split_counts[dataset]:
            continue
        scores = np.full((tasks.max() + 1, tried["candidate"].max() + 1, 2), np.nan)
        scores[tasks, tried["candidate"].to_numpy()] = tried[["inner_score", "test_score"]]
        picks = [task[_best_so_far(findings.metrics[metric].sign * task[:, 0])] for task in scores]
        for trials, means in enumerate(np.mean(picks, axis=0), 1):
            yield dataset, model, metric, trials, *means


def _best_so_far(merit: Array) -> np.ndarray:
    """Return the position of the highest value up to each position. A tie goes to the first."""
    record = np.maximum.accumulate(np.where(np.isnan(merit), -np.inf, merit))
    return np.searchsorted(record, record)
