"""Estimators that the release b56c69e saved, each beside what its `explain` gave for rows.csv."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from rlr.results import codec

FOLDER = Path(__file__).with_name("saved")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def test_it_answers_as_it_did_and_is_saved_again_in_todays_form(path):
    with zipfile.ZipFile(path) as archive:
        model = codec.decode({name: archive.read(name) for name in archive.namelist()}, False)
    payload = codec.encode(model)
    found = codec.decode(payload, trust=False).explain(pd.read_csv(FOLDER / "rows.csv"))
    expected = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, atol=2e-5, rtol=1e-5)
