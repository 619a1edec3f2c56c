import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from rlr import InputError
from rlr.data.giveaways import giveaway_warnings
from tests.studies import ROOT, SHARED

REFERENCE = SHARED / "reference/uci"
CATALOGUE = tomllib.loads((ROOT / "datasets/catalogue.toml").read_text(encoding="utf-8"))
PUBLIC = [name for name, entry in CATALOGUE.items() if not entry.get("generated")]


@pytest.fixture
def bundled(load):
    def bundled(name, **options):
        (dataset,) = load(bundled=name, **options)
        return dataset

    return bundled


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference tables are not here")
@pytest.mark.parametrize("name", PUBLIC)
def test_values_classes_and_row_order_equal_the_reference(bundled, name):
    reference = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",")
    dataset = bundled(name)
    np.testing.assert_array_equal(dataset.matrix(), reference[:, :-1])
    np.testing.assert_array_equal(dataset.y, reference[:, -1])


@pytest.mark.parametrize("name", CATALOGUE)
def test_catalogue_describes_each_table(bundled, name):
    dataset, entry = bundled(name), CATALOGUE[name]
    assert dataset.matrix().shape == (entry["rows"], entry["features"])
    assert len(dataset.classes) == entry["classes"]
    assert list(map(str, dataset.notes)) == entry["traps"]
    assert giveaway_warnings(dataset) == []


def test_modules_stay_light():
    steps = [("sources.catalogue", "numpy"), ("dataset", "sklearn"), ("sources.load", "openml")]
    code = "import sys\n" + "".join(
        f"import rlr.data.{module}; assert {unwanted!r} not in sys.modules, {module!r}\n"
        for module, unwanted in steps
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_column_options_apply_to_a_bundled_table(bundled):
    plain = bundled("heart")
    dataset = bundled("heart", drop="age", groups="thal", categorical="slope", positive="absent")
    assert dataset.feature_names == plain.feature_names[1:-1]
    assert dataset.categories[dataset.feature_names.index("slope")] == ("1", "2", "3")
    assert len(set(dataset.groups)) == 3
    np.testing.assert_array_equal(dataset.y, 1 - plain.y)


def test_a_misspelt_name_gets_a_suggestion(bundled):
    with pytest.raises(InputError, match='Did you mean "sonar"'):
        bundled("sonnar")


def test_a_changed_table_fails_its_checksum(bundled, monkeypatch):
    monkeypatch.setattr(Path, "read_bytes", lambda path: b"x1,x2,class\n1,2,0\n3,4,1\n")
    with pytest.raises(InputError, match="checksum"):
        bundled("xor")
