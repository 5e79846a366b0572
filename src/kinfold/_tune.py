"""`kinfold.tune`: tune a table, and write the report, the result and the model."""

from typing import Any

from kinfold._checks import make_options
from kinfold._outputs import check_folder, resources, write_outputs
from kinfold._types import Folder
from kinfold.jobs import Tuned, TuneOptions, tune_table


def tune(
    table: Any,
    target: Any,
    *,
    out: Folder | None = None,
    overwrite: bool = False,
    compare: bool = False,
    **options: Any,
) -> Tuned:
    """Tune k-NN on a table, and estimate its score by nested cross-validation.

    Missing numbers are filled, numbers scaled and categories encoded inside every split. A search
    then chooses k, the distance and the weighting.

    Parameters
    ----------
    table : path, or pandas or Polars frame
    target : str
        The column to predict.
    out : path, optional
        A folder for report.html, result.json and model.kinfold. If they cannot be written, the
        `OSError` has the finished work as its `result`.
    overwrite : bool, default=False
        Replace the results of another table, target or command in `out`.
    compare : bool, default=False
        Also score a constant guess, a linear model and gradient boosting on the same splits.
    **options
        Any of the following.

    Other Parameters
    ----------------
    task : {"regression", "classification"}, optional
        By default, as the target suggests.
    scoring : str, optional
        "rmse" (the default), "mse", "mae" or "r2"; for classes, "accuracy" (the default),
        "balanced_accuracy", "f1", "f1_macro", "matthews", "roc_auc", "log_loss" or "brier";
        for two classes, also "sensitivity", "specificity", "precision" or "average_precision".
    positive : label, optional
        Of two classes, the one that F1 and its kin are about. By default 1, true or yes, or
        else the rarer.
    group, time : str, optional
        A column whose rows stay together in every split, or one by which splits run forward. Given
        both, the splits go by the more cautious.
    split : {"auto", "shuffled"}, default="auto"
        Without `group` or `time`, Kinfold looks for copies, subjects and time order, and splits by
        what it finds. "shuffled" takes the rows as independent.
    drop : list of str, optional
        Columns to leave out.
    types : dict, optional
        From a column to its kind, such as "number", "category", "date" or "text".
    keep_values : list of str, optional
        Texts, such as "NA", that are categories of their own.
    search : {"grid", "random", "guided", "refined", "halving"}, default="grid"
    k : list of int, optional
        By default, up to 28 values from 1 to 2.5 times the root of the number of rows.
    distance : list of {"euclidean", "manhattan", "chebyshev", "cosine"}, optional
        By default, the first two.
    weights : list of {"uniform", "distance", "gaussian"}, optional
        By default, all.
    sigma : list of float, optional
        Widths of Gaussian weights, in scaled units.
    scaling : {"standard", "minmax", "maxabs", "robust", "none"}, default="standard"
    folds : int or "loo", default=10
        For both levels. With `group`, "loo" leaves out each group, and tunes on 10 folds.
    score_by : {"row", "group"}, default="row"
        "group" scores one prediction for each group.
    permutations : int, optional
        Also test against this many shuffles of the target, as `permutation_test` does.
    repeats : int, optional
        Of the outer folds. By default, fewer as tables grow.
    level : float, default=0.95
        Of the interval.
    test_size : float, optional
        A share of the rows to set aside first, and to test the model on.
    seed : int, default=0
    n_jobs : int, optional
        Threads; by default, every core.
    memory : int, default=1024
        Working memory besides the table, in MB.
    checkpoint : path, optional
        A folder for finished work. A job that was killed continues from it.
    scheduler : str, optional
        The address of a Dask scheduler.
    header : bool, optional
        With False, a file's columns are named "1", "2" and so on.
    sheet, encoding, separator, decimal : str, optional
        In place of those detected.
    dates : {"day-first", "month-first"}, optional
    missing : list of str, optional
        Further codes for a missing value.
    skip_lines, keep_lines : list of int, optional
        Lines to leave out, and doubted lines to read.

    Returns
    -------
    Tuned
        The score with its interval, and the model, which is fitted on all the rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> result = tune(load_iris(as_frame=True).frame, target="target")
    >>> result.task, result.estimate > 0.9
    ('classification', True)
    """
    settings = make_options(TuneOptions, options, "tune")
    check_folder(out, "tune", table, target, sheet=settings.sheet, overwrite=overwrite)
    with resources(settings):
        result = tune_table(table, target, settings, compare=compare)
    if out is not None:
        write_outputs(result, out)
    return result
