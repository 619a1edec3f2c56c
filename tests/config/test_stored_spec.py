"""A spec survives its run folder, and its variables come from the environment."""

from pathlib import Path

import pytest

import rlr
from rlr.config.building import build_study
from rlr.config.config import read_config
from rlr.core.spec import Spec
from rlr.results.manifest import Manifest
from rlr.results.publishing.redaction import Redactor
from rlr.system.veiled_paths import unveiled, veiled
from tests.studies import ROOT, fit, fit_here, plan_study

KFOLD = {"model": "sklearn.model_selection.KFold", "params": {"n_splits": 2}}
STUDIES = [
    {},
    {"cv": KFOLD, "models": {"A": {"model": "softmax", "bagging": 2}}},
    {"cv": {"outer": KFOLD, "inner_folds": 3}, "ensemble": True, "perturb": {"rotate": True}},
    {"models": {"A": {"model": "svm", "grid": {"class_weight": [{0: 2}, {"0": 3}]}}}},
    {"regimes": ["default", "tuned"], "anchor": "L2", "select_by": "AUC", "protocol": "nested"},
]


@pytest.mark.parametrize("values", STUDIES, ids=str)
def test_a_spec_is_equal_after_writing_and_reading_and_builds_the_same_study(tmp_path, values):
    study = plan_study(tmp_path, **values)
    stored = Manifest.model_validate_json(study.manifest.to_json()).spec
    assert stored == study.spec == Spec.model_validate(stored.to_values())
    again = plan_study(tmp_path, **stored.to_values())
    assert again.manifest.to_json() == study.manifest.to_json()
    assert repr(again.resampling) == repr(study.resampling)


@pytest.mark.parametrize(
    "name", ["paper", "boundaries", pytest.param("arena", marks=pytest.mark.slow)]
)
def test_no_table_of_a_bundled_study_counts_as_a_variant_of_another(name):
    records = build_study(read_config(ROOT / f"configs/{name}.yaml")).manifest.datasets
    assert not any(record.variant_of for record in records.values())


def test_two_targets_or_two_sets_of_features_of_one_table_are_variants(tmp_path):
    plan_study(tmp_path)
    entries = {"a": {"target": "y"}, "b": {"target": "x0"}, "c": {"target": "y", "drop": [0, 1]}}
    datasets = [{"name": name, "path": "table.csv"} | entry for name, entry in entries.items()]
    records = plan_study(tmp_path, datasets=[*datasets, "heart"]).manifest.datasets
    assert [record.variant_of for record in records.values()] == ["", "a", "a", ""]


def test_a_variable_is_read_from_the_environment_each_time(tmp_path, monkeypatch):
    models = {"A": {"model": "svm", "params": {"kernel": "${KERNEL}"}}}
    with pytest.raises(rlr.InputError, match=r"params\.kernel: the environment variable KERNEL is"):
        plan_study(tmp_path, models=models)
    monkeypatch.setenv("KERNEL", "linear")
    results = fit_here(tmp_path, cv=2, models=models)
    assert results.manifest.models["A"].params["kernel"] == "${KERNEL}"
    typed = fit_here(tmp_path, cv=2, models={"A": {"model": "svm", "params": {"kernel": "linear"}}})
    assert results.scores("auc").equals(typed.scores("auc"))
    monkeypatch.delenv("KERNEL")
    with pytest.raises(rlr.InputError, match="KERNEL is not set"):
        fit(results.folder, "A")


@pytest.mark.parametrize(
    "source",
    [
        'PASSWORD = "hunter2"',
        'password: str = "hunter2"',
        'connect(host="db", pwd="hunter2")',
        'os.environ["DB_PASSWORD"] = "hunter2"',
        'def load(a="b", api_key="hunter2"): pass',
        'get(url, auth=("ann", "hunter2"))',
        'LOGIN = {"host": "db", "secret": """hunter2"""}',
        'engine(f"mysql://ann:hunter2@{host}/db")',
        'engine("mysql://ann:a(hunter2)/@db/shop")',
        'get("https://example.org/rows?token=hunter2&page=1")  # or DSN=a;PWD=hunter2',
        f'read("{Path.home()}/hunter2/table.csv")',
    ],
)
def test_stored_source_hides_a_secret_and_is_still_code(source):
    redacted = Redactor().source(source.encode())
    assert b"hunter2" not in redacted
    compile(redacted, "stored", "exec")


def test_source_and_settings_with_no_secret_are_stored_as_they_are():
    source = (ROOT / "tests/odd_models.py").read_bytes().replace(b"\r\n", b"\n")
    source += b'connect(password=password, key="name", route="/api/rows", to="ann@example.org")\n'
    assert Redactor().source(source) == source
    params = {"token_pattern": r"\w+", "model": "sentence-transformers/all-MiniLM-L6-v2"}
    assert Redactor().values(params) == params


def test_a_veiled_path_names_no_folder_and_follows_a_project_that_is_moved(tmp_path):
    for name in ("old/clients/acme", "old/reports"):
        (tmp_path / name).mkdir(parents=True)
    way = veiled(tmp_path / "old/clients/acme/t.csv", tmp_path / "old/reports")
    assert ("clients" in way, "acme" in way, way.endswith("/t.csv")) == (False, False, True)
    (tmp_path / "old").rename(tmp_path / "new")
    assert unveiled(way, tmp_path / "new/reports") == tmp_path / "new/clients/acme/t.csv"
