"""What each model loses on a table that is spoilt on purpose, and gains from shuffled folds."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from rlr.messages.wording import counted, listed
from rlr.render.document import Block, ModelName, Paragraph, TableBlock
from rlr.render.numbers import digits, percent, title
from rlr.render.tables import cells
from rlr.topics.shared.score_curves import score_curves
from rlr.topics.shared.topic import FEW_DATASETS, Caveat, Gravity, Tables, Topic

_VARIANT = ["perturbation", "level"]
# By perturbation: its heading, and its sentence in the methods.
_WORDS = {
    "label_noise": (
        "Label noise",
        "For label noise, we shuffled the targets of a share of each fold's training rows. Test "
        "rows kept their true targets.",
    ),
    "junk_features": (
        "Junk features",
        "Junk features were columns of standard normal noise, so many for each real feature.",
    ),
    "missing": ("Missing cells", "Missing cells were blanked at random, in all rows."),
    "rotate": (
        "Rotation",
        "For rotation, we standardised the numeric columns by each fold's training rows, set "
        "missing cells to the mean, and applied a random rotation.",
    ),
    "shuffle": (
        "Shuffled folds",
        "Shuffled folds were as large as the blocked ones, and ignored groups and time.",
    ),
}
_SHARES = ("label_noise", "missing")
# The others are on or off, and so have no curve.
_GRADED = (*_SHARES, "junk_features")


class Robustness(Topic):
    title, table_name, detail_above = "Robustness", "robustness", FEW_DATASETS

    def tables(self) -> Tables:
        """Give each variant's mean over the folds, and its change from the clean table's."""
        rows = self.run.perturbed
        if rows.empty:
            return {}
        # A variant is scored in a learner's leading regime: the tuned one, or else the last.
        by_rank = sorted(self.manifest.models.items(), key=lambda pair: pair[1].regime == "tuned")
        rows = rows.assign(model=rows["model"].map({m.learner: name for name, m in by_rank}))
        values = rows.groupby(["dataset", "model", *_VARIANT, "metric"], sort=False)["value"]
        found = values.mean().where(values.count() == values.size()).reset_index(name="score")
        found = found[found["metric"].isin(self.findings.scores)]
        clean = [
            self.findings.scores[metric][model].get(dataset, np.nan)
            for dataset, model, metric in found[["dataset", "model", "metric"]].to_numpy()
        ]
        return {"robustness": found.assign(change=found["score"] - clean)}

    def blocks(self) -> Iterator[Block]:
        rows = self.findings.leading(self.table)
        yield Paragraph(
            "Every model was fitted and scored again on each variant of a table, with any tuning "
            "repeated. Only the clean tables enter the ranks and tests."
        )
        # Scores in a target's own units cannot be averaged with another dataset's.
        in_units = rows["metric"].map(lambda name: self.findings.metrics[name].in_target_units)
        alike = rows.groupby(["metric", rows["dataset"].where(in_units, "")], sort=False)
        for at, (_, part) in enumerate(alike, 1):
            yield self._table(f"robustness_{at}" if alike.ngroups > 1 else "robustness", part)
        graded = rows[rows["perturbation"].isin(_GRADED)].dropna(subset="change")
        for kind, part in graded.groupby("perturbation", sort=False):
            heading, is_share = _WORDS[kind][0], kind in _SHARES
            clean = part.assign(level=0, score=part["score"] - part["change"])
            points = pd.concat([clean.drop_duplicates(["dataset", "model"]), part])
            yield from score_curves(
                self.findings,
                f"robustness_{kind}",
                f"{heading}: each model's mean score, from the clean table at 0.",
                points.assign(x=points["level"] * (100 if is_share else 1)),
                f"{heading} ({'%' if is_share else 'for each real one'})",
            )

    def _table(self, name: str, rows: pd.DataFrame) -> TableBlock:
        metric, datasets = self.findings.metrics[rows["metric"].iloc[0]], rows["dataset"].unique()
        models, show = list(rows["model"].unique()), digits(metric, rows["score"])
        clean = self.findings.scores[metric.name].loc[datasets, models].mean(skipna=False)
        body = [["Clean table", *cells(clean, show)]]
        for (kind, level), part in rows.groupby(_VARIANT, sort=False):
            changes = part.pivot(index="dataset", columns="model", values="change")
            means = changes.reindex(columns=models).mean(skipna=False)
            some = f" ({counted(len(changes), 'dataset')})" * (len(changes) < len(datasets))
            body.append([_label(kind, level) + some, *cells(means, partial(show, signed=True))])
        where = f"the mean over {len(datasets)} datasets" if len(datasets) > 1 else datasets[0]
        caption = (
            f"{title(metric)} on the clean table, and its change in each variant, for {where}. "
            f"A {'rise' if metric.lower_is_better else 'fall'} is a loss."
        )
        if "shuffle" in set(rows["perturbation"]):
            caption += " A gain on shuffled folds is how much they would flatter a model."
        return TableBlock(name, caption, ["Variant", *map(ModelName, models)], body)

    def caveats(self) -> Iterator[Caveat]:
        rows = self.run.perturbed
        unscored = rows.groupby(["dataset", "model", *_VARIANT])["value"].transform("count") == 0
        for model, lost in rows[unscored].groupby("model", sort=False):
            variants = dict.fromkeys(_label(*each).lower() for each in lost[_VARIANT].to_numpy())
            yield Caveat(
                Gravity.PARTIAL,
                f"{model} has no score under {listed(variants)}: {lost['reason'].iloc[0]}",
            )

    def methods(self) -> Iterator[str]:
        for kind in self.run.perturbed["perturbation"].unique():
            yield _WORDS[kind][1]


def _label(kind: str, level: float) -> str:
    amount = f", {percent(level)}" if kind in _SHARES else f", {level:g}×"
    return _WORDS[kind][0] + amount * (kind in _GRADED)
