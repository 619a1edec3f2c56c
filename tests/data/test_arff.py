import numpy as np
import pytest

ARFF = "@relation r\n@attribute a integer\n@attribute c {u,'v w'}\n@attribute y {p,q}\n@data\n"


def test_arff_with_keel_ranges_and_stray_marks(read):
    dataset = read(
        "% note\n@relation my data\n@attribute 'a b'\tinteger [0, 9]\n@attribute c{ u , 'v w' }\n"
        "@attribute y {p, q} % the class\n@inputs a, c\n@outputs y\n@data\n"
        "1.7,\tu , p,\n\n% note\n?, 'v w', q % why\n"
    )
    assert dataset.feature_names == ("a b", "c")
    np.testing.assert_array_equal(dataset.matrix(), [[1.7, 0], [np.nan, 1]])


def test_an_absent_nominal_value_in_sparse_arff_is_its_first(read):
    dataset = read(ARFF + "{0 5, 1 'v w', 2 q}\n{}\n")
    assert (dataset.matrix().tolist(), dataset.y.tolist()) == ([[5, 1], [0, 0]], [1, 0])


REFUSED = [
    (ARFF + "1,u,p\n\n2,u\n", {}, "t.csv:8: cannot read the row"),
    (ARFF + "1,u,p\nten,u,q\n", {}, 't.csv:7: column "a": "ten"'),
    (ARFF + "1,u,p\n2,z,q\n", {}, 't.csv:7: "z" is not among'),
    (ARFF + "{0 1}\n{9999999999 1}\n", {}, "t.csv:7: cannot read the row"),
    (ARFF.replace("integer", "relational"), {}, "t.csv:2: cannot read"),
    (ARFF.replace("@data", ""), {}, "no @data line"),
    (ARFF, {}, "no rows"),
    (ARFF, {"sep": ";"}, '"sep" does not apply to an ARFF file'),
]


@pytest.mark.parametrize(("content", "options", "words"), REFUSED, ids=[one[2] for one in REFUSED])
def test_refusal_names_its_cause(refusal, content, options, words):
    assert words in refusal(content, **options)
