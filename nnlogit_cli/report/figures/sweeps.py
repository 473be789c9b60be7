"""Each sweep of a scenario: its totals, shares and surplus against the value that it runs over."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.report.figures.canvas import (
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
from nnlogit_cli.study.results.scenario import Optimum, Place, ScenarioResult
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.text import listing

_MOST_SHARES, _MOST_BARS = 6, 12


@dataclass(frozen=True)
class _Panel:
    title: str
    steps: list[tuple[Place, float, float, float]]  # each with a figure and its two bounds
    optima: list[Optimum]
    is_share: bool = False


def charts(result: ScenarioResult, best: str | None = None) -> Iterator[Chart]:
    """`best` is a model to stress."""
    models = list(dict.fromkeys(row.place.model for row in result.scenarios))
    styles = line_styles(models, best or next(iter(models), None))
    for sweep, variable in result.swept_variables.items():
        if found := list(_panels(result, sweep)):
            caption = "Bars or bands are 95% intervals, for the models that have them."
            caption += " A star marks the greatest total." * any(panel.optima for panel in found)
            draw = partial(_draw, found, variable, styles)
            yield Chart(
                f"sweep-{sweep}", "scenario", f"Scenario {sweep}, by {variable}", caption, draw
            )


def _panels(result: ScenarioResult, sweep: str) -> Iterator[_Panel]:
    def is_drawn(place: Place) -> bool:
        return place.sweep == sweep and place.segment in (None, POOL)

    totals = [row for row in result.totals if is_drawn(row.place)]
    for name in dict.fromkeys(row.name for row in totals):
        steps = [(r.place, r.total, r.total_low, r.total_high) for r in totals if r.name == name]
        optima = [row for row in result.optima if (row.scenario, row.name) == (sweep, name)]
        yield _Panel(name, steps, optima)
    shares = [row for row in result.scenarios if is_drawn(row.place)]
    moved = dict.fromkeys(r.alternative for r in sorted(shares, key=lambda r: -abs(r.change)))
    for name in list(moved)[:_MOST_SHARES]:
        own = [row for row in shares if row.alternative == name]
        steps = [(row.place, row.share, row.share_low, row.share_high) for row in own]
        yield _Panel(f"share of {name}", steps, [], is_share=True)
    steps = [
        (row.place, row.surplus_change, row.surplus_change_low, row.surplus_change_high)
        for row in result.welfare
        if is_drawn(row.place) and row.surplus_method
    ]
    if steps:
        units = listing(dict.fromkeys(r.surplus_units for r in result.welfare if r.surplus_units))
        yield _Panel(f"change in surplus, in units of {units}", steps, [])


def _draw(found: list[_Panel], variable: str, styles: Styles, figure: Figure) -> None:
    for axes, panel in zip(panels(figure, len(found), 2.0), found, strict=True):
        for model in dict.fromkeys(step[0].model for step in panel.steps):
            _line(axes, panel, model, styles[model])
        axes.set_title(text(panel.title, room(len(found))))
        label_panel(axes, len(found), variable)
        axes.yaxis.set_major_formatter(as_percent if panel.is_share else "{x:z,.10g}")
    legend(figure, model_keys(figure, styles, styles))


def _line(axes: Any, panel: _Panel, model: str, style: dict[str, Any]) -> None:
    steps = [(place.value, *figures) for place, *figures in panel.steps if place.model == model]
    x, y, low, high = np.array(steps, dtype=float).T
    colour = style["color"]
    optimum = next((row for row in panel.optima if row.model == model), None)
    axes.plot(*(np.transpose(optimum.curve) if optimum else (x, y)), **style | {"linewidth": 1.5})
    if len(x) > _MOST_BARS:
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    else:
        axes.plot(x, y, ".", color=colour)
        axes.vlines(x, low, high, color=colour, linewidth=3, alpha=0.3)
    if optimum:
        axes.plot(optimum.value, optimum.total, "*", color=colour, markersize=11, zorder=5)
