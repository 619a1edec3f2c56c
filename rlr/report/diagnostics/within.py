"""Names for the test within a dataset: on its folds, or on the rows of its test table."""

from collections.abc import Iterable, Iterator

from rlr.analysis.comparison import Rules
from rlr.analysis.diagnostics.bootstrap import MOST_BLOCKS, RESAMPLES
from rlr.core.metrics import Metric
from rlr.report.wording import level
from rlr.results.manifest import Manifest
from rlr.wording import listed


def _named(rules: Rules, datasets: Iterable[str], on_folds: str, on_rows: str) -> str:
    kinds = {name in rules.bootstrapped for name in datasets}
    if len(kinds) > 1:
        return f"{on_folds} ({on_rows.lower()} where there is a test table)"
    return on_rows if True in kinds else on_folds


def interval_kind(rules: Rules, metric: Metric, datasets: Iterable[str]) -> str:
    datasets = list(datasets)
    kind = _named(rules, datasets, "corrected resampled t interval", "bootstrap interval")
    lacks = metric.formula == "custom" and not rules.bootstrapped.isdisjoint(datasets)
    return f"{level(rules.alpha)} {kind}" + ", which your own metric cannot be given" * lacks


def kind_of_tests(rules: Rules, datasets: Iterable[str]) -> str:
    return _named(rules, datasets, "Corrected resampled t-tests", "Paired bootstrap tests")


def within_methods(manifest: Manifest) -> Iterator[str]:
    tested = {name: record for name, record in manifest.datasets.items() if record.test_file}
    has_folds = len(tested) < len(manifest.datasets)
    if has_folds:
        yield (
            "Intervals and tests within a dataset use the corrected resampled t-test (Nadeau and "
            "Bengio, 2003)."
        )
    if tested:
        units = dict.fromkeys("groups" if one.grouped else "rows" for one in tested.values())
        yield (
            f"{f'On {listed(tested)}, they instead' if has_folds else 'Intervals and tests'} use a "
            f"paired bootstrap of the test table's {' or '.join(units)} ({RESAMPLES:,} resamples, "
            f"of at most {MOST_BLOCKS:,} random blocks): percentile intervals for scores, and "
            "t-tests on its standard error for differences. The fitted models are taken as fixed."
        )
