"""Under a budget, a long table is scored on one held-out part, and trained on a sample."""

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr.config.building import build_study
from rlr.config.one_table import one_table_config
from rlr.core.budget import CUT_FOR_BUDGET
from rlr.workflow.fitting import Options
from rlr.workflow.presentation import compose
from rlr.workflow.study import run_config
from tests.studies import Here, fit, plan_study

ROWS = 6000


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("rlr.config.one_table._CHEAPEST_FIRST", ("L2", "Ridge"))
    # A fold of this table then takes 1 second for each 100 rows, and nothing more.
    monkeypatch.setattr("rlr.core.budget._FOLD_SECONDS", 0)
    monkeypatch.setattr("rlr.core.budget._CELLS", 2200)
    monkeypatch.setattr("rlr.core.budget._POWER", 1)
    random = np.random.default_rng(0)
    x, order = random.normal(size=ROWS), random.permutation(ROWS)
    table = pd.DataFrame({"x": x, "mark": order // 60, "y": x + random.normal(size=ROWS)})
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def planned(path, budget, **options):
    study = build_study(one_table_config(path, {"target": "y", **options}, {"budget": budget}))
    codes = [notice.code for notice in study.manifest.datasets["table"].notices]
    return study.datasets[0], study.splits["table"], CUT_FOR_BUDGET in codes


@pytest.mark.parametrize(
    ("budget", "folds", "trained"), [(300, 5, 4800), (60, 1, 4800), (35, 1, 3000), (1, 1, 2000)]
)
def test_a_budget_first_takes_away_folds_and_then_rows(path, budget, folds, trained):
    _, splits, says_so = planned(path, budget)
    assert (len(splits), len(splits[0].training_rows(ROWS))) == (folds, trained)
    assert (len(splits[0].test), says_so) == (1200, folds == 1)


def test_a_short_table_keeps_its_folds(path):
    pd.read_csv(path)[:4999].to_csv(path, index=False)
    assert len(planned(path, 1)[1]) == 5


@pytest.mark.parametrize("role", ["groups", "time"])
def test_the_held_out_part_keeps_to_the_blocks(path, role):
    dataset, [split], _ = planned(path, 1, **{role: "mark"})
    assert len(split.train) == 2000
    assert dataset.blocks.leaks(split.train, split.test) == {}
    assert role == "groups" or dataset.times[split.test].max() == dataset.times.max()


def test_a_sample_keeps_enough_of_a_rare_class(path):
    pd.read_csv(path).assign(y=np.arange(ROWS) < 10).to_csv(path, index=False)
    dataset, [split], _ = planned(path, 1)
    assert [dataset.y[rows].sum() for rows in (split.train, split.test)] == [8, 2]


@pytest.mark.parametrize("chosen", [{"cv": 4}, {"models": {"M": "linear"}}])
def test_a_budget_leaves_alone_the_folds_and_models_that_a_config_names(path, chosen):
    study = plan_study(path.parent, budget=1, **chosen)
    assert len(study.splits["table"]) == chosen.get("cv", 5)


@pytest.mark.parametrize("has_test_table", [False, True])
@pytest.mark.slow
def test_the_report_tells_of_the_sample_and_the_saved_model_has_all_rows(
    path, has_test_table, capsys
):
    options = {"target": "y"}
    if has_test_table:
        pd.read_csv(path)[:50].assign(x=np.arange(50)).to_csv(later := path.with_stem("later"))
        options["test"] = str(later)
    pools, out = (Here(), Here()), path.parent / "run"
    for pool in pools:
        draft = one_table_config(path, options, {"budget": 35})
        results, _ = run_config(draft, out, Options(renders=False, pool=pool))
    assert (bool(pools[0].fitted), pools[1].fitted) == (True, [])
    assert set(results.folds["n_train"]) == {3000}
    assert "a sample of 3,000 of its" in repr(results)
    document = str(compose(results).document)
    assert ("cross-validation (seed" in document, "paired bootstrap" in document) == (False, True)

    model = fit(rlr.load(out))
    assert model.scores["rmse"] == results.scores("rmse").loc["table", model.name]
    told = capsys.readouterr().err
    assert "fitted on all 6,000 rows" in told
    assert "train on 3,000" in told
