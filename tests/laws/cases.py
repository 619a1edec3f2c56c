"""The studies that the laws are tried on: every alias, under a covering set of pairs of options.

The options are read from the config's JSON schema, with the values under their `examples`. So a
new alias or key joins the laws by itself, and `easy_table` needs only the column that it names.
"""

import functools
import itertools
import json
import pkgutil
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd

import rlr
from rlr.learners.aliases import ALIASES
from tests.studies import ROOT

KINDS = ("binary", "multiclass", "regression", "counts")
OF_NUMBERS = KINDS[2:]
ROWS, TEST_ROWS = 420, 120
MODEL = "Model"
SCHEMA = json.loads((ROOT / "configs" / "rlr.schema.json").read_text(encoding="utf-8"))
SECTIONS = {
    "study": SCHEMA,
    "cv": SCHEMA["$defs"]["CrossValidation"],
    "dataset": SCHEMA["$defs"]["DatasetSpec"],
    "model": SCHEMA["$defs"]["ModelSpec"],
}
# The keys that say what a study is of. Every case sets them.
STRUCTURE = {
    "study": {"datasets", "models", "cv"},
    "dataset": {"bundled", "path", "call", "args", "target", "skip"}
    | {"openml", "openml_task", "openml_suite", "tabarena", "folder"},
    "model": {"model"},
}
# The keys that only the law of settings tries, since no fit could tell them from another table,
# model or report.
ALONE = {
    "study": {"name", "metrics", "timeout", "control", "alpha", "rope", "contenders", "published"}
    | {"anchor", "budget", "max_rows", "show"},
    "cv": {"folds", "inner_folds"},
    "dataset": {"name", "drop", "task", "missing", "header", "sep", "decimal", "dayfirst"}
    | {"encoding", "sheet", "splits", "keep"},
    "model": {"regressor", "params", "preprocess", "budget", "bagging"},
}
# These stand or fall together, so they are one option.
SEARCH_KEYS = ("grid", "sample", "space", "trials", "search")
SEARCH = ("model", "search")
# An easy table would keep these going for thousands of rounds.
QUICK = {
    "catboost": {"n_estimators": 40},
    "ebm": {"max_rounds": 120, "smoothing_rounds": 0, "interactions": 0},
    "forest": {"n_estimators": 25},
    "lightgbm": {"n_estimators": 120},
    "xgboost": {"n_estimators": 60},
    "boosting": {"max_iter": 30},
}


def example_values(field):
    """Return values for a key, other than its default."""
    values = list(field.get("examples", ()))
    for form in () if values else field.get("anyOf", [field]):
        values += [True, False] if form.get("type") == "boolean" else form.get("enum", [])
    return [value for value in values if value != field.get("default")]


SETTINGS = {
    (section, key): example_values(field)
    for section, schema in SECTIONS.items()
    for key, field in schema["properties"].items()
    if key not in STRUCTURE.get(section, ())
}
OPTIONS = {
    (section, key): values
    for (section, key), values in SETTINGS.items()
    if key not in ALONE[section] and key not in SEARCH_KEYS
} | {SEARCH: ["grid", "random", "tpe"]}


def clash(kind, options):
    """Tell whether the manual rules this out. A case that is refused would cover no pair."""
    given = {key: value for (_, key), value in options.items()}
    needs_inner_folds = {"optimism", "bagging", "regimes", "calibrate", "threshold"}
    needs_inner_folds = (needs_inner_folds | {"ensemble", "interval"}) & set(given)
    return bool(
        (kind != "binary" and {"threshold", "positive"} & set(given))
        or (kind != "counts" and "exposure" in given)
        or ("fold" in given and {"time", "test"} & set(given))
        or ("protocol" in given and (needs_inner_folds or given.get("search") == "tpe"))
    )


@dataclass(frozen=True, eq=False)
class Case:
    alias: str
    kind: str
    options: dict

    def __str__(self):
        shown = (
            key + (f"={value}" if len(OPTIONS[section, key]) > 1 else "")
            for (section, key), value in self.options.items()
        )
        return "-".join([self.alias, self.kind, *shown])


def kinds_of(alias):
    classifier, regressor = ALIASES[alias].classifier, ALIASES[alias].regressor
    return [kind for kind in KINDS if (regressor if kind in OF_NUMBERS else classifier)]


def pairs_in(kind, options):
    """Return the pairs of options, on or off, and the options with the kind of target."""
    states = [kind, *((name, name in options) for name in OPTIONS)]
    return set(itertools.combinations(states, 2))


def possible_pairs(alias):
    return set().union(*map(_possible_pairs_of, kinds_of(alias)))


@functools.cache
def _possible_pairs_of(kind):
    pairs = set()
    for count in range(3):
        for names in itertools.combinations(OPTIONS, count):
            if not clash(kind, options := {name: OPTIONS[name][0] for name in names}):
                pairs |= pairs_in(kind, options)
    return pairs


def covering_cases(alias):
    """Greedily take, from random cases, the one that covers the most pairs still uncovered."""
    rng, left = random.Random(alias), possible_pairs(alias)
    drawn = []
    for _ in range(400):
        kind, options, share = rng.choice(kinds_of(alias)), {}, rng.uniform(0.3, 0.8)
        for name in rng.sample(list(OPTIONS), len(OPTIONS)):
            more = options | {name: rng.choice(OPTIONS[name])}
            options = more if rng.random() < share and not clash(kind, more) else options
        drawn.append((Case(alias, kind, dict(sorted(options.items()))), pairs_in(kind, options)))
    while (best := max(drawn, key=lambda pair: len(pair[1] & left)))[1] & left:
        left -= best[1]
        yield best[0]


