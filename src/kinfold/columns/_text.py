"""Free text, and names with many levels. Its feature is what a ridge regression makes of its words.

A text becomes hashed *terms*: its words, its pairs of words, and its runs of three and four
letters. That is done once. The ridge reads the target, and so is fitted inside each split.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self
from unicodedata import normalize
from zlib import crc32

import numpy as np
import pandas as pd

from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._category import Category, levels_of, merge_spellings, name_people
from kinfold.columns._kind import MISSING, Column, Encoder, Feature, Learned, Targets
from kinfold.columns._raw_column import MANY_VALUES, RawColumn

MAX_CHARACTERS = 100_000_000  # in one column's distinct texts
_MOST_SPELT = 2_000_000  # characters. Past that, words alone do as well, at a fifth of the cost
_BLOCK = 500_000  # characters that are hashed at once
_BITS = 19  # of a hash. Runs of letters take the places after those of words
_MIXER = np.uint64(0x9E3779B97F4A7C15)

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w lacks most vowels
_WORD = re.compile(
    rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+|[!?\u2600-\u27bf\U0001f300-\U0001faff]"
)
_PARTED = re.compile(rf"[\s,;|{_UNSPACED}]")
_PERSON = re.compile(
    r"(?i)((first|last|full|given|family|sur|user|customer|client|patient|employee|student|member"
    r"|contact)[\W_]*)?name"
)
_MANY_LEVELS, _FEWEST_SHARED, _PROSE_WORDS = 30, 5, 4
_SAMPLED, _SAMPLED_CHARACTERS = 2000, 300
_NAME_WORDS = 6  # the most, in the usual name. Longer texts are sentences
_LEAST_LEVEL, _LONGEST_LEVEL = 3, 80  # rows and characters, of a name that is a category too

_PENALTY, _TOLERANCE, _MOST_STEPS = 2.0, 0.01, 200
_MOST_OUTPUTS = 64  # classes, the commonest, that get a feature
_CHEAP = 500_000  # terms times outputs, up to which there are ten folds and not five
_LEAST_LISTED = 5  # texts that a word must be in, to be shown


class Passage:
    """A row's value. Rows with one text share one."""

    __slots__ = ("code", "terms", "text")

    def __init__(self, text: str, terms: bytes, code: float) -> None:
        self.text, self.terms, self.code = text, terms, code

    def __repr__(self) -> str:
        return repr(self.text)


