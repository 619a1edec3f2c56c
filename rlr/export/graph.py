"""Writing an ONNX graph as one writes NumPy. Every number in it is a double, positions too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_ML = "ai.onnx.ml"
# The first that match text against a pattern. onnxruntime has them from 1.17.
OPSETS, _IR_VERSION = {"": 20, _ML: 3}, 9


class NotExportableError(Exception):
    """The message says which part of a model no graph can stand for."""


class Graph:
    """Collects nodes. A node or constant that is asked for twice is made once.

    Inner names start with a space, which no column's name does.
    """

    def __init__(self) -> None:
        self._proto = onnx.GraphProto(name="rlr")
        self._made: dict[Any, Tensor] = {}

    def input(self, name: str, kind: int, description: str) -> "Tensor":
        self._proto.input.append(
            helper.make_tensor_value_info(name, kind, ["rows", 1], description)
        )
        return Tensor(self, name)

    def constant(self, values: Any, dtype: Any = np.float64) -> "Tensor":
        if isinstance(values, Tensor):
            return values
        proto = numpy_helper.from_array(np.asarray(values, dtype))
        if (key := proto.SerializeToString()) not in self._made:
            proto.name = self._new_name()
            self._proto.initializer.append(proto)
            self._made[key] = Tensor(self, proto.name)
        return self._made[key]

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        names = [self.constant(each).name for each in inputs]
        domain = _ML if operator == "LabelEncoder" else ""
        proto = helper.make_node(operator, names, [], domain=domain, **attributes)
        if (key := (operator, proto.SerializeToString())) not in self._made:
            proto.output.append(self._new_name())
            self._proto.node.append(proto)
            self._made[key] = Tensor(self, proto.output[0])
        return self._made[key]

    def include(self, model: onnx.ModelProto, x: "Tensor") -> "Tensor":
        """Run a converter's graph on x, and return its last output: numbers or probabilities."""
        inner = onnx.compose.add_prefix_graph(model.graph, f" {len(self._proto.node)}/")
        self._proto.node.append(helper.make_node("Identity", [x.name], [inner.input[0].name]))
        self._proto.node.extend(inner.node)
        self._proto.initializer.extend(inner.initializer)
        return Tensor(self, inner.output[-1].name).cast()

    def model(self, outputs: Mapping[str, tuple["Tensor", int]]) -> onnx.ModelProto:
        """Finish the graph, with outputs that are each given with their type."""
        for name, (values, kind) in outputs.items():
            self._proto.node.append(helper.make_node("Identity", [values.name], [name]))
            self._proto.output.append(helper.make_tensor_value_info(name, kind, ["rows", 1]))
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        return helper.make_model(
            self._proto, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="rlr"
        )

    def _new_name(self) -> str:
        return f" {len(self._made)}"


def _binary(operator: str, is_reflected: bool = False) -> Any:
    def method(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.node(operator, *((other, self) if is_reflected else (self, other)))

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph, with a row for each row of the table."""

    graph: Graph
    name: str

    # So that `array * tensor` is left to the tensor.
    __array_ufunc__ = None
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", is_reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", is_reflected=True)
    __matmul__, __pow__ = _binary("MatMul"), _binary("Pow")
    __gt__, __ge__, equals = _binary("Greater"), _binary("GreaterOrEqual"), _binary("Equal")
    __and__, __or__ = _binary("And"), _binary("Or")
    maximum, minimum = _binary("Max"), _binary("Min")

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def cast(self, kind: int = TensorProto.DOUBLE) -> "Tensor":
        return self.apply("Cast", to=kind)

    def columns(self, positions: Any) -> "Tensor":
        return self.apply("Gather", self.graph.constant(positions, np.int64), axis=1)

    def across(self, reduction: str) -> "Tensor":
        """Return each row's "Sum", "Mean" or "Max", as a column."""
        return self.apply(f"Reduce{reduction}", self.graph.constant([1], np.int64))

    def argmax(self) -> "Tensor":
        return self.apply("ArgMax", axis=1).cast()

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.maximum(low).minimum(high)

    def exp(self) -> "Tensor":
        return self.apply("Exp")

    def log(self) -> "Tensor":
        return self.apply("Log")

    def floor(self) -> "Tensor":
        return self.apply("Floor")

    def is_nan(self) -> "Tensor":
        return self.apply("IsNaN")

    def is_inf(self) -> "Tensor":
        return self.apply("IsInf")


def where(condition: Tensor, chosen: Any, other: Any) -> Tensor:
    return condition.apply("Where", chosen, other)


def hstack(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=1)


def take(table: Any, positions: Tensor, dtype: Any = np.float64) -> Tensor:
    """Return the flattened table's entries at the positions."""
    entries = positions.graph.constant(np.ravel(table), dtype)
    return entries.apply("Gather", positions.cast(TensorProto.INT64))


def unless(is_faulty: Tensor, message: str, values: Tensor) -> Tensor:
    """Return the values, or fail the run with the message if any is faulty.

    ONNX has no assertion. So this reads past the end of a table, in a node whose name is the
    message, which the runtime's error quotes.
    """
    zero = values.graph.constant([0.0])
    return values + zero.apply("Gather", is_faulty.cast(TensorProto.INT64), name=message)


def expit(x: Tensor) -> Tensor:
    return 1 / (1 + (-x).exp())


def softmax(x: Tensor) -> Tensor:
    return x.apply("Softmax", axis=1)


def squared_distances(x: Tensor, centres: Any) -> Tensor:
    """Return r², rows × centres, by one matrix product."""
    # Centring keeps the rounding error in |x|² small.
    middle = np.median(centres, axis=0)
    x, centres = x - middle, np.asarray(centres, np.float64) - middle
    return ((x * x).across("Sum") + (centres**2).sum(axis=1) - x @ (2 * centres.T)).maximum(0)


def padded(rows: Sequence[Any], width: int, filler: float) -> Any:
    """Return a matrix of these rows, which may be shorter than it is wide."""
    return np.array([np.append(row, np.full(width - len(row), filler)) for row in rows])


def count_below(edges: Sequence[Any], x: Tensor) -> Tensor:
    """Return `np.searchsorted(edges[j], x[:, j])` for every column j, and 0 for NaN."""
    steps = 2 ** np.arange(max(1, *map(len, edges)).bit_length())
    width = 2 * steps[-1]
    table, starts = padded(edges, width, np.inf), width * np.arange(len(edges))
    count = x.graph.constant(0)
    for step in steps[::-1]:
        count = count + step * (x > take(table, count + (starts + step - 1))).cast()
    return count


def interpolate(x: Tensor, nodes: Sequence[Any], values: Sequence[Any]) -> Tensor:
    """Return `np.interp(x[:, j], nodes[j], values[j])` for every column j."""
    width = max(map(len, nodes))
    slopes = [np.diff(y) / np.diff(at) for at, y in zip(nodes, values, strict=True)]
    x = x.clip([at[0] for at in nodes], [at[-1] for at in nodes])
    # With the edges just under the nodes, a value on a node gets exactly that node's value.
    edges = [np.nextafter(np.asarray(at[1:], np.float64), -np.inf) for at in nodes]
    piece = count_below(edges, x) + width * np.arange(len(nodes))
    start, height, slope = (take(padded(each, width, 0), piece) for each in (nodes, values, slopes))
    return slope * (x - start) + height
