"""The scores that were taken from a publication: what they rest on, and ours in the same form."""

from collections.abc import Iterator

from rlr.messages.wording import counted
from rlr.results.manifest import Manifest, ModelRecord
from rlr.results.schema import IMPUTED
from rlr.topics.shared.topic import Caveat, Gravity, Tables, Topic


class PublishedBaselines(Topic):
    table_name = "own_scores"

    def tables(self) -> Tables:
        if not (sources := by_source(self.manifest)):
            return {}
        folds, keys = self.run.folds, ["dataset", "model", "repeat", "fold"]
        folds = folds[~folds["model"].isin([name for own in sources.values() for name in own])]
        scores = folds.pivot(index=keys, columns="metric", values="value")
        scores = scores.reindex(folds.set_index(keys).index.unique())
        return {"own_scores": scores.rename_axis(columns=None).reset_index()}

    def caveats(self) -> Iterator[Caveat]:
        datasets = self.manifest.datasets.values()
        for source, records in by_source(self.manifest).items():
            text = (
                f"The scores of {counted(len(records), 'model')} are as published in {source}, "
                f"{self._subset(records)}. {next(iter(records.values())).params['note']}"
            )
            yield Caveat(Gravity.PARTIAL, text.strip())
            if not all(record.source.startswith("OpenML task") for record in datasets):
                text = f"Nothing here proves that {source} had the very same rows and splits."
                yield Caveat(Gravity.PARTIAL, text)
            rows = self.run.folds[self.run.folds["model"].isin(records)]
            if len(imputed := rows[rows["reason"] == IMPUTED]):
                yield Caveat(
                    Gravity.MINOR,
                    f"{source} filled in {counted(len(imputed), 'score')} of "
                    f"{counted(imputed['model'].nunique(), 'model')} that could not run. They are "
                    "ranked like the rest.",
                )
        if (self.findings.split_counts == 1).all():
            yield Caveat(Gravity.PARTIAL, "Each dataset has one split, so near places may be luck.")

    def methods(self) -> Iterator[str]:
        for source, records in by_source(self.manifest).items():
            yield (
                f"We took the scores of {counted(len(records), 'further model')} from {source}, "
                f"{self._subset(records)}."
            )

    def _subset(self, records: dict[str, ModelRecord]) -> str:
        whole = next(iter(records.values())).params["datasets"]
        return f"on {len(self.manifest.datasets)} of its {counted(whole, 'dataset')}"


def by_source(manifest: Manifest) -> dict[str, dict[str, ModelRecord]]:
    found: dict[str, dict[str, ModelRecord]] = {}
    for name, record in manifest.models.items():
        if record.is_published:
            found.setdefault(record.model, {})[name] = record
    return found
