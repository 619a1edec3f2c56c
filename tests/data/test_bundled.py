import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rlr.data.profile import profile
from rlr.data.sources.catalogue import catalogue
from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.errors import InputError

REFERENCE = Path(__file__).parents[3] / "shared/reference/uci"
PUBLIC = [name for name, entry in catalogue().items() if not entry.generated]


def bundled(name, **options):
    (dataset,) = load(DatasetSpec(bundled=name, **options), Path())
    return dataset


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference tables are not here")
@pytest.mark.parametrize("name", PUBLIC)
def test_values_classes_and_row_order_equal_the_reference(name):
    reference = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",")
    dataset = bundled(name)
    np.testing.assert_array_equal(dataset.matrix(), reference[:, :-1])
    np.testing.assert_array_equal(dataset.y, reference[:, -1])


@pytest.mark.parametrize("entry", catalogue().values(), ids=lambda entry: entry.name)
def test_catalogue_describes_each_table(entry):
    dataset = bundled(entry.name)
    assert dataset.matrix().shape == (entry.rows, entry.features)
    assert len(dataset.classes) == entry.classes
    assert dataset.notes == entry.traps
    assert [text for text in profile(dataset).warnings if "repeat" not in text] == []


def test_blood_transfusion_has_246_repeated_rows():
    (warning,) = profile(bundled("blood_transfusion")).warnings
    assert warning.startswith("246 rows repeat")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("sources.catalogue", "numpy"), ("dataset", "sklearn"), ("sources.load", "openml")],
)
def test_module_stays_light(module, unwanted):
    code = f"import sys, rlr.data.{module}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_column_options_apply_to_a_bundled_table():
    plain = bundled("heart")
    dataset = bundled("heart", drop="age", groups="thal", categorical="slope", positive="absent")
    assert dataset.feature_names == plain.feature_names[1:-1]
    assert dataset.categories[dataset.feature_names.index("slope")] == ("1", "2", "3")
    assert len(set(dataset.groups)) == 3
    np.testing.assert_array_equal(dataset.y, 1 - plain.y)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "sonar"'):
        bundled("sonnar")


def test_a_changed_table_fails_its_checksum(tmp_path, monkeypatch):
    (tmp_path / "xor.csv").write_text("x1,x2,class\n1,2,0\n3,4,1\n")
    monkeypatch.setattr("rlr.data.sources.load.bundled", lambda folder: tmp_path)
    with pytest.raises(InputError, match="checksum"):
        bundled("xor")
