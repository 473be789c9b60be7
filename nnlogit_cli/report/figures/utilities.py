"""Figures of the utilities of a linear logit, its improvement and a network, by variable."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from nnlogit_cli.analysis.curves.utility_curves import UtilityCurve
from nnlogit_cli.report.figures.canvas import (
    Chart,
    Styles,
    add_legend,
    add_panels,
    label_panel,
    line_styles,
    model_legend_entries,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_CAPTION = (
    "The mean utility when all the cases take the one value of a variable, less that at its "
    "median. A characteristic's is measured against the base. The variables on which the models "
    "differ most come first; dummies and categories are left out."
)


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield a chart for each alternative with utility curves. The improved model stands out."""
    improved = result.improvement.improved if result.improvement else None
    for alternative, curves in data.utilities.items():
        styles = line_styles(dict.fromkeys([*data.models, *curves[0].models]), improved)
        title = f"Utility of {alternative} against each variable"
        draw = partial(_draw_utilities, curves, styles)
        yield Chart(f"utility_of_{alternative}", "utilities", title, _CAPTION, draw)


def _draw_utilities(curves: list[UtilityCurve], styles: Styles, figure: Figure) -> None:
    panels = add_panels(figure, len(curves), sharey=True)
    for panel, curve in zip(panels, curves, strict=True):
        for model, utilities in curve.models.items():
            panel.plot(curve.values, utilities, **styles[model])
        label_panel(panel, len(curves), curve.variable, "utility")
    add_legend(figure, model_legend_entries(figure, styles, curves[0].models))
