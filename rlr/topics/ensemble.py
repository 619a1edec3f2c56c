"""What the ensemble of a study's models was made of."""

import json
from collections.abc import Iterator

from rlr.core.metrics import PENALISED_METRICS
from rlr.messages.wording import listed
from rlr.render.document import Block, ModelName, TableBlock
from rlr.render.numbers import RATE
from rlr.topics.shared.topic import Tables, Topic

_KEYS = ["dataset", "repeat", "fold"]


class Ensemble(Topic):
    title, table_name = "The ensemble", "ensemble_weights"

    def _name(self) -> str | None:
        return next((name for name, m in self.findings.fitted.items() if m.is_ensemble), None)

    def tables(self) -> Tables:
        """Give each member's weight in each fold, under the metric that chose for its dataset."""
        if self._name() is None:
            return {}
        folds, members = (
            self.findings.chosen(rows[rows["model"] == self._name()])
            for rows in (self.run.folds.dropna(subset="value"), self.run.candidates)
        )
        rows = members.merge(folds[[*_KEYS, "params"]], on=_KEYS, suffixes=("", "_chosen"))
        rows["member"] = [json.loads(params)["model"] for params in rows["params"]]
        rows["weight"] = [
            json.loads(chosen)["ensemble"].get(str(at), 0.0)
            for chosen, at in zip(rows["params_chosen"], rows["candidate"], strict=True)
        ]
        weights = rows.groupby([*_KEYS, "member"], sort=False, as_index=False)["weight"].sum()
        return {"ensemble_weights": weights}

    def blocks(self) -> Iterator[Block]:
        by_fold = self.table.pivot(index=_KEYS, columns="member", values="weight").fillna(0)
        means = by_fold.groupby("dataset").mean().mean().sort_values(ascending=False, kind="stable")
        yield TableBlock(
            "ensemble_weights",
            "Each model's weight in the ensemble, in percent. Each fold chose its own weights.",
            ["Model", "Mean", "Least", "Most"],
            [
                [ModelName(name), *map(RATE, (mean, by_fold[name].min(), by_fold[name].max()))]
                for name, mean in means.items()
            ],
        )

    def methods(self) -> Iterator[str]:
        findings, members = self.findings, list(self.table["member"].unique())
        yield (
            f"{self._name()} is a weighted mean of {listed(members, len(members))}, selected "
            "greedily on each split's validation predictions (Caruana et al., 2004)."
        )
        chosen_by = (findings.metrics[findings.chosen_by[name]] for name in self.table["dataset"])
        stopping = [name for name in members if findings.models[name].stops_early]
        if stopping and any(metric.formula in PENALISED_METRICS for metric in chosen_by):
            yield (
                "Early stopping makes a model look a little better on those rows, so the "
                f"selection corrected for that in {listed(stopping)}."
            )
