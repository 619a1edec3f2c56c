import ast
import graphlib
import subprocess
import sys
import zipfile

import pytest

import rlr
from tests.studies import ROOT

ORDER = [
    *("messages", "system"),
    *("models", "data", "core", "learners", "execution", "results", "stats", "render", "topics"),
    *("paper", "config", "workflow", "export", "api", "cli"),
]
SOURCES = sorted((ROOT / "rlr").rglob("*.py"))


def imports_by_module():
    """Return what each module of rlr imports of the others, inside functions too."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in SOURCES
    }
    found = {}
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                names |= {name if name in paths else node.module for name in inner}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
        if module not in ("rlr", "rlr.__main__"):
            found[module] = names & paths.keys()
    return found


def test_a_package_imports_only_from_those_before_it():
    imports = imports_by_module()
    for module, names in imports.items():
        allowed = ORDER[: ORDER.index(module.split(".")[1]) + 1]
        assert {name.split(".")[1] for name in names} <= set(allowed), module
    assert {module.split(".")[1] for module in imports} == set(ORDER)


def test_no_files_import_each_other_in_a_circle():
    imports = imports_by_module()
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(imports)


def test_the_public_api_is_the_documented_one():
    assert set(dir(rlr)) == {
        *("Dataset", "Learner", "Results", "InputError", "benchmark", "load", "run"),
        *("Model", "fit", "predict", "Capabilities"),
        *("EnergyRLRClassifier", "EnergyRLRRegressor", "RLRClassifier"),
    }
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in dir(rlr):
        assert getattr(rlr, name).__doc__
        assert f"`{name}" in manual


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_finds_its_bundled_study_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    assert {path.relative_to(ROOT).as_posix() for path in SOURCES} | {
        "rlr/render/page.html.jinja"
    } <= names
    script = "import rlr.cli.main as m; print(m.__file__); m.main(['check', 'paper'])"
    output = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path / "site",
        check=True,
        capture_output=True,
        text=True,
    ).stdout
    assert output.startswith(str(tmp_path / "site"))
    assert "225 tasks" in output
