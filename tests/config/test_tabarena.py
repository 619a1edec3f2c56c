"""Against made-up tables under TabArena's names, in a folder and on loopback."""

import re

import arff
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import rlr
from rlr.config import tabarena as published
from rlr.core.metrics import METRICS
from rlr.data.sources import tabarena
from rlr.stats.comparison import Rules, compare
from rlr.stats.leaderboard import leaderboard
from tests.openml_mock import DOWN, SPLITS
from tests.studies import (
    BAYES,
    ROOT,
    SHARED,
    benchmark,
    classes_table,
    fit,
    fit_config,
    fit_here,
    numbers_table,
    plan_study,
    write_config,
)

KINDS = {"churn": "binary", "heloc": "binary", "splice": "multiclass", "diamonds": "regression"}
ROWS = {"churn": 60, "heloc": 90, "splice": 66, "diamonds": 120}
FAMILIES = ["RF", *(f"F{at}" for at in range(11))]
METHODS = [f"{f} ({r})" for f in FAMILIES for r in ("default", "tuned", "tuned + ensemble")]
MINE = {"Mine": "linear"}


def table_of(name):
    kind, rows = KINDS[name], ROWS[name]
    if kind == "regression":
        X, y = numbers_table(rows)
        return X.assign(y=y)
    X, y = classes_table(rows, 2 if kind == "binary" else 3)
    return X.assign(y=pd.Categorical(np.array([*"abc"])[y]))


def folds_of(name):
    """Ten repeats, as OpenML stores for every task."""
    folds = np.arange(ROWS[name]) % 3
    return pd.DataFrame(
        {f"repeat{r}": np.random.default_rng(r).permutation(folds) for r in range(10)}
    )


@pytest.fixture
def results(monkeypatch):
    rng = np.random.default_rng(0)
    rows = [
        (name, 0, method, kind, (1 + 3 * (kind != "binary")) * rng.uniform(0.05, 0.5), 2.0, 0.1)
        for name, kind in (KINDS | {"anneal": "multiclass"}).items()
        for method in [*METHODS, "RF [Rerun] (default)"]
    ]
    columns = ["dataset", "fold", "method", "problem_type", "metric_error"]
    table = pd.DataFrame(rows, columns=[*columns, "time_train_s", "time_infer_s"])
    table = table.assign(imputed=table.index == 4)
    monkeypatch.setattr(published, "published_errors", lambda: table)
    monkeypatch.delenv("RLR_TABARENA", raising=False)
    return table


@pytest.fixture
def copy(tmp_path, results, monkeypatch):
    # No test of the folder may reach for the network.
    monkeypatch.delattr(tabarena, "load_task")
    (tables := tmp_path / "copy" / "tables").mkdir(parents=True)
    index = pd.DataFrame({"name": list(KINDS), "target": "y", "kind": list(KINDS.values())})
    index.to_csv(tables.parent / "index.csv", index=False)
    for name in KINDS:
        table_of(name).to_parquet(tables / f"{name}.parquet")
        folds_of(name).to_parquet(tables / f"{name}.folds.parquet")
    return tables.parent


@pytest.fixture
def online(server, results):
    for name, kind in KINDS.items():
        task = tabarena.tasks()[name]["task"]
        lines = [
            f"{'TEST' if tested == fold else 'TRAIN'},{row},{repeat},{fold}\n"
            for repeat, (_, column) in enumerate(folds_of(name).items())
            for fold in range(3)
            for row, tested in enumerate(column)
        ]
        splits = SPLITS.partition("@data")[0] + "@data\n" + "".join(lines)
        table = table_of(name)
        types = [(c, "REAL" if table[c].dtype == float else sorted(set(table[c]))) for c in table]
        content = arff.dumps({"relation": name, "attributes": types, "data": table.to_numpy()})
        server.add_dataset(task, content, ignore_attribute=None)
        server.add_task(task, task, 1 + (kind == "regression"), splits, "y")
    return server


