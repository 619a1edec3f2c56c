"""Against a mock on loopback. The `server` fixture keeps every request there."""

import os
import socket

import pandas as pd
import pytest

from rlr import InputError
from rlr.cli.main import main
from tests.openml_mock import API, ARFF, DOWN, SPLITS, cache_folder, error
from tests.studies import fit_here

pytestmark = pytest.mark.usefixtures("server")


def test_a_study_on_a_task_trains_and_tests_on_its_official_splits(server, tmp_path):
    rows = "".join(
        f"{row},{row % 2 + row / 50},x,u,{('good', 'bad')[row % 2]}\n" for row in range(24)
    )
    server.add_dataset(1, ARFF.partition("@data")[0] + "@data\n" + rows)
    # Rows 20 to 23 are in neither part of either fold.
    parts = "".join(
        f"{'TEST' if (row >= 8) == fold else 'TRAIN'},{row},0,{fold}\n"
        for fold in (0, 1)
        for row in range(20)
    )
    server.add_task(7, 1, splits=SPLITS.partition("@data")[0] + "@data\n" + parts)
    models = {"A": {"model": "svm", "grid": {"C": [1, 10]}}}
    results = fit_here(tmp_path, datasets=[{"openml_task": 7}], metrics=["f1"], models=models)
    assert results.splits.groupby("fold")["row"].agg(list).tolist() == [
        [*range(8)],
        [*range(8, 20)],
    ]
    assert results.folds[["n_train", "value"]].to_numpy().tolist() == [[12, 1], [8, 1]]


def test_a_suite_mixes_classification_and_regression_and_its_report_says_what_it_lacks(
    load, server, tmp_path, capsys
):
    rows = "".join(f"{row},{row % 3},x,{'uv'[row % 2]},good\n" for row in range(24))
    splits = (
        SPLITS.partition("@data")[0]
        + "@data\n"
        + "".join(
            f"{'TEST' if (row >= 12) == fold else 'TRAIN'},{row},0,{fold}\n"
            for fold in (0, 1)
            for row in range(24)
        )
    )
    server.add_dataset(1, ARFF.partition("@data")[0] + "@data\n" + rows)
    # The same three numbers, as classes and as amounts.
    server.add_task(7, 1, kind=1, splits=splits, target="a")
    server.add_task(8, 1, kind=2, splits=splits, target="a")
    server.add_suite(5, [9, 7, 8])
    assert [dataset.kind for dataset in load(openml_suite=5)] == ["multiclass", "regression"]
    config = {"datasets": [{"openml_suite": 5}], "metrics": ["accuracy", "rmse"]}
    results = fit_here(tmp_path, **config, models={"A": {"model": "linear"}})
    assert results.folds.groupby("metric")["dataset"].agg(set).to_dict() == {
        "accuracy": {"toy-7"},
        "rmse": {"toy-8"},
    }
    assert results.manifest.datasets["toy-7"].notices[0].code == "task_left_out"
    main(["check", str(tmp_path / "study.yaml")])
    notes = [line for line in capsys.readouterr().out.splitlines() if "note: " in line]
    assert "suite 5 is run without its task 9" in notes[0]


def test_a_category_with_thousands_of_levels_loads(load, server):
    rows = pd.RangeIndex(30_000)
    server.add_dataset(7)
    # A Parquet file that the openml package has cached is read, and nothing is downloaded.
    (folder := cache_folder() / "datasets/7").mkdir(parents=True)
    frame = pd.DataFrame({"c": pd.Categorical((rows % 9000).astype(str)), "class": rows % 2 == 0})
    frame.to_parquet(folder / "dataset_7.pq")
    assert len(load(openml=7)[0].categories[0]) == 9000
    assert server.requests == [f"{API}/data/7"]
    (folder / "dataset_7.pq").write_bytes(frame.to_parquet()[:-9])
    with pytest.raises(InputError, match="damaged, and was removed"):
        load(openml=7)


def test_dataset_has_its_default_target_and_no_ignored_columns(load, server):
    server.add_dataset(7)
    (dataset,) = load(openml=7)
    assert (dataset.name, dataset.source) == ("toy", "OpenML dataset 7")
    assert (dataset.feature_names, dataset.categories) == (("a", "c"), (None, ("u", "v")))
    assert (sorted(dataset.classes), dataset.unlabelled_rows) == (["bad", "good"], 1)


