"""What was really run, kept with a result so that it can be written up."""

from dataclasses import dataclass

import sklearn
from sklearn.pipeline import Pipeline

from kinfold import __version__
from kinfold._types import Estimator, Params
from kinfold.inference._printing import listed
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds
from kinfold.scoring import Criterion
from kinfold.search import is_search


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """Facts and phrases, and no fitted model or data."""

    model: str
    tuning: str | None = None  # how a search chose its settings
    splits: str = ""
    seed: int
    held_out: bool = False  # one fitted model, and no cross-validation
    forward: bool = False
    n_groups: int | None = None
    scores_groups: bool = False
    stratified: bool = False
    software: str = f"Kinfold {__version__} and scikit-learn {sklearn.__version__}"


def name_model(estimator: Estimator) -> str:
    if is_search(estimator):
        return name_model(estimator.estimator)
    if not isinstance(estimator, Pipeline):
        return type(estimator).__name__
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return ", then ".join(map(name_model, steps))


def describe_tuning(search: Estimator, tried: list[Params], tuned: Criterion | None) -> str:
    names = dict.fromkeys(name.rpartition("__")[2] for params in tried for name in params)
    text = f"{type(search).__name__} chose {listed(list(names) or ['the settings'])}"
    if tried:
        text += f" from {len({repr(params) for params in tried}):,} candidates"
    if tuned is not None and not (tuned.is_default and tuned.metric is None):
        text += f" by {tuned.metric.title if tuned.metric else tuned.title}"
    if callable(search.refit):
        text += f" with the rule {getattr(search.refit, '__name__', type(search.refit).__name__)}"
    return f"{text}, using {_describe_splitter(search.cv)}"


def _describe_splitter(cv: Estimator) -> str:
    if cv is None or isinstance(cv, int):
        return f"{cv or 5}-fold cross-validation"
    if isinstance(cv, ShuffledFolds):
        return f"{cv.n_folds}-fold cross-validation"
    if isinstance(cv, ForwardFolds):
        return "forward splits in time"
    if hasattr(cv, "split"):
        count = getattr(cv, "n_splits", None)
        return type(cv).__name__ + (f" with {count} splits" if count else "")
    return "fixed validation rows"
