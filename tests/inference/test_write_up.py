import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold
from kinfold import methods_paragraph, results_table

X, Y, _ = table(n=80)
GROUPS, MAE = np.arange(80) // 4, "neg_mean_absolute_error"
SEARCH = kinfold.GridSearchCV(
    make_pipeline(StandardScaler(), kinfold.KNeighborsRegressor()),
    {"kneighborsregressor__n_neighbors": [1, 4, 16]},
    scoring=MAE,
    cv=3,
)


@pytest.fixture(scope="module")
def compared():
    learners = {"k-NN": SEARCH, "ridge": Ridge(), "[a|b_c]\n100%": Ridge(1e3)}
    return kinfold.compare(learners, X, Y, groups=GROUPS, cv=4, scoring=[MAE, "r2"])


def test_the_frame_has_every_figure_with_losses_positive(compared):
    frame = results_table(compared).to_frame().fillna({"minus": ""})
    frame = frame.set_index(["metric", "model", "minus"])
    assert len(frame) == 2 * (3 + 3)
    for title, sign, found in (("MAE", -1, compared[MAE]), ("R²", 1, compared["r2"])):
        for minus, result in (("", found.evaluations["k-NN"]), ("ridge", found.differences[0])):
            row = frame.loc[title, "k-NN", minus]
            limits = sorted([sign * result.low, sign * result.high])
            assert_allclose([row.estimate, row.low, row.high], [sign * result.estimate, *limits])
        assert row.p_value == found.differences[0].p_value


def test_names_stay_text(compared):
    written = results_table(compared)
    lines = written.to_markdown().splitlines()[:8]
    assert {line.replace(r"\|", "").count("|") for line in lines} == {4}
    assert lines[4].startswith(r"| \[a\|b\_c\]\\n100%")
    assert f"{-compared[MAE].evaluations['ridge'].estimate:.2f}" in lines[3]
    assert r"{[}a\textbar{}b\_c]\textbackslash{}n100\% & " in written.to_latex()
    assert written.to_latex().isascii()
    assert "by sharp_t, with p-values adjusted by Holm" in written.note


def test_the_paragraph_says_what_was_run(compared):
    test = kinfold.permutation_test(SEARCH, X, Y, groups=GROUPS, cv=3, n_permutations=4)
    text = methods_paragraph(compared, test)
    for words in (
        "k-NN (StandardScaler, then KNeighborsRegressor), ridge (Ridge)",
        "80 rows in 20 groups by 4-fold cross-validation by group, on the same splits.",
        "chose n_neighbors from 3 candidates by MAE, using 3-fold cross-validation",
        "We averaged MAE and R² over the splits",
        "sharp_t",
        "Holm",
        "permuted the target within each group 4 times",
    ):
        assert words in text
    assert "For ridge" not in text


def test_the_paragraph_claims_no_more_than_was_done():
    cv = ms.KFold(4, shuffle=True, random_state=0)
    text = methods_paragraph(kinfold.evaluate(Ridge(), X, Y, groups=GROUPS, cv=cv, pool=True))
    assert "so the scores are not for new groups" in text
    assert "R² on the pooled" in text
    assert "are approximate" in methods_paragraph(
        kinfold.evaluate(Ridge(), X, Y, time=GROUPS, scoring=MAE)
    )
    text = methods_paragraph(kinfold.evaluate_model(Ridge().fit(X, Y), X, Y, scoring=MAE))
    assert text.startswith("We evaluated Ridge with 80 held-out rows. We measured MAE. The 95%")
    assert "nested" not in methods_paragraph(kinfold.evaluate(SEARCH, X, Y, interval="bbc_cv"))