class Text(Column):
    """`names` reads the short texts that recur, if most rows have one. Nothing else is kept."""

    kind = "text"

    def __init__(self, name: str, names: Category | None, *, spelt: bool) -> None:
        super().__init__(name)
        self.names, self._spelt = names, spelt
        self.levels = names.levels if names else []

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        if len(cells.texts) <= MANY_VALUES:
            return False
        sample = cells.texts[:: len(cells.texts) // _SAMPLED + 1]
        texts = [text[:_SAMPLED_CHARACTERS] for text in sample if text]
        if 4 * sum(_PARTED.search(text) is not None for text in texts) < len(texts):
            return False
        if name_people(cells.name, texts):
            return False
        words = [{word for word in words_of(text) if not re.search(r"\d", word)} for text in texts]
        counts = Counter(chain.from_iterable(words))
        if np.mean(list(map(len, words))) >= _PROSE_WORDS:
            seldom_repeats = 2 * len(cells.texts) > len(cells.codes)
            return 2 * len(counts) > MANY_VALUES and (seldom_repeats or len(texts) > _MANY_LEVELS)
        # Names tell of each other by the words that they share, which `shop 1` and `shop 2` do not.
        shared = {word for word, count in counts.items() if 1 < count < len(texts)}
        n_sharing = sum(not shared.isdisjoint(own) for own in words)
        return (
            len(texts) > _MANY_LEVELS
            and len(shared) >= _FEWEST_SHARED
            and 5 * n_sharing >= len(texts)
            and not _PERSON.fullmatch(cells.name)
        )

    @classmethod
    def why_left_out(cls, cells: RawColumn, rows: Ints | slice) -> str | None:
        return None

    @classmethod
    def count_missing(cls, cells: RawColumn, rows: Ints | slice) -> int:
        return Category.count_missing(cells, rows)

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        size = sum(map(len, cells.texts))
        if size > MAX_CHARACTERS:
            raise InputError(
                f"{cells.name!r} holds {size:,} characters of text, and the limit is "
                f"{MAX_CHARACTERS:,}. Take a sample of the rows, shorten the texts, or pass "
                f"{spell('drop', cells.name)}."
            )
        column = cls(cells.name, _recurring_names(cells, rows), spelt=size <= _MOST_SPELT)
        return Learned(column, column.parse(cells)[rows], "a category too" if column.names else "")

    def parse(self, cells: RawColumn) -> Array:
        blank = np.zeros(len(cells.texts), bool)
        blank[cells.codes] = levels_of(cells).codes == MISSING
        codes = np.full(len(blank), float(MISSING))
        if self.names:
            codes[cells.codes] = self.names.parse(cells)
        return self.passages(np.where(blank, "", cells.texts).tolist(), codes)[cells.codes]

    def passages(self, texts: list[str], codes: Floats) -> Array:
        terms = (one for block in _blocks(texts) for one in _terms(block, spelt=self._spelt))
        return np.array(list(map(Passage, texts, terms, codes.tolist())), object)

    def is_missing(self, values: Array) -> Bools:
        return np.array([not passage.text for passage in values], bool)

    def is_strange(self, values: Array) -> Bools:
        return np.zeros(len(values), bool)  # new texts are to be expected

    def show(self, value: Any) -> str:
        if isinstance(value, Passage):
            return " ".join(value.text.split())
        return self.levels[int(value)] if value >= 0 else "(other)"

    def plain_encoder(self) -> Encoder:
        return TextEncoder(self, None)

    def fit_encoder(self, values: Array, targets: Targets) -> tuple[Encoder, Floats]:
        ridge, scores = TextRidge.fit(values, targets)
        encoder = TextEncoder(self, ridge)
        return encoder, encoder.with_codes(values, scores)

    def seconds_to_encode(self, values: Array) -> float:
        sample = values[:: len(values) // _SAMPLED + 1]
        return 1e-7 * float(np.mean([len(passage.terms) for passage in sample]))

    def restore_encoder(self, state: Params) -> Encoder:
        return TextEncoder(self, TextRidge(**state) if state else None)

    def to_state(self) -> Params:
        names = self.names.to_state() if self.names else None
        return super().to_state() | {"names": names, "spelt": self._spelt}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        names = Category.from_state(state["names"]) if state["names"] else None
        return cls(state["name"], names, spelt=state["spelt"])


def _recurring_names(cells: RawColumn, rows: Ints | slice) -> Category | None:
    levels = levels_of(cells)
    if 2 * len(levels.names) > len(levels.codes):
        return None
    if 2 * sum(name.count(" ") >= _NAME_WORDS for name in levels.names) >= len(levels.names):
        return None
    levels = merge_spellings(cells, levels)
    codes = levels.codes[rows]
    counts = np.bincount(codes[codes != MISSING], minlength=len(levels.names))
    kept = (counts >= _LEAST_LEVEL) & [len(name) <= _LONGEST_LEVEL for name in levels.names]
    if 2 * counts[kept].sum() <= counts.sum():
        return None
    return Category(cells.name, sorted(np.array(levels.names, object)[kept]))


def words_of(text: str) -> list[str]:
    return _WORD.findall(normalize("NFKC", text).casefold())


def _blocks(texts: list[str]) -> Iterator[list[str]]:
    block = np.cumsum([len(text) + 1 for text in texts]) // _BLOCK
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1), len(texts)]
    return (texts[start:end] for start, end in pairwise(edges))


def _terms(texts: list[str], *, spelt: bool) -> list[bytes]:
    """Each text's distinct terms, as 32-bit places. A model file depends on how they are hashed."""
    words = list(map(words_of, texts))
    hashes = [crc32(word.encode()) for word in chain.from_iterable(words)]
    keys = list(_runs(np.array(hashes, np.uint64), list(map(len, words)), (1, 2)))
    if spelt:
        lines = [f" {' '.join(own)} " for own in words]
        letters = np.frombuffer("".join(lines).encode("utf-32-le"), "<u4").astype(np.uint64)
        keys += [key + (1 << _BITS) for key in _runs(letters, list(map(len, lines)), (3, 4))]
    ordered = np.sort(np.concatenate(keys))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    edges = distinct.searchsorted(np.arange(len(texts) + 1) << 32).tolist()
    places = distinct.astype(np.int32)
    return [places[start:end].tobytes() for start, end in pairwise(edges)]


