"""The diagnostics' tables, against scikit-learn and statsmodels on the same predictions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import rlr
from tests.studies import BAYES, fit_here

ALPHA = 0.05
MODELS = {
    "Logistic": "sklearn.linear_model.LogisticRegression",
    "Line": "sklearn.linear_model.LinearRegression",
}
TABLES = ["confusion", "errors", "precision_recall", "calibration", "decision_curve"]
TABLES += ["residuals", "residual_bins", "residual_points"]
# Classes, with 0 for regression; whether rows are weighted; the rows in a group.
SHAPES = [(k, weighted, size) for k in (0, 2) for weighted in (False, True) for size in (1, 15)]
SHAPES += [(3, False, 1), (3, True, 1)]


def random_table(n, k, seed):
    random = np.random.default_rng(seed)
    if not k:
        y = random.normal(50, 10, n)
        return pd.DataFrame({"x": y + random.normal(1, 4, n), "y": y})
    y = random.choice(k, n, p=[0.75, 0.25] if k == 2 else None)
    # Rounding makes ties.
    x = (random.normal(size=n) + 1.2 * y).round(1)
    return pd.DataFrame({"x": x, "y": np.array([*"abc"])[y]})


def name_of(k, weighted=False, size=1):
    return f"{k}-{weighted}-{size}"


def write_dataset(folder, k, weighted, size):
    """Write a test table of 300 rows or, for a median that is one row's error, of 301."""
    name, n = name_of(k, weighted, size), 300 + (not k and size == 1)
    entry = {"name": name, "path": f"{name}.csv", "test": f"{name}-test.csv", "target": "y"}
    table = random_table(150 + n, k, seed=k)
    if weighted:
        table["w"], entry["weights"] = np.random.default_rng(0).uniform(0.2, 3, len(table)), "w"
    if size > 1:
        table["g"], entry["groups"] = table.index // size, "g"
    table[:150].to_csv(folder / entry["path"], index=False)
    table[150:].to_csv(folder / entry["test"], index=False)
    return entry


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    datasets = [write_dataset(folder, *shape) for shape in SHAPES]
    return fit_here(
        folder, datasets=datasets, models=MODELS, metrics=["auc", "rmse"], diagnose=True
    )


def rows_and_tables(study, *shape):
    """Return one dataset's predictions, and its part of each table."""
    tables = {"predictions": study.predictions} | {name: study.table(name) for name in TABLES}
    found = {name: table[table["dataset"] == name_of(*shape)] for name, table in tables.items()}
    return found.pop("predictions"), found


def by_class(rows):
    """Yield each class that is set against the rest, its rows' marks and its probabilities."""
    classes = sorted(rows["label"].unique())
    for at, label in list(enumerate(classes))[len(classes) == 2 :]:
        column = "probability" if len(classes) == 2 else f"probability_{at}"
        yield label, (rows["label"] == label).to_numpy(), rows[column].to_numpy()


def estimate(row, name):
    return [row[name], row[f"{name}_low"], row[f"{name}_high"]]


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_counts_rates_and_curves_are_scikit_learns(study, k, weighted):
    rows, found = rows_and_tables(study, k, weighted)
    weight = rows["weight"].fillna(1)
    for column, by in (("rows", None), ("weight", weight)):
        matrix = metrics.confusion_matrix(rows["label"], rows["predicted"], sample_weight=by)
        assert found["confusion"][column].to_numpy() == pytest.approx(matrix.ravel())
    for label, true, p in by_class(rows):
        of_class = {
            name: table[table["class"] == label]
            for name, table in found.items()
            if "class" in table
        }
        errors, called = of_class["errors"].iloc[0], rows["predicted"] == label
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            true, called, sample_weight=weight
        )
        rates = errors[["npv", "ppv", "specificity", "sensitivity"]]
        assert list(rates) == pytest.approx([*precision, *recall])
        area = metrics.average_precision_score(true, p, sample_weight=weight)
        assert errors["average_precision"] == pytest.approx(area)
        precision, recall, _ = metrics.precision_recall_curve(true, p, sample_weight=weight)
        for point in of_class["precision_recall"].itertuples():
            assert point.precision == pytest.approx(precision[recall >= point.recall - 1e-9][-1])
        for point in of_class["decision_curve"][::14].itertuples():
            cells = metrics.confusion_matrix(
                true, p >= point.threshold, sample_weight=weight, normalize="all"
            )
            odds = point.threshold / (1 - point.threshold)
            assert point.net_benefit == pytest.approx(cells[1, 1] - odds * cells[0, 1])
            assert point.act_on_all == pytest.approx(cells[1].sum() - odds * cells[0].sum())


