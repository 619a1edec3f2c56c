"""What `baselines` names: run folders, tables of published scores, and TabArena."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlr.config import tabarena
from rlr.config.stored import inherited_values
from rlr.core.metrics import Metric
from rlr.data.sources.tabarena import is_offline_copy
from rlr.messages.errors import InputError
from rlr.results.manifest import Manifest, ModelRecord
from rlr.results.published import PublishedScores, read_scores
from rlr.results.run import MANIFEST, Run
from rlr.results.writing.joinable import check_joinable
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

    def open(self, given: Any, home: Path) -> None:
        """`given` is not validated yet, since the baselines may supply what a config lacks."""
        for name in given if isinstance(given, list | tuple) else [given]:
            if isinstance(name, str):
                self._add(name, home)

    def _add(self, name: str, home: Path) -> None:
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

    def read_tables(self, metrics: Sequence[Metric]) -> None:
        self.published += [read_scores(path, metrics) for path in self.unread]

    @property
    def models(self) -> list[str]:
        fitted = [name for run in self.runs.values() for name in run.manifest.models]
        return fitted + [name for scores in self.published for name in scores.models]

    def with_published(self, models: dict[str, ModelRecord]) -> dict[str, ModelRecord]:
        for scores in self.published:
            _refuse_clash(models, records := scores.records(), scores.source)
            models = models | records
        return models

    def check_beside(self, study: Manifest) -> None:
        for name, run in self.runs.items():
            check_joinable(study, "this study", run.manifest, name)
            if not study.datasets.keys() & run.manifest.datasets.keys():
                raise InputError(
                    f'{name} has none of these datasets. Use its names, or leave out "datasets".'
                )
            own = {k: m for k, m in study.models.items() if not (m.is_published or m.is_ensemble)}
            _refuse_clash(own, run.manifest.models, name)


def _refuse_clash(ours: dict[str, ModelRecord], theirs: dict[str, ModelRecord], place: str) -> None:
    taken = {*ours, *(record.learner for record in ours.values())}
    for name, record in theirs.items():
        for clash in taken & {name, record.learner}:
            raise InputError(f'{place} has a model named "{clash}" too. Rename yours.')
