"""The whole graph: average, calibrate, cut and bound, as `rlr.core.choosing.adjustment` does."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from rlr.core.choosing.adjustment import Adjustment
from rlr.core.choosing.final import Predictor
from rlr.core.choosing.interval import Interval
from rlr.core.fitting.outputs import Member
from rlr.data.schema import Schema
from rlr.export.estimators import Outputs, by_class, member_outputs
from rlr.export.graph import Graph, Tensor, expit, hstack, interpolate, take, where
from rlr.export.table import InputTable
from rlr.workflow.model import typed_labels


def model_graph(predictor: Predictor, schema: Schema) -> onnx.ModelProto:
    """Return a graph whose outputs are named as the columns of `rlr predict` are."""
    graph = Graph()
    found = _answer(predictor, InputTable.of(graph, schema))
    if not schema.classes:
        found = {"prediction": found.pop("number"), **found}
        return graph.model({name: (values, TensorProto.DOUBLE) for name, values in found.items()})
    labels = np.asarray(typed_labels(schema.classes, schema.label_type))
    label_type = onnx.helper.np_dtype_to_tensor_dtype(labels.dtype)
    outputs = {"prediction": (take(labels, found["label"], labels.dtype), label_type)}
    for at, label in enumerate(schema.classes if "probability" in found else ()):
        outputs[f"probability_{label}"] = found["probability"].columns([at]), TensorProto.DOUBLE
    return graph.model(outputs)


def _answer(predictor: Predictor, table: InputTable) -> Outputs:
    parts = [
        member_outputs(member, table)
        if isinstance(member, Member)
        else _as_member(_answer(member.predictor, table))
        for member in predictor.members
    ]
    adjustment, weights = predictor.adjustment, [member.weight for member in predictor.members]
    found = parts[0] if len(parts) == 1 else _averaged(parts, weights, predictor.classes)
    if adjustment.calibrator is not None:
        found = _calibrated(found, adjustment, predictor.classes)
    if adjustment.threshold is not None:
        values = found["decision" if adjustment.cuts_decisions else "probability"].columns([-1])
        found["label"] = (values >= adjustment.threshold).cast()
    return found | (_ends(found["number"], adjustment.interval) if adjustment.interval else {})


def _as_member(found: Outputs) -> Outputs:
    if "number" in found:
        return {"number": found["number"]}
    return {"label": found["probability"].argmax(), "probability": found["probability"]}


def _averaged(parts: list[Outputs], weights: list[float], classes: int) -> Outputs:
    mean: dict[str, Any] = {
        name: sum(part[name] * weight for part, weight in zip(parts, weights, strict=True))
        / sum(weights)
        for name in ("number", "probability", "decision")
        if all(name in part for part in parts)
    }
    if not classes:
        return mean
    probabilities = mean.get("probability")
    ranking: Any = by_class(mean["decision"], classes) if "decision" in mean else probabilities
    if probabilities is not None:  # Among the likeliest classes, the decision values choose.
        ranking = where(probabilities.equals(probabilities.across("Max")), ranking, -np.inf)
    return mean | {"label": ranking.argmax()}


def _calibrated(found: Outputs, adjustment: Adjustment, classes: int) -> Outputs:
    """Platt's sigmoid, for each class against the rest."""
    if adjustment.calibrator.estimator.are_decisions:
        scores = found["decision"]
    else:
        scores = found["probability"].columns([1] if classes == 2 else range(classes))
    [fitted] = adjustment.calibrator.calibrated_classifiers_
    slopes, intercepts = np.array([(each.a_, each.b_) for each in fitted.calibrators]).T
    each = expit(-(scores / adjustment.unit * slopes + intercepts))
    if classes == 2:
        probabilities = hstack([1 - each, each])
    else:
        total = each.across("Sum")
        probabilities = where(total > 0, each / total, 1 / classes)
    return found | {"label": probabilities.argmax(), "probability": probabilities}


def _ends(predicted: Tensor, interval: Interval) -> Outputs:
    least = -np.inf if interval.least is None else interval.least
    return {
        name: (predicted + interpolate(predicted, [interval.centres], [side])).maximum(least)
        for name, side in {"lower": interval.below, "upper": interval.above}.items()
    }
