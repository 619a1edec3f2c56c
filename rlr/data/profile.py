"""What a dataset holds, and which of its columns give the target away."""

from collections.abc import Iterator
from dataclasses import dataclass

from rlr.data.dataset import Dataset, as_floats
from rlr.messages.notice import Notice
from rlr.messages.wording import quoted

_LEAK_SAMPLE = 20_000


@dataclass(frozen=True)
class Profile:
    """Counts for `rlr check` and the report. `class_counts` follows `Dataset.classes`."""

    rows: int
    numeric_features: int
    categorical_features: int
    missing_cells: int
    class_counts: tuple[int, ...]
    warnings: tuple[Notice, ...]


def profile(dataset: Dataset) -> Profile:
    numeric = dataset.categories.count(None)
    counts = dataset.target_type.class_counts(dataset.y, len(dataset.classes))
    return Profile(
        rows=len(dataset.y),
        numeric_features=numeric,
        categorical_features=sum(map(bool, dataset.categories)),
        missing_cells=int(dataset.X.isna().to_numpy().sum()),
        class_counts=tuple(counts.tolist()),
        warnings=tuple(giveaway_warnings(dataset)),
    )


def giveaway_warnings(dataset: Dataset) -> Iterator[Notice]:
    """Only the user can tell whether such a column will be known when a prediction is needed."""
    step = max(1, len(dataset.y) // _LEAK_SAMPLE)
    names = [
        feature.name
        for feature in dataset.schema.features
        if dataset.target_type.is_given_away(
            as_floats(dataset.X[feature.name][::step]),
            dataset.y[::step],
            feature.categories is not None,
        )
    ]
    if names:
        subject = "Column {} gives" if len(names) == 1 else "Columns {} each give"
        sentence = (
            f"{subject.format(quoted(names))} the label away. "
            'Use the option "drop" for what would not be known at prediction time.'
        )
        yield Notice("giveaway", sentence, names[0], is_warning=True)
