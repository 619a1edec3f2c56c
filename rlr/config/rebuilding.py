"""A run's study, built again from the spec that its folder stores."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlr.config.building import CheckedStudy, build_study
from rlr.config.problems import Origin
from rlr.config.reading import draft_study
from rlr.config.stored import stored_values
from rlr.core.study import ENSEMBLE
from rlr.execution.keys import Keys
from rlr.execution.user_code import UserCode
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import home_of, subject
from rlr.results.manifest import PYTHON_OBJECT, Provenance
from rlr.results.publishing.secrets import Place, leaves
from rlr.results.run import Run
from rlr.results.writing.joinable import may_be_read_otherwise

# The keys that name other models or other files, and change no fit.
_OF_THE_REPORT = ("baselines", "published", "anchor", "control", "contenders", "show")


def study_again(run: Run, dataset: str, learners: Sequence[str]) -> CheckedStudy:
    """Return a study with these learners on this dataset, whose values must not have changed."""
    studies = [run.study] if isinstance(run.study, CheckedStudy) else []
    needed = [name for name in learners if not any(name in s.learners for s in studies)]
    studies = studies * (len(needed) < len(learners))
    for provenance in run.manifest.provenance:
        if names := [n for n in needed if run.manifest.provenance_of(dataset, n) is provenance]:
            studies.append(_on_unchanged_data(run, provenance, dataset, names))
    return functools.reduce(_combined, studies)


def _combined(first: CheckedStudy, second: CheckedStudy) -> CheckedStudy:
    """Add the learners of another study of a joined run, which has the same data and splits."""
    modules = {**second.code.modules, **first.code.modules}
    for name in (
        n for n, found in second.code.modules.items() if found.source != modules[n].source
    ):
        raise InputError(f"Two of the joined studies have a module named {name}. Name one model.")
    redactor = replace(
        first.redactor,
        templates={**first.redactor.templates, **second.redactor.templates},
        secrets={*first.redactor.secrets, *second.redactor.secrets},
    )
    study = replace(
        first,
        learners={**first.learners, **second.learners},
        ensemble=first.ensemble or second.ensemble,
        code=replace(first.code, modules=modules),
        redactor=redactor,
    )
    with study.code.importable():
        return replace(study, keys=Keys(study, study.code))


def _on_unchanged_data(
    run: Run, provenance: Provenance, dataset: str, learners: Sequence[str]
) -> CheckedStudy:
    values = part_of(run, provenance, [dataset], learners)
    if objects := python_objects(values):
        raise InputError(
            f"{run.folder}: {objects} came from Python, and a folder keeps no objects. Pass what "
            "rlr.benchmark returned to rlr.fit."
        )
    try:
        study = rebuild(run, provenance, values)
    except InputError as error:
        raise InputError(f"{run.folder}: its study cannot be set up again.\n{error}") from None
    then, now = run.manifest.datasets[dataset], study.manifest.datasets.get(dataset)
    if now and now.sha256 == then.sha256:
        return study
    # Its metrics and models must still suit the target.
    if now and now.kind == then.kind and may_be_read_otherwise(provenance, then, now):
        print(
            f'note: "{dataset}" no longer reads as it did for the release that ran it, so the '
            "model's scores are measured again.",
            file=sys.stderr,
        )
        return study
    raise InputError(
        f'{run.folder}: the data of "{dataset}" have changed since the study, so its scores no '
        "longer describe them. Run the study again."
    )


def part_of(
    run: Run, provenance: Provenance, datasets: Sequence[str], learners: Sequence[str]
) -> dict[str, Any]:
    """Return the config of some of a stored study's datasets and learners."""
    values = stored_values(run, provenance, datasets)
    for file in (entry.get(key) for entry in values["datasets"] for key in ("path", "test")):
        is_path = isinstance(file, str) and "${" not in file and PYTHON_OBJECT not in file
        if is_path and not Path(file).exists():
            raise InputError(
                f"{Path(file).name} is not where the study read it. Put a copy in the working "
                f"directory, or beside {run.folder}."
            )
    entries = values.get("models", {})
    fitted = [name for name in learners if name != ENSEMBLE or name in entries]
    if not fitted or not set(fitted) <= entries.keys():
        raise InputError(f"{run.folder} does not say how to fit {listed(learners)} alone.")
    values["models"] = {name: entries[name] for name in fitted}
    return {key: value for key, value in values.items() if key not in _OF_THE_REPORT}


def rebuild(
    run: Run, provenance: Provenance, values: dict[str, Any], code: UserCode | None = None
) -> CheckedStudy:
    """Without `code`, the user's modules are those that lie beside the config today."""
    draft = draft_study(values, run.manifest.name, home_of(run, provenance), Origin(), code=code)
    return build_study(draft, is_new=False)


def python_objects(values: dict[str, Any]) -> str:
    """Name the parts of a stored config that existed only in the Python that ran it."""

    def name(place: Place) -> str:
        if place[0] == "models":
            return subject("model", str(place[1]))
        return {"datasets": "its table", "metrics": "a metric"}.get(str(place[0]), "its folds")

    places = (place for place, value in leaves(values) if str(value).startswith(PYTHON_OBJECT))
    return listed(dict.fromkeys(map(name, places)))