def test_repeats_bring_no_new_rows(study):
    thrice = rlr.load(study.folder)
    by_dataset = study.predictions.groupby("dataset", sort=False)
    thrice.predictions = pd.concat(
        rows.assign(repeat=n) for _, rows in by_dataset for n in range(3)
    )
    for name in set(TABLES) - {"calibration", "residual_bins"}:
        pd.testing.assert_frame_equal(study.table(name), thrice.table(name))


@pytest.mark.parametrize("k", [2, 3])
def test_the_calibration_plot_is_scikit_learns(study, k):
    rows, found = rows_and_tables(study, k)
    for label, true, p in by_class(rows):
        expected = calibration_curve(true, p, n_bins=10, strategy="quantile")
        bins = found["calibration"].set_index("class").loc[label, ["observed", "predicted"]]
        assert pytest.approx(np.array(expected)) == bins.to_numpy().T


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [1, 15])
def test_slope_intercept_and_mean_residual_are_statsmodels(study, weighted, size):
    def expected(model):
        groups = np.arange(len(model.endog)) // size
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
        count = groups.max() + 1
        margin = stats.t.ppf(1 - ALPHA / 2, count - 1) * np.sqrt(count / (count - 1)) * fit.bse[-1]
        return pytest.approx(fit.params[-1] + margin * np.array([0, -1, 1]), rel=1e-5)

    rows, found = rows_and_tables(study, 2, weighted, size)
    [(_, true, p)], weight = by_class(rows), rows["weight"].fillna(1).to_numpy()
    x, shared = special.logit(p), {"family": sm.families.Binomial(), "var_weights": weight}
    row = found["errors"].iloc[0]
    assert estimate(row, "slope") == expected(sm.GLM(true, sm.add_constant(x), **shared))
    assert estimate(row, "intercept") == expected(sm.GLM(true, np.ones(300), offset=x, **shared))

    rows, found = rows_and_tables(study, 0, weighted, size)
    residuals = (rows["label"].astype(float) - rows["score"]).to_numpy()
    bias = sm.WLS(residuals, np.ones(len(rows)), weights=rows["weight"].fillna(1).to_numpy())
    assert estimate(found["residuals"].iloc[0], "mean_residual") == expected(bias)


def test_the_sizes_of_errors_are_scikit_learns(study):
    rows, found = rows_and_tables(study, 0)
    y = rows["label"].astype(float)
    summary, residuals = found["residuals"].iloc[0], y - rows["score"]
    assert summary["median_error"] == metrics.median_absolute_error(y, rows["score"])
    assert summary["largest_error"] == metrics.max_error(y, rows["score"])
    assert summary["error_90"] == np.quantile(residuals.abs(), 0.9, method="inverted_cdf")
    means = residuals.groupby(pd.qcut(rows["score"], 10), observed=True).mean()
    assert list(found["residual_bins"]["mean_residual"]) == pytest.approx(list(means))
    assert list(found["residual_points"]["residual"]) == list(residuals)


AGES = ["10 to 20", None, "2 to 10"]


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    random_table(600, 2, seed=0).assign(age=AGES * 200).to_csv(folder / "t.csv", index=False)
    dataset = {"path": "t.csv", "target": "y", "subgroups": ["age"]}
    models = {"Bayes": BAYES}
    return fit_here(
        folder, datasets=[dataset], models=models, metrics=["auc"], cv={"folds": 2}, diagnose=True
    )


def test_average_precision_is_the_mean_over_the_folds(folded):
    areas = [
        metrics.average_precision_score(fold["label"] == "b", fold["score"])
        for _, fold in folded.predictions.groupby("fold")
    ]
    assert folded.table("errors")["average_precision"].item() == pytest.approx(np.mean(areas))


def test_subgroups_score_as_their_own_rows_do_whatever_each_folds_scale(folded):
    rows, found = folded.predictions, folded.table("subgroups").set_index("value")
    assert list(found.index) == ["2 to 10", "10 to 20", "(missing)"]
    for at, subgroup in rows.groupby(rows["row"] % 3):
        true, row = subgroup["label"] == "b", found.loc[AGES[at] or "(missing)"]
        assert row["score"] == pytest.approx(metrics.roc_auc_score(true, subgroup["score"]))
        assert row["score_low"] < row["score"] < row["score_high"]
        called = subgroup["predicted"] == "b"
        assert row["sensitivity"] == pytest.approx(metrics.recall_score(true, called))
    shifted = rlr.load(folded.folder)
    shifted.predictions = rows.assign(score=rows["score"] + 5 * rows["fold"], score_kind="decision")
    assert list(shifted.table("subgroups")["score"]) == pytest.approx(
        list(found["score"]), abs=0.01
    )
