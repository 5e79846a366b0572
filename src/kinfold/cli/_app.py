"""The commands. They import what they need when they run, so that `--help` is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import kinfold
from kinfold._atomic import replacing
from kinfold._checks import check_level
from kinfold._errors import InputError
from kinfold._flags import FLAGS, INTERVAL, OUT, OVERWRITE, READING, TARGET, TRAINING, TUNING
from kinfold._text import printable
from kinfold.cli._inspect import inspect
from kinfold.cli._parameters import as_options, with_flags
from kinfold.cli._session import running, show, tell

app = typer.Typer(
    help="Tune a model and tell the truth about how good it is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Table = Annotated[
    Path, typer.Argument(metavar="DATA", help="Text, a workbook, Parquet, ARFF, Stata or SPSS.")
]
Saved = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.kinfold, or its folder.")]
Target = Annotated[str, typer.Option(metavar=TARGET.metavar, help=TARGET.help)]
Folder = Annotated[Path | None, typer.Option(metavar=OUT.metavar, help=OUT.help)]
Overwrite = Annotated[bool, typer.Option(OVERWRITE.name, help=OVERWRITE.help)]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kinfold {kinfold.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Folder = None, overwrite: Overwrite = False, json: Json = False) -> None:
    """Train on the breast cancer table that comes with scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    cancer = load_breast_cancer(as_frame=True)
    table = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
    _run_job("train", table, "diagnosis", {"folds": "5", "overwrite": overwrite}, out, json)
    if not json:
        tell("\nNow try a table of your own: kinfold train DATA --target COLUMN --out DIR")


@app.command()
@with_flags(OVERWRITE, *TRAINING, *READING)
def train(
    data: Table, target: Target, out: Folder = None, json: Json = False, **flags: Any
) -> None:
    """Find the best model for a table, and say how good it is and which columns matter."""
    _run_job("train", data, target, flags, out, json)


@app.command()
@with_flags(OVERWRITE, *TUNING, *READING)
def tune(data: Table, target: Target, out: Folder = None, json: Json = False, **flags: Any) -> None:
    """Tune k-NN on a table, and estimate its score by nested cross-validation."""
    _run_job("tune", data, target, flags, out, json)


@app.command()
@with_flags(OVERWRITE, *TUNING, *READING)
def compare(
    data: Table, target: Target, out: Folder = None, json: Json = False, **flags: Any
) -> None:
    """Tune, then set k-NN beside a constant guess, a linear model and gradient boosting."""
    _run_job("compare", data, target, flags, out, json)


def _run_job(
    command: str, table: Any, target: str, flags: dict[str, Any], out: Path | None, json: bool
) -> None:
    with running():
        from kinfold._outputs import check_folder, write_outputs
        from kinfold.inference import listed
        from kinfold.jobs import terminal_lines

        options = as_options(flags)
        overwrite = options.pop("overwrite", False)
        check_folder(out, command, table, target, sheet=options.get("sheet"), overwrite=overwrite)
        if command == "train":
            result: Any = kinfold.train(table, target, **options)
        else:
            result = kinfold.tune(table, target, compare=command == "compare", **options)
        # The result comes first, so that a full disk does not lose it.
        if json:
            print(result.to_json())
        else:
            show(terminal_lines(result))
        if out is not None:
            names = write_outputs(result, out)
            if not json:
                print(printable(f"Saved {listed(names)} in {out}"))


@app.command()
@with_flags(*READING)
def predict(
    model: Saved,
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="With none, a model of series forecasts."),
    ] = None,
    forecast: Annotated[
        bool, typer.Option("--forecast", help="Take DATA as later values, and forecast from them.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write .csv, .tsv, .xlsx or .parquet.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Predict the positive class from here.")
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, typer.Option(metavar=INTERVAL.metavar, help=INTERVAL.help)
    ] = None,
    reasons: Annotated[
        bool, typer.Option("--reasons", help="Add the three columns that moved each most.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the training rows behind each prediction.")
    ] = False,
    **flags: Any,
) -> None:
    """Predict for new rows. Writes the input's columns, then `prediction`."""
    with running():
        from kinfold.model import Extras, write_forecast, write_predictions
        from kinfold.tables import ReadOptions

        _refuse_overwriting([out] if out else [], model, data)
        loaded, options = kinfold.load(model), ReadOptions(**as_options(flags))
        level = None if interval is None else check_level(interval, "interval")
        extras = Extras(
            proba=proba, reasons=reasons, explain=explain, interval=level, threshold=threshold
        )
        write = write_forecast if forecast or data is None else write_predictions
        for caveat in write(loaded, data, out, options=options, extras=extras):
            tell(f"Warning: {caveat}")


@app.command()
@with_flags(FLAGS["level"], *READING)
def check(
    model: Saved,
    data: Table,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write check.html and check.json here.")
    ] = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Score a saved model on later rows, beside what training promised, and look for drift."""
    with running():
        from kinfold.jobs import terminal_lines

        paths = [out / "check.html", out / "check.json"] if out else []
        _refuse_overwriting(paths, model, data)
        checked = kinfold.load(model).check(data, **as_options(flags))
        if json:
            print(checked.to_json())
        else:
            show(terminal_lines(checked))
        if paths:
            from kinfold.report import render_check

            texts = render_check(checked, data.name), checked.to_json() + "\n"
            with replacing(*paths) as drafts:
                for draft, text in zip(drafts, texts, strict=True):
                    draft.write_text(text, "utf-8", newline="")
            if not json:
                print(printable(f"Saved check.html and check.json in {out}"))


def _refuse_overwriting(outputs: list[Path], model: Path, data: Path | None) -> None:
    from kinfold.storage import MODEL_FILE

    inputs = [path for path in (model, model / MODEL_FILE, data) if path and path.exists()]
    for out in outputs:
        if out.exists() and any(map(out.samefile, inputs)):
            raise InputError(f"Writing {out} would overwrite an input. Choose another --out.")


app.command()(inspect)


@app.command("compile")
def compile_kernels() -> None:
    """Compile every kernel now, as when building an image, so that no later job waits."""
    with running():
        from kinfold.jobs import compile_kernels

        compile_kernels()
        print("The kernels are compiled.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output is UTF-8 everywhere; a terminal shows what it can.
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    app(windows_expand_args=False)  # or `--missing "*"` would become a list of files
