"""The made-up files that hold a workbook's traps, and a company named Total."""

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from tests.studies import SHARED, benchmark, fit

FAULTS = SHARED / "faults"
pytestmark = pytest.mark.skipif(not FAULTS.is_dir(), reason="needs the shared files")


def read(name):
    [dataset] = load(DatasetSpec(path=name, target="y"), FAULTS)
    return dataset


def test_merged_cells_give_six_regions_of_eight_rows():
    X = read("merged_cells.xlsx").X
    assert list(X.select_dtypes("category").iloc[:, 0].value_counts()) == [8] * 6
    assert X.notna().to_numpy().all()


def test_formulas_with_no_saved_result_are_refused_with_the_remedy():
    with pytest.raises(rlr.InputError, match=r"Open the workbook .* save it"):
        read("unsaved_formulas.xlsx")


def test_a_last_row_for_the_company_total_is_predicted():
    x = np.random.default_rng(0).uniform(0, 100, 40)
    model = fit(benchmark(rlr.Dataset(pd.DataFrame({"x": x}), 2 * x), "linear"))
    assert len(model.predict(FAULTS / "company_total_new.csv")) == 3
