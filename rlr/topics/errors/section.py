"""The section on errors, whose content depends on whether the target has classes."""

from collections.abc import Iterator
from types import ModuleType

from rlr.render.document import Block, Paragraph
from rlr.stats.held_out import HeldOut
from rlr.topics.errors import classification, residuals
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables


class Errors(Diagnostic):
    title = "What a model gets wrong"

    def _content(self, dataset: str) -> ModuleType:
        has_classes = self.manifest.datasets[dataset].target_type.has_classes
        return classification if has_classes else residuals

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        return self._content(dataset).model_tables(held_out, self.findings.rules.alpha)

    def dataset_headline(self, view: DatasetView) -> str:
        return self._content(view.dataset).sentences(view)[0]

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        content = self._content(view.dataset)
        note = "Shares and means go by the rows' weights." * view.record.weighted
        yield Paragraph(" ".join(filter(None, [*content.sentences(view), note])))
        yield from content.blocks(view)

    def methods(self) -> Iterator[str]:
        if "errors" in self.findings.tables:
            yield (
                "Error rates are over all held-out predictions together. Their intervals are "
                "Wilson's, widened for any groups, periods and weights."
            )
        if "calibration" in self.findings.tables:
            yield (
                "The calibration slope and intercept come from logistic regressions on the "
                "predicted log odds (as an offset, for the intercept), with sandwich intervals. "
                "Decision curves follow Vickers and Elkin (2006)."
            )
