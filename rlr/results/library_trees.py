"""The trees of the boosting libraries, each read in one way for all that checks or edits them."""

import json
import re
from typing import Any

import numpy as np


def histogram_trees(model: Any) -> list[Any]:
    """Return the trees themselves, of scikit-learn's boosting. They have no public form."""
    return [tree for of_round in getattr(model, "_predictors", ()) for tree in of_round]


def lightgbm_field(text: str, key: str, dtype: type = int) -> list[Any]:
    """Return an array for each tree in a booster's `model_to_string`."""
    lines = re.findall(f"\n{key}=(.*)", text.partition("\nend of trees")[0])
    return [np.array(line.split(), dtype) for line in lines]


def xgboost_trees(booster: Any) -> tuple[Any, list[Any]]:
    """Return a booster as JSON's values, and the trees within them."""
    stored = json.loads(booster.save_raw("json"))
    model = stored["learner"]["gradient_booster"]
    return stored, model.get("gbtree", model)["model"].get("trees", [])
