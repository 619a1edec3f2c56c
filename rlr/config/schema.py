"""Moved to rlr.core.spec."""

from rlr.core.spec import CrossValidation, MetricSpec, ModelSpec  # noqa: F401
from rlr.core.spec import Spec as Settings  # noqa: F401
