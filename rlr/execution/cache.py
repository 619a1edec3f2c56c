"""Predictions on disk: a NumPy archive for each reply, named by its batch's key."""

import functools
import io
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlr.core.outputs import OUTPUTS
from rlr.core.prediction import Finding, Prediction, Seconds
from rlr.execution.fingerprints import digest
from rlr.execution.loaded import Modules
from rlr.execution.user_code import UserCode
from rlr.files import write_atomically

_NAME_LENGTH = 24


class Cache:
    """With no folder, it holds nothing. With `fresh`, it discards what it is asked for."""

    def __init__(self, folder: Path | None, code: UserCode, fresh: bool = False) -> None:
        self._folder, self._fresh = folder, fresh
        self._still_has = functools.cache(code.still_has)
        self._names: dict[str, list[str]] = defaultdict(list)
        for path in sorted(folder.glob("*-*.npz")) if folder else ():
            self._names[path.name.partition("-")[0]].append(path.name)
        # The modules behind everything that was loaded or stored.
        self.modules: dict[str, tuple[str, str]] = {}

    def store(self, key: str, predictions: Mapping[str, Prediction], modules: Modules) -> None:
        """Keep predictions by their candidates' digests. Failures are always tried again."""
        kept = {candidate: one for candidate, one in predictions.items() if not one.faults}
        self.modules |= modules
        if not (self._folder and kept):
            return
        candidates = {
            candidate: [
                one.seconds,
                one.warnings,
                one.explanation,
                list(_arrays(one)),
            ]
            for candidate, one in kept.items()
        }
        facts = json.dumps({"key": key, "modules": modules, "candidates": candidates})
        arrays: dict[str, Any] = {"facts": np.frombuffer(facts.encode(), np.uint8)}
        for name in (*OUTPUTS, "mesh"):
            if found := [_arrays(one)[name] for one in kept.values() if name in _arrays(one)]:
                stack = np.array(found)
                arrays[name] = (
                    stack.astype(np.min_scalar_type(stack.max()))
                    if stack.dtype.kind == "i"
                    else stack
                )
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        name = f"{key[:_NAME_LENGTH]}-{digest([list(kept), dict(modules)])[:_NAME_LENGTH]}.npz"
        write_atomically(self._folder / name, buffer.getvalue())

    def load(self, key: str) -> dict[str, Prediction]:
        """Return what is stored under the key, less what is damaged or came from other code."""
        found: dict[str, Prediction] = {}
        names = (
            self._names.pop(key[:_NAME_LENGTH], [])
            if self._fresh
            else self._names.get(key[:_NAME_LENGTH], [])
        )
        for name in names:
            assert self._folder
            if self._fresh:
                (self._folder / name).unlink(missing_ok=True)
                continue
            try:
                found |= self._read(self._folder / name, key)
            # The archive's checksums catch damage, which zipfile and NumPy report in many ways.
            except Exception:
                continue
        return found

    def _read(self, path: Path, key: str) -> dict[str, Prediction]:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
            facts = json.loads(archive["facts"].tobytes())
            modules = {name: (file, source) for name, (file, source) in facts["modules"].items()}
            if facts["key"] != key or not all(
                self._still_has(n, *own) for n, own in modules.items()
            ):
                return {}
            stacks = {name: archive[name] for name in archive.files if name != "facts"}
        rows = {k: iter(v.astype(np.intp) if v.dtype.kind == "u" else v) for k, v in stacks.items()}
        self.modules |= modules
        return {
            candidate: Prediction(
                {name: next(rows[name]) for name in names if name != "mesh"},
                mesh=next(rows["mesh"]) if "mesh" in names else None,
                seconds=Seconds(*seconds),
                warnings=warned,
                explanation=[Finding(*one) for one in found],
                reused=True,
            )
            for candidate, (seconds, warned, found, names) in facts["candidates"].items()
        }


def _arrays(prediction: Prediction) -> Mapping[str, Any]:
    return {**prediction.outputs, **({} if prediction.mesh is None else {"mesh": prediction.mesh})}
