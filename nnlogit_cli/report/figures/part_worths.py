"""The figure of the part-worths of each attribute's levels, on one scale."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.conjoint.importance import Importance
from nnlogit_cli.report.figures.canvas import (
    GREY,
    Chart,
    Styles,
    add_legend,
    add_panels,
    characters_per_panel,
    label_panel,
    line_styles,
    model_legend_entries,
    set_x_ticks,
)
from nnlogit_cli.report.number_formats import percent
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_MAX_PANELS = 12  # four rows of three fill a page


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield the chart of the models' part-worths, and for each model with classes their profiles.

    A model with classes has no line in the first, since their mean may describe nobody.
    """
    models = [model for model in result.models if model.importance and model.name in data.models]
    by_model = {m.name: m.importance or [] for m in models if not m.class_importance}
    styles = line_styles(data.models, result.best)
    yield from _chart("part_worths", "Part-worths", by_model, styles)
    for model in models:
        by_class = {
            f"{latent_class.name} ({percent(latent_class.share, 0)})": [
                row for row in model.class_importance or () if row.latent_class == latent_class.name
            ]
            for latent_class in model.classes or ()
        }
        title = f"Part-worths of each class in {model.name}"
        yield from _chart(f"classes-{model.name}", title, by_class, line_styles(by_class, None))


def _chart(
    name: str, title: str, lines: dict[str, list[Importance]], styles: Styles
) -> Iterator[Chart]:
    # Each attribute's importance in the first model or class that has it.
    importance = {row.name: row.share for rows in reversed(lines.values()) for row in rows}
    attributes = sorted(importance, key=lambda name: -importance[name])[:_MAX_PANELS]
    if not attributes:
        return
    caption = (
        "The mean utility of each level or value against the reference level or the least value, "
        "with any 95% intervals. The most important attribute comes first."
    )
    if len(importance) > len(attributes):
        caption += f" The {len(importance) - len(attributes)} least important are left out."
    draw = partial(_draw_part_worths, lines, attributes, styles)
    yield Chart(name, "part_worths", title, caption, draw)


def _draw_part_worths(
    lines: dict[str, list[Importance]], attributes: list[str], styles: Styles, figure: Figure
) -> None:
    count = len(attributes)
    for panel, attribute in zip(add_panels(figure, count, sharey=True), attributes, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        for index, (label, rows) in enumerate(lines.items()):
            offset = 0.5 * (index - (len(lines) - 1) / 2) / len(lines)
            for row in rows:
                if row.name == attribute:
                    _plot_attribute(panel, row, styles[label], characters_per_panel(count), offset)
        label_panel(panel, count, attribute, "utility")
    add_legend(figure, model_legend_entries(figure, styles, lines))


def _plot_attribute(
    panel: Any, row: Importance, style: dict[str, Any], characters: int, offset: float
) -> None:
    """Plot part-worths as a line or, for a category, as points moved aside by `offset`."""
    worths = row.part_worths
    utilities = [worth.utility for worth in worths]
    lows = [worth.utility if worth.low is None else worth.low for worth in worths]
    highs = [worth.utility if worth.high is None else worth.high for worth in worths]
    levels = [worth.level for worth in worths if worth.level is not None]
    if levels:
        x = set_x_ticks(panel, levels, characters) + offset
        style = style | {"marker": "o", "markersize": 4.5, "linestyle": ""}
        panel.vlines(x, lows, highs, color=style["color"], linewidth=1.2)
    else:
        x = set_x_ticks(panel, np.array([worth.value for worth in worths]), characters)
        style = style | {"marker": "."}
        panel.fill_between(x, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
    panel.plot(x, utilities, **style)
