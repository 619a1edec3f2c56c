"""The saved models of earlier releases give a graph that matches, or a refusal with its cause."""

import pandas as pd
import pytest

import rlr
from tests.exporting import assert_graph_matches, export
from tests.results.test_older_models import (
    CALLS,
    FORMAT_1,
    FORMAT_2,
    OF_TABLE,
    TABLE,
    VISITS,
    load_or_skip,
)

pytestmark = pytest.mark.filterwarnings("ignore")
OF_VISITS = ("paper-rlr", "paper-rlr-calibrated", "mixed-ensemble", "lightgbm", "energy-monotone")


@pytest.mark.parametrize(
    ("path", "rows"),
    [
        *((FORMAT_1 / f"{name}.rlr", TABLE) for name in (*OF_TABLE, "bagged")),
        *((FORMAT_2 / f"{name}.rlr", TABLE) for name in OF_TABLE),
        *((FORMAT_2 / f"{name}.rlr", VISITS) for name in OF_VISITS),
        (FORMAT_2 / "energy-full.rlr", CALLS),
    ],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_its_graph_matches_on_real_rows(path, rows, tmp_path, capsys):
    (model := load_or_skip(path)).save(tmp_path / "model.rlr")
    table = pd.read_csv(rows)
    if "seen" in table:
        table["seen"] = pd.to_datetime(table["seen"], dayfirst=True)
    assert_graph_matches(export(tmp_path), model, table)
    assert "holds training rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "cause"),
    [("dates-and-text", '"note" as text.*"drop"'), ("forest", "ForestClassifier.*--exportable")],
)
def test_what_no_graph_can_do_is_refused_with_the_remedy(name, cause, tmp_path):
    load_or_skip(FORMAT_2 / f"{name}.rlr").save(tmp_path / "model.rlr")
    with pytest.raises(rlr.InputError, match=f"cannot be exported: .*{cause}"):
        export(tmp_path)
