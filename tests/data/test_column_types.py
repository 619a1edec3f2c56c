"""A type of column is one class and its entry in the registry."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import rlr
from rlr.data.column_types.base import ColumnType
from rlr.data.column_types.registry import COLUMN_TYPES, is_valid_schema
from tests.studies import benchmark


class Sentence(ColumnType):
    name, dtype = "sentence", pd.StringDtype

    def parse(self, column, training, is_listed):
        texts = sentences(column)
        return texts if all(text.count(" ") > 1 for text in texts) else None

    def features(self, columns, training):
        for feature, texts in columns.items():
            yield replace(feature, categories=()), texts

    def read_again(self, features, new):
        for feature in features:
            texts = sentences(new.columns[feature.position])
            if new.remark(f"no words in {feature.column}", np.array(texts == "", dtype=bool)):
                new.warn("no_words", feature, "some rows have no words.")
            yield texts

    def as_floats(self, values):
        return (pd.util.hash_array(values.to_numpy(dtype=object)) >> 11).astype(float)

    def from_floats(self, feature, floats):
        return pd.array([f"made up {number}" for number in floats], dtype="string")


def sentences(column):
    return pd.array([str(cell) for cell in column.cells.to_pylist()], dtype="string")


def reviews(praise="lovely"):
    """No two reviews are equal, so only their words can predict a new one."""
    stars = np.arange(30) % 2
    texts = [f"visit {at} was {praise if good else 'awful'}" for at, good in enumerate(stars)]
    return rlr.Dataset(pd.DataFrame({"review": texts, "price": np.arange(30) % 3}), stars)


def test_a_new_column_type_is_one_class_and_its_entry(tmp_path, monkeypatch):
    monkeypatch.setitem(COLUMN_TYPES, Sentence.name, Sentence())
    words = make_column_transformer((CountVectorizer(), "review"), remainder="passthrough")
    model = rlr.Learner(make_pipeline(words, LogisticRegression()), preprocess="none")
    results = benchmark({"lovely": reviews(), "great": reviews("great")}, {"Words": model}, cv=2)
    assert results.failures.empty
    assert results.folds.query("metric == 'accuracy'")["value"].tolist() == [1] * 4
    lovely, great = results.manifest.datasets.values()
    assert lovely.sha256 != great.sha256
    assert not any(notice.is_warning for notice in lovely.notices)

    rlr.fit(results, model="Words", dataset="lovely", out=tmp_path / "m.rlr")
    (tmp_path / "new.csv").write_text("price,Review\n1,a lovely day\n1,awful food\n1,\n")
    with pytest.warns(UserWarning, match="some rows have no words"):
        answers = rlr.predict(tmp_path / "m.rlr", tmp_path / "new.csv", trust=True)
    assert answers["prediction"].tolist()[:2] == [1, 0]
    assert answers["warning"].tolist() == ["", "", "no words in review"]


@pytest.fixture
def schema(read):
    return read("a,b,c,y\n1.5,u,2024-01-15T10:00+01:00,p\n2,v,2024-01-22T10:00+01:00,q\n").schema


@pytest.mark.parametrize(
    ("at", "fault"),
    [
        (0, {"decimal": ";"}),
        (0, {"position": 4}),
        (0, {"name": "b"}),
        (0, {"column_type": "sound"}),
        (1, {"categories": None}),
        (1, {"categories": ("u", "u")}),
        (2, {"date_part": "century"}),
        (2, {"zone": "Europe/Atlantis"}),
    ],
)
def test_a_schema_that_no_table_could_give_is_not_valid(schema, at, fault):
    features = list(schema.features)
    features[at] = replace(features[at], **fault)
    assert is_valid_schema(schema)
    assert not is_valid_schema(replace(schema, features=tuple(features)))
