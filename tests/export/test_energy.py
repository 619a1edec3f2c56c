"""Each part that a fitted Energy RLR can have, whether or not a small table would give it."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto

from rlr.export.energy import average
from rlr.export.graph import Graph, hstack
from rlr.models.energy.functions import (
    Cell,
    Curve,
    Kernel,
    Lookup,
    Nodes,
    Process,
    Surface,
    row_keys,
)
from rlr.models.energy.model import (
    Average,
    Combinations,
    LabelNoise,
    Repeats,
    Sinh,
    SoftLog,
    Summand,
)


@pytest.mark.parametrize(
    ("link", "classes"), [("identity", 1), ("log", 1), ("logit", 2), ("logit", 3)]
)
def test_the_graph_follows_a_model_with_every_kind_of_part(link, classes):
    rng, width = np.random.default_rng(0), 3 if classes == 3 else 1
    draw = rng.standard_normal
    values = np.column_stack([draw((300, 2)).round(1), rng.integers(0, 3, 300), np.ones(300)])
    values[rng.random(values.shape) < 0.1] = np.nan
    values[::11, 2] = np.inf
    numbers = Nodes(np.array([-1.5, -0.3, 0, 0.2, 1.7]), False)
    grids = [numbers, numbers, Nodes(np.arange(3.0), True), Nodes(np.ones(1), False)]
    more = Combinations([Curve(0, draw((7, 1))), Curve(2, draw((5, 2)))], draw((3, 1)), [numbers])
    bare = Average(grids, [], surrogates={0: (1, 0.1, 0.9)})
    positions = more.appended(bare.positions(values))
    coordinates = [Curve(1, draw((7, 1))), Curve(2, draw((5, 2))), Curve(4, draw((7, 1)))]
    places = np.array([0, 0.4, 1, 1.5, 2, 3, 4]), np.array([0.0, 1, 1, 2, 3])
    pairs = np.unique(row_keys(positions[:50], [2, 0]))
    terms = [
        *(Curve(j, draw((grid.size, width))) for j, grid in enumerate(grids)),
        Surface((0, 2), places, (5, 4), draw((20, width))),
        Kernel(coordinates, draw((6, 4)), draw((6, width))),
        Lookup([2, 0], pairs, draw((len(pairs), width))),
    ]
    cells = [
        Cell(np.arange(at, 20, 2), draw((10, width)), draw((2, 4)), np.full(2, 0.5))
        for at in (0, 1)
    ]
    process = Process(coordinates, 0.6, positions[:20], cells)
    summands = [
        Summand(terms, draw(width)),
        Summand([process], draw(width), SoftLog(np.full(classes, 0.05), -25, 0.3, 0.1), 0.2),
        Summand(terms[:2], draw(width), Sinh(-1, 2), 0.1),
    ]
    if classes > 1:
        summands.append(Summand(terms[:2], draw(width), LabelNoise(rng.random(classes) / 9), 0.3))
    keys = np.unique(row_keys(positions[:100], [0, 1, 2]))
    means, shares = rng.random((len(keys), width)), rng.random(len(keys))
    repeats = Repeats([0, 1, 2], keys, means, shares, link)
    model = Average(grids, summands, (-3, 3), bare.surrogates, more, repeats)

    graph = Graph()
    u = average(model, hstack([graph.input(name, TensorProto.DOUBLE, "") for name in "abcd"]))
    outputs = {f"u{k}": (u.columns([k]), TensorProto.DOUBLE) for k in range(width)}
    session = onnxruntime.InferenceSession(graph.model(outputs).SerializeToString())
    found = session.run(None, {name: values[:, [j]] for j, name in enumerate("abcd")})
    assert_allclose(np.hstack(found), model(values), atol=1e-8)
