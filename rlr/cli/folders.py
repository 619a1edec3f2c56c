"""The commands report and merge, which need only run folders."""

from argparse import Namespace
from pathlib import Path

from rlr.errors import InputError
from rlr.results.folder import claim
from rlr.results.run import Run


def report(arguments: Namespace) -> None:
    from rlr.workflow.presentation import render

    run = Run(arguments.folder)
    run.check()
    with claim(arguments.folder, "report") as folder:
        folder.replace_report(render(run))
    announce(arguments.folder)


def merge(arguments: Namespace) -> None:
    from rlr.results.writing import merge as merging
    from rlr.workflow.presentation import render

    runs, out = [Run(folder) for folder in arguments.folders], arguments.out
    if len(runs) < 2:
        raise InputError("rlr merge: name two run folders or more.")
    if out.resolve() in [run.folder.resolve() for run in runs]:
        raise InputError(f"{out}: this is one of the runs to join. Give --out another folder.")
    for at, run in enumerate(runs):
        run.check()
        datasets = {name: merging.with_splits(run, name) for name in run.manifest.datasets}
        manifest = run.manifest.model_copy(update={"datasets": datasets})
        for other, place in zip(runs[at + 1 :], arguments.folders[at + 1 :], strict=True):
            merging.check_joinable(manifest, str(arguments.folders[at]), other, str(place))
    with claim(out, "merge") as folder:
        merging.merge(runs, out)
        folder.replace_report(render(Run(out)))
    announce(out)


def announce(out: Path) -> None:
    print(f"Wrote {out / 'report.md'} and {out / 'report.html'}.\n")
    print((out / "summary.txt").read_text(encoding="utf-8").rstrip())