def _runs(items: Array, sizes: list[int], lengths: Sequence[int]) -> Iterator[Ints]:
    """For each run of items within one text: the text's number in the high bits, and a hash."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    mixed = np.zeros(len(items), np.uint64)
    for length in range(1, max(lengths) + 1):
        last = items[length - 1 :]
        mixed = (mixed[: len(last)] + last) * _MIXER
        mixed ^= mixed >> np.uint64(32)
        if length in lengths:
            within = owners[: len(last)] == owners[length - 1 :]
            hashes = (mixed[within] * _MIXER >> np.uint64(64 - _BITS)).astype(np.int64)
            yield owners[: len(last)][within] << 32 | hashes


class TextRidge(NamedTuple):
    """A ridge regression on the terms, weighted by their rarity (TF-IDF)."""

    terms: Ints  # those of more than one training text, in order
    rarities: Floats
    slopes: Floats  # as (terms, outputs)
    classes: Ints  # that the outputs stand for; none for a number

    @classmethod
    def fit(cls, values: Array, targets: Targets) -> tuple[Self, Floats]:
        """With each row's scores from a ridge that saw neither it, its group, nor its future."""
        owners, passages = _distinct(values)
        counts = np.bincount(_places(passages))
        terms = np.flatnonzero(counts > 1).astype(np.int32)
        rarities = 1 + np.log((1 + len(passages)) / (1 + counts[terms]))
        X = _tf_idf(passages, terms, rarities)
        classes = _classes(targets)
        wanted = (targets.y[:, None] == classes if len(classes) else targets.y[:, None]) * 1.0
        folds, known = _folds(targets, 10 if X.nnz * wanted.shape[1] <= _CHEAP else 5)
        if targets.weights is not None:
            known = known * (targets.weights / targets.weights.mean())[:, None]
        slopes, scores = np.empty((len(terms), wanted.shape[1])), np.empty(wanted.shape)
        for output, y in enumerate(wanted.T):
            fits = _solve(X, owners, y, known)
            slopes[:, output], scores[:, output] = fits[:, -1], (X @ fits)[owners, folds]
        return cls(terms, rarities, slopes, classes), scores

    def scores(self, values: Array) -> Floats:
        owners, passages = _distinct(values)
        return (_tf_idf(passages, self.terms, self.rarities) @ self.slopes)[owners]


def _distinct(values: Array) -> tuple[Ints, list[bytes]]:
    owners, distinct = pd.factorize(np.array([passage.terms for passage in values], object))
    return owners, distinct.tolist()


def _places(passages: list[bytes]) -> Ints:
    return np.frombuffer(b"".join(passages), np.int32)


