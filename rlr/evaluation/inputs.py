"""The files that a study names, read, with every fault reported at once."""

import sys
from dataclasses import replace

from rlr.config.aliases import QUADRATIC_DEFAULTS, QUADRATIC_DEFAULTS_ROWS
from rlr.config.problems import Problem
from rlr.config.study import Study
from rlr.data.sources.load import load
from rlr.errors import InputError
from rlr.evaluation.plan import PlannedDataset, split_dataset
from rlr.paper.printed import read_published
from rlr.results.manifest import PrintedFigure


def load_datasets(study: Study) -> list[PlannedDataset]:
    datasets: dict[str, PlannedDataset] = {}
    problems = []
    for position, spec in enumerate(study.settings.datasets):
        try:
            for dataset in load(spec, study.folder):
                if dataset.name in datasets:
                    raise InputError(f'two datasets are named "{dataset.name}". Give one a "name".')
                datasets[dataset.name] = split_dataset(study, dataset)
        except InputError as error:
            problems.append(Problem(("datasets", position), str(error)))
    if problems:
        raise study.origin.error(problems)
    return list(datasets.values())


def load_published(study: Study, datasets: list[PlannedDataset]) -> list[PrintedFigure]:
    if study.settings.published is None:
        return []
    names = [planned.dataset.name for planned in datasets]
    models = [model.name for model in study.models]
    try:
        return read_published(study.folder / study.settings.published, names, models, study.metrics)
    except InputError as error:
        raise study.origin.error([Problem(("published",), str(error))]) from None


def without_slow_defaults(study: Study, datasets: list[PlannedDataset]) -> Study:
    """Leave the kernel models out of the default set if a table is too large for them."""
    settings = study.settings
    if settings.models or max(len(p.dataset.y) for p in datasets) <= QUADRATIC_DEFAULTS_ROWS:
        return study
    slow = [
        name for name in QUADRATIC_DEFAULTS if name not in (settings.control, *settings.contenders)
    ]
    print(
        f"Above {QUADRATIC_DEFAULTS_ROWS:,} rows the default models leave out "
        f"{' and '.join(slow)}, "
        'whose cost grows with the square of the rows. A config\'s "models" can name them.',
        file=sys.stderr,
    )
    return replace(study, models=tuple(model for model in study.models if model.name not in slow))
