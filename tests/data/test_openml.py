"""Against a mock on loopback. The `server` fixture keeps every request there."""

import gzip
import hashlib
import io
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import yaml

from rlr import InputError
from rlr.cli.main import main
from tests.studies import ROOT, fit_here

API = "/api/v1/xml"
ARFF = """@relation toy
@attribute row numeric
@attribute a numeric
@attribute note string
@attribute c {u,v}
@attribute class {good,bad,unused}
@data
0,1.5,x,u,good
1,2.5,x,v,?
2,?,x,v,bad
3,4.5,x,u,good
4,5.5,x,u,bad
"""
SPLITS = """@relation splits
@attribute type {TRAIN,TEST}
@attribute rowid numeric
@attribute repeat numeric
@attribute fold numeric
@data
""" + "".join(
    f"{'TEST' if (row > 2) == fold else 'TRAIN'},{row},0,{fold}\n"
    for fold in (0, 1)
    for row in range(5)
)


def tags(**fields):
    given = {name: value for name, value in fields.items() if value is not None}
    return "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in given.items())


def document(root, content):
    return f'<oml:{root} xmlns:oml="http://openml.org/openml">{content}</oml:{root}>'


def error(code, message):
    return 412, document("error", tags(code=code, message=message))


def encoded(text):
    return text.encode() if isinstance(text, str) else text


def parquet():
    """ARFF's table, as OpenML converts it."""
    frame = pd.DataFrame(
        {
            "row": range(5),
            "a": [1.5, 2.5, None, 4.5, 5.5],
            "note": "x",
            "c": pd.Categorical(list("uvvuu")),
            "class": pd.Categorical(
                ["good", None, "bad", "good", "bad"], ["good", "bad", "unused"]
            ),
        }
    )
    file = io.BytesIO()
    frame.to_parquet(file)
    return file.getvalue()


DOWN = (503, "<html><body>Down</body></html>")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        if path in self.server.stalled:
            self.server.finished.wait()
        self.server.queries[path] = self.path.partition("?")[2]
        unknown = error(111, "Unknown id") if path.startswith(API) else (404, "Not found")
        page = self.server.pages.get(path, unknown)
        if isinstance(page, list):  # Answers in turn, and then the last for ever.
            page = page.pop(0) if len(page) > 1 else page[0]
        status, text = page if isinstance(page, tuple) else (200, page)
        body = gzip.compress(encoded(text))
        self.send_response(status)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if path in self.server.broken else body)

    def log_message(self, *arguments):
        pass


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.stalled = {}, [], set()
        self.queries, self.broken = {}, set()
        self.finished = threading.Event()

    def add_dataset(self, number, arff=ARFF, **changes):
        fields = {
            "id": number,
            "name": "toy",
            "version": 1,
            "format": "ARFF",
            "url": f"{self.url}/{number}.arff",
            "parquet_url": f"{self.url}/{number}.pq",
            "default_target_attribute": "class",
            "ignore_attribute": "row,note",
            "status": "active",
            "md5_checksum": hashlib.md5(encoded(arff)).hexdigest(),
        }
        self.pages |= {
            f"{API}/data/{number}": document("data_set_description", tags(**fields | changes)),
            f"/{number}.arff": arff,
        }

    def add_task(self, number, dataset, kind=1, splits=SPLITS, target="class"):
        source = tags(data_set=tags(data_set_id=dataset, target_feature=target))
        procedure = tags(type="crossvalidation", data_splits_url=f"{self.url}/splits{number}") + (
            '<oml:parameter name="number_repeats">1</oml:parameter>'
            '<oml:parameter name="number_folds">2</oml:parameter>'
        )
        self.pages[f"/splits{number}"] = splits
        self.pages[f"{API}/task/{number}"] = document(
            "task",
            tags(task_id=number, task_type_id=kind, task_type=f"Kind {kind}")
            + f'<oml:input name="source_data">{source}</oml:input>'
            + '<oml:input name="estimation_procedure">'
            + f"{tags(estimation_procedure=procedure)}</oml:input>",
        )

    def add_suite(self, number, tasks):
        fields = tags(
            id=number,
            main_entity_type="task",
            name="suite",
            description="A suite.",
            status="active",
            creation_date="2020-01-01T00:00:00",
            creator=1,
            tasks="".join(tags(task_id=task) for task in tasks),
        )
        self.pages[f"{API}/study/{number}"] = document("study", fields)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENML_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    import openml

    mock = Mock()
    # Never restored, so that a request left behind by a deadline cannot reach the real server.
    openml.config.server = mock.url + API
    openml.config.set_root_cache_directory(tmp_path / "cache")
    monkeypatch.setattr("rlr.data.sources.openml_cache._PAUSES", (0, 0))
    monkeypatch.setattr(openml.config, "apikey", "")
    monkeypatch.delenv("OPENML_SKIP_PARQUET", raising=False)
    threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
    yield mock
    mock.finished.set()
    mock.shutdown()
    mock.server_close()


