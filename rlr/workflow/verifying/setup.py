"""A stored study, set up again from what its folder holds and as far as it is trusted."""

import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlr.config.building import CheckedStudy
from rlr.config.entries import unchecked_learners
from rlr.config.reading import other_import_paths
from rlr.config.rebuilding import part_of, python_objects, rebuild
from rlr.core.fitting.estimators import import_paths
from rlr.core.prediction import one_line
from rlr.execution.user_code import Module, UserCode, collect
from rlr.learners.aliases import ALIASES
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import home_of, read_evidence, source_name
from rlr.results.manifest import PYTHON_OBJECT, Provenance
from rlr.results.migrate import PICKLED_OBJECTS, with_pickled_objects
from rlr.results.publishing.redaction import HIDDEN, Redactor
from rlr.results.run import Run
from rlr.system.veiled_paths import unveiled

# All that may be imported without trust.
_BUILT_IN = {path for alias in ALIASES for path in import_paths(unchecked_learners(alias))}
# A search under a budget tries as many candidates as it did then, however long they take now.
_NO_BUDGET = 1e300
# A dataset and a learner.
Cell = tuple[str, str]


@dataclass(frozen=True)
class StoredStudy:
    run: Run
    provenance: Provenance
    trust: bool

    def code(self) -> UserCode:
        """Return the user's modules as the folder has them, or none without trust."""
        home, modules = home_of(self.run, self.provenance), dict[str, Module]()
        if self.trust and not self.provenance.evidence:
            return collect(home, _code_named_in(self.provenance.spec.to_values()))
        for name, file in self.provenance.modules.items() if self.trust else ():
            # Under its first path, since it may open files that lie beside that.
            path = unveiled(file, home)
            if (
                source := read_evidence(self.run, self.provenance, source_name(name, file))
            ) is not None:
                modules[name] = Module(str(path), _with_its_secrets(source, path))
            while name := name.rpartition(".")[0]:
                modules.setdefault(name, Module(str(home / name / "__init__.py"), b""))
        return UserCode(str(home), modules)

    def parts(
        self, cells: list[Cell], code: UserCode
    ) -> Iterator[tuple[CheckedStudy | str, list[Cell]]]:
        """Yield studies, or why there is none. A fault in a dataset or model stops no other."""
        try:
            yield rebuild(self.run, self.provenance, self._values(cells), code), cells
        except InputError as error:
            by_entry, by_learner = dict[str, list[Cell]](), dict[str, list[Cell]]()
            for cell in cells:
                by_entry.setdefault(repr(self.provenance.spec.entries_of(cell[0])), []).append(cell)
                by_learner.setdefault(cell[1], []).append(cell)
            if len(groups := by_entry if len(by_entry) > 1 else by_learner) == 1:
                yield str(error), cells
            for group in groups.values() if len(groups) > 1 else ():
                yield from self.parts(group, code)

    def _values(self, cells: list[Cell]) -> dict[str, Any]:
        """Return the config of these datasets and learners, if all that it names may be run."""
        datasets, learners = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        values = part_of(self.run, self.provenance, datasets, learners)
        pickled = read_evidence(self.run, self.provenance, PICKLED_OBJECTS)
        named = [*_code_named_in(values), *[PICKLED_OBJECTS] * bool(pickled)]
        if pickled and self.trust:
            values = self._with_objects(values, pickled)
        if (objects := python_objects(values)) and (self.trust or not pickled):
            raise InputError(
                f"It cannot be refitted: {objects} came from Python, and a folder keeps no "
                "objects. Give a study files and import paths to have it verified."
            )
        if named and not self.trust:
            raise InputError(
                f"That would run code that the folder names: {listed(named, most=4)}. If you trust "
                "whoever made it, add --trust."
            )
        for entry in values["models"].values():
            entry |= {"budget": _NO_BUDGET} if entry.get("budget") else {}
        return values

    def _with_objects(self, values: dict[str, Any], pickled: bytes) -> dict[str, Any]:
        # Another Python's bytecode would crash this one.
        then = self.provenance.versions["python"].rpartition(".")[0]
        if then != platform.python_version().rpartition(".")[0]:
            raise InputError(f"Its objects were pickled by Python {then}. Verify it with that.")
        try:
            return with_pickled_objects(values, pickled)
        except Exception as error:
            raise InputError(f"{PICKLED_OBJECTS} cannot be loaded: {one_line(error)}.") from None


def _with_its_secrets(stored: bytes, original: Path) -> bytes:
    """Where the original differs only in what was hidden, such as a password, run the original."""
    source = original.read_bytes() if original.is_file() else stored
    pattern = re.escape(stored).replace(HIDDEN.encode(), b".*?")
    return source if re.fullmatch(pattern, Redactor().source(source)) else stored


def _code_named_in(values: dict[str, Any]) -> list[str]:
    learners = [unchecked_learners(entry) for entry in values.get("models", {}).values()]
    models = (path for path in import_paths(learners) if path not in _BUILT_IN)
    # A metric's `call` with no dot is a built-in one, renamed.
    metrics = (p for p in other_import_paths({"metrics": values.get("metrics")}) if {*".:"} & {*p})
    others = other_import_paths({key: values[key] for key in ("cv", "datasets")})
    return [p for p in dict.fromkeys([*models, *metrics, *others]) if PYTHON_OBJECT not in p]
