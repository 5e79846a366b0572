"""The one list of the command's flags, and of the keywords that they stand for.

The command's parser, the spelling in messages and the command line in a report are all made from
it. It imports nothing slow, so that `--help` is instant.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# Each has its file in `families`.
FAMILY_NAMES = ("gaussian-process", "learned-knn", "knn", "linear", "boosting", "naive")
MODELS = ("auto", *FAMILY_NAMES)
SPLITS = ("auto", "shuffled")
SEARCHES = ("grid", "random", "guided", "refined", "halving")
SCALINGS = ("standard", "minmax", "maxabs", "robust", "none")
DISTANCES = ("euclidean", "manhattan", "chebyshev", "cosine")
WEIGHTS = ("uniform", "distance", "gaussian")
# The commands' names for metrics, and scikit-learn's.
SCORINGS = {
    "regression": {
        "rmse": "neg_root_mean_squared_error",
        "mse": "neg_mean_squared_error",
        "mae": "neg_mean_absolute_error",
        "mape": "neg_mean_absolute_percentage_error",
        "r2": "r2",
    },
    "classification": {
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced_accuracy",
        "f1": "f1",
        "f1_macro": "f1_macro",
        "roc_auc": "roc_auc",
        "log_loss": "neg_log_loss",
        "brier": "neg_brier_score",
        "sensitivity": "sensitivity",
        "specificity": "specificity",
        "precision": "precision",
        "average_precision": "average_precision",
        "matthews": "matthews_corrcoef",
    },
}
_MAX_KS = 100_000


@dataclass(frozen=True)
class Flag:
    keyword: str
    kind: Any  # what the parser makes of the words; a list may be repeated
    panel: str
    help: str
    metavar: str | None = None
    spelt: str = ""  # if not as the keyword is
    read: Callable[[Any], Any] | None = None  # from `kind` to what Python takes
    example: str = ""  # for when `read` fails

    @property
    def name(self) -> str:
        return self.spelt or "--" + self.keyword.replace("_", "-")

    def words(self, value: Any) -> list[str]:
        """The words of a command line that give the keyword this value."""
        if self.kind is bool:
            return [self.name if value else "--no-" + self.name.removeprefix("--")]
        if isinstance(value, Mapping):
            items = [f"{name}={item}" for name, item in value.items()]
        elif isinstance(value, Iterable) and not isinstance(value, str):
            items = [str(item) for item in value]
        else:
            items = ["tab" if value == "\t" else str(value)]
        if self.kind is str:
            items = [",".join(items)]
        return [word for item in items for word in (self.name, item)]


def _names(given: list[str]) -> list[str]:
    return [name.strip().lower() for text in given for name in text.split(",")]


def _ks(text: str) -> list[int]:
    ks: list[int] = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        low, high = int(first), int(last or first)
        if not 0 <= high - low < _MAX_KS - len(ks):
            raise ValueError(item)
        ks += range(low, high + 1)
    return ks


def _any_of(names: Iterable[str]) -> str:
    return ", ".join(names)


_FILE, _COLUMNS, _SEARCH, _SCORE = "Reading the file", "Columns", "The search", "The estimate"
_MODEL, _RUN, _OUTPUT = "The model", "Long jobs", "Options"

READING = [
    Flag("header", bool, _FILE, "With none, columns are named 1, 2, ..."),
    Flag("sheet", str, _FILE, "A workbook's sheet, or a zip's file.", "NAME"),
    Flag("encoding", str, _FILE, "Such as utf-8 or cp1250.", "NAME"),
    Flag("separator", str, _FILE, "One character, tab or space.", "CHAR"),
    Flag("decimal", str, _FILE, "The decimal mark: . or ,", "CHAR"),
    Flag("dates", str, _FILE, "day-first or month-first.", "ORDER"),
    Flag("missing", list[str], _FILE, "A further code for a missing value. Repeatable.", "CODE"),
    Flag("skip_lines", list[int], _FILE, "Leave out a line. Repeatable.", "N", "--skip-line"),
    Flag("keep_lines", list[int], _FILE, "Read a doubted line. Repeatable.", "N", "--keep-line"),
]
COLUMNS = [
    Flag("task", str, _COLUMNS, "classification or regression.", "TASK"),
    Flag("group", str, _COLUMNS, "Keep rows of one subject, site or the like together.", "COLUMN"),
    Flag("time", str, _COLUMNS, "Train on the past and test on what follows.", "COLUMN"),
    Flag("split", str, _COLUMNS, "auto (default), or shuffled: rows are independent.", "HOW"),
    Flag("drop", list[str], _COLUMNS, "Leave out a column. Repeatable.", "COLUMN"),
    Flag(
        "types",
        list[str],
        _COLUMNS,
        "Such as zip=category; `inspect` lists the types. Repeatable.",
        "COLUMN=TYPE",
        spelt="--type",
        read=lambda pairs: dict(pair.rsplit("=", 1) for pair in pairs),
        example="zip=category",
    ),
    Flag(
        "keep_values",
        list[str],
        _COLUMNS,
        "A text that is a category of its own, such as NA. Repeatable.",
        "TEXT",
        spelt="--keep-value",
    ),
]
KNN_SEARCH = [
    Flag("search", str, _SEARCH, f"One of {_any_of(SEARCHES)} (default grid).", "NAME"),
    Flag(
        "k",
        str,
        _SEARCH,
        "Such as 1-30,50,100.",
        "LIST",
        read=_ks,
        example=f"1-30,50, with at most {_MAX_KS:,} values",
    ),
    Flag("distance", list[str], _SEARCH, f"Any of {_any_of(DISTANCES)}.", "LIST", read=_names),
    Flag("weights", list[str], _SEARCH, f"Any of {_any_of(WEIGHTS)}.", "LIST", read=_names),
    Flag(
        "sigma",
        str,
        _SEARCH,
        "Widths of Gaussian weights, such as 0.5,1,2.",
        "LIST",
        read=lambda text: [float(item) for item in text.split(",")],
        example="0.5,1",
    ),
    Flag("scaling", str, _SEARCH, f"One of {_any_of(SCALINGS)} (default standard).", "NAME"),
]
BLEND = [
    Flag(
        "model",
        str,
        _MODEL,
        f"Any of {_any_of(FAMILY_NAMES)} (default auto).",
        "LIST",
        read=lambda text: _names([text]) if "," in text else text,
    ),
    Flag("threshold", float, _MODEL, "Predict the positive class from this probability.", "P"),
    Flag("miss_cost", float, _MODEL, "The false alarms that one missed case is worth.", "RATIO"),
    Flag(
        "keep_rows", bool, _MODEL, "Always store the training rows, or never. By default, if used."
    ),
]
SERIES = [
    Flag("series", list[str], _COLUMNS, "What tells series apart. Repeatable.", "COLUMN"),
    Flag("horizon", int, _MODEL, "Forecast so many steps ahead. 0 leaves the past out.", "N"),
]
TIME_LIMIT = [
    Flag("time_limit", float, _RUN, "For the whole run. It sets the next two.", "SECONDS"),
    Flag("max_rows", int, _RUN, "Use a sample: whole groups, or the latest rows.", "N"),
    Flag("haste", int, _RUN, "Boost in steps so many times as large.", "N"),
    Flag("row_weight", str, _COLUMNS, "How much each row counts, in fits and scores.", "COLUMN"),
    Flag("by", list[str], _SCORE, "Also give the score by this column. Repeatable.", "COLUMN"),
]
ESTIMATE = [
    Flag("scoring", str, _SCORE, "; ".join(map(_any_of, SCORINGS.values())) + ".", "NAME"),
    Flag("positive", str, _SCORE, "Of two classes, the one to be found.", "LABEL"),
    Flag(
        "folds",
        str,
        _SCORE,
        "For tune, 10, or loo: each row or group. For train, 4 to 6, by the rows.",
        "N",
        read=lambda text: text if text == "loo" else int(text),
        example="5 or --folds loo",
    ),
    Flag(
        "repeats",
        int,
        _SCORE,
        "Of the outer folds. For tune, fewer as tables grow; for train, 1.",
        "N",
    ),
    Flag("level", float, _SCORE, "Of the interval (default 0.95).", "SHARE"),
    Flag("test_size", float, _SCORE, "Also set this share aside for a final test.", "SHARE"),
    Flag("seed", int, _SCORE, "For the shuffles (default 0).", "N"),
]
EVIDENCE = [
    Flag("score_by", str, _SCORE, "row (default), or group for one prediction each.", "UNIT"),
    Flag("permutations", int, _SCORE, "Also test against this many shuffles of the target.", "N"),
]
LONG_JOBS = [
    Flag("n_jobs", int, _RUN, "Threads; by default every core.", "N", "--jobs"),
    Flag("memory", int, _RUN, "Working memory besides the table (default 1024).", "MB"),
    Flag("checkpoint", str, _RUN, "Keep finished work here, and continue from it.", "DIR"),
    Flag("scheduler", str, _RUN, "Spread the work over this Dask cluster.", "ADDRESS"),
]
TARGET = Flag("target", str, _OUTPUT, "The column to predict.", "COLUMN")
OUT = Flag("out", str, _OUTPUT, "Write the report, the result and the model here.", "DIR")
OVERWRITE = Flag("overwrite", bool, _OUTPUT, "Replace another job's results in --out.")
INTERVAL = Flag("interval", float, _OUTPUT, "Add `low` and `high`, such as 0.9 for 90%.", "LEVEL")

TUNING = [*COLUMNS, *KNN_SEARCH, *ESTIMATE, *EVIDENCE, *LONG_JOBS]
TRAINING = [*COLUMNS, *SERIES, *BLEND, *ESTIMATE, *EVIDENCE, *TIME_LIMIT, *LONG_JOBS]
FLAGS = {
    flag.keyword: flag for flag in (TARGET, OUT, OVERWRITE, INTERVAL, *READING, *TUNING, *TRAINING)
}
