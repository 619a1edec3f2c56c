"""What a model declares of itself, so that the harness can refuse a study before it fits."""

import inspect
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Capabilities:
    """An estimator's class attribute `capabilities`. The defaults suit a model that is unknown.

    `weights` and `stops_early` are declared as scikit-learn has it, by the arguments that `fit`
    names: `sample_weight` and `validation`. A model that splits its own rows names `groups` and
    `time`, or `calibration_folds`, and is then given the dataset's.

    `offers_held_out` is declared by a method `held_out_predictions()`. Right after `fit`, it gives
    what the model would predict for each training row had it been left out, with its group, or
    with all rows from its time on. A regressor gives what `predict` does, and a classifier what
    its `labels_from` does. A row may have NaN, but never because of its target.
    """

    weights: bool = False
    stops_early: bool = False
    # Whether it takes columns of categories and missing values as they are.
    categories: bool = False
    # The losses with a log link that its parameter `loss` takes.
    losses: tuple[str, ...] = ()
    # Whether it takes the constraint `monotone`, and the losses under which that would not hold.
    monotone: bool = False
    losses_without_monotone: tuple[str, ...] = ()
    # Whether a fitted model keeps training rows, or enough to rebuild them. None if not known.
    holds_rows: bool | None = None
    # A parameter that, if it is a whole number, gives a form of the model that keeps no rows.
    compact_with: str | None = None
    most_rows: int | None = None
    # The parameter that makes `fit` split its rows at random: "early_stopping" or "probability".
    splits_rows_for: str | None = None
    # Whether `predict_grid` fits many candidates in one call.
    solves_grids: bool = False
    # "predict_proba", or a "decision_function" of logits, if the other outputs follow from it.
    labels_from: str | None = None
    offers_held_out: bool = False
    # Whether `rlr export` has a graph for it. It has none for a user's class.
    exports: bool = False


# scikit-learn's classes that are aliases, and cannot declare for themselves.
_OF_SCIKIT_LEARN = {
    "SVC": Capabilities(holds_rows=True, splits_rows_for="probability"),
    "MLPClassifier": Capabilities(holds_rows=False, splits_rows_for="early_stopping", exports=True),
    "SGDClassifier": Capabilities(holds_rows=False, splits_rows_for="early_stopping", exports=True),
    "HistGradientBoostingClassifier": Capabilities(
        categories=True,
        monotone=True,
        holds_rows=False,
        splits_rows_for="early_stopping",
        exports=True,
    ),
}


def capabilities_of(model: Any) -> Capabilities:
    """Return what an estimator, or its class, declares."""
    kind = model if inspect.isclass(model) else type(model)
    package = kind.__module__.partition(".")[0]
    declared = getattr(kind, "capabilities", None)
    offers_held_out = hasattr(kind, "held_out_predictions")
    if package == "sklearn":
        declared = _OF_SCIKIT_LEARN.get(kind.__name__)
    if not isinstance(declared, Capabilities):
        declared = Capabilities()
    elif package not in ("rlr", "sklearn") and "capabilities" not in vars(kind):
        # A user's subclass may keep more than its base does, and may have changed any method.
        declared = replace(
            declared,
            holds_rows=declared.holds_rows or None,
            compact_with=None,
            solves_grids=False,
            labels_from=None,
        )
        offers_held_out = "held_out_predictions" in vars(kind)
    arguments = inspect.signature(model.fit).parameters if hasattr(model, "fit") else ()
    return replace(
        declared,
        weights="sample_weight" in arguments,
        stops_early="validation" in arguments,
        offers_held_out=offers_held_out,
        exports=declared.exports and package in ("rlr", "sklearn"),
    )
