"""`kinfold.train`: find the best model for a table, and write it with its report."""

from collections.abc import Sequence
from typing import Any

from kinfold._checks import make_options
from kinfold._outputs import check_folder, resources, write_outputs
from kinfold._types import Folder
from kinfold.jobs import Trained, TrainOptions, train_table


def train(
    table: Any,
    target: Any,
    *,
    model: str | Sequence[str] = "auto",
    positive: Any = None,
    out: Folder | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Trained:
    """Find the best model for a table, and estimate its score by nested cross-validation.

    A Gaussian process, a linear model and gradient boosting are tuned and blended, as
    `AutoRegressor` and `AutoClassifier` do it. All of that is done afresh in each outer split to
    judge it, and once more on all the rows to give the model.

    Parameters
    ----------
    table : path, or pandas or Polars frame
    target : str
        The column to predict.
    model : {"auto", "gaussian-process", "learned-knn", "knn", "linear", "boosting"}, default="auto"
        The usual families, or just one. A list blends those that it names.
    positive : label, optional
        Of two classes, the one to be found. By default 1, true or yes, or else the rarer.
    out : path, optional
        A folder for report.html, result.json, model.kinfold and out-of-fold.csv. If they cannot be
        written, the `OSError` has the finished work as its `result`.
    overwrite : bool, default=False
        Replace the results of another table, target or command in `out`.
    **options
        Any of the following.

    Other Parameters
    ----------------
    threshold : float, optional
        The probability from which the positive class is predicted. By default 0.5 or, if a class
        has under 20% of the rows, the one that serves balanced accuracy.
    miss_cost : float, optional
        In place of `threshold`: how many false alarms one missed case is worth. The score is then
        the cost per row.
    keep_rows : "auto" or bool, default="auto"
        By default the model file holds the training rows only if the model predicts from them. True
        always stores them, and False uses only the families that need none.
    row_weight : str, optional
        The column that says how much each row counts, in fitting and in every score.
    by : list of str, optional
        Columns to give the score by, for each of their values or quarters.
    series : str or list of str, optional
        For rows on a regular step, the columns that tell series apart. By default they are found.
    horizon : int, optional
        How many steps ahead are wanted: by default 168 hours, 28 days, 8 weeks, 12 months, 4
        quarters or 3 years, and at most an eighth of the table. 0 leaves the series' past out.
    scoring : str, optional
        The metric of `estimate`, named as in `tune`. By default "rmse" or "accuracy", and with a
        rare class "balanced_accuracy". The last two also set the default threshold.
    folds : int, optional
        Outer folds: 6 up to 1,000 rows, then 5, and 4 from 50,000.
    repeats : int, default=1
        Of the outer folds.
    time_limit : float, optional
        Seconds for the whole run. A plan is made first, which may set `model`, `folds` and the next
        two. The result's `plan` has them.
    max_rows : int, optional
        Use a sample of about this size: whole groups, or the latest rows, where there are such.
    haste : int, default=1
        Boosting takes steps this many times as large, and as many times fewer.
    task, group, time, split, drop, types, keep_values, level, test_size, seed : optional
        As in `tune`.
    score_by, permutations : optional
        As in `tune`. Each permutation runs the outer splits again.
    n_jobs, memory, checkpoint, scheduler : optional
        For long jobs, as in `tune`.
    header, sheet, encoding, separator, decimal, dates, missing, skip_lines, keep_lines : optional
        How to read a file, as in `tune`.

    Returns
    -------
    Trained
        The scores with their intervals, the columns that matter, and the model.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> result = train(table, target="target", model="linear")
    >>> round(result.estimate), "bmi" in result.importance["column"][:3].tolist()
    (55, True)
    >>> result.model.predict_interval(table.head(2)).shape
    (2, 2)
    """
    settings = make_options(TrainOptions, options | {"model": model, "positive": positive}, "train")
    check_folder(out, "train", table, target, sheet=settings.sheet, overwrite=overwrite)
    with resources(settings):
        result = train_table(table, target, settings)
    if out is not None:
        write_outputs(result, out)
    return result
