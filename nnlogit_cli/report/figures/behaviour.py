"""Figures of what the models say people do: shares, response curves and utility surfaces.

They follow Figures 5 to 7 of Nakayama, Takayama & Yamashita.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nnlogit_cli.analysis.curves.curves import FEW_VALUES
from nnlogit_cli.analysis.curves.results import Band, Curve, Surface
from nnlogit_cli.arrays import Floats
from nnlogit_cli.report.figures.canvas import (
    Chart,
    Styles,
    add_legend,
    add_panels,
    characters_per_panel,
    fit_label,
    label_panel,
    line_styles,
    model_legend_entries,
    percent_tick,
    plot_observed,
    set_x_ticks,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield the charts of one alternative's shares, response curves and surfaces."""
    styles = line_styles(data.models, result.best)
    if data.shares:
        yield _shares_chart(data, styles)
        yield _responses_chart(data, styles)
    if data.surface:
        yield from _surface_charts(data.surface, data.alternative, styles)


def _shares_chart(data: FigureData, styles: Styles) -> Chart:
    name = data.alternative
    cases = f"a sample of {data.cases:,}" if data.is_sample else f"{data.cases:,}"
    caption = (
        f"Points: the share that chose {name}, with its 95% interval, in bins of "
        f"{cases} training cases in which "
        "it is available, less any in which the column enters no variable. Lines: each model's "
        "mean probability for the same cases, so other variables differ between bins too."
    )
    if any(_has_levels(curve) for curve in data.shares):
        caption += f" A category shows up to {FEW_VALUES} levels, the commonest."
    if data.left_out:
        caption += f" The figures have no room for {listing(data.left_out)}."
    draw = partial(_draw_probability_curves, data.shares, styles, f"share of {name}")
    return Chart("shares", "shares", f"Observed and predicted share of {name}", caption, draw)


def _responses_chart(data: FigureData, styles: Styles) -> Chart:
    name = data.alternative
    cases = max(curve.cases for curve in data.responses)
    caption = (
        f"The mean probability over up to {cases:,} cases when all take the one value of a "
        "column and keep their own values of the rest."
    )
    if data.responses[0].bands:
        caption += " Bands: 95% intervals at each value, for the models that have errors."
    draw = partial(_draw_probability_curves, data.responses, styles, f"probability of {name}")
    return Chart("responses", "responses", f"Response of {name} to each column", caption, draw)


def _surface_charts(surface: Surface, alternative: str, styles: Styles) -> Iterator[Chart]:
    """Yield the utility difference against one variable, or it and the probability against two."""
    case_note = ""
    if surface.case is not None:
        case_note = f"All else is as in case {surface.case}, the nearest to the median. "
    difference = f"V({alternative}) − V({surface.rival})"
    title = f"Utility difference, {difference}"
    if len(surface.variables) == 1:
        curve = Curve(surface.variables[0], surface.values[0], surface.utility, cases=1)
        caption = f"{case_note}A linear term is a straight line."
        draw = partial(_draw_curves, [curve], styles, difference)
        yield Chart("utility", "surfaces", title, caption, draw)
        return
    dots_note = "Dots are observed cases: where there are none, a model is extrapolating."
    caption = f"{case_note}Linear terms give straight, evenly spaced bands. {dots_note}"
    draw = partial(_draw_contours, surface, surface.utility, "viridis", None)
    yield Chart("utility", "surfaces", title, caption, draw)
    title = f"Probability of {alternative}"
    ticks = FuncFormatter(percent_tick)
    draw = partial(_draw_contours, surface, surface.probability, "cividis", ticks)
    yield Chart("probability", "surfaces", title, case_note + dots_note, draw)


def _draw_probability_curves(
    curves: list[Curve], styles: Styles, y_label: str, figure: Figure
) -> None:
    _draw_curves(curves, styles, y_label, figure)
    panel = figure.axes[0]  # the others share its y axis
    panel.set_ylim(0, min(panel.get_ylim()[1], 1.02))
    panel.yaxis.set_major_formatter(percent_tick)


def _draw_curves(curves: list[Curve], styles: Styles, y_label: str, figure: Figure) -> None:
    """Draw a panel for each variable, with a line for each model and any observed shares."""
    count = len(curves)
    for panel, curve in zip(add_panels(figure, count, sharey=True), curves, strict=True):
        x = set_x_ticks(panel, curve.values, characters_per_panel(count))
        observed_entry = []  # the last panel's serves for the legend
        if curve.observed:
            observed_entry.append((plot_observed(panel, x, curve.observed), "observed"))
        for model, y in curve.models.items():
            panel.plot(x, y, **_curve_style(curve, styles[model]))
            if model in curve.bands:
                _draw_band(panel, x, curve.bands[model], styles[model]["color"], _has_levels(curve))
        label_panel(panel, count, curve.variable, y_label)
    add_legend(figure, observed_entry + model_legend_entries(figure, styles, curves[0].models))


def _has_levels(curve: Curve) -> bool:
    return isinstance(curve.values[0], str)


def _curve_style(curve: Curve, style: dict[str, Any]) -> dict[str, Any]:
    """Adapt a model's line style to a curve: a dash at each level, or dots on a few values."""
    if _has_levels(curve):
        width = style["linewidth"]
        return style | {"marker": "_", "linestyle": "", "markersize": 14, "markeredgewidth": width}
    has_dots = not curve.observed and len(curve.values) <= FEW_VALUES
    return style | {"marker": "." if has_dots else ""}


def _draw_band(panel: Any, x: Any, band: Band, colour: str, has_levels: bool) -> None:
    options = {"color": colour, "alpha": 0.15, "linewidth": 0}
    if has_levels:
        panel.bar(x, band.high - band.low, width=0.4, bottom=band.low, **options)
    else:
        panel.fill_between(x, band.low, band.high, **options)


def _draw_contours(
    surface: Surface,
    heights_by_model: dict[str, Floats],
    colour_map: str,
    tick_formatter: FuncFormatter | None,
    figure: Figure,
) -> None:
    """Draw a contour map for each model, all on one scale of colours."""
    x, y = surface.values
    heights = np.ma.masked_invalid(list(heights_by_model.values()))
    limits = (heights.min(), heights.max()) if heights.count() else (0, 1)
    levels = MaxNLocator(16, steps=[1, 2, 2.5, 5, 10]).tick_values(*limits)
    panels = add_panels(figure, len(heights_by_model), 2.0, sharex=True, sharey=True)
    title_width = characters_per_panel(len(panels)) - 4  # the colour bar takes some room
    for panel, model, z in zip(panels, heights_by_model, heights, strict=True):
        contours = panel.contourf(x, y, z, levels, cmap=colour_map)
        panel.plot(*surface.observed_values, ".", color="white", markersize=2.5, alpha=0.6, mew=0)
        panel.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), title=fit_label(model, title_width))
    figure.supxlabel(fit_label(surface.variables[0], 80), fontsize=9)
    figure.supylabel(fit_label(surface.variables[1], 32), fontsize=9)
    figure.colorbar(contours, ax=panels, format=tick_formatter, aspect=30, pad=0.02)
