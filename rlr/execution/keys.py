"""The cache's keys for one study. Metrics, names, paths and the number of workers stay out."""

import functools
from typing import Any
from weakref import WeakKeyDictionary

from rlr.core.fitting.batch import Batch
from rlr.core.fitting.estimators import import_paths
from rlr.core.learner import Learner
from rlr.core.study import Study
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import (
    CORE_LIBRARIES,
    data_digest,
    digest,
    installed_files,
    libraries_in,
    versions,
)
from rlr.execution.user_code import UserCode, collect
from rlr.learners.aliases import wrapped_libraries


class Keys:
    def __init__(self, study: Study, code: UserCode) -> None:
        self.datasets = {dataset.name: data_digest(dataset) for dataset in study.datasets}
        # A perturbed table shares its name with the clean one, and lives only as long as its task.
        self._digests = WeakKeyDictionary({d: self.datasets[d.name] for d in study.datasets})
        self.libraries: set[str] = set()
        # Versions are slow to read, and most learners have the same libraries.
        self._installed = functools.cache(_installed)
        self.learners = {
            learner: self._learner(learner, code)
            for by_kind in study.learners.values()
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

    def _learner(self, learner: Learner, code: UserCode) -> str:
        fixed = [type(learner).__name__, learner.model, dict(learner.params), learner.preprocess]
        used = libraries_of(learner, code.folder)
        self.libraries |= used
        # rlr's own models need no version: an entry lists them with the modules that it loaded.
        return digest([fixed, *self._installed(frozenset(used - {"rlr", *CORE_LIBRARIES}))])


def _installed(libraries: frozenset[str]) -> list[Any]:
    return [versions(libraries), list(map(installed_files, sorted(libraries)))]


def libraries_of(learner: Learner, folder: str) -> set[str]:
    paths = list(import_paths(learner))
    objects = [learner.model, learner.preprocess, dict(learner.params), dict(learner.grid)]
    return {*collect(folder, paths).libraries, *libraries_in(objects), *wrapped_libraries(paths)}
