"""Against a mock on loopback. The `server` fixture keeps every request there."""

import gzip
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.errors import InputError
from tests.studies import fit_here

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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        if path in self.server.stalled:
            self.server.finished.wait()
        unknown = (412, document("error", tags(code=111, message="Unknown id")))
        page = self.server.pages.get(path, unknown)
        status, text = page if isinstance(page, tuple) else (200, page)
        body = gzip.compress(text.encode())
        self.send_response(status)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.stalled = {}, [], set()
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
            "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
        }
        feature = tags(index=0, name="class", data_type="nominal", nominal_value="good")
        self.pages |= {
            f"{API}/data/{number}": document("data_set_description", tags(**fields | changes)),
            f"{API}/data/features/{number}": document("data_features", tags(feature=feature)),
            f"/{number}.arff": arff,
        }

    def add_task(self, number, dataset, kind=1, splits=SPLITS):
        source = tags(data_set=tags(data_set_id=dataset, target_feature="class"))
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
    monkeypatch.setattr(openml._api_calls, "_human_delay", lambda attempt: 0)
    threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
    yield mock
    mock.finished.set()
    mock.shutdown()
    mock.server_close()


def fetch(**options):
    return load(DatasetSpec(**options), Path())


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


def test_dataset_has_its_default_target_and_no_ignored_columns(server):
    server.add_dataset(7)
    (dataset,) = fetch(openml=7)
    assert (dataset.name, dataset.source) == ("toy", "OpenML dataset 7")
    assert (dataset.feature_names, dataset.categories) == (("a", "c"), (None, ("u", "v")))
    assert (sorted(dataset.classes), dataset.unlabelled_rows) == (["bad", "good"], 1)
    assert "/7.pq" not in server.requests


def test_column_options_apply(server):
    server.add_dataset(7)
    (dataset,) = fetch(openml=7, name="mine", groups="c", positive="bad", categorical="a")
    assert (dataset.name, dataset.classes[1]) == ("mine", "bad")
    assert dataset.groups.tolist() == [0, 1, 0, 0]
    assert dataset.categories == (("1.5", "4.5", "5.5"),)


def test_sparse_and_deactivated_data_load_with_a_note(server):
    sparse = ARFF[: ARFF.index("0,1.5")] + "{1 2,3 v}\n{4 bad}\n"
    server.add_dataset(7, sparse, format="Sparse_ARFF", status="deactivated")
    (dataset,) = fetch(openml=7)
    assert dataset.matrix().tolist() == [[2, 1], [0, 0]]
    assert any("deactivated" in note for note in dataset.notes)


def test_official_splits_follow_the_rows_when_unlabelled_ones_go(server):
    server.add_dataset(7)
    server.add_task(70, 7)
    (dataset,) = fetch(openml_task=70)
    assert [
        (split.repeat, split.fold, split.train.tolist(), split.test.tolist())
        for split in dataset.official_splits
    ] == [(0, 0, [2, 3], [0, 1]), (0, 1, [0, 1], [2, 3])]


def test_a_suite_has_distinct_names_and_a_second_load_makes_no_request(server):
    server.add_dataset(7)
    server.add_dataset(8, name="other")
    for task, dataset in [(70, 7), (71, 7), (80, 8)]:
        server.add_task(task, dataset)
    server.add_suite(5, [70, 71, 80])
    assert [one.name for one in fetch(openml_suite=5)] == ["toy-70", "toy-71", "other"]
    server.requests.clear()
    assert len(fetch(openml_suite=5)) == 3
    assert server.requests == []


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {"openml": 8}, 'the server answered "Unknown id"'),
        ({}, {"openml": 9}, "reply cannot be used"),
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
def test_refusal_names_its_cause(server, changes, options, words):
    server.add_dataset(7, **changes)
    server.add_task(70, 7, kind=2)
    server.add_task(71, 7, splits=SPLITS + "TEST,5,0,0\n")
    server.pages[f"{API}/data/9"] = (503, "<html><body>Down</body></html>")
    with pytest.raises(InputError, match=words):
        fetch(**options)


def test_a_stalled_server_meets_the_deadline(server, monkeypatch):
    server.stalled.add(f"{API}/data/7")
    monkeypatch.setenv("RLR_OPENML_TIMEOUT", "0.1")
    with pytest.raises(InputError, match=r"within 0\.1 seconds"):
        fetch(openml=7)


def test_an_unreachable_server_is_named():
    import openml

    with socket.socket() as silent:  # Bound and not listening, so it refuses.
        silent.bind(("127.0.0.1", 0))
        openml.config.server = f"http://127.0.0.1:{silent.getsockname()[1]}{API}"
        with pytest.raises(InputError, match="cannot be reached"):
            fetch(openml=7)
