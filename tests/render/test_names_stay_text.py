import csv
import html
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import rlr
from rlr.render.document import Bold, Bullets, Document, Section, Subheading, TableBlock
from rlr.render.markdown import to_markdown
from tests.studies import BAYES, write_config, write_table

NAMES = ["a|b", "<b>", "50%_x", "=1+1", "../x", "None", "007", "$x^$ [λ] 中\\", "dataset"]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def texts(page, tags="t[hd]"):
    cells = re.findall(rf"<({tags})(?: [^>]*)?>(.*?)</\1>", page, re.DOTALL)
    plain = [re.sub('</?(strong|small)( class="interval")?>', "", cell) for _, cell in cells]
    assert not any("<" in cell for cell in plain)
    return list(map(html.unescape, plain))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("names")
    table = write_table(home / "table.csv", rows=40)[["x0", "x1", "y"]]
    table.assign(y=table["y"].map({0: "None", 1: "=1+1"})).rename(columns={"x0": "$<b>^"}).to_csv(
        home / "table.csv", index=False
    )
    models = dict.fromkeys(NAMES, BAYES)
    models["../x"] = {"model": "svm", "grid": {"C": [1, 2], "gamma": [0.1, 1]}}
    # Only the first keeps two features, and so gets a figure of boundaries named after it.
    datasets = [
        {"name": name, "path": "table.csv", "target": "y", "drop": [1] * (name != "../x")}
        for name in ("../x", "007", "=1+1")
    ]
    config = write_config(
        home, name="<b>50%_x", cv={"folds": 2}, metrics=["auc"], datasets=datasets, models=models
    )
    rlr.run(config, home / "out", jobs=1)
    return home / "out"


@pytest.mark.slow
def test_names_stay_text_in_every_format_and_survive_rendering_again(folder, rlr_command):
    def contents():
        return {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}

    before = contents()
    assert {path.parent.name for path in before if folder in path.parents} == {
        "out",
        "cache",
        "evidence",
        "predictions",
        "figures",
        "latex",
        "tables",
    }
    for page in (
        MARKDOWN.render(before[folder / "report.md"].decode()),
        before[folder / "report.html"].decode(),
    ):
        assert "\n".join(["Dataset", *NAMES]) in "\n".join(texts(page))
        assert "<b>" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', before[folder / "report.html"].decode())
    for path in folder.rglob("*.csv"):
        assert not any(
            cell.startswith("=")
            for row in csv.reader(before[path].decode().splitlines())
            for cell in row
        )

    results = rlr.load(folder)
    assert list(results.tasks["model"].unique()) == NAMES
    assert set(results.predictions["label"]) == {"None", "=1+1"}
    (folder / "report.md").unlink()
    assert rlr_command("report", folder)[0] == 0
    assert contents() == before

    if shutil.which("pdflatex"):
        subprocess.run(
            ["pdflatex", "-halt-on-error", "results.tex"],
            cwd=folder / "latex",
            check=True,
            stdin=subprocess.DEVNULL,
        )
    header = before[folder / "latex" / "auc.tex"].decode().splitlines()[3]
    assert header.startswith(
        r"Dataset & a\textbar{}b & \textless{}b\textgreater{} & 50\%\_x & =1+1 & ../x & None & 007"
    )


@given(st.text("a1 \n\\`*_[]()<>|&~#!-+=.:;$", min_size=1, max_size=8).filter(str.strip))
def test_any_name_comes_out_of_markdown_as_it_went_in(name):
    blocks = [
        Subheading(name),
        Bullets([name]),
        TableBlock("t", name, [name, name], [[name, Bold("1")]]),
    ]
    page = MARKDOWN.render(
        to_markdown(Document(name, name, sections=[Section("S", blocks)]), "r")["r"]
    )
    assert texts(page, "h1|h3|p|li|th|td") == [" ".join(name.split())] * 8 + ["1"]
