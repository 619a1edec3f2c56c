"""Finished tasks on disk, one NumPy archive each, named by the task's key."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from rlr.evaluation.task import Outcome, Tested
from rlr.results.files import write_atomically

_ARRAYS = ("labels", "scores", "mesh")


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, key: str, outcome: Outcome) -> None:
        """Keep an outcome, unless a candidate failed: failures are always tried again."""
        if outcome.errors:
            return
        tested = outcome.tested.values()
        facts = {
            "key": key,
            "reasons": outcome.reasons,
            "warnings": outcome.warnings,
            "seconds": outcome.seconds,
            "tested": {
                position: [t.fit_seconds, t.predict_seconds, t.scores is not None]
                for position, t in outcome.tested.items()
            },
        }
        arrays: dict[str, Any] = {
            name: np.array([getattr(t, name) for t in tested if getattr(t, name) is not None])
            for name in _ARRAYS
        }
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer, facts=json.dumps(facts), inner=outcome.inner, outer=outcome.outer, **arrays
        )
        write_atomically(self._folder / f"{key}.npz", buffer.getvalue())

    def load(self, key: str) -> Outcome | None:
        """Return the stored outcome, or None if it is absent or damaged."""
        try:
            content = (self._folder / f"{key}.npz").read_bytes()
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                facts = json.loads(archive["facts"].item())
                labels, scores, mesh = (iter(archive[name]) for name in _ARRAYS)
                tested = {
                    int(position): Tested(
                        next(labels), next(scores) if scored else None, next(mesh, None), *seconds
                    )
                    for position, (*seconds, scored) in facts["tested"].items()
                }
                outcome = Outcome(
                    archive["inner"],
                    archive["outer"],
                    tested,
                    facts["reasons"],
                    {},
                    facts["warnings"],
                    facts["seconds"],
                )
            return outcome if facts["key"] == key else None
        # The archive's checksums catch damage, which zipfile, zlib and NumPy report in many ways.
        except Exception:
            return None
