"""Parameters that name classes, from the user's labels to the positions that a model is given."""

from collections.abc import Sequence
from typing import Any

from rlr.core.fitting.estimators import is_estimator, parameters
from rlr.data.columns.categories import same_value
from rlr.messages.wording import quoted

# The parameters whose value may be a dict by class.
_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")


def with_positions(estimator: Any, classes: Sequence[str]) -> Any:
    """Set each such parameter, of the estimator and its parts, by the classes' positions."""
    has_params = is_estimator(estimator)
    given = parameters(estimator) if has_params else getattr(estimator, "__dict__", {})
    for name, value in list(given.items()):
        if (changed := by_position(name, value, classes)) is value:
            continue
        if has_params:
            estimator.set_params(**{name: changed})
        else:
            setattr(estimator, name, changed)
    return estimator


def by_position(name: str, value: Any, classes: Sequence[str]) -> Any:
    """Return a parameter's value with positions for labels, or the very value if it names none.

    Keys are labels if all of them are, and else positions. Lists and dicts are looked into, since
    a search's grid may hold such a parameter.
    """
    if isinstance(value, list):
        items = [by_position(name, item, classes) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not isinstance(value, dict):
        return value
    if not name.endswith(_BY_CLASS):
        inner = {key: by_position(str(key), item, classes) for key, item in value.items()}
        return value if all(inner[key] is value[key] for key in value) else inner
    # Exact spellings come first, since two labels may differ in case alone.
    for names, spelt in ((classes, str), (classes, str.casefold), (range(len(classes)), str)):
        positions = {spelt(same_value(str(label))): at for at, label in enumerate(names)}
        keys = [spelt(same_value(str(key))) for key in value]
        if positions.keys() >= set(keys):
            return {positions[key]: item for key, item in zip(keys, value.values(), strict=True)}
    raise ValueError(
        f"{name} names {quoted(list(map(str, value)))}, but the labels are {quoted(classes)}."
    )
