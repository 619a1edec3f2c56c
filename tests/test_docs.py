"""Every fenced command, config and script of the manual, in the order that a reader meets them."""

import contextlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from runners import write_reference
from tests.studies import ROOT, fit_config, write_table

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Return a page's examples. A block of text is only what one printed."""
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in fenced if language != "text"]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write_table(tmp_path / "table.csv", rows=60)
    churn = {
        "id": range(60),
        "shop": np.arange(60) // 3,
        "age": table["x0"],
        "plan": ["a", "b", "c"] * 20,
    }
    pd.DataFrame(churn | {"spend": table["x1"], "left": table["y"]}).to_csv(
        "churn.csv", index=False
    )
    table.assign(Outcome=np.where(table["y"], "relapse", "well")).drop(columns="y").to_excel(
        "patients.xlsx", index=False
    )
    table.iloc[:, ::-1].to_csv("sensors.data", sep=" ", header=False, index=False)
    return tmp_path


class Reader:
    def __init__(self, rlr_command):
        self.rlr_command = rlr_command
        self.cluster = None

    def follow(self, language, text):
        if named := re.match(r"[#%] (\w+\.\w+)\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")
        elif language == "yaml":
            Path("example.yaml").write_text(text, encoding="utf-8")
            assert set(fit_config(Path("example.yaml")).tasks["status"]) == {"ok"}
        elif language == "python":
            exec(compile(text, "manual", "exec"), {})
        else:
            assert language == "sh"
            for line in text.splitlines():
                self.type(*shlex.split(line, comments=True))

    def type(self, program, *arguments):
        if program == "rlr":
            arguments = [self.address if word.startswith("tcp:") else word for word in arguments]
            status, _, messages = self.rlr_command(*arguments)
            assert status == 0, messages
        elif program == "make":
            # These set up an environment and run this suite or a study that test_paper.py runs.
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        elif program == "python":
            command = [sys.executable, *arguments, "--port", "0"]
            self.cluster = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
            self.address = self.cluster.stdout.readline().split()[-1]
        else:
            assert program == "pdflatex"
            if shutil.which(program):
                subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, check=True)

    def close(self):
        if self.cluster:
            self.cluster.send_signal(signal.SIGINT)
            self.cluster.communicate(timeout=60)


@pytest.mark.slow
@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_pages_examples_run(page, rlr_command):
    with contextlib.closing(Reader(rlr_command)) as reader:
        for language, text in blocks(page):
            reader.follow(language, text)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a checkout")
def test_links_lead_to_tracked_files_and_their_headings():
    """A file that git ignores may be here, but is not in a reader's clone."""
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    tracked = {ROOT / name for name in listed.split("\0") if name}
    reports = [path for path in ROOT.glob("reports/**/*.md") if path in tracked]
    assert reports
    broken = []
    for page in [*PAGES, *reports]:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for target, anchor in links:
            path = (page.parent / target).resolve() if target else page
            if path not in tracked or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.relative_to(ROOT)}: {target}#{anchor}")
    assert broken == []


def test_the_reference_is_current():
    written = write_reference.PAGE.read_text(encoding="utf-8")
    assert written == write_reference.reference(), "Run runners/write_reference.py."
