"""Ways to spoil a table on purpose, one outer fold at a time, to see what each model loses."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import ortho_group

from rlr.data.dataset import Dataset, Split
from rlr.data.schema import Feature


@dataclass(frozen=True)
class Perturbation:
    # A key of `_KINDS`.
    kind: str
    level: float = 1.0

    def suits(self, dataset: Dataset) -> bool:
        if self.kind == "shuffle":
            is_blocked = dataset.groups is not None or dataset.times is not None
            return is_blocked and not dataset.test_rows
        return self.kind != "rotate" or len(_numeric_columns(dataset)) > 1

    def apply(self, dataset: Dataset, split: Split, seed: int) -> tuple[Dataset, Split]:
        """Return the table and the fold as the models meet them.

        The draws depend on the seed alone, so every model meets the same table, and a higher
        level spoils the same rows or cells as a lower one, and more.
        """
        if self.level == 0:
            return dataset, split
        random = np.random.default_rng([seed, list(_KINDS).index(self.kind)])
        return _KINDS[self.kind](dataset, split, self.level, random)


def _label_noise(
    dataset: Dataset, split: Split, share: float, random: Generator
) -> tuple[Dataset, Split]:
    """Pass the targets of some training rows round among them. Test rows stay true."""
    train = split.training_rows(len(dataset.y))
    chosen = random.permutation(train)[: round(share * len(train))]
    source = np.arange(len(dataset.y))
    source[chosen] = np.roll(chosen, 1)
    # A count means nothing without the exposure that it was counted over.
    return dataset.changed(y=dataset.y[source], exposure=dataset.exposure_at(source)), split


def _junk_features(
    dataset: Dataset, split: Split, multiple: float, random: Generator
) -> tuple[Dataset, Split]:
    """Add columns of standard normal noise."""
    rows, own = dataset.X.shape
    count, schema = int(np.ceil(multiple * own)), dataset.schema
    names = [name for at in range(count + own) if (name := f"junk {at}") not in dataset.X][:count]
    junk = pd.DataFrame(random.normal(size=(count, rows)).T, dataset.X.index, names)
    features = (Feature(name, name, at) for at, name in enumerate(names, len(schema.columns)))
    schema = replace(
        schema, features=(*schema.features, *features), columns=(*schema.columns, *names)
    )
    return dataset.changed(X=pd.concat([dataset.X, junk], axis=1), schema=schema), split


def _missing(
    dataset: Dataset, split: Split, share: float, random: Generator
) -> tuple[Dataset, Split]:
    """Blank cells at random, in training and test rows alike."""
    return dataset.changed(X=dataset.X.mask(random.random(dataset.X.shape) < share)), split


def _rotate(dataset: Dataset, split: Split, _: float, random: Generator) -> tuple[Dataset, Split]:
    """Standardise the numeric columns by the training rows, then rotate them.

    A missing cell first takes its column's mean, or it would blank its whole row.
    """
    numbers = dataset.X[_numeric_columns(dataset)]
    train = numbers.take(split.training_rows(len(numbers)))
    standard = ((numbers - train.mean()) / train.std(ddof=0).replace(0, 1)).fillna(0).to_numpy()
    rotated = standard @ ortho_group.rvs(standard.shape[1], random_state=random)
    X = dataset.X.copy()
    X[numbers.columns] = rotated
    return dataset.changed(X=X), split


def _shuffle(dataset: Dataset, split: Split, _: float, random: Generator) -> tuple[Dataset, Split]:
    """Deal the rows at random into folds of the same sizes, and forget their groups and times."""
    dealt, counted = np.arange(len(dataset.y)), dataset.counted
    dealt[counted] = random.permutation(counted)
    train, test = (np.sort(dealt[rows]) for rows in (split.training_rows(len(dealt)), split.test))
    unblocked = dataset.changed(groups=None, times=None, copies=None)
    return unblocked, replace(split, train=train, test=test)


def _numeric_columns(dataset: Dataset) -> list[str]:
    return list(dataset.X.select_dtypes(float))


_KINDS: dict[str, Callable[[Dataset, Split, float, Generator], tuple[Dataset, Split]]] = {
    "label_noise": _label_noise,
    "junk_features": _junk_features,
    "missing": _missing,
    "rotate": _rotate,
    "shuffle": _shuffle,
}
