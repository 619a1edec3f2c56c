import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file

NUMBERS = st.integers(-(10**9), 10**9).map(lambda hundredths: hundredths / 100)
SHAPES = st.tuples(st.integers(3, 12), st.integers(1, 4))


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
@given(X=arrays(float, SHAPES, elements=NUMBERS))
def test_libsvm_gives_the_numbers_that_were_written(read, X):
    X, y = np.column_stack([X, np.ones(len(X))]), np.arange(len(X)) % 2
    file = io.BytesIO()
    dump_svmlight_file(X, y, file, zero_based=False)
    dataset = read(file.getvalue(), target=0)
    np.testing.assert_array_equal(dataset.matrix(), X)
    np.testing.assert_array_equal(dataset.y, y)


def test_libsvm_keeps_its_labels_and_may_count_from_zero(read):
    dataset = read("# note\n+1 0:2 2:3 # note\n-1\n", target=0)
    assert (dataset.classes, dataset.matrix().tolist()) == (("-1", "+1"), [[2, 0, 3], [0, 0, 0]])


QUERIES = "1 qid:7 1:2\n0 qid:7 2:3 # note\n1\tqid:12\t1:4\n"


def test_a_query_stays_in_one_fold_unless_the_options_say_otherwise(read, new):
    grouped, shuffled = read(QUERIES, target=0), read(QUERIES, target=0, independent=True)
    assert shuffled.matrix().tolist() == grouped.matrix().tolist() == [[2, 0], [0, 3], [4, 0]]
    assert (shuffled.groups, grouped.groups.tolist()) == (None, [0, 0, 1])
    assert (grouped.notes[0].code, shuffled.notes[0].code) == ("qid_groups", "qid_left_out")
    for rows in ("0 qid:9 1:5\n", "0 1:5\n"):
        assert new(rows, grouped).X.to_numpy().tolist() == [[5, 0]]
    assert read(QUERIES, target=0, categorical="qid").matrix()[:, 2].tolist() == [0, 0, 1]


REFUSED = [
    (QUERIES + "0 1:5\n", {"target": 0, "groups": "qid"}, 't.csv:4: the row has no value in "qid"'),
    (QUERIES + "0 1:5 qid:3\n", {"target": 0}, "t.csv:4: cannot read"),
    ("1 1:2\n0 3:1 2:1\n", {"target": 0}, "t.csv:2: cannot read"),
    ("1 1:2\n0 1:3\n0 1:x\n", {"target": 0}, "t.csv:3: cannot read"),
    ("1 1:2\n\n0 1:inf\n1 1:3\n", {"target": 0}, "t.csv:3: column"),
    ("1 1:2\n0 1:3\n", {"target": 1}, '"target" to 0'),
]


@pytest.mark.parametrize(("content", "options", "words"), REFUSED, ids=[row[2] for row in REFUSED])
def test_refusal_names_its_cause(refusal, content, options, words):
    assert words in refusal(content, **options)


def test_an_unusual_first_row_or_a_decimal_comma_does_not_make_it_delimited_text(read, refusal):
    rows = "1.5 1:2 2:3\n2.5 1:4 2:5\n"
    assert read(f"1.0E-4 1:1 2:1\n{rows}", target=0).y.tolist() == [1e-4, 1.5, 2.5]
    assert ":1: cannot read" in refusal(f"1 1:1 2: 1\n{rows}", target=0)
    assert ":1: cannot read" in refusal("0 1:0,5 2:1,5\n1 1:2,5 2:0,5\n" * 2, target=0)
    times = "".join(f"2024-01-0{day} 12:30,{day % 2}\n" for day in range(1, 5))
    assert read(times, target=1, header=False).classes == ("0", "1")
