"""The cache's keys for one study. Metrics, names, paths and the number of workers stay out."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from rlr.core.fitting.batch import Batch
from rlr.core.learner import Learner
from rlr.core.study import Study
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import (
    CORE_LIBRARIES,
    OUR_MODELS,
    data_digest,
    digest,
    installed_files,
    versions,
)
from rlr.execution.user_code import UserCode


class Keys:
    def __init__(self, study: Study, code: Mapping[str, UserCode]) -> None:
        """`code` is what lies behind each of the study's models."""
        self.datasets = {dataset.name: data_digest(dataset) for dataset in study.datasets}
        # A perturbed table shares its name with the clean one, and lives only as long as its task.
        self._digests = WeakKeyDictionary({d: self.datasets[d.name] for d in study.datasets})
        self.libraries = {library for found in code.values() for library in found.libraries}
        self.versions = versions(self.libraries)
        further = self.libraries - {"rlr", *CORE_LIBRARIES}
        installed = {name: [self.versions[name], installed_files(name)] for name in further}
        # rlr's own models need no version: an entry lists them with the modules that it loaded.
        common = {k: v for k, v in self.versions.items() if k not in (*further, OUR_MODELS)}
        self.learners: dict[Learner, str] = {}
        for name, by_kind in study.learners.items():
            libraries = common | {k: installed[k] for k in code[name].libraries & further}
            for each in set(by_kind.values()):
                fixed = [type(each).__name__, each.model, dict(each.params), each.preprocess]
                self.learners[each] = digest([fixed, libraries])

    def names(self, dataset: Dataset, batch: Batch) -> tuple[str, str]:
        if dataset not in self._digests:
            self._digests[dataset] = data_digest(dataset)
        return self._digests[dataset], self.learners[batch.learner]

    def of(self, dataset: Dataset, batch: Batch) -> str:
        """Return the key under which any candidate for this batch's rows is stored."""
        rest = {k: v for k, v in vars(batch).items() if k not in ("learner", "candidates")}
        return digest([self.names(dataset, batch), rest])
