"""The figure of a scenario's sweep: totals, shares and surplus against the swept variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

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
)
from nnlogit_cli.study.results.scenario import ForecastKey, Optimum, ScenarioResult
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.text import listing

_MAX_SHARE_PANELS = 6  # two rows, for the alternatives whose shares change most
_MAX_STEPS_WITH_BARS = 12  # with more steps the bars would crowd, so intervals become a band


@dataclass(frozen=True)
class _Outcome:
    """One quantity that a sweep forecasts, which has a panel to itself."""

    title: str
    # For each model and step: which they are, the forecast, and the ends of its interval.
    steps: list[tuple[ForecastKey, float, float, float]]
    optima: list[Optimum]
    substitutes: list[float | None]  # each step's forecast for a perfect substitute, if it has one
    is_share: bool = False


def charts(result: ScenarioResult, best: str | None = None) -> Iterator[Chart]:
    """Yield a chart for each sweep. It highlights the model `best`, or else the first."""
    models = list(dict.fromkeys(row.place.model for row in result.scenarios))
    styles = line_styles(models, best or next(iter(models), None))
    for sweep, variable in result.swept_variables.items():
        outcomes = list(_outcomes(result, sweep))
        if not outcomes:
            continue
        title = f"Scenario {sweep}, by {variable}"
        caption = "Bars or bands are 95% intervals, for the models that have them."
        if any(outcome.optima for outcome in outcomes):
            caption += " A star marks the greatest total."
        if sweep in (result.ranges or ()):
            caption += (
                " They and the heavy lines take a new alternative to be independent. Thin dotted "
                "lines take it to be a perfect substitute for the one that it copies."
            )
        draw = partial(_draw_sweep, outcomes, variable, styles)
        yield Chart(f"sweep-{sweep}", "scenario", title, caption, draw)


def _outcomes(result: ScenarioResult, sweep: str) -> Iterator[_Outcome]:
    """Yield a sweep's totals, most changed shares and surplus, for all segments together."""

    def is_drawn(key: ForecastKey) -> bool:
        return key.sweep == sweep and key.segment in (None, POOL)

    totals = [row for row in result.totals if is_drawn(row.place)]
    for name in dict.fromkeys(row.name for row in totals):
        steps = [
            (row.place, row.total, row.total_low, row.total_high)
            for row in totals
            if row.name == name
        ]
        optima = [row for row in result.optima if row.scenario == sweep and row.name == name]
        substitutes = [row.substitute_total for row in totals if row.name == name]
        yield _Outcome(name, steps, optima, substitutes)

    shares = [row for row in result.scenarios if is_drawn(row.place)]
    by_change = sorted(shares, key=lambda row: -abs(row.change))
    alternatives = list(dict.fromkeys(row.alternative for row in by_change))
    for name in alternatives[:_MAX_SHARE_PANELS]:
        steps = [
            (row.place, row.share, row.share_low, row.share_high)
            for row in shares
            if row.alternative == name
        ]
        substitutes = [row.substitute_share for row in shares if row.alternative == name]
        yield _Outcome(f"share of {name}", steps, [], substitutes, is_share=True)

    welfare = [row for row in result.welfare if is_drawn(row.place) and row.surplus_method]
    steps = [
        (row.place, row.surplus_change, row.surplus_change_low, row.surplus_change_high)
        for row in welfare
    ]
    if steps:
        units = dict.fromkeys(row.surplus_units for row in result.welfare if row.surplus_units)
        substitutes = [row.substitute_surplus_change for row in welfare]
        yield _Outcome(f"change in surplus, in units of {listing(units)}", steps, [], substitutes)


def _draw_sweep(outcomes: list[_Outcome], variable: str, styles: Styles, figure: Figure) -> None:
    count = len(outcomes)
    for panel, outcome in zip(add_panels(figure, count, 2.0), outcomes, strict=True):
        for model in dict.fromkeys(key.model for key, *_ in outcome.steps):
            _plot_model(panel, outcome, model, styles[model])
        panel.set_title(fit_label(outcome.title, characters_per_panel(count)))
        label_panel(panel, count, variable)
        panel.yaxis.set_major_formatter(percent_tick if outcome.is_share else "{x:z,.10g}")
    add_legend(figure, model_legend_entries(figure, styles, names=styles.keys()))


def _plot_model(panel: Any, outcome: _Outcome, model: str, style: dict[str, Any]) -> None:
    """Plot one model's forecasts with their intervals, and a star at any optimum."""
    steps = [
        (key.value, *numbers, substitute)
        for (key, *numbers), substitute in zip(outcome.steps, outcome.substitutes, strict=True)
        if key.model == model
    ]
    x, y, low, high, substitutes = np.array(steps, dtype=float).T
    colour = style["color"]
    optimum = next((row for row in outcome.optima if row.model == model), None)
    line = np.transpose(optimum.curve) if optimum else (x, y)  # an optimum has a finer curve
    panel.plot(*line, **style | {"linewidth": 1.5})
    if np.isfinite(substitutes).any():
        panel.plot(x, substitutes, ":", color=colour, linewidth=1)
    if len(x) > _MAX_STEPS_WITH_BARS:
        panel.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    else:
        panel.plot(x, y, ".", color=colour)
        panel.vlines(x, low, high, color=colour, linewidth=3, alpha=0.3)
    if optimum:
        panel.plot(optimum.value, optimum.total, "*", color=colour, markersize=11, zorder=5)
