"""What the models say people do: Figures 5 to 7 of Nakayama, Takayama & Yamashita."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from nnlogit_cli.analysis.curves.curves import FEW_VALUES
from nnlogit_cli.analysis.curves.results import Band, Curve, Grid, Observed, Surface
from nnlogit_cli.arrays import Floats
from nnlogit_cli.report.figures.canvas import (
    INK,
    Chart,
    Styles,
    as_percent,
    label_panel,
    legend,
    line_styles,
    model_keys,
    panels,
    room,
    text,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    name, styles = numbers.alternative, line_styles(numbers.models, result.best)
    if numbers.shares:
        caption = (
            f"Points: the share that chose {name}, with its 95% interval, in bins of "
            f"{'a sample of ' * numbers.is_sample}{numbers.cases:,} training cases in which "
            "it is available, less any in which the column enters no variable. Lines: each model's "
            "mean probability for the same cases, so other variables differ between bins too."
        )
        if any(isinstance(s.values[0], str) for s in numbers.shares):
            caption += f" A category shows up to {FEW_VALUES} levels, the commonest."
        if numbers.left_out:
            caption += f" The figures have no room for {listing(numbers.left_out)}."
        draw = partial(_curves, numbers.shares, styles, f"share of {name}")
        yield Chart("shares", "shares", f"Observed and predicted share of {name}", caption, draw)
        cases = max(found.cases for found in numbers.responses)
        caption = (
            f"The mean probability over up to {cases:,} cases when all take the one value of a "
            "column and keep their own values of the rest."
        )
        if numbers.responses[0].bands:
            caption += " Bands: 95% intervals at each value, for the models that have errors."
        draw = partial(_curves, numbers.responses, styles, f"probability of {name}")
        yield Chart("responses", "responses", f"Response of {name} to each column", caption, draw)
    if numbers.surface:
        yield from _surfaces(numbers.surface, name, styles)


def _surfaces(surface: Surface, name: str, styles: Styles) -> Iterator[Chart]:
    held = f"All else is as in case {surface.case}, the nearest to the median. "
    held *= surface.case is not None
    difference = f"V({name}) − V({surface.rival})"
    title = f"Utility difference, {difference}"
    if len(surface.variables) == 1:
        curve = Curve(surface.variables[0], surface.values[0], surface.utility, cases=1)
        draw = partial(_lines, [curve], styles, difference)
        yield Chart("utility", "surfaces", title, f"{held}A linear term is a straight line.", draw)
        return
    dots = "Dots are observed cases: where there are none, a model is extrapolating."
    caption = f"{held}Linear terms give straight, evenly spaced bands. {dots}"
    draw = partial(_maps, surface, surface.utility, "viridis", None)
    yield Chart("utility", "surfaces", title, caption, draw)
    draw = partial(_maps, surface, surface.probability, "cividis", FuncFormatter(as_percent))
    yield Chart("probability", "surfaces", f"Probability of {name}", held + dots, draw)


def _curves(found: list[Curve], styles: Styles, label: str, figure: Figure) -> None:
    _lines(found, styles, label, figure)
    first = figure.axes[0]
    first.set_ylim(0, min(first.get_ylim()[1], 1.02))
    first.yaxis.set_major_formatter(as_percent)


def _lines(found: list[Curve], styles: Styles, label: str, figure: Figure) -> None:
    for panel, curve in zip(panels(figure, len(found), sharey=True), found, strict=True):
        x, entries = positions(panel, curve.values, room(len(found))), []
        if curve.observed:
            entries.append((observed_points(panel, x, curve.observed), "observed"))
        is_level = isinstance(curve.values[0], str)
        dotted = not curve.observed and len(x) <= FEW_VALUES
        for model, y in curve.models.items():
            style = styles[model] | {"marker": "_" if is_level else "." if dotted else ""}
            marks = {"linestyle": "", "markersize": 14, "markeredgewidth": style["linewidth"]}
            panel.plot(x, y, **style | (marks if is_level else {}))
            if model in curve.bands:
                _band(panel, x, curve.bands[model], style["color"], is_level)
        label_panel(panel, len(found), curve.variable, label)
    legend(figure, entries + model_keys(figure, styles, found[0].models))


def _band(panel: Any, x: Any, band: Band, colour: str, is_level: bool) -> None:
    look = {"color": colour, "alpha": 0.15, "linewidth": 0}
    if is_level:
        panel.bar(x, band.high - band.low, 0.4, band.low, **look)
    else:
        panel.fill_between(x, band.low, band.high, **look)


def observed_points(panel: Any, x: Any, found: Observed) -> Any:
    y = found.share
    reach = [y - found.low, found.high - y]
    look = {"color": INK, "markersize": 4, "elinewidth": 0.8, "zorder": 5, "clip_on": False}
    return panel.errorbar(x, y, reach, fmt="o", **look)


def positions(panel: Any, values: Grid, letters: int) -> Any:
    """Levels stand a step apart, under their names."""
    if not isinstance(values[0], str):
        if len(values) == 2:
            panel.set_xticks(values)
        return values
    labels = [text(str(level), 16, 1) for level in values]
    crowded = (max(map(len, labels)) + 1) * len(labels) > letters
    slant = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    panel.set_xticks(range(len(values)), labels, parse_math=False, **slant)
    panel.set_xlim(-0.5, len(values) - 0.5)
    return np.arange(len(values))


def _maps(
    surface: Surface,
    heights: dict[str, Floats],
    colours: str,
    ticks: FuncFormatter | None,
    figure: Figure,
) -> None:
    """A panel a model, on one scale."""
    x, y = surface.values
    every = np.ma.masked_invalid(list(heights.values()))
    ends = (every.min(), every.max()) if every.count() else (0, 1)
    levels = MaxNLocator(16, steps=[1, 2, 2.5, 5, 10]).tick_values(*ends)
    axes = panels(figure, len(heights), 2.0, sharex=True, sharey=True)
    for panel, model, z in zip(axes, heights, every, strict=True):
        bands = panel.contourf(x, y, z, levels, cmap=colours)
        panel.plot(*surface.seen, ".", color="white", markersize=2.5, alpha=0.6, mew=0)
        panel.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]), title=text(model, room(len(axes)) - 4))
    figure.supxlabel(text(surface.variables[0], 80), fontsize=9)
    figure.supylabel(text(surface.variables[1], 32), fontsize=9)
    figure.colorbar(bands, ax=axes, format=ticks, aspect=30, pad=0.02)
