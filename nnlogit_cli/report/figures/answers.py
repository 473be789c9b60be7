"""The figure of answers: each one's interval, and every model's figure on it."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from nnlogit_cli.analysis.answers.results import Answer
from nnlogit_cli.report.figures.canvas import (
    GREY,
    INK,
    PALE,
    WIDTH,
    Chart,
    Styles,
    add_legend,
    fit_label,
    line_styles,
)
from nnlogit_cli.report.number_formats import is_finite
from nnlogit_cli.report.tables.answers import shown_answers
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_ROW_HEIGHT = 0.22  # inches
_PANEL_MARGIN = 0.5  # inches, for a panel's axis and its label
_MARKERS = "osD^vP<X>"
_CAPTION = (
    "Bars: 95% intervals, which run off the edge if they are unbounded. Points: each model's "
    "figure, with the recommended model's filled."
)


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield the chart of answers, if there are any."""
    panels: dict[str, list[Answer]] = {}
    for answer in shown_answers(result.answers or []):
        panels.setdefault(_axis_label(answer), []).append(answer)
    if panels:
        draw = partial(_draw_answers, panels, line_styles(data.models, result.best), result.best)
        yield Chart("answers", "answers", "Which answers hold", _CAPTION, draw)


def _axis_label(answer: Answer) -> str:
    """Return the label of an answer's axis. Answers in the same units share one."""
    if answer.kind == "share":
        return "change in share, in points"
    if answer.kind == "total":
        return f"change in {answer.name.removeprefix(f'{answer.scenario}[').removesuffix(']')}"
    if answer.kind == "elasticity":
        return "own elasticity"
    return answer.name.partition("[")[0]


def _draw_answers(
    panels: dict[str, list[Answer]], styles: Styles, best: str | None, figure: Figure
) -> None:
    counts = [len(answers) for answers in panels.values()]
    figure.set_size_inches(WIDTH, _ROW_HEIGHT * sum(counts) + _PANEL_MARGIN * len(counts) + 0.8)
    axes = figure.subplots(len(panels), squeeze=False, height_ratios=counts)[:, 0]
    markers = {
        model: {
            "marker": marker,
            "markersize": 5.5,
            "linestyle": "",
            "color": style["color"],
            "markerfacecolor": style["color"] if model == best else "none",
            "zorder": style["zorder"],
        }
        for (model, style), marker in zip(styles.items(), cycle(_MARKERS), strict=False)
    }
    for panel, (label, answers) in zip(axes, panels.items(), strict=True):
        _draw_panel(panel, answers, markers)
        panel.set_xlabel(fit_label(label, 60, max_lines=1))
    add_legend(figure, [(axes[0].plot([], [], **markers[name])[0], name) for name in markers])


def _draw_panel(panel: Any, answers: list[Answer], markers: Styles) -> None:
    rows = np.arange(len(answers))
    for model, style in markers.items():
        panel.plot([answer.models.get(model, np.nan) for answer in answers], rows, **style)
    panel.axvline(0, color=GREY, linewidth=0.6)
    ends = [end for answer in answers for end in (answer.low, answer.high) if is_finite(end)]
    panel.update_datalim([(end, 0) for end in [0, *ends]])
    panel.autoscale_view()
    left, right = panel.get_xlim()
    bars = np.clip([(answer.low, answer.high) for answer in answers], left, right)
    panel.barh(rows, bars[:, 1] - bars[:, 0], 0.6, bars[:, 0], color=PALE, zorder=0)
    panel.set(xlim=(left, right), ylim=(len(answers) - 0.5, -0.5))
    panel.set_yticks(rows, [fit_label(answer.name, 32, max_lines=1) for answer in answers])
    panel.tick_params(axis="y", length=0)
    factor = 100 if answers[0].kind == "share" else 1
    panel.locator_params(axis="x", nbins=6)
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{factor * value:z,.10g}"))
    for row, answer in enumerate(answers):
        colour = INK if answer.status == "settled" else GREY
        place = panel.get_yaxis_transform()
        panel.text(1.02, row, answer.status, transform=place, va="center", size=8, color=colour)
