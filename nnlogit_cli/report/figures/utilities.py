"""The utilities of a linear logit, its improvement and a network, against each variable."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from nnlogit_cli.analysis.curves.utility_curves import UtilityCurve
from nnlogit_cli.report.figures.canvas import (
    Chart,
    Styles,
    label_panel,
    legend,
    line_styles,
    model_keys,
    panels,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_CAPTION = (
    "The mean utility when all the cases take the one value of a variable, less that at its "
    "median. A characteristic's is measured against the base. The variables on which the models "
    "differ most come first; dummies and categories are left out."
)


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    improved = result.improvement.improved if result.improvement else None
    for alternative, curves in numbers.utilities.items():
        styles = line_styles(dict.fromkeys([*numbers.models, *curves[0].models]), improved)
        title = f"Utility of {alternative} against each variable"
        draw = partial(_draw, curves, styles)
        yield Chart(f"utility_of_{alternative}", "utilities", title, _CAPTION, draw)


def _draw(curves: list[UtilityCurve], styles: Styles, figure: Figure) -> None:
    axes = panels(figure, len(curves), sharey=True)
    for panel, curve in zip(axes, curves, strict=True):
        for name, heights in curve.models.items():
            panel.plot(curve.values, heights, **styles[name])
        label_panel(panel, len(curves), curve.variable, "utility")
    legend(figure, model_keys(figure, styles, curves[0].models))