def _tf_idf(passages: list[bytes], terms: Ints, rarities: Floats) -> Any:
    """As (texts, terms). A text's words have length 1, and so have its runs of letters."""
    from scipy.sparse import csr_array

    places = _places(passages)
    owners = np.repeat(np.arange(len(passages), dtype=np.int32), [len(p) // 4 for p in passages])
    if len(places) < len(terms):
        columns = terms.searchsorted(places).astype(np.int32)
        found = terms.take(columns, mode="clip") == places
    else:
        lookup = np.full(2 << _BITS, -1, np.int32)
        lookup[terms] = np.arange(len(terms))
        found = (columns := lookup[places]) >= 0
    columns, parts = columns[found], (2 * owners + (places >> _BITS))[found]
    weights = rarities[columns]
    weights /= np.sqrt(np.bincount(parts, weights**2))[parts]
    starts = parts.searchsorted(2 * np.arange(len(passages) + 1)).astype(np.int32)
    return csr_array((weights, columns, starts), (len(passages), len(terms)))


def _classes(targets: Targets) -> Ints:
    if targets.n_classes <= 2:
        return np.arange(1, targets.n_classes)
    sizes = np.bincount(targets.y, minlength=targets.n_classes)
    return np.sort(np.argsort(-sizes, kind="stable")[:_MOST_OUTPUTS])


def _folds(targets: Targets, n_folds: int) -> tuple[Ints, Array]:
    """Each row's fold; and as (rows, fits), what each fold's fit knows, and then all the rows."""
    n_rows, fits = len(targets.y), np.arange(n_folds + 1)
    if targets.time is not None:
        folds = np.sort(targets.time).searchsorted(targets.time) * n_folds // n_rows
        return folds, folds[:, None] < fits
    groups = np.arange(n_rows) if targets.groups is None else pd.factorize(targets.groups)[0]
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % n_folds
    return folds, folds[:, None] != fits


def _solve(X: Any, owners: Ints, y: Floats, known: Array) -> Floats:
    """As (terms, fits): the slopes of one ridge for each column of row weights in `known`.

    The rows of one text are merged, and the dual is solved by conjugate gradients. The fits share
    each pass over X, but no step length, so none depends on a target that it does not know.
    """

    def by_text(columns: Array) -> Floats:
        return np.column_stack([np.bincount(owners, column) for column in columns.T])

    totals, roots = known.sum(axis=0), np.sqrt(by_text(known))
    means = (y[:, None] * known).sum(axis=0) / np.where(totals > 0, totals, 1)
    residual = by_text(known * (y[:, None] - means)) / np.where(roots > 0, roots, 1)
    duals, direction = np.zeros_like(roots), residual / (diagonal := roots**2 + _PENALTY)
    size = (residual * direction).sum(axis=0)
    goal = _TOLERANCE**2 * size
    for _ in range(_MOST_STEPS):
        if not (going := size > goal).any():
            break
        image = roots * (X @ (X.T @ (roots * direction))) + _PENALTY * direction
        step = going * size / np.where(going, (direction * image).sum(axis=0), 1)
        duals += step * direction
        residual -= step * image
        size, before = (residual**2 / diagonal).sum(axis=0), size
        direction = residual / diagonal + going * size / np.where(going, before, 1) * direction
    return X.T @ (roots * duals)


class TextEncoder(Encoder):
    """The category, if the column is one; then a score for each output of the ridge."""

    column: Text

    def __init__(self, column: Text, ridge: TextRidge | None) -> None:
        super().__init__(column)
        self.ridge, name = ridge, column.name
        n_outputs = 0 if ridge is None else ridge.slopes.shape[1]
        labels = [f"{name} (words {n + 1})" for n in range(n_outputs)]
        if n_outputs == 1:
            labels = [f"{name} (words)" if column.names else name]
        self.features = [Feature(name, name, "category", column.levels)] if column.names else []
        self.features += [Feature(label, name, "text") for label in labels]

    def encode(self, values: Array) -> Floats:
        scores = np.empty((len(values), 0)) if self.ridge is None else self.ridge.scores(values)
        return self.with_codes(values, scores)

    def with_codes(self, values: Array, scores: Floats) -> Floats:
        scores[self.column.is_missing(values)] = np.nan
        if self.column.names is None:
            return scores
        return np.column_stack([[passage.code for passage in values], scores])

    def pushes(self, values: Array) -> pd.DataFrame:
        """The score of each common word of these rows, as a text by itself. The columns are the
        places of the classes, or 0 for a number. Only the rows have the words: the ridge has none.
        """
        assert self.ridge is not None
        texts = list(dict.fromkeys(passage.text for passage in values))
        texts = texts[:: sum(map(len, texts)) // _MOST_SPELT + 1]
        counts = Counter(chain.from_iterable(set(words_of(text)) for text in texts))
        least = max(_LEAST_LISTED, len(texts) // 200)
        words = sorted(word for word, count in counts.items() if count >= least)
        alone = self.column.passages(words, np.zeros(len(words)))
        return pd.DataFrame(self.ridge.scores(alone), words, self.ridge.classes.tolist() or [0])

    def to_state(self) -> Params:
        return {} if self.ridge is None else self.ridge._asdict()
