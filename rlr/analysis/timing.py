"""What the models cost. These figures change from run to run, so nothing else depends on them."""

import pandas as pd

from rlr.results.run import Run


def mean_seconds(run: Run) -> pd.DataFrame:
    """Return, by model, one fit and one prediction at the chosen parameters, and a whole task."""
    models = run.manifest.models
    seconds = run.folds.groupby("model")[["fit_seconds", "predict_seconds"]].mean()
    tasks = run.tasks.drop(run.failures.index).groupby("model")["seconds"].mean()
    whole = [tasks.get(record.learner, float("nan")) for record in models.values()]
    return seconds.reindex(list(models)).assign(task_seconds=whole)


def per_thousand_rows(run: Run, datasets: pd.Index) -> pd.DataFrame:
    """Return, by model, CPU seconds for 1,000 rows: the median of these datasets' means.

    Fitting includes the search. Folders of format 1 have no CPU times, so wall times stand in.
    """
    keys = ["dataset", "model", "repeat", "fold"]
    leading = {name: record.rank_by for name, record in run.manifest.datasets.items()}
    folds = run.folds[run.folds["metric"] == run.folds["dataset"].map(leading)]
    folds = folds[folds["dataset"].isin(datasets) & folds["value"].notna()]
    folds = folds.merge(run.tasks[[*keys, "seconds"]], "left", keys)
    fit = folds["fit_cpu_seconds"].fillna(folds["seconds"])
    predict = folds["predict_cpu_seconds"].fillna(folds["predict_seconds"])
    rates = folds[keys].assign(
        fit_seconds_per_1000=1000 * fit / folds["n_train"],
        predict_seconds_per_1000=1000 * predict / folds["n_test"],
    )
    means = rates.drop(columns=["repeat", "fold"]).groupby(["model", "dataset"]).mean()
    return means.groupby("model").median().reindex(list(run.manifest.models))


def front(seconds: pd.Series, merit: pd.Series) -> list[str]:
    """Return the models that no other beats in both time and merit, fastest first."""
    points = pd.DataFrame({"seconds": seconds, "merit": merit}).dropna()
    points = points.sort_values(["seconds", "merit"], ascending=[True, False])
    return list(points.index[points["merit"] > points["merit"].cummax().shift().fillna(-1e308)])
