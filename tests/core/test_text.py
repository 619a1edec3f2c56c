import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import rlr
from tests.studies import benchmark, fit

RNG = np.random.default_rng(0)
WORDS = [["river", "meadow", "mountain", "forêt"], ["lady", "портрет", "gentleman", "child"]]
Y = RNG.integers(0, 2, 300)
TITLES = [f"Study of a {RNG.choice(WORDS[y])} no. {at}" for at, y in enumerate(Y)]
TABLE = pd.DataFrame({"title": TITLES, "width": RNG.normal(size=300), "y": Y})
TABLE.loc[[3, 299], "title"] = None


def titled(**options):
    return rlr.Dataset(TABLE[:200], "y", test=TABLE[200:], **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("alias", ["linear", "lightgbm", "boosting"])
def test_words_are_learnt_from_titles_that_never_recur_and_the_saved_model_reads_them(
    alias, tmp_path
):
    results = benchmark(titled(text="title"), alias, metrics="auc", diagnose=True)
    assert results.scores("auc").iloc[0, 0] > 0.98
    importances = results.explanations.query("kind == 'importance'").set_index("feature")["value"]
    assert importances["title"] > 0.3 > importances["width"]
    fit(results, out=tmp_path / "model.rlr")
    TABLE[200:].to_csv(tmp_path / "new.csv", index=False)
    found = rlr.predict(tmp_path / "model.rlr", tmp_path / "new.csv")
    assert_allclose(found["probability_1"], results.predictions["probability"], atol=1e-9)
    assert "warning" not in found


def test_a_users_own_vectoriser_gets_the_words_in_a_study_and_once_saved():
    model = make_pipeline(
        make_column_transformer((TfidfVectorizer(), "title")), LogisticRegression()
    )
    results = benchmark(titled(text="title"), rlr.Learner(model, preprocess="none"), metrics="auc")
    filled = TABLE.fillna("")
    expected = model.fit(filled[:200], Y[:200]).predict_proba(filled[200:])[:, 1]
    assert_allclose(results.predictions["probability"], expected)
    assert_allclose(fit(results, model="Pipeline").predict(TABLE[200:])["probability_1"], expected)


def test_no_test_rows_text_moves_a_fit():
    edited = TABLE.assign(title=[*TABLE["title"][:250], *["Study of a zebra"] * 50])
    first, second = (
        benchmark(rlr.Dataset(table[:200], "y", test=table[200:], text="title"), "linear")
        for table in (TABLE, edited)
    )
    assert_allclose(first.predictions["score"][:50], second.predictions["score"][:50])
    assert first.manifest.datasets["table"].sha256 != second.manifest.datasets["table"].sha256


def test_a_note_suggests_it_and_a_column_has_one_type():
    assert any('"text"' in str(note) for note in titled().notes)
    assert not any('"text"' in str(note) for note in titled(text="title").notes)
    with pytest.raises(rlr.InputError, match="is in both"):
        titled(text="title", categorical="title")
    with pytest.raises(rlr.InputError, match="its alias, such as rlr_energy"):
        benchmark(titled(text="title"), rlr.EnergyRLRClassifier())
