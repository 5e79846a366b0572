"""The report: one HTML file that needs nothing else."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from kinfold._text import printable
from kinfold.inference import figures
from kinfold.jobs import Tuned
from kinfold.report import _plots

# Text stays text in the SVG, so the browser's fonts cover any script.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kinfold",
    "text.usetex": False,
    "font.size": 10,
}


def render_report(result: Tuned) -> str:
    def picture(plot: Callable[..., Any], *arguments: Any) -> str:
        buffer = io.BytesIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure((4.6, 3.5), layout="constrained")
            plot(result, *arguments, ax=figure.subplots())
            figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()

    environment = Environment(
        loader=PackageLoader("kinfold.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        result=result,
        facts=result.to_dict(),
        answer=_answer(result),
        settings=result._settings(),
        metric=result._metric_title,
        ranged=result._ranged,
        rivals=result._rivals(),
        distances=list(result.curves["metric"].unique()),
        figures=figures,
        picture=picture,
        plots=_plots,
    )


def _answer(result: Tuned) -> tuple[str, str]:
    """The headline, and the sentences that qualify it."""
    evaluation, target = result.evaluation, result.model.target
    target = f"column {target}" if target.isdigit() else target
    baseline = None if evaluation.baseline is None else result._sign * evaluation.baseline
    if result.scoring == "accuracy":
        estimate, low, high, guess = (
            f"{v:.1%}" for v in (*result._shown(evaluation), baseline or 0)
        )
        claim = f"predicts {target} correctly about {estimate} of the time"
    else:
        estimate, low, high = figures(*result._shown(evaluation))
        guess = figures(baseline or 0)[0]
        claim = f"predicts {target} with a score ({result._metric_title}) of about {estimate}"
        if result.scoring in ("rmse", "mae"):
            error = f"a typical error ({result._metric_title})"
            claim = f"predicts {target} with {error} of about {estimate}"
    where = "later rows" if evaluation.approximate else f"new {evaluation.unit}s"
    confidence = f"{'roughly ' * evaluation.approximate}{evaluation.level * 100:g}% confidence"
    detail = f"With {confidence}, the true figure is between {low} and {high}."
    return f"On {where}, the model {claim}.", detail + f" A constant guess gets {guess}." * (
        baseline is not None
    )
