"""Every topic of a study's report, in the order of its sections, caveats and methods."""

from rlr.topics.ablation import Ablation
from rlr.topics.boundaries import Boundaries
from rlr.topics.breakdown import RankBreakdown
from rlr.topics.coverage import Coverage
from rlr.topics.datasets import Datasets
from rlr.topics.ensemble import Ensemble
from rlr.topics.errors.classification import Misclassification
from rlr.topics.errors.residuals import Residuals
from rlr.topics.leaderboard import Leaderboards
from rlr.topics.learning_curves import LearningCurves
from rlr.topics.population import Population
from rlr.topics.problems import FitWarnings, MissingResults
from rlr.topics.published import PublishedBaselines
from rlr.topics.reliance.section import ModelInsides, Reliance
from rlr.topics.robustness import Robustness
from rlr.topics.roc import RocCurves
from rlr.topics.scores.section import ScoreTables
from rlr.topics.shared.topic import Topic
from rlr.topics.significance import Significance
from rlr.topics.subgroups import Subgroups
from rlr.topics.thresholds import Thresholds
from rlr.topics.tuning.choices import Choices
from rlr.topics.tuning.optimism import Optimism

TOPICS: dict[str, type[Topic]] = {
    "missing_results": MissingResults,
    "leaderboard": Leaderboards,
    "published_baselines": PublishedBaselines,
    "ablation": Ablation,
    "rank_breakdown": RankBreakdown,
    "scores": ScoreTables,
    "ensemble": Ensemble,
    "coverage": Coverage,
    "errors": Misclassification,
    "residuals": Residuals,
    "subgroups": Subgroups,
    "population": Population,
    "reliance": Reliance,
    "model_insides": ModelInsides,
    "thresholds": Thresholds,
    "optimism": Optimism,
    "robustness": Robustness,
    "learning_curves": LearningCurves,
    "boundaries": Boundaries,
    "roc": RocCurves,
    "significance": Significance,
    "tuning": Choices,
    "datasets": Datasets,
    "fit_warnings": FitWarnings,
}
