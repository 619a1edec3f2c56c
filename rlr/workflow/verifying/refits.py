"""A study run again, and each difference from its folder put down to the likeliest cause."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.execution.fingerprints import versions
from rlr.execution.packages import installed
from rlr.messages.wording import listed
from rlr.results.evidence import REQUIREMENTS, version_changes
from rlr.results.manifest import Provenance
from rlr.results.publishing.redaction import HIDDEN
from rlr.results.run import Run
from rlr.results.schema import TASK
from rlr.results.writing.describe import hardware
from rlr.results.writing.joinable import data_change, may_be_read_otherwise
from rlr.workflow.fitting import Options
from rlr.workflow.provenance import environment
from rlr.workflow.verifying.agreement import OF_DATASETS, OF_TASKS, mismatches
from rlr.workflow.verifying.replay import Tables, TaskKey, has_budget, keys_of, replay
from rlr.workflow.verifying.rescore import place_of
from rlr.workflow.verifying.verdict import CHANGED_DATA, EDITED, EDITED_SOURCE, Verdict

_READ_OTHERWISE = (
    "Either its table has changed, or the earlier release that ran it read the table otherwise. "
    "Run the study again to have it refitted."
)


def other_versions(provenance: Provenance) -> list[str]:
    """List the packages whose versions here are not those that a study ran on."""
    ours = environment() if provenance.evidence else versions(["rlr"])
    return version_changes(provenance.versions, installed(provenance.versions) | ours)


@dataclass(eq=False)
class Refits:
    run: Run
    provenance: Provenance
    study: CheckedStudy
    verdict: Verdict

    def has_the_data(self, dataset: str) -> bool:
        then, now = self.run.manifest.datasets[dataset], self.study.manifest.datasets.get(dataset)
        if now and now.sha256 != then.sha256 and may_be_read_otherwise(self.provenance, then, now):
            self.verdict.unchecked[_READ_OTHERWISE].append(f'"{dataset}"')
            return False
        if now is None or (now.sha256, now.classes) != (then.sha256, then.classes):
            change, cause = data_change(then, now) if now else "is gone", CHANGED_DATA
        elif then.splits_sha256 != now.splits_sha256:
            change, cause = "has other splits", self._cause
        else:
            return True
        entries = self.study.spec.entries_of(dataset)
        origins = [o for e in entries for o in (e.path, e.test, e.call) if isinstance(o, str)]
        text = f'"{dataset}" {change}' + f", as read from {listed(origins)}" * bool(origins)
        self.verdict.differences[cause].append(text)
        return False

    def compare(
        self, keys: Collection[TaskKey], predictions: list[pd.DataFrame], options: Options
    ) -> None:
        """Refit these tasks. `predictions` are their stored ones: all may not fit in memory."""
        run, study, verdict = self.run, self.study, self.verdict
        found = replay(run, study, keys, options)
        tasks = found["tasks"]
        errors = tasks.set_index(TASK)["error"].to_dict()
        verdict.counts["refitted"] += len(tasks)
        # A joined run has its first study's subgroups, and an older release named them otherwise.
        is_older = any(provenance.is_migrated for provenance in run.manifest.provenance)
        has_others = run.manifest.joined or is_older
        for table in (t for t in OF_DATASETS if not (has_others and t == "subgroups")):
            pair = (getattr(run, table), found[table])
            stored, now = (rows[rows["dataset"].isin({key[0] for key in keys})] for rows in pair)
            for row, text in mismatches(table, stored, now, is_older):
                verdict.differences[EDITED].append(f"{row['dataset']}: {text}")
        # A task's first difference stands for the rest.
        for key, text in dict(reversed(list(self._differences(keys, predictions, found)))).items():
            if errors.get(key) and (reason := self._lacks(errors[key])):
                verdict.unchecked[reason].append(f"{key[1]} on {key[0]}")
            else:
                error = f" ({errors[key]})" if errors.get(key) else ""
                verdict.differences[self._cause].append(f"{place_of(*key)}: {text}{error}")

    def _differences(
        self, keys: Collection[TaskKey], predictions: list[pd.DataFrame], found: Tables
    ) -> Iterator[tuple[TaskKey, str]]:
        manifest, study = self.run.manifest, self.study
        unrepeatable = [name for name in study.learners if has_budget(study, name)]
        if study.sizes or study.perturbations:
            reason = "The candidates behind their points are not stored."
            for name in unrepeatable:
                self.verdict.uncheckable[reason].append(f"the curves of {name}")
        # On another machine a losing candidate may be unstable. The other tables hold the results.
        is_elsewhere = self.provenance.hardware != hardware() or other_versions(self.provenance)
        for table in (t for t in OF_TASKS if not (t == "candidates" and is_elsewhere)):
            now = found[table]
            stored = (
                pd.concat(predictions or [now[:0]])
                if table == "predictions"
                else getattr(self.run, table)
            )
            stored = stored.loc[[key in keys for key in keys_of(stored, manifest)]]
            if table in ("curves", "perturbed"):
                stored = stored[~stored["model"].isin(unrepeatable)]
            for row, text in mismatches(table, stored, now, self.provenance.is_migrated):
                yield keys_of(row.to_frame().T, manifest)[0], text

    def _lacks(self, error: str) -> str:
        """Say what this machine lacks for a refit that failed, if that can be told."""
        if error.startswith(("ModuleNotFoundError", "ImportError")):
            return f"A package is missing here ({error}). Install the folder's {REQUIREMENTS}."
        if any(HIDDEN.encode() in module.source for module in self.study.code.modules.values()):
            return f"Its code holds a secret, which the folder does not keep ({error})."
        return ""

    @cached_property
    def _cause(self) -> str:
        if EDITED_SOURCE in self.verdict.differences:
            return EDITED_SOURCE
        if changes := other_versions(self.provenance):
            return f"a version: {listed(changes, most=8)}"
        if self.provenance.hardware not in ("", hardware()):
            return f"the arithmetic of another machine ({self.provenance.hardware}), or {EDITED}"
        return f"{EDITED} or code, or a model that is unseeded or reads other files"
