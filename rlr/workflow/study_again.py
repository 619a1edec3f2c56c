"""Some learners of a stored run, set up again as one study."""

from dataclasses import dataclass, replace
from typing import Any

from rlr.config.plan import plan_again
from rlr.core.study import ENSEMBLE, Study
from rlr.execution.keys import Keys
from rlr.results.run import Run
from rlr.workflow.study import PLANS


@dataclass(frozen=True, eq=False)
class CheckedStudy(Study):
    plan: Any = None
    code: Any = None
    keys: Any = None


def study_again(run: Run, dataset: str, learners: list[str]) -> CheckedStudy:
    plans = [PLANS[run]] if run in PLANS else []
    members = run.ensemble_members(dataset)
    for name in learners:
        if not any(name in plan.study.learners for plan in plans):
            plans.append(plan_again(run, dataset, ENSEMBLE if name in members else name))
    modules = {k: v for plan in plans for k, v in plan.config.code.modules.items()}
    code = replace(plans[0].config.code, modules=modules)
    study = replace(
        plans[0].study,
        learners={k: v for plan in plans for k, v in plan.study.learners.items()},
        ensemble=next((plan.study.ensemble for plan in plans if plan.study.ensemble), None),
    )
    with code.importable():
        keys = Keys(study, code)
    plan = replace(plans[0], config=replace(plans[0].config, code=code), keys=keys)
    return CheckedStudy(**vars(study), plan=plan, code=code, keys=keys)
