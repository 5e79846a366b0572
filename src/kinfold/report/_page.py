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
from kinfold.jobs import Tuned, lay_out, score_headline
from kinfold.report import _knn_plots, _plots

# Text stays text in the SVG, so the browser's fonts cover any script.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kinfold",
    "text.usetex": False,
    "font.size": 10,
}
_PLOTS = {
    name: plot
    for module in (_plots, _knn_plots)
    for name, plot in vars(module).items()
    if name.startswith("plot_")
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
        loader=PackageLoader("kinfold.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    metric = result.job.metric
    own_score, rivals = lay_out(result.comparison, metric) if result.comparison else ("", [])
    return environment.get_template("tuned.html").render(
        result=result,
        facts=result.to_dict(),
        answer=score_headline(result),
        metric=metric,
        own_score=own_score,
        rivals=rivals,
        distances=list(result.curves["metric"].unique()),
        picture=picture,
        **_PLOTS,
    )
