"""Text columns."""

import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from support import people, reviews

import kinfold
from kinfold._errors import InputError
from kinfold.columns import UNSEEN, Targets, Text, _text
from kinfold.runtime import signature
from kinfold.tables import ColumnOptions, inspect_table, read_features, read_table

REVIEWS = reviews()
RNG = np.random.default_rng(0)
RANKS, TRADES = (
    ["Junior", "Senior", "Chief", "Deputy", "Acting"],
    ["Cook", "Clerk", "Nurse", "Pilot"],
)
TITLES = [f"{rank} {trade} {grade}" for rank in RANKS for trade in TRADES for grade in ("I", "II")]


def column_and_values(texts):
    table = read_features(pd.DataFrame({"x": texts}), types={"x": "text"}).table
    return table.columns[0], table.values("x")


def note_on(name, texts):
    raw = read_table(pd.DataFrame({name: np.resize(texts, 300)}), ColumnOptions(), None)
    note = inspect_table(raw, None, ColumnOptions()).columns[0].note
    return note.kind, note.note


def test_the_ridge_is_scikit_learns_on_its_tf_idf(monkeypatch):
    monkeypatch.setattr(_text, "_TOLERANCE", 1e-10)
    texts = REVIEWS["review"][:12].tolist()  # few enough for no two terms to share a hash
    new = [" ".join(texts[0].split()[:4]) + " zzz", texts[3].upper()]
    rows, weights = np.arange(30) % 12, np.arange(1.0, 31)
    y = REVIEWS["score"].to_numpy()[:30]
    column, values = column_and_values(np.array(texts)[rows])
    encoder, _ = column.fit_encoder(values, Targets(y, 0, weights=weights))

    padded = [f" {text} " for text in texts + new]
    blocks = [
        TfidfVectorizer(analyzer=unit, ngram_range=sizes, min_df=2, binary=True)
        .fit(padded[:12])
        .transform(padded)
        .toarray()
        for unit, sizes in [("word", (1, 2)), ("char", (3, 4))]
    ]
    X, centred = np.hstack(blocks), y - np.average(y, weights=weights)
    ridge = Ridge(2.0, fit_intercept=False).fit(X[rows], centred, weights / weights.mean())
    found = encoder.encode(column.passages(texts + new, np.zeros(14)))[:, 0]
    assert_allclose(found, ridge.predict(X), atol=1e-8)


@pytest.mark.parametrize("structure", ["rows", "groups", "time"])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_no_score_knows_its_own_row_its_group_or_its_future(structure, n_classes):
    column, values = column_and_values(np.repeat(REVIEWS["review"][:100], 2))
    y = np.arange(200) // 2 % 3 * (1 if n_classes else 1.5)
    units = np.random.default_rng(0).permutation(200) // 4
    targets = Targets(y, n_classes, **({} if structure == "rows" else {structure: units}))
    before = column.fit_encoder(values, targets)[1]
    for row in (0, 77, 199):
        hidden = {"rows": np.arange(200) == row, "groups": units == units[row]}
        hidden = hidden.get(structure, units >= units[row])
        changed = replace(targets, y=np.where(hidden, (y + 1) % 3, y))
        after = column.fit_encoder(values, changed)[1]
        assert_array_equal(after[row], before[row])
        assert (after != before).any() or structure == "time"


@pytest.mark.parametrize(
    ("good", "bad", "letters", "space"),
    [
        ("好吃", "难受", "的一是了我不人在他有这个上们来到", ""),
        ("अच्छा", "बुरा", "कखगचजटडतदनपबमरलस", " "),
    ],
)
def test_any_script(good, bad, letters, space):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    words = ["".join(pair) for pair in rng.choice(list(letters), (60, 2))]
    texts = [space.join(rng.permutation([*rng.choice(words, 5), (bad, good)[c]])) for c in y]
    assert note_on("x", texts)[0] == "text"
    column, values = column_and_values(texts)
    assert np.mean((column.fit_encoder(values, Targets(y, 2))[1][:, 0] > 0) == y) > 0.95