def test_column_options_apply(load, server):
    server.add_dataset(7)
    (dataset,) = load(openml=7, name="mine", groups="c", positive="bad", categorical="a")
    assert (dataset.name, dataset.classes[1]) == ("mine", "bad")
    assert dataset.groups.tolist() == [0, 1, 0, 0]
    assert dataset.categories == (("1.5", "4.5", "5.5"),)


def test_sparse_and_deactivated_data_load_with_a_note(load, server):
    sparse = ARFF[: ARFF.index("0,1.5")] + "{1 2,3 v}\n{4 bad}\n"
    server.add_dataset(7, sparse, format="Sparse_ARFF", status="deactivated")
    (dataset,) = load(openml=7)
    assert dataset.matrix().tolist() == [[2, 1], [0, 0]]
    assert any(note.code == "openml_inactive" for note in dataset.notes)


def test_official_splits_follow_the_rows_when_unlabelled_ones_go(load, server):
    server.add_dataset(7)
    server.add_task(70, 7)
    (dataset,) = load(openml_task=70)
    assert [
        (split.repeat, split.fold, split.train.tolist(), split.test.tolist())
        for split in dataset.official_splits
    ] == [(0, 0, [2, 3], [0, 1]), (0, 1, [0, 1], [2, 3])]


def test_a_suite_has_distinct_names_and_a_second_load_makes_no_request(load, server):
    server.add_dataset(7)
    server.add_dataset(8, name="other")
    for task, dataset in [(70, 7), (71, 7), (80, 8)]:
        server.add_task(task, dataset)
    server.add_suite(5, [70, 71, 80])
    assert [dataset.name for dataset in load(openml_suite=5)] == ["toy-70", "toy-71", "other"]
    server.requests.clear()
    assert len(load(openml_suite=5)) == 3
    assert server.requests == []


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {"openml": 7, "skip": 70}, '"skip" does not apply'),
        ({}, {"openml_suite": 5, "skip": 72}, "no task 72.* Its tasks are 70 and 71"),
        ({}, {"openml_suite": 5}, "none of its 2 tasks is left"),
        ({}, {"openml_task": 72}, "test on training rows"),
        ({}, {"openml_task": 73}, "damaged"),
        ({}, {"openml_task": 74}, "damaged"),
        ({}, {"openml_task": 75}, "a proxy answers"),
        ({}, {"openml": 7, "target": "klass"}, 'Did you mean "class"'),
        ({}, {"openml": 7, "sep": ";"}, "does not apply"),
        ({"default_target_attribute": None}, {"openml": 7}, "declares no target"),
        ({"default_target_attribute": "c,class"}, {"openml": 7}, "several targets"),
        ({"md5_checksum": "0" * 32}, {"openml": 7}, "checksum"),
        ({}, {"openml_task": 70}, "supervised classification"),
        ({}, {"openml_task": 71}, "rows that its dataset does not have"),
        ({}, {"openml_task": 71, "groups": "c"}, "fixes the target and the splits"),
        ({}, {"openml_suite": 5, "drop": "a"}, "does not apply to a suite"),
    ],
)
def test_refusal_names_its_cause(load, server, changes, options, words):
    server.add_dataset(7, **changes)
    server.add_task(70, 7, kind=5)
    server.add_task(71, 7, splits=SPLITS.replace(",4,", ",5,"))
    server.add_task(72, 7, splits=SPLITS.replace(",4,", ",0,"))
    server.add_task(73, 7, splits=SPLITS.rpartition("TEST")[0])
    server.add_task(74, 7, splits=SPLITS.partition("TRAIN,0,0,1")[0])
    server.add_task(75, 7, splits=DOWN[1])
    server.add_suite(5, [70, 71])
    with pytest.raises(InputError, match=words):
        load(**options)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (error(107, "Database connection error"), "overloaded"),
        (DOWN, "overloaded"),
        ((429, ""), "overloaded"),
        ("<html>Sign in to this network</html>", "a proxy"),
        (error(112, "No access granted"), "it is private. Set the apikey"),
        (error(103, "Authentication failed"), "Mend or remove the apikey"),
        (error(111, "Unknown dataset"), '"Unknown dataset". Check the id'),
    ],
)
def test_the_servers_errors_get_one_line_with_a_remedy_and_without_the_key(
    load, server, answer, words, monkeypatch
):
    monkeypatch.setattr("openml.config.apikey", "secret")
    server.pages[f"{API}/data/7"] = answer
    with pytest.raises(InputError, match=words) as caught:
        load(openml=7)
    assert not any(part in str(caught.value) for part in ("\n", "secret"))


