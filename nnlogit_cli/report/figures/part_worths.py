"""The figure of the part-worths of each attribute's levels, on one scale."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.ratios.importance import Importance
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
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_MAX_PANELS = 12  # four rows of three fill a page


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield the chart of part-worths, if any model has them."""
    by_model = {
        model.name: model.importance
        for model in result.models
        if model.importance and model.name in data.models
    }
    # Each attribute's importance in the first model that has it.
    importance = {row.name: row.share for rows in reversed(by_model.values()) for row in rows}
    attributes = sorted(importance, key=lambda name: -importance[name])[:_MAX_PANELS]
    if not attributes:
        return
    caption = (
        "The utility of each level or value against the reference level or the least value, "
        "averaged over cases and tastes. The most important attribute comes first."
    )
    if len(importance) > len(attributes):
        caption += f" The {len(importance) - len(attributes)} least important are left out."
    styles = line_styles(data.models, result.best)
    draw = partial(_draw_part_worths, by_model, attributes, styles)
    yield Chart("part_worths", "part_worths", "Part-worths", caption, draw)


def _draw_part_worths(
    by_model: dict[str, list[Importance]], attributes: list[str], styles: Styles, figure: Figure
) -> None:
    count = len(attributes)
    for panel, attribute in zip(add_panels(figure, count, sharey=True), attributes, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        for model, rows in by_model.items():
            for row in rows:
                if row.name == attribute:
                    _plot_attribute(panel, row, styles[model], characters_per_panel(count))
        label_panel(panel, count, attribute, "utility")
    add_legend(figure, model_legend_entries(figure, styles, by_model))


def _plot_attribute(panel: Any, row: Importance, style: dict[str, Any], characters: int) -> None:
    """Plot one model's part-worths: as points for a category's levels, or else as a line."""
    utilities = [worth.utility for worth in row.part_worths]
    levels = [worth.level for worth in row.part_worths if worth.level is not None]
    if levels:
        x = set_x_ticks(panel, levels, characters)
        style = style | {"marker": "o", "markersize": 5, "linestyle": ""}
    else:
        x = set_x_ticks(panel, np.array([worth.value for worth in row.part_worths]), characters)
        style = style | {"marker": "."}
    panel.plot(x, utilities, **style)