@pytest.mark.skipif(not (SHARED / "tabarena").exists(), reason="needs TabArena's files")
def test_the_shipped_errors_are_the_published_ones_and_give_tabarenas_own_leaderboard():
    rows = tabarena.published_errors()
    assert rows.equals(pd.read_csv(SHARED / "tabarena" / "results_per_split.csv")[rows.columns])
    errors = rows.pivot(index="dataset", columns="method", values="metric_error")
    assert errors.shape == (51, 78)
    comparison = compare(errors, METRICS["rmse"], Rules(0.05, 0.01, "RF (default)", 0))
    ours = leaderboard(comparison, errors, anchor="RF (default)").table
    theirs = pd.read_csv(SHARED / "tabarena" / "published_elo.csv", index_col="method")
    for column, their_column, tolerance in [
        ("elo", "elo", 10),
        ("win_rate", "winrate", 0.001),
        ("improvability", "improvability", 0.001),
    ]:
        expected = theirs[their_column].to_dict()
        assert ours[column].to_dict() == pytest.approx(expected, abs=tolerance)


def test_the_shipped_scores_are_of_every_table_and_leave_out_the_reruns():
    scores = published.scores()
    assert (len(scores.models), set(scores.rows["dataset"])) == (72, set(tabarena.tasks()))


def test_the_variable_stands_in_for_a_copy_that_is_not_here(copy, tmp_path, monkeypatch):
    study = {"datasets": [{"tabarena": "churn", "folder": "gone"}], "models": MINE}
    with pytest.raises(rlr.InputError, match=r"gone: this is no copy of TabArena.*RLR_TABARENA"):
        plan_study(tmp_path, **study)
    monkeypatch.setenv("RLR_TABARENA", str(copy))
    assert len(plan_study(tmp_path, **study).datasets[0].y) == ROWS["churn"]


@pytest.mark.slow
def test_a_reviewers_own_copy_verifies_a_folder_that_names_no_copy(
    copy, tmp_path, monkeypatch, rlr_command
):
    config = write_config(tmp_path, baselines=str(copy), datasets=["churn"], models=MINE)
    out = rlr.run(config, tmp_path / "out", jobs=1).folder
    files = (path for path in out.rglob("*") if path.is_file())
    assert [path.name for path in files if str(copy).encode() in path.read_bytes()] == []
    monkeypatch.setenv("RLR_TABARENA", str(copy.rename(tmp_path / "reviewer")))
    status, output, _ = rlr_command("verify", out, "--jobs", 1)
    assert status == 0, output


@pytest.mark.slow
def test_only_the_users_model_is_fitted_and_takes_its_place_among_the_published(copy, results):
    study = benchmark(models=MINE, baselines=copy)
    assert study.tasks[["dataset", "model", "fold"]].to_numpy().tolist() == [
        [name, "Mine", 0] for name in KINDS
    ]
    errors = results.pivot(index="dataset", columns="method")
    errors = errors["metric_error"].loc[list(KINDS), METHODS]
    own = study.table("own_scores").set_index("dataset")
    errors["Mine"] = [*(1 - own["auc"][:2]), own["log_loss"]["splice"], own["rmse"]["diamonds"]]
    board = study.leaderboard()
    assert board["mean_rank"].to_dict() == pytest.approx(errors.rank(axis=1).mean().to_dict())
    assert board.loc["RF (default)", ["elo", "elo_by_split"]].tolist() == [1000, 1000]

    assert list(study.table("log_loss")["dataset"]) == ["splice"]
    text, order = repr(study), list(board.index)
    shown = [name for name in order if f"\n{name} {'*' if name == 'Mine' else ' '}" in text]
    place = order.index("Mine")
    best = {next(name for name in order if name.startswith(f"{f} ")) for f in FAMILIES}
    assert set(shown) == {*order[max(0, place - 2) : place + 3], *best, "RF (default)"}
    assert "36 models are as published in TabArena, on 4 of its 5 datasets" in text
    with pytest.raises(rlr.InputError, match="published in TabArena"):
        fit(study, "RF (default)", "churn")
    assert fit(study, dataset="churn").name == "Mine"


