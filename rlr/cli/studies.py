"""The commands run, check and report."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlr.cli.arguments import DATA_OPTIONS
from rlr.config.problems import Origin
from rlr.config.study import Study, load_study, make_study
from rlr.errors import InputError
from rlr.evaluation.manifest import make_manifest
from rlr.report.notices import about_dataset, failures
from rlr.results.folder import default_folder
from rlr.results.manifest import DatasetRecord
from rlr.study import _carry_out, _plan, _render_again
from rlr.wording import counted, listed


def run(arguments: Namespace) -> int:
    plan = _plan(_study(arguments))
    out = arguments.out or default_folder(arguments.config or arguments.data)
    results, summary = _carry_out(plan, out, arguments.jobs, arguments.scheduler, arguments.fresh)
    announce(summary, out)
    for failure in failures(results):
        print(failure, file=sys.stderr)
    return 1 if len(results.failures) else 0


def check(arguments: Namespace) -> None:
    plan = _plan(_study(arguments))
    manifest = make_manifest(plan)
    for name, record in manifest.datasets.items():
        print(name, *_describe(record), sep="\n  ")
    models = [
        f"{name} ({counted(m.candidates, 'grid point')})" for name, m in manifest.models.items()
    ]
    print(f"\nModels: {', '.join(models)}.")
    tasks = counted(len(plan.workload.tasks), "task")
    print(
        f"Protocol: {plan.study.settings.protocol}. {tasks}, at most {counted(plan.fits, 'fit')}."
    )


def report(arguments: Namespace) -> None:
    announce(_render_again(arguments.folder), arguments.folder)


def announce(summary: Sequence[str], out: Path) -> None:
    print(*summary, f"Wrote {out / 'report.md'} and {out / 'report.html'}.", sep="\n\n")


def _study(arguments: Namespace) -> Study:
    options = {k: v for k in DATA_OPTIONS if (v := getattr(arguments, k)) is not None}
    if (arguments.config is None) == (arguments.data is None):
        raise InputError("Give either a config, or --data FILE with --target COLUMN.")
    if arguments.config:
        if options:
            raise InputError(
                f"--{next(iter(options))} goes with --data. With a config, set it on the dataset "
                "there."
            )
        return load_study(arguments.config)
    values = {"datasets": [{"path": str(arguments.data), **options}]}
    return make_study(values, arguments.data.stem, Path(), Origin())


def _describe(record: DatasetRecord) -> Iterator[str]:
    yield (
        f"{counted(record.rows, 'row')}; {record.numeric_features:,} numeric and "
        f"{record.categorical_features:,} categorical features; "
        f"{counted(record.missing_cells, 'missing cell')}"
    )
    counts = (
        f"{label} ({count:,}{', positive' * (label == record.positive)})"
        for label, count in record.classes.items()
    )
    yield f"classes: {listed(counts, most=30)}"
    for remark in about_dataset(record):
        yield f"{'warning' if remark in record.warnings else 'note'}: {remark}"
