"""Each model's difference from the control, with an interval."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, Bold
from rlr.render.numbers import PERCENT, digits, level, title
from rlr.render.tables import model_table, with_interval
from rlr.stats.comparison import Comparison
from rlr.stats.ranks import TIE
from rlr.stats.within import corrected_t
from rlr.topics.scores.intervals import interval_kind
from rlr.topics.shared.topic import Caveat, Gravity, Tables, Topic

_DIFFERENCE = ["difference", "difference_low", "difference_high"]


class Ablation(Topic):
    title, table_name = "Against the control", "ablation"

    def tables(self) -> Tables:
        rows = [
            (name, *row)
            for name, comparison in self.findings.comparisons.items()
            if comparison.rules.control
            for row in _from_control(comparison, self.findings.differences[name])
        ]
        columns = ["metric", "model", "datasets", *_DIFFERENCE, "p_holm"]
        return {"ablation": pd.DataFrame(rows, columns=columns)}

    @cached_property
    def _unchanged(self) -> list[str]:
        """The models that score as the control does in every fold, by every metric."""
        folds, control = self.run.folds.dropna(subset="value"), self.findings.rules.control
        keys = ["dataset", "repeat", "fold", "metric"]
        pairs = folds.merge(folds.loc[folds["model"] == control, [*keys, "value"]], on=keys)
        pairs["is_equal"] = np.isclose(pairs["value_x"], pairs["value_y"], rtol=TIE, atol=0)
        is_equal = pairs[pairs["model"] != control].groupby("model", sort=False)["is_equal"].all()
        return list(is_equal.index[is_equal])

    def caveats(self) -> Iterator[Caveat]:
        if self._unchanged:
            control = self.findings.rules.control
            yield Caveat(
                Gravity.MISLEADING,
                f"{listed(self._unchanged)} scored exactly as the control, {control}, in every "
                "fold. Check that the setting which should differ has any effect.",
            )

    def blocks(self) -> Iterator[Block]:
        findings, rules = self.findings, self.findings.rules
        cells, kinds = {}, {}
        for row in self.table.itertuples():
            metric, scores = findings.metrics[row.metric], findings.scores[row.metric]
            heading, show = title(metric, " (points)"), digits(metric, scores)
            if len(scores) == 1:
                kinds[interval_kind(rules, scores.index)] = True
            else:
                kinds[f"{level(rules.alpha)} t interval over the datasets that both have"] = True
                if metric.in_target_units:
                    heading, show = f"{heading} (% of the larger)", PERCENT
            ends = (getattr(row, key) for key in _DIFFERENCE)
            text = with_interval(partial(show, signed=True), *ends)
            text = "equals the control" if row.model in self._unchanged else text
            heading += ", lower is better" * metric.lower_is_better
            cells[heading, row.model] = Bold(text) if row.p_holm <= rules.alpha else text
        caption = (
            f"Each model's score minus that of {rules.control}, with its {' or its '.join(kinds)}. "
            "Bold is significant after Holm's correction for making several comparisons. The "
            "intervals have no such correction, so one may exclude 0 and not be bold."
            + " Across datasets, significance is by Wilcoxon's test."
            * bool(self.table["datasets"].max() > 1)
        )
        yield model_table("ablation", caption, "Metric", cells, models_as_rows=True)


def _from_control(
    comparison: Comparison, differences: pd.DataFrame
) -> Iterator[tuple[object, ...]]:
    """Turn the tests round: they take each model from the control."""
    if len(comparison.scores) == 1:
        for row in differences.itertuples():
            yield row.second, 1, -row.mean, -row.high, -row.low, row.p_holm
    for pair in comparison.pairs:
        # Datasets share no rows, so nothing is added to the variance.
        found = corrected_t(-comparison.metric.sign * pair.gains, 0, comparison.rules.alpha)
        yield pair.second, len(pair.gains), *found[:3], pair.p_holm
