import ast
import subprocess
import sys
import zipfile

import rlr
from tests.studies import ROOT

ORDER = [
    *("errors", "wording", "files", "bundled", "importing"),
    *("models", "data", "core", "learners", "execution", "results", "analysis", "report", "paper"),
    *("config", "workflow", "api", "cli"),
]
SOURCES = sorted((ROOT / "rlr").rglob("*.py"))


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("rlr."))


def test_a_package_imports_only_from_those_before_it():
    seen = set()
    for path in SOURCES:
        package = path.relative_to(ROOT / "rlr").parts[0].removesuffix(".py")
        if not package.startswith("_"):
            seen.add(package)
            allowed = ORDER[: ORDER.index(package) + 1]
            assert set(imported_packages(path)) <= set(allowed), path
    assert seen == set(ORDER)


def test_the_public_api_is_the_documented_one():
    assert set(dir(rlr)) == {
        *("Dataset", "Learner", "Results", "InputError", "benchmark", "load", "run"),
        *("Model", "fit", "predict"),
        *("EnergyRLRClassifier", "EnergyRLRRegressor", "RLRClassifier"),
    }
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in dir(rlr):
        assert getattr(rlr, name).__doc__
        assert f"`{name}" in manual


def test_a_wheel_built_from_the_sdist_finds_its_bundled_study_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    assert {path.relative_to(ROOT).as_posix() for path in SOURCES} | {
        "rlr/report/page.html.jinja"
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
