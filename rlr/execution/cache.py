"""The cache: a NumPy archive for each entry, valid while the code behind it is unchanged."""

import functools
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlr.core.outputs import OUTPUTS
from rlr.core.prediction import Failure, Finding, Prediction, Seconds
from rlr.execution.fingerprints import digest
from rlr.execution.loaded import Modules
from rlr.execution.user_code import UserCode
from rlr.system.files import write_atomically

_NAME_LENGTH = 24


class Behind(NamedTuple):
    """The code that an entry was made with. An edit to one of the modules makes it stale."""

    modules: Modules
    # The versions of the packages that the worker had loaded, for whichever learner.
    packages: Mapping[str, str]


class Cache:
    """An entry holds facts (JSON), arrays, and the digests of the modules that made them.

    With no folder, it holds nothing. With `fresh`, it deletes the entries that it is asked for.
    """

    def __init__(self, folder: Path | None, code: UserCode, fresh: bool = False) -> None:
        self._folder, self._fresh = folder, fresh
        self._still_has = functools.cache(code.still_has)
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(folder.glob("*-*.npz")) if folder else ():
            self._paths[path.name.partition("-")[0]].append(path)
        # Behind the fits that were loaded or stored: modules by learner, and packages' versions.
        self.loaded: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self.packages: set[tuple[str, str]] = set()

    def put(self, key: str, facts: Mapping[str, Any], behind: Behind, **arrays: Any) -> None:
        """Add an entry. It replaces one with the same key, names of facts and modules."""
        if self._folder and facts:
            header = json.dumps({"key": key, "facts": facts, **behind._asdict()}).encode()
            np.savez(buffer := io.BytesIO(), header=np.frombuffer(header, np.uint8), **arrays)
            content = digest([list(facts), dict(behind.modules)])
            name = f"{key[:_NAME_LENGTH]}-{content[:_NAME_LENGTH]}.npz"
            write_atomically(self._folder / name, buffer.getvalue())

    def entries(self, key: str) -> Iterator[tuple[dict[str, Any], Behind, dict[str, Any]]]:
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
            modules = {name: (file, source) for name, (file, source) in header["modules"].items()}
            is_current = all(self._still_has(name, *source) for name, source in modules.items())
            if header["key"] == key and is_current:
                yield header["facts"], Behind(modules, header.get("packages", {})), arrays
        if self._fresh:  # What this run stores under the key must stay.
            self._paths.pop(key[:_NAME_LENGTH], None)

    def store(
        self, key: str, fits: Mapping[str, Prediction | Failure], behind: Behind, learner: str
    ) -> None:
        """Keep predictions by their candidates' digests. Failures are always tried again."""
        self._note(behind, learner)
        facts, stacks = {}, defaultdict(list)
        for candidate, fit in fits.items():
            if isinstance(fit, Prediction) and not fit.faults:
                arrays = {**fit.outputs, **({} if fit.mesh is None else {"mesh": fit.mesh})}
                facts[candidate] = [
                    fit.seconds,
                    fit.peak_megabytes,
                    fit.warnings,
                    fit.explanation,
                    list(arrays),
                ]
                for name, values in arrays.items():
                    if values.dtype.kind == "i":  # Labels need a byte or two, not eight.
                        values = values.astype(np.min_scalar_type(values.max()))
                    stacks[name].append(values)
        self.put(key, facts, behind, **stacks)

    def _note(self, behind: Behind, learner: str) -> None:
        self.loaded[learner] |= behind.modules
        self.packages.update(behind.packages.items())

    def load(self, key: str, learner: str) -> dict[str, Prediction]:
        found = {}
        for facts, behind, stacks in self.entries(key):
            self._note(behind, learner)
            widened = {k: v.astype(np.intp) for k, v in stacks.items() if v.dtype.kind == "u"}
            rows = {name: iter(stack) for name, stack in (stacks | widened).items()}
            for candidate, (seconds, peak, warned, findings, names) in facts.items():
                if set(names) <= rows.keys():  # Damage to the archive's index may hide an array.
                    arrays = {name: next(rows[name]) for name in names}
                    found[candidate] = Prediction(
                        {name: arrays[name] for name in names if name in OUTPUTS},
                        arrays.get("mesh"),
                        Seconds(*seconds),
                        warned,
                        explanation=[Finding(*finding) for finding in findings],
                        reused=True,
                        peak_megabytes=peak,
                    )
        return found
