"""OpenML on loopback. `serving` keeps every request there."""

import contextlib
import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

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


DOWN = (503, "<html><body>Down</body></html>")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        if path in self.server.stalled:
            self.server.finished.wait()
        unknown = error(111, "Unknown id") if path.startswith(API) else (404, "Not found")
        page = self.server.pages.get(path, unknown)
        if isinstance(page, list):  # Answers in turn, and then the last for ever.
            page = page.pop(0) if len(page) > 1 else page[0]
        status, text = page if isinstance(page, tuple) else (200, page)
        body = gzip.compress(encoded(text))
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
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
        self.broken = set()
        self.finished = threading.Event()

    def add_dataset(self, number, arff=ARFF, **changes):
        fields = {
            "id": number,
            "name": "toy",
            "version": 1,
            "format": "ARFF",
            "url": f"{self.url}/{number}.arff",
            "parquet_url": f"{self.url}/datasets/{number}.pq",
            "default_target_attribute": "class",
            "ignore_attribute": "row,note",
            "status": "active",
            "md5_checksum": hashlib.md5(encoded(arff)).hexdigest(),
        }
        feature = tags(index=0, name="row", data_type="numeric")
        self.pages |= {
            f"{API}/data/{number}": document("data_set_description", tags(**fields | changes)),
            f"{API}/data/features/{number}": document("data_features", tags(feature=feature)),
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


@contextlib.contextmanager
def serving(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENML_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    import openml

    mock = Mock()
    # Never restored, so that a request left behind by a deadline cannot reach the real server.
    openml.config.server = mock.url + API
    openml.config.set_root_cache_directory(tmp_path / "cache")
    monkeypatch.setattr(openml.config, "connection_n_retries", 1)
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
