"""Whether a model's probabilities can be read as risks."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.results.manifest import DatasetRecord
from rlr.stats.calibration import net_benefits
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import share_interval
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables
from rlr.topics.shared.predictions import Summary
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity

# Departures from perfect calibration that are too small to act on.
_SLOPES, _INTERCEPT = (0.8, 1.25), 0.2
# Probabilities that span less than this hardly vary.
_NARROW = 0.2


class Calibration(Diagnostic):
    """It has no section: its curves and its sentence stand among the errors."""

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        if (probabilities := held_out.prediction.probabilities) is None:
            return
        for position, label in held_out.one_vs_rest:
            p, key, alpha = probabilities[:, position], {"class": label}, self.findings.rules.alpha
            bins = [
                key | row | share_interval(rows.y == position, True, rows, alpha).named("observed")
                for rows, row in held_out.bins(p)
            ]
            yield "calibration", pd.DataFrame(bins)
            benefits = net_benefits(held_out, held_out.y == position, p)
            yield "decision_curve", pd.DataFrame(key | benefits)

    def caveats(self) -> Iterator[Caveat]:
        bands: dict[str, dict[str, Array]] = {}
        for dataset, summaries in self.findings.summaries.items():
            for model, summary in summaries.items():
                if (band := _narrow_band(summary, self.manifest.datasets[dataset])) is not None:
                    bands.setdefault(model, {})[dataset] = band
        leader = self.findings.board.comparison.ranks.index[:1]
        for model, by_dataset in bands.items():
            ends = 100 * np.concatenate(list(by_dataset.values()))
            low, high = math.floor(ends.min()) / 100, math.ceil(ends.max()) / 100
            yield Caveat(
                Gravity.MISLEADING if model in leader else Gravity.WEAK,
                f"{model}'s probabilities on {listed(by_dataset, MOST_NAMED)} all lie between "
                f"{low:.2f} and {high:.2f}, so they cannot be read as risks.",
            )

    def methods(self) -> Iterator[str]:
        if "calibration" in self.findings.tables:
            yield (
                "The calibration slope and intercept come from logistic regressions on the "
                "predicted log odds (as an offset, for the intercept), with sandwich intervals. "
                "Decision curves follow Vickers and Elkin (2006)."
            )


def _narrow_band(summary: Summary, record: DatasetRecord) -> Array | None:
    """Return the probabilities' ends if they hardly vary, at odds with the classes or the AUC."""
    if summary.probabilities is None:
        return None
    low, mean, high = summary.probabilities
    shares = np.array(list(record.classes.values())) / sum(record.classes.values())
    is_off = (abs(mean - shares[record.target_type.has_positive_class :]) > 0.1).any()
    # A rare class rightly gets small probabilities, so these are judged by their ratio.
    is_timid = bool(summary.roc and summary.roc.auc > 0.75) and (high < 2 * low).all()
    return np.append(low, high) if (high - low).max() < _NARROW and (is_off or is_timid) else None


def about_risks(view: DatasetView, row: pd.Series) -> str:
    """Name the faults in the leader's `row` of errors that are both large and beyond chance."""
    if view.leader_rows("calibration").empty:
        return 'It gives no probabilities; the model\'s option "calibrate" adds them.'
    faults = {
        "too high": row["intercept"] < -_INTERCEPT and row["intercept_high"] < 0,
        "too low": row["intercept"] > _INTERCEPT and row["intercept_low"] > 0,
        "too extreme": row["slope"] < _SLOPES[0] and row["slope_high"] < 1,
        "too cautious": row["slope"] > _SLOPES[1] and row["slope_low"] > 1,
    }
    if not (found := [fault for fault, holds in faults.items() if holds]):
        return ""
    is_calibrated = view.findings.models[view.leader].calibrate
    remedy = "" if is_calibrated else '; the model\'s option "calibrate" may mend that'
    return f"Read as risks, its probabilities are {listed(found)}{remedy}."
