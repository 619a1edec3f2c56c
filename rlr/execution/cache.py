"""The cache: a NumPy archive for each entry, valid while the code that made it is unchanged."""

import functools
import io
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlr.core.prediction import Failure, Finding, Prediction, Seconds
from rlr.execution.fingerprints import digest
from rlr.execution.loaded import Modules
from rlr.execution.user_code import UserCode
from rlr.system.files import write_atomically
from rlr.system.veiled_paths import unveiled, veiled

ENTRIES = "*_*.npz"
_NAME_LENGTH = 24


class LoadedCode(NamedTuple):
    """The code that an entry was made with. An edit to one of the modules makes it stale."""

    modules: Modules
    # The top-level names of all that the worker had imported, for whichever learner.
    libraries: Collection[str] = ()


class Cache:
    """An entry holds facts (JSON), arrays, and the digests of the modules that made them.

    With no folder, it holds nothing. With `fresh`, it deletes the entries that it is asked for.
    `redact` is applied to the warnings that it stores.
    """

    def __init__(
        self,
        folder: Path | None,
        code: UserCode,
        fresh: bool = False,
        redact: Callable[[str], str] = str,
    ) -> None:
        self._folder, self._fresh, self._redact = folder, fresh, functools.cache(redact)
        self._still_has = functools.cache(code.still_has)
        self._veiled = functools.cache(lambda file: veiled(Path(file), folder))
        self._unveiled = functools.cache(lambda file: str(unveiled(file, folder or Path())))
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(folder.glob(ENTRIES)) if folder else ():
            self._paths[path.name.partition("_")[0]].append(path)
        # What the fits that were read or stored had loaded: modules by learner, and libraries.
        self.loaded: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self.libraries: set[str] = set()

    def put(self, key: str, facts: Mapping[str, Any], code: LoadedCode, **arrays: Any) -> None:
        """Add an entry. It replaces one with the same key, names of facts and modules."""
        if self._folder and facts:
            modules = {name: (self._veiled(f), ran) for name, (f, ran) in code.modules.items()}
            header = {"key": key, "facts": facts, "modules": modules}
            text = json.dumps(header | {"libraries": sorted(code.libraries)}).encode()
            np.savez(buffer := io.BytesIO(), header=np.frombuffer(text, np.uint8), **arrays)
            name = f"{key[:_NAME_LENGTH]}_{digest([list(facts), modules])[:_NAME_LENGTH]}.npz"
            write_atomically(self._folder / name, buffer.getvalue())

    def entries(self, key: str) -> Iterator[tuple[dict[str, Any], LoadedCode, dict[str, Any]]]:
        """Yield the entries under the key, less what is damaged or from other code."""
        for path in self._paths.get(key[:_NAME_LENGTH], []):
            if self._fresh:
                path.unlink(missing_ok=True)
                continue
            try:
                with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
                    arrays = dict(archive)
                header = json.loads(arrays.pop("header").tobytes())
            # The archive's checksums catch damage, which zipfile and NumPy report in many ways.
            except Exception:
                continue
            modules = {
                name: (self._unveiled(f), ran) for name, (f, ran) in header["modules"].items()
            }
            is_current = all(self._still_has(name, *source) for name, source in modules.items())
            if header["key"] == key and is_current:
                yield header["facts"], LoadedCode(modules, header["libraries"]), arrays
        if self._fresh:  # What this run stores under the key must stay.
            self._paths.pop(key[:_NAME_LENGTH], None)

    def store(
        self, key: str, fits: Mapping[str, Prediction | Failure], code: LoadedCode, learner: str
    ) -> None:
        """Keep predictions by their candidates' digests. Failures are always tried again."""
        self._note(code, learner)
        facts, stacks = {}, defaultdict(list)
        for candidate, fit in fits.items():
            if isinstance(fit, Prediction):
                given = {**fit.outputs, "mesh": fit.mesh, "held_out": fit.held_out}
                arrays = {name: values for name, values in given.items() if values is not None}
                facts[candidate] = [
                    fit.seconds,
                    fit.peak_megabytes,
                    {self._redact(text): count for text, count in fit.warnings.items()},
                    fit.explanation,
                    list(arrays),
                ]
                for name, values in arrays.items():
                    if values.dtype.kind == "i":  # Labels need a byte or two, not eight.
                        values = values.astype(np.min_scalar_type(values.max()))
                    stacks[name].append(values)
        self.put(key, facts, code, **stacks)

    def _note(self, code: LoadedCode, learner: str) -> None:
        self.loaded[learner] |= code.modules
        self.libraries.update(code.libraries)

    def load(self, key: str, learner: str) -> dict[str, Prediction]:
        found = {}
        for facts, code, stacks in self.entries(key):
            self._note(code, learner)
            widened = {k: v.astype(np.intp) for k, v in stacks.items() if v.dtype.kind == "u"}
            rows = {name: iter(stack) for name, stack in (stacks | widened).items()}
            for candidate, (seconds, peak, warned, findings, names) in facts.items():
                if set(names) <= rows.keys():  # Damage to the archive's index may hide an array.
                    arrays = {name: next(rows[name]) for name in names}
                    found[candidate] = Prediction(
                        {name: arrays[name] for name in names if name not in ("mesh", "held_out")},
                        arrays.get("mesh"),
                        Seconds(*seconds),
                        warned,
                        explanation=[Finding(*finding) for finding in findings],
                        reused=True,
                        peak_megabytes=peak,
                        held_out=arrays.get("held_out"),
                    )
        return found
