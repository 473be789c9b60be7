"""The part-worths of each attribute's levels, on one scale."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.ratios.importance import Importance
from nnlogit_cli.report.figures.behaviour import positions
from nnlogit_cli.report.figures.canvas import (
    GREY,
    Chart,
    Styles,
    label_panel,
    legend,
    line_styles,
    model_keys,
    panels,
    room,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_MOST_PANELS = 12


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    found = {
        m.name: m.importance for m in result.models if m.importance and m.name in numbers.models
    }
    shares = {row.name: row.share for own in reversed(found.values()) for row in own}
    shown = sorted(shares, key=lambda name: -shares[name])[:_MOST_PANELS]
    if shown:
        caption = (
            "The utility of each level or value against the reference level or the least value, "
            "averaged over cases and tastes. The most important attribute comes first."
        )
        if len(shares) > len(shown):
            caption += f" The {len(shares) - len(shown)} least important are left out."
        styles = line_styles(numbers.models, result.best)
        draw = partial(_draw, found, shown, styles)
        yield Chart("part_worths", "part_worths", "Part-worths", caption, draw)


def _draw(
    found: dict[str, list[Importance]], shown: list[str], styles: Styles, figure: Figure
) -> None:
    axes, letters = panels(figure, len(shown), sharey=True), room(len(shown))
    for panel, name in zip(axes, shown, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        for model, own in found.items():
            for row in filter(lambda row: row.name == name, own):
                _plot(panel, row, styles[model], letters)
        label_panel(panel, len(shown), name, "utility")
    legend(figure, model_keys(figure, styles, found))


def _plot(panel: Any, row: Importance, style: dict[str, Any], letters: int) -> None:
    heights = [worth.utility for worth in row.part_worths]
    levels = [worth.level for worth in row.part_worths if worth.level is not None]
    x = positions(panel, levels or np.array([worth.value for worth in row.part_worths]), letters)
    marks = {"marker": "o", "markersize": 5, "linestyle": ""} if levels else {"marker": "."}
    panel.plot(x, heights, **style | marks)
