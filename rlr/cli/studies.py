"""The commands run, check and merge."""

import shlex
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from rlr.cli.arguments import data_options, study_flags
from rlr.cli.report import announce
from rlr.config.building import build_study
from rlr.config.config import Config, read_config
from rlr.config.one_table import one_table_config
from rlr.core.prediction import Failure
from rlr.core.study import Task
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, listed
from rlr.results.manifest import DatasetRecord
from rlr.workflow.fitting import Options
from rlr.workflow.storing import TaskFailed
from rlr.workflow.study import merge_folders, run_config


def run(arguments: Namespace) -> int:
    config = _config(arguments)
    options = Options(arguments.jobs, arguments.scheduler, arguments.fresh, arguments.debug)
    try:
        results, out = run_config(config, arguments.out, options)
    except (Exception, SystemExit) as error:
        if not options.debug or isinstance(error, InputError):
            raise
        cause = error if isinstance(error, TaskFailed) else Failure.of(error).traceback
        print(cause, file=sys.stderr)
        return 1
    announce(out)
    if arguments.data and len(results.failures) < len(results.tasks):
        model = shlex.quote(f"{out.name}.rlr")
        print("\nTo use the best model on new rows:")
        print(f"  rlr fit {shlex.quote(str(out))} --out {model}")
        print(f"  rlr predict {model} NEW_FILE --out predictions.csv")
    # A budget is meant to cut the study short, so long as some model finished.
    own = [name for _, name in results.manifest.provenance[0].cells]
    failures = results.failures[results.failures["model"].isin(own)]
    has_scores = results.tasks["model"].nunique() > failures["model"].nunique()
    return 0 if failures.empty or (has_scores and failures["out_of_budget"].all()) else 1


def check(arguments: Namespace) -> None:
    study = build_study(_config(arguments))
    for name, record in study.manifest.datasets.items():
        print(name, *_describe(record), sep="\n  ")
    models = {
        m.learner: f"{m.learner} ({counted(m.candidates, 'trial' if m.space else 'grid point')})"
        for m in study.manifest.models.values()
        if not (m.is_published or m.is_ensemble)
    }
    which = " that `rlr run --data` would compare" * bool(arguments.data)
    print(f"\nModels{which}: {', '.join(models.values())}.")
    published = Counter(m.model for m in study.manifest.models.values() if m.is_published)
    for source, count in published.items():
        print(f"Published in {source}: {counted(count, 'model')}.")
    for problem in study.warnings:
        print(f"  warning: {study.config.describe(problem)}")
    fits = [_most_fits(task) for task in study.tasks()]
    work = f"{counted(len(fits), 'task')}, at most {counted(sum(fits), 'fit')}"
    print(f"Protocol: {study.spec.protocol}. {work}.")


def merge(arguments: Namespace) -> None:
    merge_folders(arguments.folders, arguments.out)
    announce(arguments.out)


def _most_fits(task: Task) -> int:
    """Return an upper bound: metrics that choose the same candidate share its refit."""
    study, candidates = task.study, task.learner.n_candidates
    if not task.uses_inner_folds:
        return candidates
    regimes = study.columns(task.name)
    candidates += "default" in regimes and not task.learner.space
    resampling = study.resampling.for_bag(task.learner.bagging)
    inner = getattr(resampling.inner, "n_splits", resampling.inner_folds)
    if task.bagging:
        return candidates * inner
    choices = len(set(map(task.deciding, task.metrics))) + ("default" in regimes)
    refits = candidates if "ensembled" in regimes else min(candidates, choices)
    return candidates * (inner + study.tests_every_candidate) + refits


def _config(arguments: Namespace) -> Config:
    options, flags = data_options(arguments), study_flags(arguments)
    if (arguments.config is None) == (arguments.data is None):
        raise InputError("Give either a config, or --data FILE with --target COLUMN.")
    if not arguments.config:
        return one_table_config(arguments.data, options, flags)
    for name in options | flags:
        where = " on the dataset" * (name in options)
        raise InputError(
            f"--{name.replace('_', '-')} goes with --data. With a config, set it{where} there."
        )
    return read_config(arguments.config)


def _describe(record: DatasetRecord) -> Iterator[str]:
    from rlr.topics.datasets import about_dataset

    yield (
        f"{counted(record.rows, 'row')}; {record.numeric_features:,} numeric and "
        f"{record.categorical_features:,} categorical features"
        f"{f', and {record.text_features} of text' * bool(record.text_features)}; "
        f"{counted(record.missing_cells, 'missing cell')}"
    )
    counts = (
        f"{label} ({count:,}{', positive' * (label == record.positive)})"
        for label, count in record.classes.items()
    )
    classes = listed(counts, most=30)
    per = f", per {record.exposure}" * bool(record.exposure)
    yield f"classes: {classes}" if record.classes else f"{record.kind}: the target is a number{per}"
    for notice in about_dataset(record):
        yield f"{'warning' if notice.is_warning else 'note'}: {notice}"