@functools.cache
def all_cases():
    return [case for alias in ALIASES for case in covering_cases(alias)]


def quick_cases():
    """Return a seeded case for each alias. Between them they set as many pairs as they can."""
    cases, seen = [], set()
    for alias in ALIASES:
        own = {
            case: {pair for pair in pairs_in(case.kind, case.options) if pair[1][1]}
            for case in all_cases()
            if case.alias == alias
        }
        cases.append(max(own, key=lambda case: len(own[case] - seen) / _cost(case)))
        seen |= own[cases[-1]]
    return cases


def _cost(case):
    costly = {"search", "sizes", "repeats", "diagnose", "perturb"}
    return 2 ** sum(key in costly for _, key in case.options)


def easy_table(kind, rows=ROWS + TEST_ROWS, seed=0):
    """Return a table that any model can learn. Its target is "outcome"."""
    rng = np.random.default_rng(seed)
    level = rng.choice([-1, 0, 1], rows, p=[0.35, 0.3, 0.35])
    town = rng.choice(["Nice", "Oslo", "Köln", None], rows, p=[0.4, 0.3, 0.2, 0.1])
    # Some folds train without these.
    town[rng.choice(rows, 6, replace=False)] = [f"hamlet {at}" for at in range(6)]
    signal = 2 * level + 0.4 * rng.normal(size=rows)
    outcomes = {
        "binary": np.where((level > 0) ^ (rng.random(rows) < 0.02), "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[level + 1],
        "regression": (signal + (town == "Nice") / 2 + 0.3 * rng.normal(size=rows)).round(2),
    }
    years = 1 + np.arange(rows) % 7 / 30
    outcomes["counts"] = (years * (10 + outcomes["regression"]) * 10).round()
    return pd.DataFrame(
        {
            "age": (50 + 8 * signal).round(1),
            "dose": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(level, 0.3).round(2)),
            "town": town,
            "outcome": outcomes[kind],
            "id": [f"P{at:04}" for at in range(rows)],
            "ward": level + 2 + 3 * (rng.random(rows) < 0.1),
            "clinic": np.arange(rows) // 3,
            "date": pd.date_range("2024-01-01", periods=rows // 2).repeat(2).astype(str),
            "years": years,
            "note": np.array(["felt weak", "no change today", "doing well", ""])[
                np.arange(rows) % 4
            ],
            "fold": np.arange(rows) // 3 % 2,
            "weight": rng.choice([0, 1, 2, 3], rows, p=[0.05, 0.45, 0.3, 0.2]).astype(float),
        }
    )


def search_keys(alias, kind, search):
    """Return a small search: the alias's own space, or else two values of one parameter."""
    if ALIASES[alias].space and search != "grid":
        return {"trials": 2, "search": search}
    path = ALIASES[alias].regressor if kind in OF_NUMBERS else ALIASES[alias].classifier
    defaults = pkgutil.resolve_name(path)().get_params() | ALIASES[alias].params
    name = next((k for k, v in defaults.items() if isinstance(v, float) and v > 0), None)
    axes = {name: [defaults[name] / 2, defaults[name] * 0.9]} if name else {"random_state": [1, 2]}
    return {"grid": axes} if search == "grid" else {"space": axes, "trials": 2, "search": search}


class Study:
    """A case and its results. An option that is refused before fitting is left out."""

    def __init__(self, case, folder):
        self.alias, self.kind, self.folder = case.alias, case.kind, folder
        self.options, self.refused = dict(case.options), []
        named = json.dumps([value for (at, _), value in self.options.items() if at == "dataset"])
        table = easy_table(case.kind)
        table = table[[c for at, c in enumerate(table) if at < 4 or f'"{c}"' in named]]
        self.table, self.test_table = table[:ROWS], table[ROWS:]
        self._runs = itertools.count()

    def get(self, key):
        return next((value for (_, name), value in self.options.items() if name == key), None)

    @functools.cached_property
    def results(self):
        while True:
            try:
                return self.run(self.table, self.test_table)
            except rlr.InputError as error:
                culprits = [
                    (section, key)
                    for section, key in self.options
                    if f"{key}: " in str(error) or f'option "{key}"' in str(error)
                ]
                if not culprits:
                    raise
                self.refused.append(culprits[0][1])
                del self.options[culprits[0]]

    def run(self, table, test_table, options=None, target="outcome"):
        """Run on these rows, in this process. A fit that fails raises."""
        folder = self.folder / str(next(self._runs))
        folder.mkdir()
        table.to_csv(folder / "train.csv", index=False)
        test_table.to_csv(folder / "test.csv", index=False)
        task = self.kind if self.kind in OF_NUMBERS else "classification"
        values = {
            "study": {"metrics": ["accuracy", "auc", "r2"]},
            "cv": {"folds": 2, "inner_folds": 2},
            "dataset": {"path": folder / "train.csv", "target": target, "task": task},
            "model": {"model": self.alias, "params": QUICK.get(self.alias, {})},
        }
        for (section, key), value in (self.options | (options or {})).items():
            if (section, key) == SEARCH:
                values["model"] |= search_keys(self.alias, self.kind, value)
            else:
                values[section][key] = folder / value if key == "test" else value

        def run(models, **settings):
            return rlr.benchmark(
                [values["dataset"]], models, cv=values["cv"], debug=True, **settings
            )

        if values["study"].pop("baselines", None):
            baselines = run({"Baseline": "linear"}, **values["study"] | {"ensemble": False})
            values["study"]["baselines"] = baselines.folder
        # An ensemble needs a second model.
        others = {"Other": "linear"} if values["study"].get("ensemble") else {}
        return run({MODEL: values["model"]} | others, **values["study"])
