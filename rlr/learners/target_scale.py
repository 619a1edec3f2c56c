"""A regressor's target, standardised so that its unit and offset change nothing.

The tree libraries hold the target in float32 and compare gains with fixed tolerances. Left to
themselves, they learn nothing from a target as large as a timestamp or as small as 1e-6.

Under a log link the target is divided by its mean. With a parameter in its own units, such as a
least gain, it is only centred. Under any other loss that is not squared, absolute or quantile, it
is left as it is.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlr.models.monotone import LOSS_PARAMETERS

_LOSS_PARAMETERS = (*LOSS_PARAMETERS, "metric", "eval_metric")
# Squared, absolute and quantile losses, as the libraries spell them. Any other, such as Poisson's
# or Huber's, goes by the target's own zero or unit.
_UNIT_FREE_LOSS = re.compile(
    r"(reg:|regression_|mean_|root_mean_)?(squared|absolute|quantile)_?(error)?(:.*)?"
    r"|regression(_l[12])?|l[12](_root)?|r?mse|mae|friedman_mse",
    re.IGNORECASE,
)
# Parameters whose meaning would change if the target were shifted, and if it were rescaled.
_NEED_THE_ZERO = ("base_score", "reg_sqrt", "scoring")
_NEED_THE_UNIT = (
    *("gamma", "min_split_gain", "max_delta_step", "min_impurity_decrease", "ccp_alpha"),
    *("tol", "early_stopping_min_delta"),
)


class TargetScale:
    """A mixin. The defaults leave the target as it is, as a classifier needs."""

    centre_: float = 0.0
    spread_: float = 1.0

    def _learn_scale(self, y: Any, params: Mapping[str, Any], has_log_link: bool = False) -> None:
        """`params` are those that the user set. One in the target's units keeps its meaning."""
        given = {name: value for name, value in params.items() if value is not None}
        losses = [loss for name in _LOSS_PARAMETERS for loss in np.ravel(given.get(name, []))]
        is_unit_free = all(_UNIT_FREE_LOSS.fullmatch(str(loss)) for loss in losses)
        self.centre_, self.spread_ = 0.0, 1.0
        if has_log_link and not given.keys() & {*_NEED_THE_ZERO, *_NEED_THE_UNIT}:
            # Some libraries start from a prediction of 1, and diverge if the mean is far from that.
            self.spread_ = float(np.mean(y)) or 1.0
        elif is_unit_free and not given.keys() & _NEED_THE_ZERO:
            # Halfway between two values at the median: subtracting that adds no rounding error,
            # and a saved model then holds no row's target.
            values = np.unique(y)
            at = np.searchsorted(values, np.quantile(y, 0.5, method="lower"))
            self.centre_ = float(values[max(at - 1, 0) :][:2].mean())
            if not given.keys() & _NEED_THE_UNIT:
                self.spread_ = float(np.std(np.asarray(y) - self.centre_)) or 1.0

    def _scaled(self, y: Any) -> Any:
        if (self.centre_, self.spread_) == (0, 1):
            return y
        # Rounded to float32, any unit gives the same numbers, so that tied splits stay tied.
        return ((np.asarray(y) - self.centre_) / self.spread_).astype(np.float32).astype(float)

    def _unscaled(self, predicted: Any) -> np.ndarray:
        return self.centre_ + self.spread_ * np.asarray(predicted, dtype=float)
