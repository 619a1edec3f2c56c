"""`rlr export` writes a graph that gives what `rlr predict` gives, or refuses by name."""

import numpy as np
import pandas as pd
import pytest

import rlr
from rlr.learners.aliases import ALIASES
from tests.exporting import assert_graph_matches, export, fit_exportable
from tests.laws.cases import MODEL, QUICK, easy_table, kinds_of

pytestmark = pytest.mark.filterwarnings("ignore")
REFUSED = {"catboost", "ebm", "forest", "knn", "svm", "xgboost"}


def new_rows(table):
    """Return the rows with holes, an unseen category, other spellings and far values."""
    rng = np.random.default_rng(0)
    rows = table.drop(columns="outcome").reset_index(drop=True)
    rows.loc[::9, "town"], rows.loc[1::9, "town"] = "Atlantis", " KÖLN"
    rows.loc[2::9, "age"] *= 3
    holes = {name: rows[name].mask(rng.random(len(rows)) < 0.1) for name in ("age", "dose", "town")}
    return rows.assign(**holes)


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.slow
def test_every_alias_matches_or_is_refused_by_name(alias, tmp_path, request):
    kinds = kinds_of(alias)
    every = request.config.getoption("--all-laws")
    for kind in kinds if every else [kinds[list(ALIASES).index(alias) % len(kinds)]]:
        table = easy_table(kind, 260).query("town.isna() or not town.str.startswith('hamlet')")
        counts = {"task": "counts", "exposure": "years"} if kind == "counts" else {}
        table = table[["age", "dose", "town", "outcome", *["years"] * bool(counts)]]
        models = {MODEL: rlr.Learner(alias, params=QUICK.get(alias, {})), "Other": "linear"}
        dataset = rlr.Dataset(table[:200], "outcome", **counts)
        folds = [(np.arange(150), np.arange(150, 200))]
        results = rlr.benchmark(dataset, models, cv=folds, debug=True)
        [name] = [name for name in results.manifest.models if name.startswith(MODEL)]
        model = fit_exportable(results, name, tmp_path, exportable=False)
        if alias not in REFUSED:
            assert_graph_matches(export(tmp_path), model, new_rows(table))
            continue
        with pytest.raises(rlr.InputError, match=f'{MODEL} cannot be exported: .*"Other'):
            export(tmp_path)
        assert not (tmp_path / "model.onnx").exists()


@pytest.mark.slow
def test_under_any_options_an_exportable_fit_matches_or_is_refused_before_fitting(study):
    results = study.results
    for name in (n for n in results.manifest.models if n.startswith((MODEL, "Ensemble"))):
        if study.get("text") or (study.alias in REFUSED and name.startswith(MODEL)):
            with pytest.raises(rlr.InputError, match="be exported"):
                fit_exportable(results, name, study.folder)
            continue
        model = fit_exportable(results, name, study.folder)
        rows = new_rows(pd.concat([study.test_table, study.table]))
        if "date" in rows:
            rows["date"] = pd.to_datetime(rows["date"])
        assert_graph_matches(export(study.folder), model, rows)
