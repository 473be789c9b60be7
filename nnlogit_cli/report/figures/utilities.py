"""The utilities of a linear logit, its improvement and a network, against each variable."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from nnlogit_cli.analysis.utility_curves import UtilityCurve
from nnlogit_cli.report.figures.canvas import Chart, legend, line_style, panels, room, text
from nnlogit_cli.study.figure_data import FigureData
from nnlogit_cli.study.fit_result import FitResult

_CAPTION = (
    "The mean utility when all the cases take the one value of a variable, less that at its "
    "median. A characteristic's is measured against the base. The variables on which the models "
    "differ most come first; dummies and categories are left out."
)


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    improved = result.improvement.improved if result.improvement else None
    for alternative, curves in numbers.utilities.items():
        names = list(dict.fromkeys([*numbers.models, *curves[0].models]))
        styles = {name: line_style(names, name, improved) for name in curves[0].models}
        title = f"Utility of {alternative} against each variable"
        draw = partial(_draw, curves, styles)
        yield Chart(f"utility_of_{alternative}", "utilities", title, _CAPTION, draw)


def _draw(curves: list[UtilityCurve], styles: dict[str, Any], figure: Figure) -> None:
    axes = panels(figure, len(curves), sharey=True)
    for panel, curve in zip(axes, curves, strict=True):
        for name, heights in curve.models.items():
            panel.plot(curve.values, heights, **styles[name])
        panel.set_xlabel(text(curve.variable, room(len(curves))))
        panel.grid(axis="y", alpha=0.25)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("utility")
    legend(figure, list(zip(axes[0].lines, styles, strict=True)))
