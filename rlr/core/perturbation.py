"""Ways to spoil a table on purpose, one outer fold at a time, to see what each model loses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import ortho_group

from rlr.data.dataset import Dataset, Split
from rlr.data.schema import Feature

# A kind's position here seeds its draws.
_KINDS = ("label_noise", "junk_features", "missing", "rotate", "shuffle")


@dataclass(frozen=True)
class Perturbation:
    kind: str
    level: float = 1.0

    def suits(self, dataset: Dataset) -> bool:
        if self.kind == "shuffle":
            is_blocked = dataset.groups is not None or dataset.times is not None
            return is_blocked and not dataset.test_rows
        return self.kind != "rotate" or len(_numeric_columns(dataset)) > 1

    def apply(
        self, dataset: Dataset, splits: Sequence[Split], seed: int
    ) -> list[tuple[Dataset, Split]]:
        """Return each fold, with the table that the models meet in it.

        The draws depend on the seed alone, so a higher level spoils the same rows or cells as a
        lower one, and more.
        """
        if self.level == 0:
            return [(dataset, split) for split in splits]
        random = partial(np.random.default_rng, [seed, _KINDS.index(self.kind)])
        if self.kind == "shuffle":
            table = dataset.changed(groups=None, times=None, copies=None)
            return [(table, _dealt(dataset, split, random())) for split in splits]
        if self.kind == "rotate":
            return [(_rotated(dataset, split, random()), split) for split in splits]
        if self.kind == "label_noise":
            return [(_label_noise(dataset, split, self.level, random()), split) for split in splits]
        if self.kind == "missing":  # In training and test rows alike.
            table = dataset.changed(X=dataset.X.mask(random().random(dataset.X.shape) < self.level))
        else:
            table = _with_junk(dataset, self.level, random())
        return [(table, split) for split in splits]


def _label_noise(dataset: Dataset, split: Split, share: float, random: Generator) -> Dataset:
    """Pass the targets of some training rows round among them. Test rows stay true."""
    train = split.training_rows(len(dataset.y))
    chosen = random.permutation(train)[: round(share * len(train))]
    source = np.arange(len(dataset.y))
    source[chosen] = np.roll(chosen, 1)
    # A count means nothing without the exposure that it was counted over.
    return dataset.changed(y=dataset.y[source], exposure=dataset.exposure_at(source))


def _with_junk(dataset: Dataset, multiple: float, random: Generator) -> Dataset:
    """Add columns of standard normal noise."""
    rows, own = dataset.X.shape
    count, schema = int(np.ceil(multiple * own)), dataset.schema
    names = [name for at in range(count + own) if (name := f"junk {at}") not in dataset.X][:count]
    junk = pd.DataFrame(random.normal(size=(count, rows)).T, dataset.X.index, names)
    features = (Feature(name, name, at) for at, name in enumerate(names, len(schema.columns)))
    schema = replace(
        schema, features=(*schema.features, *features), columns=(*schema.columns, *names)
    )
    return dataset.changed(X=pd.concat([dataset.X, junk], axis=1), schema=schema)


def _rotated(dataset: Dataset, split: Split, random: Generator) -> Dataset:
    """Standardise the numeric columns by the training rows, then rotate them.

    A missing cell first takes its column's mean, or it would blank its whole row.
    """
    numbers = dataset.X[_numeric_columns(dataset)]
    train = numbers.take(split.training_rows(len(numbers)))
    standard = ((numbers - train.mean()) / train.std(ddof=0).replace(0, 1)).fillna(0).to_numpy()
    X = dataset.X.copy()
    X[numbers.columns] = standard @ ortho_group.rvs(standard.shape[1], random_state=random)
    return dataset.changed(X=X)


def _dealt(dataset: Dataset, split: Split, random: Generator) -> Split:
    """Deal the rows at random into a fold of the same size."""
    dealt, counted = np.arange(len(dataset.y)), dataset.counted
    dealt[counted] = random.permutation(counted)
    train, test = (np.sort(dealt[rows]) for rows in (split.training_rows(len(dealt)), split.test))
    return replace(split, train=train, test=test)


def _numeric_columns(dataset: Dataset) -> list[str]:
    return list(dataset.X.select_dtypes(float))
