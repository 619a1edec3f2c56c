"""Studies from Python."""

from os import PathLike
from typing import Any

import pandas as pd

from rlr.config.config import read_config
from rlr.config.objects import config_values
from rlr.system.files import user_path
from rlr.workflow.fitting import Options
from rlr.workflow.model import Model
from rlr.workflow.presentation import Results
from rlr.workflow.refit import refit
from rlr.workflow.study import run_config, run_objects


def run(
    config: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    debug: bool = False,
) -> Results:
    """Run a study and write its report, as `rlr run` does.

    Parameters
    ----------
    config : path
        A YAML file, or the name of a bundled study.
    out : path, optional
        The run folder. The default is ``reports/`` and the config's file name.
    jobs : int, optional
        Worker processes. The default is one per core.
    scheduler : str, optional
        The address of a Dask scheduler to run on instead.
    fresh : bool, default=False
        Refit the tasks that the folder already holds.
    debug : bool, default=False
        Fit in this process, and let the first failure raise.

    Returns
    -------
    Results
        Failed tasks do not raise: they are in its `failures`.

    Raises
    ------
    InputError
        If the config, a data file or the folder cannot be used. Nothing has been fitted then.
    """
    options = Options(jobs, scheduler, fresh, debug)
    results, _ = run_config(read_config(config), None if out is None else user_path(out), options)
    results.load_whole()
    return results


def benchmark(
    datasets: Any = None,
    models: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    debug: bool = False,
    **settings: Any,
) -> Results:
    """Compare models on datasets.

    Parameters
    ----------
    datasets : dict
        By name: a bundled dataset's name, a pair (X, y), a `Dataset`, or a config's entry.
    models : dict, optional
        By name: an estimator, a `Learner`, an alias, or a config's entry.
    out : path, optional
        A run folder, for the report and for reusing fits. Without one, nothing is kept.
    jobs, scheduler, fresh, debug
        As for `run`.
    **settings
        Any other key of a config. `cv` may be a number of folds or a splitter, and `metrics`
        may hold functions and scorers.

    Returns
    -------
    Results

    Examples
    --------
    >>> import rlr
    >>> from sklearn.naive_bayes import GaussianNB
    >>> results = rlr.benchmark({"heart": "heart"}, {"Bayes": GaussianNB()}, cv=3, debug=True)
    >>> results.scores("auc").shape
    (1, 1)
    """
    options = Options(jobs, scheduler, fresh, debug)
    values = config_values(datasets, models, settings)
    return run_objects(values, None if out is None else user_path(out), options)


def load(folder: str | PathLike[str]) -> Results:
    """Open a run folder of this or an earlier release. It runs none of the study's code."""
    results = Results(user_path(folder))
    results.check()
    return results


def fit(
    results: Results | str | PathLike[str],
    model: str | None = None,
    dataset: str | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    exportable: bool = False,
) -> Model:
    """Tune a study's model on all of a dataset's rows, and fit it, as `rlr fit` does.

    Parameters
    ----------
    results : Results or path
        The study, or its run folder.
    model : str, optional
        The default is the best of those whose file holds no training row.
    dataset : str, optional
        Needed if the study has several.
    out : path, optional
        A file to save the model in.
    jobs : int, optional
        Worker processes for the tuning.
    exportable : bool, default=False
        Whether to pick only among the models that `rlr export` takes.
    """
    stored = results if isinstance(results, Results) else Results(user_path(results))
    fitted = refit(stored, model, dataset, Options(jobs), exportable)
    if out is not None:
        fitted.save(out)
    return fitted


def predict(
    model: Model | str | PathLike[str], rows: Any, *, trust: bool = False, **options: Any
) -> pd.DataFrame:
    """Apply a model, or a saved one's file, to a DataFrame or a file. See `Model.predict`."""
    return (model if isinstance(model, Model) else Model.load(model, trust=trust)).predict(
        rows, **options
    )