def test_the_guides_config_runs(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("RLR_TABARENA", str(copy))
    page = (ROOT / "docs" / "guide-method.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"^(# (\w+\.\w+)\n.*?)^```", page, re.DOTALL | re.MULTILINE):
        changed = text.replace("baselines: arena", "baselines: tabarena\nmax_rows: 10000")
        (tmp_path / name).write_text(changed, encoding="utf-8")
    assert fit_config(tmp_path / "mine.yaml").tasks["status"].tolist() == ["ok"] * len(KINDS)


def test_a_score_is_that_of_the_first_split(copy):
    study = benchmark(["heloc"], {"Bayes": BAYES}, baselines=copy)
    table, is_test = table_of("heloc"), folds_of("heloc")["repeat0"] == 0
    X, y = table.drop(columns="y"), table["y"]
    risks = GaussianNB().fit(X[~is_test], y[~is_test]).predict_proba(X[is_test])[:, 1]
    assert study.scores("auc")["Bayes"].item() == pytest.approx(roc_auc_score(y[is_test], risks))


def test_a_subset_goes_by_rows_names_or_task_ids(copy, monkeypatch):
    monkeypatch.setenv("RLR_TABARENA", str(copy))
    for settings in ({"max_rows": 66}, {"datasets": ["CHURN", {"openml_task": 363702}]}):
        study = benchmark(models=MINE, baselines="TabArena", **settings)
        assert list(study.manifest.datasets) == ["churn", "splice"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": ["heart"]}, 'TabArena has no table "heart"'),
        ({"datasets": ["anneal"]}, 'no copy of "anneal"'),
        ({"datasets": [{"path": "churn.csv", "target": "y"}]}, "not one of TabArena's tables"),
        ({"datasets": [{"openml_task": 31}]}, "not one of TabArena's tables"),
        ({"datasets": [{"tabarena": "churn", "drop": "x0"}]}, '"drop" does not apply'),
        ({"datasets": [{"tabarena": "churn", "splits": 3}]}, "first split only"),
        ({"cv": 10}, "first split only"),
        ({"cv": {"repeats": 2}}, "first split only"),
        ({"protocol": "paper"}, "never picks on test rows"),
        ({"metrics": ["auc", "accuracy", "rmse"]}, r"metrics\[1\]: TabArena has auc"),
        ({"rank_by": "log_loss"}, "rank_by: TabArena has auc"),
        ({"models": {"RF": "linear"}}, 'a model named "RF" too'),
    ],
)
def test_what_is_not_tabarenas_is_refused(copy, settings, message):
    with pytest.raises(rlr.InputError, match=message):
        benchmark(**{"models": MINE} | settings, baselines=copy)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("tables/churn.folds.parquet", folds_of("heloc").to_parquet, "it has 90 rows"),
        ("tables/churn.folds.parquet", (folds_of("churn") % 2).to_parquet, "other splits"),
    ],
)
def test_an_altered_copy_is_refused(copy, name, edit, message):
    edit(copy / name)
    with pytest.raises(rlr.InputError, match=message):
        benchmark(models=MINE, baselines=copy)


def test_the_bundled_config_runs_tabarenas_repeats_and_not_all_that_openml_stores(online, tmp_path):
    assert 3 * sum(task["repeats"] for task in tabarena.tasks().values()) == 816
    config = yaml.safe_load((ROOT / "configs/tabarena.yaml").read_bytes())
    assert config["datasets"] == [{"tabarena": "all"}]
    study = plan_study(tmp_path, **config | {"datasets": [{"tabarena": "churn"}]})
    folds = folds_of("churn").to_numpy().T[:3]
    expected = [np.flatnonzero(column == fold).tolist() for column in folds for fold in range(3)]
    assert [split.test.tolist() for split in study.splits["churn"]] == expected


def test_the_downloads_give_what_the_folder_does_and_are_cached(online, tmp_path, request):
    study = {"datasets": list(KINDS), "models": MINE}
    downloaded = fit_here(tmp_path, baselines="tabarena", **study)
    online.requests.clear()
    plan_study(tmp_path, baselines="tabarena", **study)
    assert not online.requests
    offline = benchmark(baselines=request.getfixturevalue("copy"), **study)
    assert offline.folds["value"].equals(downloaded.folds["value"])


def test_a_failed_download_names_the_offline_way(online):
    online.pages = dict.fromkeys(online.pages, DOWN)
    with pytest.raises(rlr.InputError, match=r"To work offline, set .*RLR_TABARENA"):
        benchmark(["churn"], MINE, baselines="tabarena")