def cache_folder():
    import openml

    return Path(openml.config.get_cache_directory())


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
    assert "suite 5 is run without its task 9" in results.manifest.datasets["toy-7"].notes[0]
    main(["check", str(tmp_path / "study.yaml")])
    notes = [line for line in capsys.readouterr().out.splitlines() if "note: " in line]
    assert "suite 5 is run without its task 9" in notes[0]


def test_the_bundled_tabarena_config_runs_on_a_suite_of_that_id(load, server, tmp_path):
    rows = "".join(
        f"{row},{row % 3},x,{'uv'[row % 2]},{('good', 'bad')[row % 2]}\n" for row in range(48)
    )
    parts = "".join(
        f"{'TEST' if (row >= 24) == fold else 'TRAIN'},{row},0,{fold}\n"
        for fold in (0, 1)
        for row in range(48)
    )
    splits = SPLITS.partition("@data")[0] + "@data\n" + parts
    server.add_dataset(1, ARFF.partition("@data")[0] + "@data\n" + rows)
    server.add_task(7, 1, splits=splits)
    server.add_task(8, 1, kind=2, splits=splits, target="a")
    server.add_suite(457, [7, 8])
    config = yaml.safe_load((ROOT / "configs/tabarena.yaml").read_bytes())
    # The slow libraries are tested on their own.
    quick = {name: config["models"][name] | {"trials": 2} for name in ("LightGBM", "Linear")}
    results = fit_here(tmp_path, **config | {"models": quick})
    assert results.failures.empty
    assert len(results.leaderboard()) == 6


def test_a_category_with_thousands_of_levels_loads(load, server):
    file, rows = io.BytesIO(), pd.RangeIndex(30_000)
    pd.DataFrame(
        {"c": pd.Categorical((rows % 9000).astype(str)), "class": rows % 2 == 0}
    ).to_parquet(file)
    server.add_dataset(7)
    server.pages["/7.pq"] = file.getvalue()
    assert len(load(openml=7)[0].categories[0]) == 9000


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
    assert any("deactivated" in note for note in dataset.notes)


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
        ({}, {"openml_task": 73}, "some of its folds lack rows"),
        ({}, {"openml_task": 74}, "1 fold of 2"),
        ({}, {"openml_task": 75}, "not a table of splits"),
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
    ("answer", "words", "attempts"),
    [
        (error(107, "Database connection error"), "overloaded or down. Try again later", 3),
        (DOWN, "HTTP 503. It is overloaded or down", 3),
        ((429, ""), "overloaded", 3),
        ("<html>Sign in to this network</html>", "reply cannot be used", 3),
        (error(112, "No access granted"), "It is private. Set the apikey", 1),
        (error(103, "Authentication failed"), "Mend or remove the apikey", 1),
        (error(111, "Unknown dataset"), '"Unknown dataset". Check the id', 1),
        ((403, "Blocked"), "proxy", 1),
    ],
)
def test_the_servers_errors_get_their_own_remedy_and_passing_ones_are_retried(
    load, server, answer, words, attempts
):
    server.pages[f"{API}/data/7"] = answer
    with pytest.raises(InputError, match=words):
        load(openml=7)
    assert len(server.requests) == attempts


