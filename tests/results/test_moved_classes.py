"""Saved models outlive changes to the code that made them."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline

import rlr
from rlr import Learner
from tests.studies import ROOT, benchmark, classes_table, fit

STORED = ROOT / "tests" / "results" / "format-2"


def save(model, path):
    X, y = classes_table()
    fit(benchmark((X, y), {"M": model}, cv=2, bagging=True), "M", out=path)
    X.to_csv(path.with_name("rows.csv"), index=False)


@pytest.mark.slow
def test_models_load_after_a_class_is_moved_and_renamed_and_so_is_an_attribute(tmp_path):
    class Own(rlr.RLRClassifier):
        pass

    save(Learner("linear", calibrate=True, threshold="f1"), tmp_path / "safe.rlr")
    save(Learner(Own(), calibrate=True, threshold="f1"), tmp_path / "pickled.rlr")
    models = {
        name: (tmp_path / f"{name}.rlr", tmp_path / "rows.csv") for name in ("safe", "pickled")
    }
    models["older"] = STORED / "linear.rlr", STORED / "table.csv"

    package = shutil.copytree(ROOT / "rlr", tmp_path / "later" / "rlr")
    moves = {
        "core/choosing/adjustment": "core/choosing/finish",
        "models/paper/classifier": "models/paper/estimator",
    }
    for old, new in moves.items():
        (package / f"{old}.py").rename(package / f"{new}.py")
    for path in package.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for old, new in moves.items():
            source = source.replace(old.replace("/", "."), new.replace("/", "."))
        source = re.sub(r"\bAdjustment\b", "Finish", source).replace("reads_decisions", "by_margin")
        path.write_text(source, encoding="utf-8")
    with (package / "results" / "model_migrations.py").open("a", encoding="utf-8") as migrations:
        migrations.write(
            'MIGRATIONS["adjustment"] = (lambda state: {\n'
            '    k.replace("reads_decisions", "by_margin"): v for k, v in state.items()},)\n'
        )
    with (package / "results" / "tags.py").open("a", encoding="utf-8") as tags:
        tags.write(
            'TAGS["adjustment"] = "rlr.core.choosing.finish.Finish"\n'
            'TAGS["scores"] = "rlr.core.choosing.finish.Scores"\n'
            "_TAGS_BY_PATH |= {path: tag for tag, path in TAGS.items()}\n"
            '_TAGS_BY_PATH["rlr.core.choosing.adjustment.Adjustment"] = "adjustment"\n'
            '_TAGS_BY_PATH["rlr.core.choosing.adjustment.Scores"] = "scores"\n'
        )

    script = "import rlr; assert 'later' in rlr.__file__\n" + "\n".join(
        f"rlr.predict({str(model)!r}, {str(rows)!r}, trust=True).to_pickle({name!r})"
        for name, (model, rows) in models.items()
    )
    later = package.parent
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=later,
        env=os.environ | {"PYTHONPATH": str(later)},
        check=True,
    )
    for name, (model, rows) in models.items():
        pd.testing.assert_frame_equal(
            pd.read_pickle(later / name), rlr.predict(model, rows, trust=True)
        )


@pytest.mark.filterwarnings("ignore")
def test_no_file_names_an_internal_path_even_where_ours_sit_inside_scikit_learns(tmp_path):
    parts = [
        ("a", rlr.RLRClassifier()),
        ("b", make_pipeline(PCA(), rlr.EnergyRLRClassifier(n_centers=5))),
    ]
    models = {
        "Vote": VotingClassifier(parts, voting="soft"),
        "Forest": "forest",
        "L1": "logistic_l1",
    }
    X, y = classes_table()
    results = benchmark((X, y), models, cv=2, metrics="auc")
    model = fit(results, "Vote", out=tmp_path / "m.rlr")
    assert not model.needs_trust
    pd.testing.assert_frame_equal(rlr.predict(tmp_path / "m.rlr", X), model.predict(X))
    manifest = (results.folder / "manifest.json").read_bytes()
    assert json.loads(manifest)["models"]["Forest"]["model"] == "forest"
    with zipfile.ZipFile(tmp_path / "m.rlr") as archive:
        for content in (manifest, *map(archive.read, archive.namelist())):
            assert not re.search(rb"rlr\.(core|models|learners|results)", content)
