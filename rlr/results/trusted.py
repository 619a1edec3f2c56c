"""The classes that a saved model may hold without `--trust`, since loading them runs no code."""

import importlib
from typing import Any

from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.tags import tag_of

ADD_TRUST = "If you trust whoever made the file, add --trust (from Python, trust=True)."
# Beside those that skops trusts: classes that hold only data, and import nothing that is named.
_OTHERS = (
    "sklearn._loss.",
    "sklearn.calibration.",
    "sklearn.compose._column_transformer.",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.neighbors._ball_tree.",
    "sklearn.neighbors._kd_tree.",
    "sklearn.neural_network._stochastic_optimizers.",
    "sklearn.tree._tree.",
    "sklearn.linear_model._sgd_fast.",
    "sklearn.utils._bunch.Bunch",
    *("lightgbm.basic.Booster", "lightgbm.sklearn.", "xgboost.core.Booster", "xgboost.sklearn."),
    *("catboost.core.CatBoostClassifier", "catboost.core.CatBoostRegressor"),
    *("interpret.glassbox._ebm.", "numpy.dtype", "collections.OrderedDict"),
)


def load_skops(content: bytes, trust: bool) -> Any:
    import skops.io

    named = skops.io.get_untrusted_types(data=content)
    if not trust and (foreign := [name for name in named if not _is_known_class(name)]):
        raise InputError(f"it holds {listed(foreign, most=4)}, which could run code. {ADD_TRUST}")
    return skops.io.loads(content, trusted=named)


def _is_known_class(name: str) -> bool:
    """A module's own classes only: not its functions, nor what it imports from elsewhere."""
    # The one function that an alias holds.
    if tag_of(name) or name == "sklearn.metrics.pairwise.rbf_kernel":
        return True
    if not name.startswith(_OTHERS):
        return False
    module, _, attribute = name.rpartition(".")
    found = getattr(importlib.import_module(module), attribute, None)
    # One that this version lacks fails to load, with the remedy for that.
    return found is None or (isinstance(found, type) and found.__module__ == module)
