"""The figures of willingness to pay, and of the distribution of each random coefficient."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.random_coefficients import Taste
from nnlogit_cli.analysis.ratios.results import ratios_of_classes
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.report.figures.canvas import (
    BLUE,
    GREY,
    WIDTH,
    Chart,
    add_legend,
    add_panels,
    fit_label,
    label_panel,
    line_styles,
)
from nnlogit_cli.report.number_formats import percent
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_MAX_PANELS = 15
_MAX_ROWS = 30  # of willingness to pay
_ROW_HEIGHT = 0.14  # inches, for each model or class in a row

# An estimate and the ends of its interval, by the row's name, for each model or class.
_Points = dict[str, dict[str, tuple[float, float | None, float | None]]]


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    models = [model for model in result.models if model.name in data.models]
    points: _Points = {}
    for model in models:
        points |= _willingness_to_pay(model)
    if points:
        caption = (
            "With 95% intervals, where they are bounded. Where it differs between people or cases, "
            "a model's point is the median."
        )
        yield Chart("wtp", "part_worths", "Willingness to pay", caption, partial(_draw_wtp, points))
    for model in models:
        if tastes := [taste for taste in model.tastes or () if taste.sd > 0]:
            caption = "The density of each random coefficient in the population."
            if len(tastes) > _MAX_PANELS:
                caption += f" The last {len(tastes) - _MAX_PANELS} are left out."
            if model.settings.get("means"):
                caption += (
                    " It is of people whose characteristics are 0 or at their reference level."
                )
            title = f"How people differ in {model.name}"
            draw = partial(_draw_densities, tastes[:_MAX_PANELS])
            yield Chart(f"tastes-{model.name}", "part_worths", title, caption, draw)


def _willingness_to_pay(model: ModelResult) -> _Points:
    """Return the model's, or each class's in place of their median. Constants are left out."""
    points: _Points = {}
    of_classes = ratios_of_classes(model.ratios)
    for ratio in model.ratios:
        name, index = class_of(ratio.name)
        if not name.startswith("wtp[") or name.startswith("wtp[asc["):
            continue
        if index is not None and model.classes:
            label = f"{model.name} {model.classes[index].name}"
        elif name not in of_classes:
            label = model.name
        else:
            continue
        points.setdefault(label, {})[name[4:-1]] = ratio.estimate, ratio.low, ratio.high
    return points


def _draw_wtp(points: _Points, figure: Figure) -> None:
    names = list(dict.fromkeys(name for rows in points.values() for name in rows))[:_MAX_ROWS]
    figure.set_size_inches(WIDTH, _ROW_HEIGHT * (len(points) + 1) * len(names) + 1.4)
    panel = figure.subplots()
    panel.axvline(0, color=GREY, linewidth=0.6)
    entries = []
    for index, (label, style) in enumerate(line_styles(points, None).items()):
        y = np.arange(len(names)) + (index - (len(points) - 1) / 2) / (len(points) + 1)
        values = np.array([points[label].get(name, (None,) * 3) for name in names], dtype=float)
        panel.hlines(y, values[:, 1], values[:, 2], color=style["color"], linewidth=1.2)
        [line] = panel.plot(values[:, 0], y, "o", color=style["color"], markersize=4.5)
        entries.append((line, label))
    panel.set_yticks(range(len(names)), [fit_label(name, 32, max_lines=1) for name in names])
    panel.set(ylim=(len(names) - 0.5, -0.5), xlabel="willingness to pay, for a level or a unit")
    panel.grid(axis="x", alpha=0.25)
    add_legend(figure, entries)


def _draw_densities(tastes: list[Taste], figure: Figure) -> None:
    for panel, taste in zip(add_panels(figure, len(tastes), height=1.5), tastes, strict=True):
        marginal = Marginal(
            taste.distribution, taste.mean, taste.sd, taste.median, taste.share_positive
        )
        values, densities = marginal.density()
        panel.fill_between(values, densities, color=BLUE, alpha=0.25, linewidth=0)
        panel.plot(values, densities, color=BLUE, linewidth=1.2)
        panel.axvline(0, color=GREY, linewidth=0.6)
        panel.set_title(f"{percent(taste.share_positive, 0)} above 0", size=8, color=GREY)
        label_panel(panel, len(tastes), taste.name)
        panel.set(ylim=(0, None), yticks=[])
        panel.spines["left"].set_visible(False)
