"""How scores grow with the training rows."""

from collections.abc import Iterator

import numpy as np

from rlr.render.document import Block
from rlr.topics.shared.score_curves import score_curves
from rlr.topics.shared.topic import FEW_DATASETS, Tables, Topic


class LearningCurves(Topic):
    title, table_name, detail_above = "Learning curves", "learning_curves", FEW_DATASETS

    def tables(self) -> Tables:
        """Give the mean and standard deviation over the folds at each training size."""
        keys = ["dataset", "model", "metric", "size"]
        values = self.run.curves.groupby(keys, sort=False)["value"]
        found = values.agg(mean="mean", sd="std", scored="count").reset_index()
        needed = self.findings.split_counts.reindex(found["dataset"]).to_numpy()
        found.loc[found["scored"] < needed, ["mean", "sd"]] = np.nan
        return {"learning_curves": found.drop(columns="scored")}

    def blocks(self) -> Iterator[Block]:
        rows = self.findings.leading(self.table).dropna(subset="mean")
        rows = rows.rename(columns={"size": "x", "mean": "score"})
        caption = "Test score against training rows: the mean over the folds, in a band of ± 1 SD."
        return score_curves(self.findings, self.table_name, caption, rows, "Training rows", True)
