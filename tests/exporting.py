"""Exporting a model, and serving its graph as a user would."""

import contextlib
from argparse import Namespace

import numpy as np
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose

from rlr.cli import export as command
from rlr.workflow.fitting import Options
from rlr.workflow.refit import refit
from tests.studies import Here


def fit_exportable(results, name, folder, exportable=True):
    with contextlib.closing(Here()) as pool:
        model = refit(results, name, None, Options(pool=pool), exportable)
    model.save(folder / "model.rlr")
    return model


def export(folder, out="model.onnx"):
    command.export(Namespace(model=folder / "model.rlr", out=folder / out, trust=False))
    return folder / out


def served(path, rows):
    session, feed = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        column = rows[each.name.removeprefix("input_")]
        if column.dtype.kind == "M":
            epoch = pd.Timestamp(0, unit="s", tz="UTC")
            column = (pd.to_datetime(column, utc=True) - epoch).dt.total_seconds()
        if each.type == "tensor(string)":
            feed[each.name] = column.astype(object).fillna("").to_numpy(object)[:, None]
        else:
            feed[each.name] = column.to_numpy(float)[:, None]
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, (v[:, 0] for v in session.run(None, feed)), strict=True)))


def assert_graph_matches(path, model, rows):
    found = served(path, rows)
    expected = model.predict(rows).filter(regex="^(prediction$|probability_|lower$|upper$)")
    assert list(found) == list(expected)
    for name, values in expected.items():
        if values.dtype.kind == "f":
            spread = np.ptp(values) if np.isfinite(values).all() else 0
            assert_allclose(found[name], values, rtol=0, atol=1e-5 * spread, err_msg=name)
        else:
            assert list(found[name]) == list(values)
