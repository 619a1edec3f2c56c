"""Every setting changes what it names, or draws an error or a warning."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import rlr
from rlr.learners.aliases import ALIASES
from tests.laws.cases import QUICK, SETTINGS, easy_table, kinds_of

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
# These name a part of the report that needs several datasets and models.
OF_THE_REPORT = {"name", "control", "alpha", "rope", "contenders", "published", "rank_by", "anchor"}
OF_THE_REPORT |= {"max_rows", "show"}
# And these the seed of a model that draws at random, or how to read cells that may not occur.
OF_ONE_CONTEXT = OF_THE_REPORT | {"seed", "vary_seeds", "weights_are_counts", "task", "dayfirst"}
# These say what the reader finds by itself.
INFERRED = [("task", "classification"), ("header", True)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    table = easy_table("binary", 160).assign(
        age=lambda table: table["age"] + np.random.default_rng(0).normal(0, 15, 160).round(),
        dose=lambda table: np.where(table.index % 9, table.index % 7 / 2, -999),
        ward=np.arange(160) % 4,
        id=np.arange(160) % 5,
        seen=[f"0{1 + at % 9}/0{1 + at % 7}/2024" for at in range(160)],
    )
    table[:120].to_csv(folder / "train.csv", index=False)
    table[120:].to_csv(folder / "test.csv", index=False)
    (folder / "printed.csv").write_text("dataset,model,accuracy\ntrain,Model,0.5\n")
    return folder


def observe(values, capsys, with_report):
    """Return all that a study shows, or None if it draws an error or a warning."""
    models = {"Model": values["model"]}
    datasets = [values["dataset"]]
    if with_report:
        models |= {"Baseline": GaussianNB(), "Third": "knn"}
        datasets += ["heart", "moons"]
    try:
        results = rlr.benchmark(datasets, models, cv=values["cv"], debug=True, **values["study"])
    except (rlr.InputError, ValueError):  # The second is a fit that failed.
        return None
    if "warning: " in capsys.readouterr().err:
        return None
    if with_report:
        shown = [results.manifest.name, str(results.manifest.published), results._repr_html_()]
        return "".join([*shown, tables_of(results)])
    names = ("predictions", "candidates", "curves", "explanations", "subgroups")
    shown = [getattr(results, name).to_csv() for name in names]
    return "".join(
        [
            *shown,
            results.tasks["warnings"].to_csv(),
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
        "dataset": {"path": "train.csv", "target": "outcome"},
        "model": {"model": "linear"},
    }
    return {section: own | context.get(section, {}) for section, own in values.items()}


def context_for(key):
    """Return a study in which the key has something to act on."""
    return {
        "vary_seeds": {"model": {"model": "logistic_sgd"}},
        "weights_are_counts": {"dataset": {"weights": "weight"}},
        "task": {"dataset": {"target": "ward"}},
    }.get(key, {})


def ignored_settings(context, keys, capsys, with_report=False):
    before = observe(values_in(context), capsys, with_report)
    assert before is not None
    for section, key in keys:
        for value in SETTINGS[section, key]:
            values = values_in(context)
            if values[section].get(key) == value or (key, value) in INFERRED:
                continue
            values[section][key] = value
            if observe(values, capsys, with_report) == before:
                yield f"{section}.{key}: {value}"


@pytest.mark.parametrize("context", CONTEXTS)
def test_a_key_of_the_config_changes_the_results_or_is_remarked_on(
    context, folder, monkeypatch, capsys, pytestconfig
):
    if context not in ("no probabilities", "test file") and not pytestconfig.getoption(
        "--all-laws"
    ):
        pytest.skip("make test-laws tries this context")
    monkeypatch.chdir(folder)
    keys = [name for name in SETTINGS if name[1] not in OF_ONE_CONTEXT]
    assert list(ignored_settings(CONTEXTS[context], keys, capsys)) == []


def test_the_other_keys_change_what_they_name(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    ignored = []
    for name in SETTINGS:
        if name[1] in OF_ONE_CONTEXT - OF_THE_REPORT:
            ignored += ignored_settings(context_for(name[1]), [name], capsys)
    keys = [name for name in SETTINGS if name[1] in OF_THE_REPORT]
    assert [*ignored, *ignored_settings({}, keys, capsys, with_report=True)] == []


@functools.cache
def noisy_table(kind):
    table = easy_table(kind, 360)[["age", "dose", "town", "ward", "outcome"]]
    rng = np.random.default_rng(0)
    outcome = table["outcome"].mask(rng.random(360) < 0.3, rng.permutation(table["outcome"]))
    return table.assign(outcome=outcome, shop=pd.Categorical(table["ward"] * 2 + table.index % 2))


def run_alias(alias, **keys):
    kind = kinds_of(alias)[0]
    folds = [(np.arange(300), np.arange(300, 360))]
    return rlr.benchmark(
        rlr.Dataset(noisy_table(kind), "outcome"),
        rlr.Learner(alias, **keys),
        cv={"outer": folds, "inner_folds": 2},
        metrics=["log_loss", "rmse"],
        debug=True,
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
