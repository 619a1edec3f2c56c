"""Every setting changes what it names, is refused by name, or is said by name to do nothing."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr.learners.aliases import ALIASES
from tests.laws.cases import QUICK, SETTINGS, easy_table, kinds_of
from tests.studies import BAYES, benchmark, plan_study

pytestmark = pytest.mark.filterwarnings("ignore")

# Each leaves some settings with nothing to act on.
CONTEXTS = {
    # More points than metrics, so that some point is not chosen and so not tested.
    "tuned": {"model": {"grid": {"C": [0.001, 0.01, 1]}}},
    "untuned": {},
    "no probabilities": {"model": {"model": "svm"}},
    "regression": {"dataset": {"target": "age", "task": "regression"}},
    "in time": {"dataset": {"time": "date"}},
    "test file": {"dataset": {"test": "test.csv"}, "cv": {"folds": 5}},
}
# By context, the settings that do not act. Any other must change the results.
MISREAD = {f"dataset.{key}" for key in ("sep", "decimal", "encoding", "sheet", "splits")}
ALWAYS_REFUSED = MISREAD | {"dataset.exposure", "model.preprocess", "study.baselines"}
SEARCHES = {"model.space", "model.trials", "model.search"}
REFUSED = {
    "tuned": ALWAYS_REFUSED | SEARCHES | {"model.params"},
    "untuned": ALWAYS_REFUSED,
    "no probabilities": ALWAYS_REFUSED
    | {"model.trials", "model.search", "model.threshold", "study.ensemble"},
    "regression": ALWAYS_REFUSED | {"dataset.positive", "model.threshold"},
    "in time": ALWAYS_REFUSED | {"dataset.fold"},
    "test file": ALWAYS_REFUSED | {"dataset.fold"},
}
OF_TUNING = {"study.optimism", "study.regimes", "model.budget", "model.sample"}
OF_TUNING |= {"cv.inner", "cv.inner_folds"}
OF_REGRESSION = {"study.interval", "model.regressor"}
WITHOUT_EFFECT = {
    "tuned": OF_REGRESSION,
    "untuned": OF_REGRESSION | OF_TUNING,
    "no probabilities": OF_REGRESSION | OF_TUNING,
    "regression": OF_TUNING | {"model.calibrate"},
    "in time": OF_REGRESSION | OF_TUNING | {"cv.repeats"},
    "test file": OF_REGRESSION | OF_TUNING | {"cv.folds", "cv.outer", "cv.repeats"},
}
# These name a part of the report that needs several datasets and models.
OF_THE_REPORT = {"name", "control", "alpha", "rope", "contenders", "published", "rank_by", "anchor"}
OF_THE_REPORT |= {"max_rows", "show"}
# And these the seed of a model that draws at random, or how to read cells that may not occur.
OF_ONE_CONTEXT = OF_THE_REPORT | {"seed", "vary_seeds", "weights_are_counts", "task", "dayfirst"}
OF_ONE_CONTEXT |= {"keep", "independent", "legacy_splits"}
# No fit here is slow enough to time out, and without its header the table has no such target.
TESTED_ELSEWHERE = {"timeout", "header"}
# This says what the reader finds by itself.
INFERRED = [("task", "classification")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    table = easy_table("binary", 160).assign(
        age=lambda table: table["age"] + np.random.default_rng(0).normal(0, 15, 160).round(),
        dose=lambda table: np.where(table.index % 9, table.index % 7 / 2, -999),
        ward=np.arange(160) % 4,
        id=np.arange(160) % 5,
    )
    table[:120].to_csv(folder / "train.csv", index=False)
    table[120:].to_csv(folder / "test.csv", index=False)
    seen = [f"0{1 + at % 9}/0{1 + at % 7}/2024" for at in range(160)]
    table.assign(seen=seen).to_csv(folder / "dates.csv", index=False)
    drifting = table.assign(id=np.arange(160), outcome=np.arange(160) // 20 % 2)
    drifting.to_csv(folder / "drifting.csv", index=False)
    (folder / "printed.csv").write_text("dataset,model,accuracy\ntrain,Model,0.5\n")
    return folder


def study_of(values, with_report):
    models, datasets = {"Model": values["model"]}, [values["dataset"]]
    if with_report:
        models |= {"Baseline": BAYES, "Third": "knn"}
        datasets += ["heart", "moons"]
    return {"datasets": datasets, "models": models, "cv": values["cv"], **values["study"]}


def observe(values, with_report):
    """Return all that a study shows. A refusal raises."""
    results = benchmark(**study_of(values, with_report))
    assert results.failures["out_of_budget"].all()
    if with_report:
        shown = [results.manifest.name, str(results.manifest.published), results._repr_html_()]
        return "".join([*shown, tables_of(results)])
    names = ("predictions", "candidates", "curves", "perturbed", "explanations", "subgroups")
    shown = [getattr(results, name).to_csv() for name in names]
    return "".join(
        [
            *shown,
            str([own.rank_by for own in results.manifest.datasets.values()]),
        ]
    )


def tables_of(results):
    names = ("pairs", "intervals", "grades", "leaderboard")
    return "".join(results.table(name).to_csv() for name in names)


def values_in(context):
    values = {
        "study": {},
        "cv": {"folds": 2},
        "dataset": {"path": "train.csv", "target": "outcome", "independent": True},
        "model": {"model": "linear"},
    }
    return {section: own | context.get(section, {}) for section, own in values.items()}


def context_for(key):
    """Return a study in which the key has something to act on."""
    drifting = {"dataset": {"path": "drifting.csv", "independent": False}}
    return {
        **dict.fromkeys(("keep", "independent", "legacy_splits"), drifting),
        "vary_seeds": {"model": {"model": "logistic_sgd"}},
        "weights_are_counts": {"dataset": {"weights": "weight"}},
        "dayfirst": {"dataset": {"path": "dates.csv", "dayfirst": False}},
        "task": {"dataset": {"target": "ward"}},
    }.get(key, {})


def verdict(values, key, before, with_report):
    """Return "acts", "refused", "without effect", or what went wrong."""
    try:
        if observe(values, with_report) != before:
            return "acts"
    except rlr.InputError as error:
        names_it = re.search(rf'\b{key}(\[\d+\])?: |"{key}"|under {key}', str(error))
        return "refused" if names_it else f"refused for another cause: {error}"
    warnings = plan_study(Path.cwd(), **study_of(values, with_report)).warnings
    is_said = any(each.code == "no_effect" and key in each.place for each in warnings)
    return "without effect" if is_said else "ignored in silence"


def inactive_settings(context, keys, with_report=False):
    """Return the keys for which some value does not act, by verdict."""
    before, found = observe(values_in(context), with_report), {}
    for section, key in keys:
        for value in SETTINGS[section, key]:
            values = values_in(context)
            if values[section].get(key) != value and (key, value) not in INFERRED:
                values[section][key] = value
                found.setdefault(verdict(values, key, before, with_report), set()).add(
                    f"{section}.{key}"
                )
    return {name: keys for name, keys in found.items() if name != "acts"}


@pytest.mark.slow
@pytest.mark.parametrize("context", CONTEXTS)
def test_a_key_of_the_config_acts_or_is_named_as_expected(
    context, folder, monkeypatch, pytestconfig
):
    is_quick = context in ("no probabilities", "test file")
    if not (is_quick or pytestconfig.getoption("--all-laws")):
        pytest.skip("make test-laws tries this context")
    monkeypatch.chdir(folder)
    keys = [name for name in SETTINGS if name[1] not in OF_ONE_CONTEXT | TESTED_ELSEWHERE]
    found = inactive_settings(CONTEXTS[context], keys)
    assert found == {"refused": REFUSED[context], "without effect": WITHOUT_EFFECT[context]}


@pytest.mark.slow
def test_the_other_keys_change_what_they_name(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name in SETTINGS:
        if name[1] in OF_ONE_CONTEXT - OF_THE_REPORT:
            assert inactive_settings(context_for(name[1]), [name]) == {}
    keys = [name for name in SETTINGS if name[1] in OF_THE_REPORT]
    # The example of max_rows would leave none of these datasets.
    assert inactive_settings({}, keys, with_report=True) == {"refused": {"study.max_rows"}}


@functools.cache
def noisy_table(kind):
    table = easy_table(kind, 360)[["age", "dose", "town", "ward", "outcome"]]
    rng = np.random.default_rng(0)
    outcome = table["outcome"].mask(rng.random(360) < 0.3, rng.permutation(table["outcome"]))
    return table.assign(outcome=outcome, shop=pd.Categorical(table["ward"] * 2 + table.index % 2))


def run_alias(alias, **keys):
    kind = kinds_of(alias)[0]
    folds = [(np.arange(300), np.arange(300, 360))]
    return benchmark(
        rlr.Dataset(noisy_table(kind), "outcome"),
        rlr.Learner(alias, **keys),
        cv={"outer": folds, "inner_folds": 2},
        metrics=["log_loss", "rmse"],
    )


def ends_of(axis):
    [(scale, bounds)] = axis.items() if isinstance(axis, dict) else [("", [axis[0], axis[-1]])]
    return [float(end) if scale in ("log", "linear") else end for end in bounds]


def spellings(alias, name):
    """Ask the library what else it calls a parameter."""
    if alias == "lightgbm":
        from lightgbm.basic import _ConfigAliases

        known = _ConfigAliases._get_all_param_aliases().values()
        return next(sorted(names)[:3] for names in known if name in names)
    documented = {
        "xgboost": {"learning_rate": "eta", "reg_alpha": "alpha", "reg_lambda": "lambda"},
        "catboost": {"learning_rate": "eta", "depth": "max_depth", "l2_leaf_reg": "reg_lambda"}
        | {"colsample_bylevel": "rsm"},
    }
    return [documented.get(alias, {}).get(name, name)]


@pytest.mark.parametrize("alias", [alias for alias in ALIASES if ALIASES[alias].space])
@pytest.mark.slow
def test_a_searched_parameter_acts_alike_under_each_of_its_names_or_is_remarked_on(alias):
    quick = {k: v for k, v in QUICK.get(alias, {}).items() if k not in ALIASES[alias].space}
    for name, axis in ALIASES[alias].space.items():
        scores = []
        for spelling in dict.fromkeys([name, *spellings(alias, name)]):
            results = run_alias(alias, params=quick, grid={spelling: ends_of(axis)})
            scores.append(list(results.candidates["inner_score"]))
            assert len(set(scores[-1])) == 2 or spelling in results.tasks["warnings"].item()
            assert scores[-1] == scores[0], spelling


@pytest.mark.parametrize("alias", ["lightgbm", "xgboost", "catboost"])
def test_a_fixed_parameter_is_not_searched_under_another_name(alias):
    other = spellings(alias, "learning_rate")[0]
    results = run_alias(alias, params=QUICK[alias] | {other: 0.2}, trials=2)
    assert "learning_rate" not in json.loads(results.candidates["params"].iloc[-1])
    with pytest.raises(rlr.InputError, match=other):
        run_alias(alias, params={other: 0.2}, grid={"learning_rate": [0.1, 0.3]})
