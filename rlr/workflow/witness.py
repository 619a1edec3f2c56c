"""A plan and what its fits loaded, to the evidence that its run folder keeps."""

import functools
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from rlr.config.metrics import read_metric
from rlr.config.objects import config_values
from rlr.config.plan import Plan
from rlr.config.reading import other_import_paths
from rlr.core.fitting.estimators import import_paths, plain
from rlr.core.prediction import one_line
from rlr.core.study import ENSEMBLE
from rlr.execution import packages
from rlr.execution.cache import Cache
from rlr.execution.definitions import Definition, definition_of, source_of
from rlr.execution.fingerprints import CORE_LIBRARIES, own_code
from rlr.execution.loaded import source_digest
from rlr.execution.user_code import Module
from rlr.learners.aliases import wrapped_libraries
from rlr.results import evidence as stored
from rlr.results.evidence import METRICS, SPLITTER, Evidence, source_name, subject
from rlr.results.writing.describe import hardware, own_version
from rlr.system.files import relative

_USE_PATHS = "Give code by its import path"


@functools.cache
def environment() -> dict[str, str]:
    """Return the versions that are no package's. A number alone does not tell rlr's code."""
    return {
        "python": platform.python_version(),
        "rlr": f"{own_version()} (code {own_code('.')})",
    }


class Witness:
    """Made before the fits, so that it reads the source that they will run.

    The config's code must be importable.
    """

    def __init__(self, plan: Plan, out: Path) -> None:
        self._plan, self._out, code = plan, out, plan.config.code
        self._modules: dict[str, Module] = dict(code.modules)
        self._code: dict[str, dict[str, str]] = {}
        self._objects: dict[str, Any] = {}
        self._on_our_models: set[str] = set()
        self._libraries = set(plan.keys.libraries) | code.libraries
        unimportable = []
        for kind, name, entry, paths in _subjects(plan):
            try:
                found = definition_of(None if _is_plain(entry) else entry, paths, code)
            # A metric or a dataset's function may refer to anything, since it never leaves here.
            except Exception as error:
                _warn(f"{name} cannot be recorded ({one_line(error)})", _USE_PATHS)
                found = definition_of(None, paths, code)
            self._modules = found.modules | self._modules
            self._libraries |= found.libraries
            unimportable += found.unimportable
            self._code[name] = found.digests | _other_pieces(kind, entry, found, paths)
            if found.builds_on_rlr_models:
                self._on_our_models.add(name)
            if not _is_plain(entry):
                # The order of the metrics counts, so they are kept together.
                metrics = plan.config.settings.metrics
                self._objects |= {METRICS: metrics} if kind == "metric" else {name: entry}
        self._notebook = source_of(unimportable).encode()

    def evidence(self, cache: Cache | None = None) -> Evidence:
        """With the cache that the fits went through, add what they were seen to load."""
        plan, code = self._plan, dict(self._code)
        home = Path(plan.config.code.folder)
        ran = {name: (file, source_digest(text)) for name, (file, text) in self._modules.items()}
        ran = plan.config.code.loaded() | ran
        learners: dict[str, dict[str, None]] = {}
        for task in plan.study.tasks():
            learners.setdefault(task.dataset.name, {})[task.name] = None
        for names in learners.values() if plan.study.ensemble else ():
            names[ENSEMBLE] = None
        for learner, modules in cache.loaded.items() if cache else ():
            name = subject("model", learner)
            # A worker lists rlr's models for every learner, once one has loaded them.
            ignored = () if name in self._on_our_models else ("rlr.",)
            seen = {key: pair[1] for key, pair in modules.items() if not key.startswith(ignored)}
            code[name] = seen | code[name]
            ran |= modules
        ran = {name: pair for name, pair in sorted(ran.items()) if _can_be_stored(name, pair[0])}
        sources = {source_name(name, file): source for name, (file, source) in ran.items()}
        if self._notebook:
            sources[stored.NOTEBOOK_SOURCE] = source_digest(self._notebook)
        loaded = packages.versions_of(self._libraries | packages.loaded_libraries())
        in_fits = (name for name, _ in cache.packages) if cache else ()
        return Evidence(
            learners={dataset: list(names) for dataset, names in learners.items()},
            home=relative(home, self._out),
            code={name: digests for name, digests in code.items() if digests},
            objects=list(self._objects),
            modules={name: relative(Path(file), home) for name, (file, _) in ran.items()},
            sources=sources,
            versions=packages.with_dependencies(["rlr", *loaded, *in_fits]) | environment(),
            hardware=hardware(),
        )

    def files(self, cache: Cache) -> dict[str, bytes]:
        """Return the evidence by its names in the run folder."""
        evidence, home = self.evidence(cache), Path(self._plan.config.code.folder)
        files = {
            stored.RECORD: evidence.to_json(),
            stored.CONFIG: stored.to_yaml(stored.config_of(self._plan.manifest)),
            stored.REQUIREMENTS: _requirements(evidence, cache),
        }
        for module, file in evidence.modules.items():
            name, path = source_name(module, file), home / file
            texts = [self._modules[module].source] if module in self._modules else []
            texts += [path.read_bytes()] if path.is_file() else []
            if ran := [text for text in texts if source_digest(text) == evidence.sources[name]]:
                # With one kind of line end, the checksum survives git on any system.
                files[name] = ran[0].replace(b"\r\n", b"\n")
            else:
                _warn(f"{file} was edited during the study", "Run the study again")
        if self._notebook:
            files[stored.NOTEBOOK_SOURCE] = self._notebook
        if self._objects:
            try:
                files[stored.OBJECTS] = cloudpickle.dumps(self._objects)
            except Exception as error:
                cause = f"the study's objects cannot be stored ({one_line(error)})"
                _warn(cause, _USE_PATHS)
        return {f"{stored.FOLDER}/{name}": content for name, content in files.items()}


