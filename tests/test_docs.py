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

from rlr.core.spec import CrossValidation, MetricSpec, ModelSpec, Spec
from rlr.data.spec import DatasetSpec
from rlr.learners.aliases import ALIASES
from tests.studies import ROOT, fit_config, write_table

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The slower default models are tested on their own.
    monkeypatch.setattr("rlr.config.one_table._CHEAPEST_FIRST", ("L2", "Ridge", "LightGBM"))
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
            code = compile(text, "manual", "exec")
            if not text.startswith("# Not tested"):
                exec(code, {})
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


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_pages_examples_run(page, rlr_command):
    with contextlib.closing(Reader(rlr_command)) as reader:
        for language, text in blocks(page):
            reader.follow(language, text)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [
                    re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
                ]
                assert anchor in anchors, (page.name, anchor)


def test_every_key_and_alias_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    keys = [
        key
        for section in (Spec, CrossValidation, MetricSpec, ModelSpec, DatasetSpec)
        for key in section.model_fields
    ]
    assert [key for key in [*keys, *ALIASES] if not re.search(rf"[`{{]{key}[`:]", manual)] == []