def test_an_outage_that_passes_is_not_noticed(load, server):
    server.add_dataset(7)
    server.add_task(70, 7)
    for path, page in server.pages.items():
        server.pages[path] = [DOWN, page[: len(page) // 2], page]
    assert len(load(openml_task=70)[0].official_splits) == 2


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


def test_parquet_comes_first_gives_the_same_table_and_is_not_sent_the_key(
    load, server, monkeypatch
):
    monkeypatch.setattr("openml.config.apikey", "secret")
    server.add_dataset(7)
    server.add_dataset(8)
    server.pages["/8.pq"] = parquet()
    assert contents(*load(openml=8)) == contents(*load(openml=7))
    assert "/8.arff" not in server.requests
    sent = [server.queries[path] for path in (f"{API}/data/8", "/7.arff", "/8.pq")]
    assert sent == ["api_key=secret", "api_key=secret", ""]


@pytest.mark.parametrize("has_our_checksum", [True, False])
@pytest.mark.parametrize(
    "name", ["dataset.arff", "dataset_7.pq", "datasplits.arff", "description.xml", "task.xml"]
)
def test_a_cached_file_cut_short_is_fetched_again_or_refused(load, server, name, has_our_checksum):
    server.add_dataset(7)
    # Row by row, so that the cut leaves folds of one size.
    header, _, rows = SPLITS.partition("@data\n")
    rows = sorted(rows.splitlines(keepends=True), key=lambda row: row.split(",")[1:])
    server.add_task(70, 7, splits=header + "@data\n" + "".join(rows))
    if name.endswith(".pq"):
        server.pages["/7.pq"] = parquet()
    whole = contents(*load(openml_task=70))
    if not has_our_checksum:
        for record in cache_folder().rglob("*.md5"):
            record.unlink()
        server.requests.clear()
        assert (contents(*load(openml_task=70)), server.requests) == (whole, [])

    cached(name).write_bytes(cached(name).read_bytes()[: -16 if "dataset." in name else -23])
    server.broken = {*server.pages, "/7.pq"} - ({"/7.pq"} if name == "dataset.arff" else set())
    with pytest.raises(InputError, match="cannot be reached or broke off"):
        load(openml_task=70)
    server.broken = set()
    assert contents(*load(openml_task=70)) == whole


def test_a_changed_byte_in_cached_splits_is_caught(load, server):
    server.add_dataset(7)
    server.add_task(70, 7)
    whole = contents(*load(openml_task=70))
    cached("datasplits.arff").write_text(SPLITS.replace("TEST,0,0,0", "TRAIN,0,0,0"))
    assert contents(*load(openml_task=70)) == whole


def test_a_failure_leaves_the_cache_as_it_was(load, server):
    server.add_dataset(7)
    server.add_task(70, 7)
    users = cache_folder() / "datasets/7/dataset_7.pq"
    users.parent.mkdir(parents=True)
    users.write_bytes(parquet())
    server.pages["/splits70"] = server.pages["/7.arff"] = DOWN
    with pytest.raises(InputError, match="overloaded"):
        load(openml_task=70)
    assert users.read_bytes() == parquet()
    assert not list(cache_folder().rglob("*.partial"))
    assert len(load(openml=7)[0].y) == 4


def test_arff_that_is_not_utf8_loads_with_a_note(load, server):
    server.add_dataset(7, ARFF.replace("bad", "böse").encode("latin-1"))
    (dataset,) = load(openml=7)
    assert (sorted(dataset.classes), "Latin-1" in dataset.notes[0]) == (["böse", "good"], True)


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
    assert all(cause in note for cause, note in zip(causes, dataset.notes[:5], strict=True))
    assert capsys.readouterr().err.splitlines() == list(dataset.notes[:4])
    assert f"{API}/task/60" not in server.requests


@pytest.mark.parametrize("path", [f"{API}/task/80", f"{API}/data/8", "/8.pq", "/splits80"])
def test_an_outage_stops_a_suite_and_does_not_shrink_it(load, server, path):
    for number in (7, 8):
        server.add_dataset(number)
        server.add_task(10 * number, number)
    server.add_suite(5, [70, 80])
    del server.pages["/8.arff"]
    server.pages |= {"/8.pq": parquet(), path: DOWN}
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
