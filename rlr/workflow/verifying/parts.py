"""The parts of a stored run, each set up again from what the folder holds."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from rlr.config.entries import unchecked_learners
from rlr.config.plan import Plan, make_plan
from rlr.config.problems import Origin
from rlr.config.reading import make_config, other_import_paths
from rlr.config.stored import entry_of, home_of, settings_of
from rlr.core.fitting.estimators import import_paths
from rlr.core.prediction import one_line
from rlr.core.study import ENSEMBLE
from rlr.execution.fingerprints import versions
from rlr.execution.loaded import source_digest
from rlr.execution.packages import installed
from rlr.execution.user_code import Module, UserCode, collect
from rlr.learners.aliases import ALIASES
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results import evidence as stored
from rlr.results.evidence import METRICS, SPLITTER, Evidence, source_name, subject
from rlr.results.manifest import Manifest, with_paths_from
from rlr.results.run import Run
from rlr.results.writing.joinable import data_change
from rlr.system.files import user_path
from rlr.workflow.verifying.verdict import CHANGED_DATA, EDITED, EDITED_SOURCE, LACKING, Verdict
from rlr.workflow.witness import environment

# All that may be imported without trust.
_BUILT_IN = {
    path
    for alias in ALIASES
    for learner in unchecked_learners(alias)
    for path in import_paths(learner)
}
# A search under a budget tries as many candidates as it did then, however long they take now.
_NO_BUDGET = 1e300
_OF_THE_WHOLE_STUDY = ("optimism", "sizes", "max_rows", "ensemble")
# A dataset and a learner.
Cell = tuple[str, str]


@dataclass(eq=False)
class Part:
    """Results that were made in one go: a whole run, or one of those that it joined."""

    run: Run
    # With the config and recipe of this part.
    manifest: Manifest
    evidence: Evidence | None
    cells: list[Cell]
    trust: bool
    verdict: Verdict

    def __post_init__(self) -> None:
        self.edited_source: list[str] = []
        self._objects: dict[str, Any] = {}

    def stored_code(self) -> UserCode:
        """Return the user's modules, or none without trust. Check them and the config first."""
        home = self._home()
        self.manifest = self.manifest.model_copy(update={"home": str(home)})
        if self.evidence is None:
            return self._code_in(home) if self.trust else UserCode(str(home))
        config = self._read(stored.CONFIG)
        if config is None:
            self.verdict.unchecked[LACKING].append(f"{self.evidence.folder}/{stored.CONFIG}")
        elif _normalised(config) != stored.to_yaml(stored.config_of(self.manifest)):
            difference = f"{self.evidence.folder}/{stored.CONFIG} and the manifest's config differ"
            self.verdict.differences[EDITED].append(difference)
        for name, ran in self.evidence.sources.items():
            if (source := self._read(name)) is None:
                self.verdict.unchecked[LACKING].append(f"{self.evidence.folder}/{name}")
            elif source_digest(source) != ran:
                self.edited_source.append(f"{self.evidence.folder}/{name}")
                difference = f"{self.edited_source[-1]} is not the source that the study ran"
                self.verdict.differences[EDITED_SOURCE].append(difference)
        modules: dict[str, Module] = {}
        for name, file in self.evidence.modules.items() if self.trust else ():
            # Under its first path, since it may open files that lie beside that.
            if (source := self._read(source_name(name, file))) is not None:
                modules[name] = Module(str(home / file), source)
            while name := name.rpartition(".")[0]:
                modules.setdefault(name, Module(str(home / name / "__init__.py"), b""))
        return UserCode(str(home), modules)

    @cached_property
    def version_changes(self) -> list[str]:
        if self.evidence:
            then = self.evidence.versions
            return stored.version_changes(then, installed(then) | environment())
        then = self.manifest.versions
        return stored.version_changes(then, installed(then) | versions(["rlr"]))

    @property
    def other_versions(self) -> str:
        """Return the versions that differ as a likely cause, or nothing."""
        changes = listed(self.version_changes, most=8)
        return f"a version: {changes}. {self.install_hint}".rstrip(". ") if changes else ""

    def plans(self, code: UserCode) -> dict[Cell, Plan]:
        """Return a plan for each dataset and learner that can be refitted on unchanged data."""
        try:
            self._objects = self._stored_objects()
        except Exception as error:
            self.verdict.notes.append(f"{stored.OBJECTS} cannot be loaded: {one_line(error)}.")
        plans: dict[Cell, Plan] = {}
        for plan, cells in self._set_up(self.cells, code):
            datasets = dict.fromkeys(dataset for dataset, _ in cells)
            unchanged = [dataset for dataset in datasets if self._has_the_data(plan, dataset)]
            plans |= {cell: plan for cell in cells if cell[0] in unchanged}
        return plans

    def _stored_objects(self) -> dict[str, Any]:
        if not (self.trust and self.evidence and (pickled := self._read(stored.OBJECTS))):
            return {}
        then, now = (
            v["python"].rpartition(".")[0] for v in (self.evidence.versions, environment())
        )
        # Another Python's bytecode would crash this one.
        if then != now and stored.NOTEBOOK_SOURCE in self.evidence.sources:
            raise InputError(f"its code is for Python {then}, and this is {now}")
        return pickle.loads(pickled)

    def _set_up(self, cells: list[Cell], code: UserCode) -> Iterator[tuple[Plan, list[Cell]]]:
        """Plan as much at once as can be. A fault in a dataset or model must not stop the rest."""
        # An entry may differ by the kind of target, and may bring several datasets.
        groups = _split(cells, lambda dataset, _: self.manifest.datasets[dataset].kind)
        if not groups:
            try:
                values = self._values(cells)
                config = make_config(values, "Study", Path(code.folder), Origin(), code=code)
                yield make_plan(config, is_whole_study=False), cells
            except InputError as error:
                groups = _split(cells, lambda dataset, _: repr(self._entries(dataset)))
                if not (groups := groups or _split(cells, lambda _, learner: learner)):
                    self.verdict.unchecked[str(error)] += [f"{name} on {d}" for d, name in cells]
        for group in groups:
            yield from self._set_up(group, code)

    def _values(self, cells: list[Cell]) -> dict[str, Any]:
        """Return the config of these datasets and learners, if all that it names may be run."""
        manifest, objects = self.manifest, self._objects
        datasets, learners = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        if manifest.config.get("ensemble") is not None and ENSEMBLE in learners:
            learners.remove(ENSEMBLE)
            if not learners:
                raise InputError("It can be checked only together with all its models.")
        if not set(learners) <= manifest.recipe.get("models", {}).keys():
            raise InputError("The folder does not say how to fit it.")
        values = settings_of(manifest)
        values |= {key: manifest.config.get(key) for key in _OF_THE_WHOLE_STUDY}
        values["models"] = {name: entry_of(manifest, name, datasets[0]) for name in learners}
        entries = {repr(entry): entry for name in datasets for entry in self._entries(name)}
        values["datasets"] = list(entries.values())
        needed = {METRICS, SPLITTER, *(subject("model", name) for name in learners)}
        needed |= {subject("dataset", name) for name in datasets}
        needed.intersection_update(self.evidence.objects if self.evidence else ())
        # The manifest has only the repr of such a table.
        calls = (
            e.get("call")
            for d in datasets
            if subject("dataset", d) not in needed
            for e in self._entries(d)
        )
        if any(call and "<" in call for call in calls):
            raise InputError(
                "Its table was given in memory, and a folder holds no data. To verify refits, give "
                "the study a file or a function."
            )
        if not self.trust and (named := [*sorted(needed), *_code_named_in(values)]):
            raise InputError(
                f"That would run code that the folder names: {listed(named, most=4)}. If you trust "
                "whoever made it, add --trust."
            )
        if lacking := sorted(needed - objects.keys()):
            raise InputError(f"The folder's objects lack {listed(lacking)}. {self.install_hint}")
        for name in learners:
            entry = objects.get(subject("model", name), values["models"][name])
            has_budget = isinstance(entry, dict) and entry.get("budget")
            values["models"][name] = entry | {"budget": _NO_BUDGET} if has_budget else entry
        values["metrics"] = objects.get(METRICS, values["metrics"])
        return values | {"cv": objects.get(SPLITTER, values["cv"])}

    @property
    def install_hint(self) -> str:
        return f"Install {self.evidence.folder}/{stored.REQUIREMENTS}." if self.evidence else ""

    def _entries(self, dataset: str) -> list[dict[str, Any]]:
        entry = self._objects.get(subject("dataset", dataset))
        entries = [entry] if entry else self.manifest.entries_of(dataset)
        return [with_paths_from(Path(self.manifest.home), entry) for entry in entries]

    def _has_the_data(self, plan: Plan, dataset: str) -> bool:
        then, now = self.manifest.datasets[dataset], plan.manifest.datasets.get(dataset)
        entries, cause = self.manifest.entries_of(dataset), CHANGED_DATA
        files = _files(Path(self.manifest.home), entries)
        if now is None or (now.sha256, now.classes) != (then.sha256, then.classes):
            change = data_change(then, now) if now else "is gone"
            cause = EDITED_SOURCE if self.edited_source and not files else cause
        elif then.splits_sha256 not in ("", now.splits_sha256):
            change = "has other splits"
            cause = EDITED if EDITED in self.verdict.differences else self.other_versions or cause
        else:
            return True
        origins = [*map(str, files), *(entry["call"] for entry in entries if "call" in entry)]
        text = f'"{dataset}" {change}' + f", as read from {listed(origins)}" * bool(origins)
        self.verdict.differences[cause].append(text)
        return False

    def _home(self) -> Path:
        """Return where the data are: as seen from the folder, where they were, or here."""
        entries = [entry for name, _ in self.cells for entry in self.manifest.entries_of(name)]
        moved = [(self.run.folder / self.evidence.home).resolve()] if self.evidence else []
        for home in [*moved, home_of(self.manifest), Path.cwd()]:
            files = [file for file in _files(home, entries) if file.is_relative_to(home)]
            if files and all(map(Path.exists, files)):
                return home
        return home_of(self.manifest)

    def _code_in(self, home: Path) -> UserCode:
        """An older folder keeps no source, so take the modules that lie beside its config now."""
        values = stored.config_of(self.manifest)
        code = collect(home, _code_named_in(values))
        if code.modules:
            self.verdict.notes.append(
                f"The source of {listed(code.modules)} was taken from {home}, as it is now."
            )
        return code

    def _read(self, name: str) -> bytes | None:
        name = f"{self.evidence.folder}/{name}" if self.evidence else ""
        return self.run.checked(name).read_bytes() if name in self.run.manifest.files else None


def _split(cells: list[Cell], by: Callable[[str, str], str]) -> list[list[Cell]]:
    """Return the groups, or none if there is only one."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(by(*cell), []).append(cell)
    return list(groups.values()) if len(groups) > 1 else []


def _normalised(config: bytes) -> bytes:
    try:
        return stored.to_yaml(yaml.safe_load(config))
    except yaml.YAMLError:
        return config


def _files(home: Path, entries: list[dict[str, Any]]) -> list[Path]:
    return [
        home / user_path(e[key]) for e in entries for key in ("path", "test", "folder") if key in e
    ]


def _code_named_in(values: dict[str, Any]) -> list[str]:
    learners = [
        learner for entry in values["models"].values() for learner in unchecked_learners(entry)
    ]
    models = (path for path in import_paths(learners) if path not in _BUILT_IN)
    # A metric's `call` with no dot is a built-in one, renamed.
    metrics = (
        path for path in other_import_paths({"metrics": values["metrics"]}) if {*".:"} & {*path}
    )
    others = other_import_paths({key: values[key] for key in ("cv", "datasets")})
    return list(dict.fromkeys([*models, *metrics, *others]))
