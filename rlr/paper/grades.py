"""The paper's summaries of a datasets × models table: distances to the best, and grades."""

import numpy as np
import pandas as pd

from rlr.analysis.ranks import TIE, zero_ties

# The least AUC for each grade. Their weights are 1 to 5, so a lower total is better.
GRADES = {"A": 0.9, "B": 0.8, "C": 0.7, "D": 0.6, "F": -np.inf}


def distances(scores: pd.DataFrame) -> pd.DataFrame:
    """Return how far each score lies below the best of its row."""
    return zero_ties(scores.rsub(scores.max(axis=1), axis=0))


def grade(auc: float) -> str | None:
    return next((letter for letter, least in GRADES.items() if auc >= least - TIE), None)


def grade_counts(auc: pd.DataFrame) -> pd.DataFrame:
    """Count each model's grades. The weighted total is missing for a model with a gap."""
    letters = auc.map(grade)
    counts = pd.DataFrame({letter: (letters == letter).sum() for letter in GRADES})
    weighted = (counts @ np.arange(1, len(GRADES) + 1)).where(auc.notna().all())
    return counts.assign(weighted=weighted).T.astype("Int64")
