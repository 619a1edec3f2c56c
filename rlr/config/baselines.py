"""What `baselines` names: run folders, tables of published scores, and TabArena."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlr.config import tabarena
from rlr.config.stored import inherited_values
from rlr.core.metrics import Metric
from rlr.core.spec import Spec
from rlr.data.sources.tabarena import is_offline_copy
from rlr.messages.errors import InputError
from rlr.results.published import PublishedScores, read_scores
from rlr.results.run import MANIFEST, Run
from rlr.system.bundled import bundled
from rlr.system.files import user_path


@dataclass(eq=False)
class Baselines:
    # By the names that the config gives them.
    runs: dict[str, Run] = field(default_factory=dict)
    published: list[PublishedScores] = field(default_factory=list)
    # Tables of scores, until the study's metrics are known.
    unread: list[Path] = field(default_factory=list)
    # What a study takes from the first of them that has settings, unless it says otherwise.
    settings: dict[str, Any] = field(default_factory=dict)
    has_tabarena: bool = False
    # Its offline copy, if the config names one.
    tabarena_folder: str | None = None

    def add(self, name: str, home: Path) -> None:
        path, word = home / user_path(name), name.strip().lower()
        is_run = (path / MANIFEST).exists()
        if path.is_file():
            self.unread.append(path)
        elif not is_run and (is_offline_copy(path) or word == "tabarena"):
            self.has_tabarena = True
            self.tabarena_folder = name if is_offline_copy(path) else None
            self.published.append(tabarena.scores())
            self.settings = self.settings or tabarena.SETTINGS
        elif word != "arena" and not path.exists():
            raise InputError(
                f"{path}: no such file or folder. Name a run folder, a table of scores, arena or "
                "tabarena."
            )
        else:
            is_shipped = word == "arena" and not is_run
            run = self.runs[name] = Run(bundled("configs") / "arena" if is_shipped else path)
            run.check()
            self.settings = self.settings or inherited_values(run)

    def completed(self, values: dict[str, Any]) -> dict[str, Any]:
        if self.has_tabarena:
            datasets = tabarena.with_its_datasets(values["datasets"], self.tabarena_folder)
            values["datasets"] = datasets
        return values

    def splitting_alike(self, spec: Spec) -> Spec:
        """Beside a run of an earlier release, rows are split as that release split them."""
        if not any(run.manifest.spec.cv.legacy_splits for run in self.runs.values()):
            return spec
        return spec.model_copy(update={"cv": spec.cv.model_copy(update={"legacy_splits": True})})

    def read_tables(self, metrics: Sequence[Metric]) -> None:
        while self.unread:
            self.published.append(read_scores(self.unread.pop(0), metrics))

    @property
    def models(self) -> list[str]:
        fitted = [name for run in self.runs.values() for name in run.manifest.models]
        return fitted + [name for scores in self.published for name in scores.models]
