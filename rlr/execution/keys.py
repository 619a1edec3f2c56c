"""The cache's keys for one study. Metrics, names, paths and the number of workers stay out."""

import functools
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from rlr.core.fitting.batch import Batch
from rlr.core.learner import Learner
from rlr.core.study import Study
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import (
    CORE_LIBRARIES,
    data_digest,
    digest,
    installed_files,
    versions,
)
from rlr.execution.user_code import UserCode

_ALWAYS_THERE = {"rlr", *CORE_LIBRARIES}


class Keys:
    def __init__(self, study: Study, code: Mapping[str, UserCode]) -> None:
        """`code` is what lies behind each of the study's models."""
        self.datasets = {dataset.name: data_digest(dataset) for dataset in study.datasets}
        # A perturbed table shares its name with the clean one, and lives only as long as its task.
        self._digests = WeakKeyDictionary({d: self.datasets[d.name] for d in study.datasets})
        self.libraries = {library for found in code.values() for library in found.libraries}
        # Versions are slow to read, and most learners have the same libraries.
        installed = functools.cache(_installed)
        # rlr's own models need no version: an entry lists them with the modules that it loaded.
        self.learners = {
            learner: digest([_fixed(learner), installed(code[name].libraries - _ALWAYS_THERE)])
            for name, by_kind in study.learners.items()
            for learner in set(by_kind.values())
        }

    def names(self, dataset: Dataset, batch: Batch) -> tuple[str, str]:
        if dataset not in self._digests:
            self._digests[dataset] = data_digest(dataset)
        return self._digests[dataset], self.learners[batch.learner]

    def of(self, dataset: Dataset, batch: Batch) -> str:
        """Return the key under which any candidate for this batch's rows is stored."""
        rest = {k: v for k, v in vars(batch).items() if k not in ("learner", "candidates")}
        return digest([self.names(dataset, batch), rest])


def _fixed(learner: Learner) -> list[Any]:
    return [type(learner).__name__, learner.model, dict(learner.params), learner.preprocess]


def _installed(libraries: frozenset[str]) -> list[Any]:
    return [versions(libraries), list(map(installed_files, sorted(libraries)))]