def _warn(cause: str, remedy: str) -> None:
    print(f"warning: {cause}, so `rlr verify` may not pass. {remedy}.", file=sys.stderr)


def _subjects(plan: Plan) -> Iterator[tuple[str, str, Any, list[str]]]:
    """Yield each part of the study that may hold code: its kind, name, entry and import paths."""
    settings, resampling = plan.config.settings, plan.config.resampling
    for name, by_kind in plan.study.learners.items():
        entry = _as_given(settings.models[name]) if settings.models else None
        yield "model", subject("model", name), entry, list(import_paths(list(by_kind.values())))
    for entry in (entry for entry in settings.metrics or () if not isinstance(entry, str)):
        metric = None if isinstance(entry, dict) else read_metric(entry, (), [])
        name = subject("metric", metric.label if metric else entry["name"])
        yield "metric", name, entry, list(other_import_paths({"metrics": [entry]}))
    for spec in settings.datasets:
        # A table in memory stays out of the folder, like any other data.
        is_wrapped = getattr(spec.call, "__module__", "") == config_values.__module__
        is_function = isinstance(spec.call, str) or (callable(spec.call) and not is_wrapped)
        if is_function:
            has_objects = not _is_plain([spec.call, spec.args]) and _is_plain(spec.test)
            name = subject("dataset", spec.name or _name_of(spec.call))
            paths = [spec.call] if isinstance(spec.call, str) else []
            yield "dataset", name, _as_given(spec) if has_objects else None, paths
    cv = dict(settings.cv)
    paths = list(other_import_paths({"cv": cv}))
    built = {} if _is_plain(cv) else {"outer": resampling.outer, "inner": resampling.inner}
    yield "splitter", SPLITTER, cv | built, paths


def _name_of(call: Any) -> str:
    path = call if isinstance(call, str) else getattr(call, "__name__", "the function")
    return path.replace(":", ".").rpartition(".")[2]


def _as_given(section: BaseModel) -> dict[str, Any]:
    return {key: value for key, value in section if key in section.model_fields_set}


def _other_pieces(kind: str, entry: Any, found: Definition, paths: list[str]) -> dict[str, str]:
    """Return what else tells two versions apart: the library that defines it, or its function."""
    common = {*CORE_LIBRARIES, "rlr"} - ({"sklearn"} if kind == "model" else set())
    defining = packages.versions_of({*found.libraries, *wrapped_libraries(paths)} - common)
    pieces = {f"the version of {name}": version for name, version in defining.items()}
    if kind == "metric":
        call = plain(entry["call"] if isinstance(entry, dict) else entry)
        pieces["its function"] = str(call).replace(":", ".")
    return pieces


def _is_plain(value: Any, are_weights: bool = False) -> bool:
    """Tell whether the manifest's JSON gives a value back as it was."""
    if isinstance(value, dict):
        # Its keys are text, which only those of class weights are turned back from.
        return all(
            (isinstance(key, str) or are_weights) and _is_plain(item, "class_weight" in str(key))
            for key, item in value.items()
        )
    if isinstance(value, list | range | np.ndarray):
        return all(_is_plain(item, are_weights) for item in value)
    return value is None or isinstance(value, str | int | float | np.integer)


def _can_be_stored(module: str, file: str) -> bool:
    parts = module.split(".")
    return parts[0] != "rlr" and file.endswith(".py") and all(map(str.isidentifier, parts))


def _requirements(evidence: Evidence, cache: Cache) -> bytes:
    versions = dict(evidence.versions)
    lines = [f"# For Python {versions.pop('python')}.", *packages.requirements(versions)]
    lines += [
        f"# Some fits are from an earlier run, in which {name} was {version}."
        for name, version in sorted(cache.packages)
        if name != "rlr" and version != versions.get(name)
    ]
    return "\n".join([*lines, ""]).encode()
