"""The report: one HTML file that needs nothing else."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib import rc_context
from matplotlib.figure import Figure

from kinfold._text import printable
from kinfold._types import Params
from kinfold.jobs import Trained, Tuned, lay_out, score_headline, split_sentences
from kinfold.model import Checked
from kinfold.report import _forecast_plots, _knn_plots, _plots, _train_plots
from kinfold.report._train_page import trained_context

# Text stays text in the SVG, so the browser's fonts cover any script.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kinfold",
    "text.usetex": False,
    "font.size": 10,
}
_PLOTS = {
    name: plot
    for module in (_plots, _knn_plots, _train_plots, _forecast_plots)
    for name, plot in vars(module).items()
    if name.startswith("plot_")
}


def render_report(result: Tuned | Trained) -> str:
    def picture(plot: Callable[..., Any], *arguments: Any, size: Any = (4.6, 3.5)) -> str:
        buffer = io.BytesIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(size, layout="constrained")
            plot(result, *arguments, ax=figure.subplots())
            figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()

    trained = isinstance(result, Trained)
    return _template("trained.html" if trained else "tuned.html").render(
        trained_context(result) if isinstance(result, Trained) else _tuned_context(result),
        result=result,
        split=split_sentences(result.job),
        facts=result.to_dict(),
        metric=result.job.metric,
        picture=picture,
        **_PLOTS,
    )


def render_check(checked: Checked, source: str) -> str:
    return _template("checked.html").render(checked=checked, source=source)


def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("kinfold.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _tuned_context(result: Tuned) -> Params:
    compared = result.comparison
    own_score, rivals = lay_out(compared, result.job.metric) if compared else ("", [])
    return {
        "answer": score_headline(result),
        "own_score": own_score,
        "rivals": rivals,
        "distances": list(result.curves["metric"].unique()),
    }