def test_what_is_text():
    assert note_on("x", REVIEWS["review"]) == ("text", "")
    assert note_on("x", TITLES) == ("text", "a category too")
    assert note_on("x", TITLES[:20]) == note_on("x", [f"shop {i}" for i in range(99)])
    assert note_on("x", TITLES[:20]) == ("category", "")
    people_names = [f"{a.title()} {b.title()}" for a, b, *_ in REVIEWS["review"].str.split()]
    for name, texts in [
        ("Full name", people_names),
        ("x", [f"{name} <{name.replace(' ', '.')}@example.org>" for name in people_names]),
        ("x", [f"https://example.org/{name.replace(' ', '/')}" for name in people_names]),
        ("x", [f"Order no. {i}" for i in range(300)]),
        ("x", [f"AB{i * 7919} {i * 13}C" for i in range(300)]),
    ]:
        assert note_on(name, texts) == ("category", "an identifier")


def test_only_names_that_recur_are_levels():
    column, values = column_and_values([*TITLES * 3, "Royal Taster", None])
    assert column.levels == sorted(TITLES)
    X = column.fit_encoder(values, Targets(np.arange(122.0), 0))[1]
    assert (X[-2:, 0].tolist(), np.isnan(X[-2:, 1]).tolist()) == ([UNSEEN, -1], [False, True])
    assert column_and_values(np.repeat(REVIEWS["review"][:40], 5))[0].levels == []


def test_texts_are_signed_and_sent_whole():
    table = read_features(REVIEWS[["review"]]).table
    assert signature(pickle.loads(pickle.dumps(table))) == signature(table)
    assert signature(table[::-1]) != signature(table)


def test_long_columns_use_words_alone_and_longer_ones_are_refused(monkeypatch):
    monkeypatch.setattr(_text, "_MOST_SPELT", 1000)
    monkeypatch.setattr(_text, "_BLOCK", 100)
    column, values = column_and_values(REVIEWS["review"])
    assert max(len(passage.terms) for passage in values) == 4 * 15
    scores = column.fit_encoder(values, Targets(REVIEWS["score"].to_numpy(), 0))[1]
    assert np.corrcoef(scores[:, 0], REVIEWS["score"])[0, 1] > 0.7
    monkeypatch.setattr(_text, "MAX_CHARACTERS", 5000)
    monkeypatch.setattr(Text, "passages", None)
    with pytest.raises(InputError, match=r"'review' holds 1\d,\d+ characters .* limit is 5,000"):
        kinfold.train(REVIEWS, "score")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_table_of_text_alone(tmp_path):
    frame = REVIEWS.assign(review=REVIEWS["review"] + " <script>=1+1\x1b[31m")
    result = kinfold.train(frame, "score", model="linear", folds=3, out=tmp_path)
    assert result.high < 0.7 * result.baseline
    assert result.importance["column"].tolist() == ["review"]
    first = result.words.groupby("towards")["word"].first()
    assert first.to_dict() == {"higher": "splendid", "lower": "dreadful"}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "splendid" in page
    assert "<script>=" not in page

    model = kinfold.load(tmp_path)
    assert_array_equal(model.predict(frame), result.model.predict(frame))
    assert model.predict({"review": "splendid"}) > 3.5 > 2.5 > model.predict({"review": "Dreadful"})
    assert list(model.reasons(frame[:2])) == ["base", "review"]
    assert not model.holds_rows
    with zipfile.ZipFile(tmp_path / "model.kinfold") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    for word in {"splendid", *frame["review"][0].split()}:
        assert word.encode() not in stored


def test_random_words_gain_nothing():
    result = kinfold.train(REVIEWS.assign(score=RNG.normal(size=300)), "score", model="linear")
    assert result.low < result.baseline < result.high


def test_tune_takes_names_as_categories_and_no_free_text():
    frame = people(120).assign(job=np.resize(TITLES, 120), said=REVIEWS["review"][:120])
    result = kinfold.tune(frame, "size", k=[3], folds=2, repeats=1)
    assert (result.model.features["job"], "said" in result.model.features) == ("category", False)
    assert "only `train` reads" in str(result)
    assert len(result.model.predict(frame.drop(columns="said"))) == 120
    with pytest.raises(InputError, match="'review' is free text, which only `train` reads"):
        kinfold.tune(REVIEWS, "score")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "texts", [list("abcdefghijkl"), ["same"] * 11 + [None], ["...", "\ud800"] * 6]
)
def test_texts_with_nothing_to_learn(texts):
    column, values = column_and_values(pd.Series(texts, dtype=object))
    encoder, X = column.fit_encoder(values, Targets(np.ones(12), 0))
    assert not np.nan_to_num([X, encoder.encode(values)])[..., -1].any()
