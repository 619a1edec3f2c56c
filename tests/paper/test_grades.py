import numpy as np
import pandas as pd
import pytest

from rlr.paper.grades import distances, grade_counts
from tests.studies import ROOT


def test_the_papers_printed_figures_give_its_distances_and_grades():
    printed = pd.read_csv(ROOT / "configs/paper_printed.csv").pivot(
        index="dataset", columns="model"
    )
    accuracy, auc = (printed[name][["RLR", "SVM", "MLP"]] for name in ("accuracy", "auc"))
    assert list(distances(accuracy).mean().round(3)) == [0.734, 0.517, 0.899]
    assert list(distances(auc).sum()) == pytest.approx([0.12, 0.02, 0.17])
    assert grade_counts(auc).T.to_numpy().tolist() == [
        [1, 4, 1, 1, 2, 26],
        [1, 4, 1, 2, 1, 25],
        [1, 3, 2, 1, 2, 27],
    ]


def test_tied_scores_are_at_no_distance_and_a_gap_has_none():
    row = distances(pd.DataFrame([[0.1 + 0.2, 0.3, np.nan]])).iloc[0]
    np.testing.assert_array_equal(row, [0, 0, np.nan])


def test_a_gap_has_no_grade_and_leaves_no_total():
    counts = grade_counts(pd.DataFrame({"A": [0.3 * 3, np.nan]}))["A"]
    assert list(counts[:5]) == [1, 0, 0, 0, 0]
    assert counts["weighted"] is pd.NA
