"""No command replaces a file with content, other than its own earlier output."""

import contextlib
import io
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from rlr.cli.arguments import make_parser
from rlr.cli.main import main
from tests.studies import write_table

STUDY = "{{cv: 2, metrics: auc, datasets: [{{path: {}, target: y}}], models: {{{}: linear}}}}"
# Each command, less its output, and where it wrote when the folder was set up.
COMMANDS = {
    "run": ("run one.yaml --debug --out", ["one", "two"]),
    "merge": ("merge one two --out", ["joined"]),
    "fit": ("fit one --jobs 1 --out", ["model.rlr"]),
    "predict": ("predict model.rlr new.csv --out", ["answers.csv", "answers.parquet"]),
    "export": ("export model.rlr --out", ["model.onnx"]),
    "score": ("score model.rlr new.csv --out", ["scored"]),
    "compare": ("compare scores.csv --out", ["compared"]),
    "init": ("init", []),
}
WRITE_NO_NEW_PATH = {"check", "datasets", "diff", "report", "verify"}
UNAVAILABLE = set() if find_spec("onnxruntime") else {"export"}
COMMANDS = {name: COMMANDS[name] for name in COMMANDS if name not in UNAVAILABLE}


def rlr(line):
    with contextlib.redirect_stdout(io.StringIO()):
        return main(line.split())


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    with contextlib.chdir(folder):
        write_table(Path("table.csv")).drop(columns="y").to_csv("new.csv", index=False)
        write_table(Path("other.csv")).to_parquet("other.parquet")
        Path("scores.csv").write_text("dataset,A,B\na,1,2\nb,3,4\n")
        Path("mine.csv").write_text("patient,prediction\n1,well\n")
        for name in ("one", "two"):
            Path(f"{name}.yaml").write_text(STUDY.format("table.csv", name))
        assert rlr("run two.yaml --debug --out two") == 0
        for command, outputs in COMMANDS.values():
            for output in outputs:
                assert output == "two" or rlr(f"{command} {output}") == 0
        shutil.copy("model.rlr", "copy.rlr")
    return folder


@pytest.fixture
def here(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))


def test_every_command_is_tried():
    [commands] = [action.choices for action in make_parser()._actions if action.dest == "command"]
    assert set(commands) == {*COMMANDS, *WRITE_NO_NEW_PATH, *UNAVAILABLE}


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_a_command_aimed_at_anything_else_refuses_and_changes_nothing(name):
    command, own = COMMANDS[name]
    before = contents()
    targets = [*Path().iterdir(), *Path("one").glob("*.*"), Path("one/predictions/1_table.parquet")]
    for target in targets:
        is_own = str(target) in own or (name, target.name) == ("fit", "copy.rlr")
        if not is_own and (target.is_dir() or target.stat().st_size):
            assert rlr(f"{command} {target}") == 2, target
    after = contents()
    assert {path: after.get(path) for path in before} == before


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("name", [name for name in COMMANDS if COMMANDS[name][1]])
@pytest.mark.slow
def test_a_command_replaces_its_own_output_and_nothing_beside_it(name):
    command, own = COMMANDS[name]
    for output in own[: 2 if name == "predict" else 1]:
        folder = Path(output if Path(output).is_dir() else ".")
        mine = [folder / "notes.md", folder / "predictions" / "2024_new.parquet"]
        for path in mine:
            path.parent.mkdir(exist_ok=True)
            path.write_text("mine")
        assert rlr(f"{command} {output}") == 0
        assert [path.read_text() for path in mine] == ["mine"] * 2


@pytest.mark.usefixtures("here")
def test_a_file_that_takes_the_name_of_a_later_output_is_kept():
    Path("one/tables/f1.csv").write_text("mine")
    Path("one.yaml").write_text(STUDY.format("table.csv", "one").replace("auc", "f1"))
    assert rlr("run one.yaml --debug --out one") == 2
    Path("rlr.schema.json").write_text("mine")
    assert rlr("init third.yaml") == 0
    assert Path("one/tables/f1.csv").read_text() == Path("rlr.schema.json").read_text() == "mine"


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("run --debug", "客户.yaml", "продажи.yaml"),
        ("run --debug", "2023/study.yaml", "2024/study.yaml"),
        ("compare", "2023/data.csv", "2024/data.csv"),
        ("compare", "a b.csv", "a-b.csv"),
    ],
)
@pytest.mark.slow
def test_two_sources_never_share_a_default_folder(command, first, second):
    for at, path in enumerate(map(Path, (first, second))):
        path.parent.mkdir(exist_ok=True)
        scores = f"dataset,A,B{at}\na,1,2\nb,3,4\n"
        path.write_text(
            scores if command == "compare" else STUDY.format(Path("table.csv").absolute(), f"M{at}")
        )
    assert main([*command.split(), first]) == 0
    before = contents("reports")
    assert main([*command.split(), second]) == 0
    after = contents("reports")
    assert {path: after[path] for path in before} == before
    if command == "compare":
        assert main([command, second]) == main([command, first]) == 0
    assert len(list(Path("reports").iterdir())) == 2
