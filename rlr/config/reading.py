"""A config's values to a validated `Spec`. It runs none of the user's code."""

import contextlib
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from rlr.config import tabarena
from rlr.config.baselines import Baselines
from rlr.config.config import Config
from rlr.config.problems import Place, Problem, explain
from rlr.config.variables import Variables
from rlr.core.choosing.selection import REGIMES
from rlr.core.spec import Spec
from rlr.core.study import ENSEMBLE
from rlr.data.spec import SOURCES
from rlr.messages.errors import did_you_mean
from rlr.paper.protocol import NEEDS_INNER_FOLDS


def read_spec(config: Config, problems: list[Problem]) -> tuple[Spec, Baselines, Variables]:
    """Fill in variables, defaults and what the baselines decide, and validate the result."""
    variables, baselines = Variables(), Baselines()
    values = variables.expanded(config.values)
    with config.blaming("baselines"):
        baselines.open(None if variables.unset else values.get("baselines"), config.folder)
    values |= variables.expanded({k: v for k, v in baselines.settings.items() if k not in values})
    if variables.unset:
        raise config.error([*problems, *variables.unset])
    if baselines.has_tabarena:
        values["datasets"] = tabarena.with_datasets(values["datasets"], baselines.tabarena_folder)
    if not config.names_models:
        values["models"] = config.defaults.entries
    try:
        spec = Spec.model_validate(values)
    except ValidationError as error:
        problems += (faults := list(explain(error)))
        spec = _sound_part(config, values, faults, problems)

    cv: dict[str, Any] = {}
    # Beside a run of an earlier release, rows are split as that release split them.
    if any(run.manifest.spec.cv.legacy_splits for run in baselines.runs.values()):
        cv["legacy_splits"] = True
    # A budget sizes the splits, where rlr knows the models' cost and the user chose no folds. That
    # is stored under `cv`, so that any part of the study gets the same splits when run again.
    has_folds = spec.cv.model_fields_set & {"folds", "repeats", "outer"}
    if spec.budget and not (config.names_models or has_folds):
        cv["sized_for"] = spec.budget / len(spec.datasets)
    name = spec.name or (config.source.stem[:200] if config.source else "Study")
    spec = spec.model_copy(update={"name": name, "cv": spec.cv.model_copy(update=cv)})
    problems += _clashes(spec)
    return spec, baselines, variables


def _sound_part(
    config: Config, values: dict[str, Any], faults: list[Problem], problems: list[Problem]
) -> Spec:
    """Leave out the keys that are at fault, so that the mistakes in the others are listed too."""
    places = {fault.place[:3] for fault in faults}
    sound = {key: values[key] for key in values.keys() - {place[0] for place in places}}
    if "models" not in sound and isinstance(models := values["models"], dict) and models:
        sound["models"] = {}
        for name, entry in models.items():
            keys = {(*place, "model")[2] for place in places if place[:2] == ("models", name)}
            if keys:  # Any alias will do for one that is unusable: its name is still known.
                entry = "linear" if "model" in keys else {k: entry[k] for k in entry.keys() - keys}
            sound["models"][name] = entry
    with contextlib.suppress(ValidationError):
        return Spec.model_validate({"datasets": ["none is read"]} | sound)
    raise config.error(problems)


def _clashes(spec: Spec) -> Iterator[Problem]:
    """Find the keys that are sound alone, but not together."""
    for at, dataset in enumerate(spec.datasets):
        if sum(getattr(dataset, key) is not None for key in SOURCES) != 1:
            yield Problem(("datasets", at), f"give exactly one of: {', '.join(SOURCES)}.")
    models: dict[Place, Any] = {("models", k): entry for k, entry in (spec.models or {}).items()}
    if spec.ensemble and ("models", ENSEMBLE) in models:
        yield Problem(("models", ENSEMBLE), '"ensemble" takes this name. Rename it.')
    for place, entry in models.items():
        if spec.cv.inner is not None and not isinstance(entry.bagging, bool | None):
            yield Problem((*place, "bagging"), '"cv.inner" makes the bag. Write true.')
    for place, owner in ({(): spec} | models).items() if spec.protocol == "paper" else ():
        for key in NEEDS_INNER_FOLDS:
            if getattr(owner, key, None) not in (None, False, (), "random", "grid"):
                message = "this protocol already picks on the test folds. Use protocol: nested."
                yield Problem((*place, key), message)


def unknown_models(spec: Spec, baselines: Baselines) -> Iterator[Problem]:
    models = [*(spec.models or ()), *[ENSEMBLE] * bool(spec.ensemble), *baselines.models]
    known = [*models, *(f"{model} ({regime})" for model in models for regime in REGIMES)]
    named = [("anchor", spec.anchor), ("control", spec.control)]
    named += [(key, name) for key in ("contenders", "show") for name in getattr(spec, key)]
    for key, name in named:
        if name not in (None, *known):
            hint = did_you_mean(name, models) or f" The models are: {', '.join(models)}."
            yield Problem((key,), f'no model is named "{name}".{hint}')
