"""Moved to building.py and rebuilding.py."""

from dataclasses import dataclass, fields
from typing import Any

from rlr.config.building import build_study as make_plan  # noqa: F401
from rlr.config.rebuilding import study_again
from rlr.core.study import Study
from rlr.results.run import Run


@dataclass(frozen=True)
class Plan:
    config: Any
    study: Study
    keys: Any

    @property
    def code(self) -> Any:
        return self.config.code


def plan_again(run: Run, dataset: str, learner: str) -> Plan:
    is_ensemble = learner == "Ensemble" and run.manifest.models[learner].is_ensemble
    found = study_again(run, dataset, run.ensemble_members(dataset) if is_ensemble else [learner])
    return Plan(found, Study(**{f.name: getattr(found, f.name) for f in fields(Study)}), found.keys)
