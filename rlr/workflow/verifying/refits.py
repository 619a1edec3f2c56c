"""One part's tasks refitted, and each difference put down to its likely cause."""

import contextlib
from dataclasses import dataclass

import pandas as pd

from rlr.config.plan import Plan
from rlr.execution.cache import Cache
from rlr.execution.workers.orders import Pool
from rlr.results.writing.describe import hardware
from rlr.results.writing.tabulate import write_datasets
from rlr.results.writing.writer import HeldTables
from rlr.wording import listed
from rlr.workflow.fitting import Options, make_pool, progress_bar
from rlr.workflow.verifying.agreement import OF_DATASETS, OF_TASKS, mismatches
from rlr.workflow.verifying.parts import Part
from rlr.workflow.verifying.replay import TASK, TaskKey, has_repeatable_curves, replay
from rlr.workflow.verifying.rescore import place_of
from rlr.workflow.verifying.verdict import EDITED, EDITED_SOURCE

_Tables = dict[str, pd.DataFrame]


@dataclass(eq=False)
class Refits:
    part: Part
    keys: set[TaskKey]
    # The stored predictions of those tasks.
    predictions: list[pd.DataFrame]

    def compare(self, plans: list[Plan], options: Options) -> None:
        if not plans:
            return
        run, verdict, code = self.part.run, self.part.verdict, plans[0].config.code
        stored = {table: getattr(run, table) for table in OF_TASKS if table != "predictions"}
        stored["predictions"] = pd.concat(
            [HeldTables(run.manifest).table("predictions"), *self.predictions]
        )
        stored = {table: self._of(self.keys, rows) for table, rows in stored.items()}
        # With no folder it holds nothing, but it lists the modules that the fits load.
        cache = Cache(None, code)
        with (
            contextlib.closing(make_pool(plans[0], options)) as pool,
            progress_bar("Refitting", len(self.keys), options) as bar,
        ):
            for plan in plans:
                self._compare_datasets(plan)
                cells = {
                    (dataset, name) for dataset in plan.study.splits for name in plan.study.learners
                }
                keys = {key for key in self.keys if key[:2] in cells}
                found = self._tables(replay(run, plan, keys, pool, cache, bar.update))
                verdict.counts["refitted"] += len(found["tasks"])
                mine = {table: self._of(keys, rows) for table, rows in stored.items()}
                for name in plan.study.learners if plan.study.sizes else ():
                    if not has_repeatable_curves(plan, name):
                        mine["curves"] = mine["curves"][mine["curves"]["model"] != name]
                        reason = "The candidates behind their points are not stored."
                        verdict.uncheckable[reason].append(f"the learning curves of {name}")
                causes: dict[str, str] = {}
                for key, text in self._differences(mine, found).items():
                    if key[1] not in causes:
                        causes[key[1]] = self._cause(plan, key, found, pool)
                    verdict.differences[causes[key[1]]].append(f"{place_of(*key)}: {text}")
        loaded = {name for modules in cache.loaded.values() for name in modules}
        unstored = sorted(n for n in loaded - code.modules.keys() if not n.startswith("rlr."))
        if unstored and self.part.evidence:
            verdict.unchecked["The refits loaded these from outside the folder."] += unstored
        if changes := self.part.version_changes:
            verdict.notes.append(f"The versions here differ: {listed(changes, most=8)}.")

    def _compare_datasets(self, plan: Plan) -> None:
        run, part = self.part.run, self.part
        names = {key[0] for key in self.keys} & plan.study.splits.keys()
        write_datasets(held := HeldTables(plan.manifest), plan.study)
        for table in OF_DATASETS:
            pair = (getattr(run, table), self._of_its_metrics(held.table(table)))
            stored, found = (rows[rows["dataset"].isin(names)] for rows in pair)
            # In a joined run these rows are the first part's, which may lack the others'.
            is_lenient = part.evidence is None or bool(run.manifest.parts)
            if table == "subgroups" and run.manifest.parts:
                continue
            for row, text in mismatches(table, stored, found, is_lenient):
                cause = self._other_versions() or EDITED
                part.verdict.differences[cause].append(f"{row['dataset']}: {text}")

    def _tables(self, held: HeldTables) -> _Tables:
        return {table: self._of_its_metrics(held.table(table)) for table in OF_TASKS}

    def _of_its_metrics(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A joined run has only the metrics that all its parts have."""
        metrics = [metric.name for metric in self.part.run.manifest.tuning_metrics]
        return rows[rows["metric"].isin(metrics)] if "metric" in rows else rows

    def _learners(self) -> dict[str, str]:
        return {name: record.learner for name, record in self.part.run.manifest.models.items()}

    def _of(self, keys: set[TaskKey], rows: pd.DataFrame) -> pd.DataFrame:
        tasks = rows[TASK].assign(model=rows["model"].replace(self._learners()))
        return rows[pd.MultiIndex.from_frame(tasks).isin(keys)] if keys else rows[:0]

    def _differences(self, stored: _Tables, found: _Tables) -> dict[TaskKey, str]:
        """Return the first difference of each task that has one."""
        differences: dict[TaskKey, str] = {}
        errors = found["tasks"].set_index(TASK)["error"]
        for table in OF_TASKS:
            for row, text in mismatches(table, stored[table], found[table], not self.part.evidence):
                dataset, model, repeat, fold = row[TASK]
                key = dataset, self._learners().get(model, model), repeat, fold
                error = errors.get(key, "") if table == "tasks" else ""
                differences.setdefault(key, f"{text} ({error})" if error else text)
        return differences

    def _cause(self, plan: Plan, key: TaskKey, found: _Tables, pool: Pool) -> str:
        part = self.part
        if part.edited_source:
            return EDITED_SOURCE
        if key[:2] in part.verdict.edited:
            return EDITED
        again = replay(part.run, plan, {key}, pool, Cache(None, plan.config.code), lambda: None)
        first = {table: self._of({key}, rows) for table, rows in found.items()}
        if self._differences(first, self._tables(again)):
            return f'code, since "{key[1]}" gives another result each time. Seed it by random_state'
        if cause := self._other_versions():
            return cause
        if part.evidence is None:
            return "code that has changed since, or edited results"
        if part.evidence.hardware != hardware():
            return (
                f"the arithmetic of another machine ({part.evidence.hardware}), or edited results"
            )
        return "edited results or code, or a file that the model reads"

    def _other_versions(self) -> str:
        changes, hint = self.part.version_changes, self.part.install_hint
        return f"a version: {listed(changes, most=8)}{f'. {hint}'.rstrip('. ')}" if changes else ""
