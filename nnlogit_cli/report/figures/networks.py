"""A utility as a network with its weights: Figures 3 and 4 of Nakayama, Takayama & Yamashita."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.report import table
from nnlogit_cli.report.figures.canvas import BLUE, INK, PALE, RED, WIDTH, Chart, text
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

_MOST_INPUTS, _MOST_NODES, _MOST_LABELS = 16, 10, 48
_INPUT, _LABELS, _HIDDEN, _OUTPUT = 0.26, (0.31, 0.43), 0.6, 0.85  # across the figure
_LINE = 0.19  # inches that a weight's label takes
_COLOURS = "Blue is positive, and dashed orange negative."


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    for model in result.models:
        if model.name in numbers.linear_weights:
            caption, draw = _linear(model, numbers.linear_weights[model.name])
            section = ""  # a file alone: the page has its table, which says more
        elif model.network and model.name in numbers.models:
            caption, draw = _network(model.network)
            section = f"of {model.name}"
        else:
            continue
        yield Chart(f"network-{model.name}", section, f"Weights of {model.name}", caption, draw)


def _largest(sizes: Any, most: int) -> Ints:
    return np.sort(np.argsort(-np.asarray(sizes), kind="stable")[:most])


def _linear(model: ModelResult, weights: dict[str, float]) -> tuple[str, Any]:
    t = {c.name: abs(c.t or 0) for c in model.coefficients}
    every = list(weights.items())
    shown = dict(every[i] for i in _largest([t.get(name, 0) for name, _ in every], _MOST_INPUTS))
    caption = (
        "The linear utility as a network with no hidden layer. A weight is for one unit of its "
        f"variable, and one with an alternative in brackets is for that one alone. {_COLOURS}"
    )
    if len(shown) < len(every):
        caption += f" Shown: the {len(shown)} of {len(every):,} with the largest t."
    return caption, partial(_draw_linear, shown)


def _network(diagram: Diagram) -> tuple[str, Any]:
    output = np.array(diagram.output)
    weights = np.array(diagram.weights).reshape(len(output), -1)
    nodes = _largest(np.abs(output), _MOST_NODES)
    inputs = _largest(np.abs(output) @ np.abs(weights), _MOST_INPUTS)
    caption = (
        "Each input is scaled as shown under its name. A hidden node takes the sigmoid of its "
        f"weighted inputs plus its threshold, θ. {_COLOURS}"
    )
    if diagram.gamma is not None:
        caption += " The output is gamma times the sigmoid of its sum."
    if (len(nodes), len(inputs)) != weights.shape:
        caption += (
            f" Shown: the strongest {len(inputs)} of {weights.shape[1]:,} inputs and {len(nodes)} "
            f"of {len(output):,} nodes."
        )
    if len(nodes) * len(inputs) > _MOST_LABELS:
        caption += " The table of weights has the numbers."
    return caption, partial(_draw_network, diagram, weights[np.ix_(nodes, inputs)], nodes, inputs)


def _frame(figure: Figure, height: float) -> Any:
    figure.set_size_inches(WIDTH, max(height, 1.6) + 0.6)
    panel = figure.subplots()
    panel.set(xlim=(0, 1), ylim=(1, 0))
    panel.set_axis_off()
    return panel


def _places(count: int) -> Floats:
    return (np.arange(count) + 0.5) / max(count, 1)


def _node(panel: Any, x: float, y: float, label: str, side: str = "center") -> None:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f5f8", "edgecolor": PALE}
    panel.text(x, y, label, ha=side, va="center", color=INK, bbox=box, size=8.5, in_layout=False)


def _edge(panel: Any, x: Any, y: Any, weight: float, width: float, digits: int | None = 3) -> None:
    """A line through these points. With `digits`, its weight is written on its second stretch."""
    colour, dashes = (BLUE, "-") if weight >= 0 else (RED, (0, (4, 1)))
    panel.plot(x, y, color=colour, linestyle=dashes, linewidth=width, alpha=0.8, zorder=1)
    if digits:
        box = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        label = f" {'+' * int(weight > 0)}{_number(weight, digits)} "
        panel.text((x[1] + x[2]) / 2, y[1], label, ha="center", va="center", size=8, bbox=box)


def _number(value: float, digits: int = 3) -> str:
    return table.figure(value, digits).replace("-", "−")


def _draw_linear(weights: dict[str, float], figure: Figure) -> None:
    panel = _frame(figure, 0.38 * len(weights))
    for y, (name, weight) in zip(_places(len(weights)), weights.items(), strict=True):
        _edge(panel, (0.36, 0.36, 0.56, 0.78), (y, y, y, 0.5), weight, 1.4, 4)
        _node(panel, 0.36, y, text(name, 30), "right")
    _node(panel, 0.78, 0.5, " V ", "left")


def _draw_network(
    diagram: Diagram, weights: Floats, nodes: Ints, inputs: Ints, figure: Figure
) -> None:
    """Each weight has a level stretch of its own for its label, so that no two can meet."""
    labelled = weights.size <= _MOST_LABELS
    panel = _frame(figure, max(_LINE * weights.size * labelled, 0.56 * max(weights.shape)))
    largest = max(np.abs(weights).max(initial=0), *np.abs(diagram.output)) or 1
    starts, levels = _places(len(inputs)), _places(weights.size).reshape(weights.T.shape).T
    for k, y, row, own in zip(nodes, _places(len(nodes)), weights, levels, strict=True):
        for start, level, weight in zip(starts, own, row, strict=True):
            width = 0.4 + 3 * abs(weight) / largest
            if labelled:
                _edge(
                    panel,
                    (_INPUT, *_LABELS, _HIDDEN - 0.05),
                    (start, level, level, y),
                    weight,
                    width,
                )
            else:
                _edge(panel, (_INPUT, _HIDDEN - 0.05), (start, y), weight, width, None)
        weight, x = diagram.output[k], (_HIDDEN, _HIDDEN + 0.06, _HIDDEN + 0.18, _OUTPUT)
        _edge(panel, x, (y, y, y, 0.5), weight, 0.4 + 3 * abs(weight) / largest)
        _node(panel, _HIDDEN, y, f"node {k + 1}\nθ = {_number(diagram.thresholds[k])}")
    for i, y in zip(inputs, starts, strict=True):
        mean, deviation = diagram.scales[i]
        scaled = f"(x {'+' if mean < 0 else '−'} {_number(abs(mean))}) / {_number(deviation)}"
        _node(panel, _INPUT, y, f"{text(diagram.inputs[i], 24)}\n{scaled}", "right")
    _node(panel, _OUTPUT, 0.5, _output_label(diagram), "left")


def _output_label(diagram: Diagram) -> str:
    lines = [text(diagram.gives.replace(") - V(", ") − V("), 14, 4)]
    added = {"θ": diagram.output_threshold, "gamma": diagram.gamma}
    lines += [f"{name} = {_number(value)}" for name, value in added.items() if value is not None]
    constants = list(diagram.constants.values())
    if diagram.gives != "V":
        return "\n".join(lines + [f"constant {_number(value)}" for value in constants])
    return "\n".join(lines + ["+ its constant"] * bool(constants))