def cached(name):
    [path] = cache_folder().rglob(name)
    return path


def contents(dataset):
    splits = [(split.train.tolist(), split.test.tolist()) for split in dataset.official_splits]
    return (
        str(dataset.matrix().tolist()),
        dataset.categories,
        dataset.classes,
        dataset.y.tolist(),
        splits,
    )


def test_the_file_with_a_checksum_is_fetched_and_the_environment_is_left_as_it_was(load, server):
    server.add_dataset(7, ARFF.replace("bad", "böse"))
    assert sorted(load(openml=7)[0].classes) == ["böse", "good"]
    assert server.requests == [f"{API}/data/7", "/7.arff"]
    assert "OPENML_SKIP_PARQUET" not in os.environ


@pytest.mark.parametrize("name", ["dataset.arff", "datasplits.arff"])
def test_a_cached_file_cut_short_is_refused_and_then_fetched_again(load, server, name):
    server.add_dataset(7)
    server.add_task(70, 7)
    whole = contents(*load(openml_task=70))
    cached("datasplits.pkl.py3").unlink()
    cached(name).write_text("".join(cached(name).read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="damaged, and was removed"):
        load(openml_task=70)
    assert contents(*load(openml_task=70)) == whole


@pytest.mark.parametrize("path", [f"{API}/task/70", "/splits70", "/7.arff"])
def test_a_broken_transfer_is_named_and_does_not_spoil_the_next_run(load, server, path):
    server.add_dataset(7)
    server.add_task(70, 7)
    server.broken = {path}
    with pytest.raises(InputError, match="broke off"):
        load(openml_task=70)
    server.broken = set()
    assert len(load(openml_task=70)[0].official_splits) == 2


def test_a_suite_goes_on_without_its_unusable_tasks_and_says_so(load, server, capsys):
    attributes = "".join(f"@attribute a{at} real\n" for at in range(3_000))
    too_large = f"@relation r\n{attributes}@data\n" + "{}\n" * 70_000
    for number, arff in enumerate([ARFF + "5,6\n", ARFF, too_large, ARFF], 1):
        server.add_dataset(number, arff)
        server.add_task(10 * number, number)
    server.pages[f"{API}/data/4"] = error(112, "No access granted")
    server.add_suite(5, [10, 20, 30, 40, 50, 60])
    (dataset,) = load(openml_suite=5, skip=60)
    causes = ["cannot read the row", "over the limit", "private", "Unknown id", '"skip" names: 60']
    assert all(cause in str(note) for cause, note in zip(causes, dataset.notes[:5], strict=True))
    assert capsys.readouterr().err.splitlines() == list(map(str, dataset.notes[:4]))
    assert f"{API}/task/60" not in server.requests


@pytest.mark.parametrize("path", [f"{API}/task/80", f"{API}/data/8", "/8.arff", "/splits80"])
def test_an_outage_stops_a_suite_and_does_not_shrink_it(load, server, path):
    for number in (7, 8):
        server.add_dataset(number)
        server.add_task(10 * number, number)
    server.add_suite(5, [70, 80])
    server.pages[path] = DOWN
    with pytest.raises(InputError, match=r'overloaded.* list 80 in the option "skip"'):
        load(openml_suite=5)


def test_a_stalled_server_meets_the_deadline(load, server, monkeypatch):
    server.stalled.add(f"{API}/data/7")
    monkeypatch.setenv("RLR_OPENML_TIMEOUT", "0.1")
    with pytest.raises(InputError, match=r"within 0\.1 seconds"):
        load(openml=7)


def test_an_unreachable_server_is_named(load):
    import openml

    with socket.socket() as silent:  # Bound and not listening, so it refuses.
        silent.bind(("127.0.0.1", 0))
        openml.config.server = f"http://127.0.0.1:{silent.getsockname()[1]}{API}"
        with pytest.raises(InputError, match="cannot be reached"):
            load(openml=7)
