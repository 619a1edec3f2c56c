import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[3] / "shared/samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.is_dir() else {}


@pytest.mark.parametrize("tell_header", [True, False])
@pytest.mark.parametrize("name", EXPECTED)
def test_public_sample_reads_as_expected(load, name, tell_header):
    expected = EXPECTED[name]
    header = expected["header"] if tell_header else None
    (dataset,) = load(
        path=str(SAMPLES / name),
        target=expected["target"],
        drop=expected["id_columns"],
        header=header,
    )
    assert dataset.matrix().shape == (expected["n_rows"], expected["n_features"])
    assert dataset.class_counts == expected["class_counts"]
    assert dataset.X.isna().to_numpy().sum() == expected["n_missing"]
