"""Each model's difference from the control, with an interval."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, Bold, ModelName, TableBlock
from rlr.render.numbers import MISSING, PERCENT, digits, level, title
from rlr.stats.comparison import Comparison
from rlr.stats.ranks import TIE
from rlr.stats.within import corrected_t
from rlr.topics.scores.intervals import interval_kind
from rlr.topics.shared.topic import Caveat, Gravity, Tables, Topic, unless_empty

_DIFFERENCE = ["difference", "difference_low", "difference_high"]


class Ablation(Topic):
    title = "Against the control"

    def tables(self) -> Tables:
        rows = [
            (name, *row)
            for name, comparison in self.findings.comparisons.items()
            if comparison.rules.control
            for row in _from_control(comparison, self.findings.differences[name])
        ]
        columns = ["metric", "model", "datasets", *_DIFFERENCE, "p_holm"]
        return unless_empty(ablation=pd.DataFrame(rows, columns=columns))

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
        if (control := self.findings.rules.control) and self._unchanged:
            yield Caveat(
                Gravity.MISLEADING,
                f"{listed(self._unchanged)} scored exactly as the control, {control}, in every "
                "fold. Check that the setting which should differ has any effect.",
            )

    def blocks(self) -> Iterator[Block]:
        findings, rules = self.findings, self.findings.rules
        if (found := findings.tables.get("ablation")) is None:
            return
        models = [model for model in findings.models if model in set(found["model"])]
        columns, kinds = {}, {}
        for name, rows in found.groupby("metric", sort=False):
            metric, scores = findings.metrics[name], findings.scores[name]
            heading, show = title(metric, " (points)"), digits(metric, scores)
            if len(scores) == 1:
                kinds[interval_kind(rules, scores.index)] = True
            else:
                kinds[f"{level(rules.alpha)} t interval for the mean over the datasets"] = True
                if metric.in_target_units:
                    heading, show = f"{heading} (% of the larger)", PERCENT
            cells = {}
            for row in rows.itertuples():
                value, low, high = (show(getattr(row, key), signed=True) for key in _DIFFERENCE)
                text = value if low == MISSING else f"{value} ({low} to {high})"
                cells[row.model] = Bold(text) if row.p_holm <= rules.alpha else text
            cells |= dict.fromkeys(self._unchanged, "equals the control")
            columns[f"{heading}{', lower is better' * metric.lower_is_better}"] = cells
        counts = found["metric"].map(lambda name: len(rules.pooled(findings.scores[name])))
        yield TableBlock(
            "ablation",
            f"Each model's score minus that of {rules.control}, with its {' or its '.join(kinds)}. "
            "Each interval stands alone. Bold is significant after Holm's correction"
            + (", by Wilcoxon's test across datasets." if (counts > 1).any() else ".")
            + " A model is compared on the datasets where both have a score."
            * bool((found["datasets"] < counts).any()),
            ["Model", *columns],
            [[ModelName(m), *(c.get(m, MISSING) for c in columns.values())] for m in models],
        )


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
