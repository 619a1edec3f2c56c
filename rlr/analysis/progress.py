"""How scores grow with the trials of a search, and with the training rows."""

import numpy as np
import pandas as pd

from rlr.analysis.paired import Array
from rlr.analysis.tuning import learners, split_counts
from rlr.results.run import Run

_TRIALS = ["dataset", "model", "metric", "trials", "inner_score", "test_score"]


def trial_curves(run: Run) -> pd.DataFrame:
    """Return the mean scores of the candidate that a search would pick after each trial.

    The pick goes by inner scores. A search that ended early keeps its last pick.
    """
    manifest = run.manifest
    searched = [name for name, record in learners(manifest).items() if record.search != "grid"]
    if not searched:
        return pd.DataFrame(columns=_TRIALS)
    signs = {metric.name: metric.sign for metric in manifest.tuning_metrics}
    goals = {name: r.tuned_by or r.rank_by for name, r in manifest.datasets.items()}
    rows = run.candidates[run.candidates["model"].isin(searched)]
    rows = rows[rows["metric"] == rows["dataset"].map(goals)]
    folds = split_counts(run)
    found = []
    for (dataset, model), own in rows.groupby(["dataset", "model"], sort=False):
        tasks = own.groupby(["repeat", "fold"]).ngroup().to_numpy()
        if tasks.max() + 1 < folds[dataset]:
            continue
        scores = np.full((tasks.max() + 1, own["candidate"].max() + 1, 2), np.nan)
        scores[tasks, own["candidate"].to_numpy()] = own[["inner_score", "test_score"]]
        picks = [task[_best_so_far(signs[goals[dataset]] * task[:, 0])] for task in scores]
        found += [
            (dataset, model, goals[dataset], trials, *means)
            for trials, means in enumerate(np.mean(picks, axis=0), 1)
        ]
    return pd.DataFrame(found, columns=_TRIALS)


def _best_so_far(merit: Array) -> np.ndarray:
    """Return the position of the highest value up to each position. A tie goes to the first."""
    record = np.maximum.accumulate(np.where(np.isnan(merit), -np.inf, merit))
    return np.searchsorted(record, record)


def learning_curves(run: Run) -> pd.DataFrame:
    """Return the mean and standard deviation over the folds at each training size."""
    values = run.curves.groupby(["dataset", "model", "metric", "size"], sort=False)["value"]
    found = values.agg(mean="mean", sd="std", scored="count").reset_index()
    needed = split_counts(run).reindex(found["dataset"]).to_numpy()
    found.loc[found["scored"] < needed, ["mean", "sd"]] = np.nan
    return found.drop(columns="scored")
