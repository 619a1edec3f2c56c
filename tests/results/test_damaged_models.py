"""A model file that was tampered with is refused, and never crashes the process."""

import json
import zipfile

import numpy as np
import pytest

from rlr import Learner
from rlr.results.codec import decode, encode
from tests.laws.cases import QUICK
from tests.studies import benchmark, classes_table, fit


def saved(alias, folder, **params):
    X, y = classes_table(200)
    X.to_csv(folder / "rows.csv", index=False)
    learner = Learner(alias, params=QUICK.get(alias, {}) | params)
    fit(benchmark((X, y), {"M": learner}, cv=2, metrics="auc"), "M", out=folder / "m.rlr")
    with zipfile.ZipFile(folder / "m.rlr") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("model.json")), members


def assert_refused(folder, card, payload, rlr_command):
    with zipfile.ZipFile(folder / "edited.rlr", "w") as archive:
        archive.writestr("model.json", json.dumps(card))
        for name, content in payload.items():
            archive.writestr(name, content)
    status, output, message = rlr_command("predict", folder / "edited.rlr", folder / "rows.csv")
    assert (status, output, message.count("edited.rlr: ")) == (2, "", 1)
    assert "damaged" in message


def in_a_tree(field, value):
    def edit(model):
        tree = model.estimators_[-1].tree_
        state = tree.__getstate__()
        state["nodes"][field][0] = value
        tree.__setstate__(state)

    return edit


def in_histogram_boosting(model):
    model._predictors[-1][0].nodes["left"][0] = 10**9


def in_neighbours(model):
    np.asarray(model._tree.get_arrays()[1])[5] = 10**12


def in_support_vectors(model):
    model._n_support[0] = 10**8


def in_lightgbm(model):
    booster = model.booster_
    head, _, rest = booster.model_to_string().partition("left_child=")
    first, _, rest = rest.partition(" ")
    # The same length, since the file's header gives each tree's. The root is now its own child.
    booster.model_from_string(f"{head}left_child={'0' * len(first)} {rest}")


def in_xgboost(model):
    booster = model.get_booster()
    stored = json.loads(booster.save_raw("json"))
    stored["learner"]["gradient_booster"]["model"]["trees"][0]["split_indices"][0] = 10**9
    booster.load_model(bytearray(json.dumps(stored).encode()))


@pytest.mark.parametrize(
    ("alias", "edit"),
    [
        ("forest", in_a_tree("left_child", 10**9)),
        ("forest", in_a_tree("right_child", 0)),
        ("forest", in_a_tree("feature", 10**9)),
        ("boosting", in_histogram_boosting),
        ("knn", in_neighbours),
        ("svm", in_support_vectors),
        ("lightgbm", in_lightgbm),
        ("xgboost", in_xgboost),
    ],
    ids=range(8),
)
@pytest.mark.slow
def test_an_index_out_of_range_is_found_even_with_no_checksum(alias, edit, tmp_path, rlr_command):
    card, payload = saved(alias, tmp_path)
    predictor = decode(payload, trust=False)
    estimator = predictor.members[0].estimator
    edit(getattr(estimator, "model_", estimator))
    payload = encode(predictor)
    assert_refused(tmp_path, card, payload, rlr_command)
    assert_refused(tmp_path, card | {"sha256": None}, payload, rlr_command)


def test_an_edited_card_is_refused(tmp_path, rlr_command):
    card, payload = saved("linear", tmp_path)
    columns = card["columns"]
    first, *others = columns["features"]
    assert_refused(
        tmp_path, card | {"columns": columns | {"classes": ["1", "0"]}}, payload, rlr_command
    )
    for change in (
        {"classes": ["0"]},
        {"classes": []},
        {"columns": []},
        {"target_position": 99},
        {"features": others},
        {"features": [first | {"position": 99}, *others]},
        {"features": [first | {"date_part": "decade"}, *others]},
        {"features": [first | {"zone": "Nowhere/Land"}, *others]},
    ):
        edited = card | {"columns": columns | change, "sha256": None}
        assert_refused(tmp_path, edited, payload, rlr_command)
