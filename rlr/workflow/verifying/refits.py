"""One part's tasks refitted, and each difference put down to its likely cause."""

import contextlib
from dataclasses import dataclass

import pandas as pd

from rlr.config.plan import Plan
from rlr.execution.cache import Cache
from rlr.execution.workers.orders import Pool
from rlr.messages.wording import listed
from rlr.results.writing.describe import hardware
from rlr.results.writing.tabulate import write_datasets
from rlr.results.writing.writer import HeldTables
from rlr.workflow.fitting import Options, make_pool, progress_bar
from rlr.workflow.verifying.agreement import OF_DATASETS, OF_TASKS, mismatches
from rlr.workflow.verifying.parts import Cell, Part
from rlr.workflow.verifying.replay import TASK, TaskKey, has_repeatable_curves, keys_of, replay
from rlr.workflow.verifying.rescore import place_of
from rlr.workflow.verifying.verdict import CHANGED_DATA, EDITED, EDITED_SOURCE

_Tables = dict[str, pd.DataFrame]
_IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError")


@dataclass(eq=False)
class Refits:
    part: Part
    keys: set[TaskKey]
    # The stored predictions of those tasks.
    predictions: list[pd.DataFrame]

    def __post_init__(self) -> None:
        self._run, self._verdict = self.part.run, self.part.verdict

    def compare(self, plans: dict[Cell, Plan], options: Options) -> None:
        if not plans:
            return
        first = next(iter(plans.values()))
        # With no folder it holds nothing, but it lists the modules that the fits load.
        cache = Cache(None, first.config.code)
        with (
            contextlib.closing(make_pool(first, options)) as pool,
            progress_bar("Refitting", len(self.keys), options) as bar,
        ):
            for plan in dict.fromkeys(plans.values()):
                keys = {key for key in self.keys if plans[key[:2]] is plan}
                self._compare_datasets(plan, {key[0] for key in keys})
                found = self._tables(replay(self._run, plan, keys, pool, cache, bar.update))
                self._verdict.counts["refitted"] += len(found["tasks"])
                causes: dict[tuple[str, bool], str] = {}
                for key, text in self._differences(self._stored(plan, keys), found).items():
                    # Finding a cause may take another fit, so it is done once for each learner.
                    if (alike := (key[1], key[:2] in self._verdict.edited)) not in causes:
                        causes[alike] = self._cause(plan, key, found, pool)
                    self._verdict.differences[causes[alike]].append(f"{place_of(*key)}: {text}")
        loaded = {name for modules in cache.loaded.values() for name in modules}
        unstored = (
            name for name in loaded - first.config.code.modules.keys() if self.part.evidence
        )
        for name in sorted(name for name in unstored if not name.startswith("rlr.")):
            self._verdict.notes.append(
                f"The module {name} is not in the folder, and was used as it is here."
            )
        if changes := self.part.version_changes:
            self._verdict.notes.append(f"The versions here differ: {listed(changes, most=8)}.")

    def _compare_datasets(self, plan: Plan, names: set[str]) -> None:
        write_datasets(held := HeldTables(plan.manifest), plan.study)
        # In a joined run these rows are the first part's, whose subgroups may be others.
        is_joined = bool(self._run.manifest.parts)
        for table in (table for table in OF_DATASETS if not (is_joined and table == "subgroups")):
            pair = (getattr(self._run, table), self._of_its_metrics(held.table(table)))
            stored, found = (rows[rows["dataset"].isin(names)] for rows in pair)
            for row, text in mismatches(table, stored, found, is_joined or not self.part.evidence):
                cause = f"{CHANGED_DATA}, or {EDITED}" if table == "subgroups" else EDITED
                self._verdict.differences[cause].append(f"{row['dataset']}: {text}")

    def _stored(self, plan: Plan, keys: set[TaskKey]) -> _Tables:
        tables = {name: getattr(self._run, name) for name in OF_TASKS if name != "predictions"}
        no_rows = HeldTables(self._run.manifest).table("predictions")
        tables["predictions"] = pd.concat(self.predictions or [no_rows])
        for name in plan.study.learners if plan.study.sizes else ():
            if not has_repeatable_curves(plan, name):
                tables["curves"] = tables["curves"][tables["curves"]["model"] != name]
                reason = "The candidates behind their points are not stored."
                self._verdict.uncheckable[reason].append(f"the learning curves of {name}")
        return self._of(keys, tables)

    def _tables(self, held: HeldTables) -> _Tables:
        return {table: self._of_its_metrics(held.table(table)) for table in OF_TASKS}

    def _of_its_metrics(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A joined run has only the metrics that all its parts have."""
        metrics = [metric.name for metric in self._run.manifest.tuning_metrics]
        return rows[rows["metric"].isin(metrics)] if "metric" in rows else rows

    def _of(self, keys: set[TaskKey], tables: _Tables) -> _Tables:
        return {
            name: rows.loc[[key in keys for key in keys_of(rows, self._run.manifest)]]
            for name, rows in tables.items()
        }

    def _differences(self, stored: _Tables, found: _Tables) -> dict[TaskKey, str]:
        """Return the first difference of each task that has one."""
        differences: dict[TaskKey, str] = {}
        evidence = self.part.evidence
        is_elsewhere = not evidence or evidence.hardware != hardware() or self.part.version_changes
        for table in OF_TASKS:
            for row, text in mismatches(table, stored[table], found[table], not evidence):
                [key] = keys_of(row.to_frame().T, self._run.manifest)
                if table == "candidates" and is_elsewhere and "_score is " in text:
                    # A losing setting may be unstable. The earlier tables hold the results.
                    self._verdict.unstable += [f"{key[1]} on {key[0]}"] * (key not in differences)
                    continue
                error = found["tasks"].set_index(TASK)["error"].get(key) if table == "tasks" else ""
                differences.setdefault(key, f"{text} ({error})" if error else text)
        return differences

    def _cause(self, plan: Plan, key: TaskKey, found: _Tables, pool: Pool) -> str:
        evidence = self.part.evidence
        if self.part.edited_source:
            return EDITED_SOURCE
        if key[:2] in self._verdict.edited:
            return EDITED
        if found["tasks"].set_index(TASK)["error"][key].startswith(_IMPORT_ERRORS):
            return f"a package that is missing here. {self.part.install_hint}".rstrip(". ")
        again = replay(self._run, plan, {key}, pool, Cache(None, plan.config.code), lambda: None)
        if self._differences(self._of({key}, found), self._tables(again)):
            return f'code, since "{key[1]}" gives another result each time. Seed it by random_state'
        if cause := self.part.other_versions:
            return cause
        if evidence is None:
            return "code that has changed since, or edited results"
        if evidence.hardware != hardware():
            return f"the arithmetic of another machine ({evidence.hardware}), or edited results"
        return "edited results or code, or a file that the model reads"
