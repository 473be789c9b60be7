"""Diagrams of a utility as a network with its weights.

They follow Figures 3 and 4 of Nakayama, Takayama & Yamashita.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.report.figures.canvas import BLUE, INK, PALE, RED, WIDTH, Chart, fit_label
from nnlogit_cli.report.number_formats import significant
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult

# These limits keep a diagram within about the height of a page.
_MAX_INPUTS = 16
_MAX_NODES = 10
_MAX_LABELLED_WEIGHTS = 48
_LABEL_HEIGHT = 0.19  # of a weight's label, in inches
# The x coordinates of a network's parts, as fractions of the figure's width.
_INPUT_X = 0.26
_LABEL_START_X = 0.31
_LABEL_END_X = 0.43
_HIDDEN_X = 0.6
_OUTPUT_X = 0.85
_COLOURS_NOTE = "Blue is positive, and dashed orange negative."

CaptionAndDrawing = tuple[str, Callable[[Figure], None]]


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield a diagram for each model whose utility is one weighted sum, or a small network."""
    for model in result.models:
        if model.name in data.linear_coefficients:
            caption, draw = _linear_diagram(model, data.linear_coefficients[model.name])
            section = ""  # it is only saved as a file: the page has its table, which says more
        elif model.network and model.name in data.models:
            caption, draw = _network_diagram(model.network)
            section = f"of {model.name}"
        else:
            continue
        yield Chart(f"network-{model.name}", section, f"Weights of {model.name}", caption, draw)


def _indices_of_largest(sizes: Any, count: int) -> Ints:
    """Return the indices of the `count` largest sizes, in their original order."""
    return np.sort(np.argsort(-np.asarray(sizes), kind="stable")[:count])


def _linear_diagram(model: ModelResult, weights: dict[str, float]) -> CaptionAndDrawing:
    t_ratios = {c.name: abs(c.t or 0) for c in model.coefficients}
    names = list(weights)
    kept = _indices_of_largest([t_ratios.get(name, 0) for name in names], _MAX_INPUTS)
    shown = {names[index]: weights[names[index]] for index in kept}
    caption = (
        "The linear utility as a network with no hidden layer. A weight is for one unit of its "
        f"variable, and one with an alternative in brackets is for that one alone. {_COLOURS_NOTE}"
    )
    if len(shown) < len(weights):
        caption += f" Shown: the {len(shown)} of {len(weights):,} with the largest t."
    return caption, partial(_draw_linear, shown)


def _network_diagram(diagram: Diagram) -> CaptionAndDrawing:
    output = np.array(diagram.output)
    weights = np.array(diagram.weights).reshape(len(output), -1)  # (nodes, inputs)
    nodes = _indices_of_largest(np.abs(output), _MAX_NODES)
    inputs = _indices_of_largest(np.abs(output) @ np.abs(weights), _MAX_INPUTS)
    shown = weights[np.ix_(nodes, inputs)]
    caption = (
        "Each input is scaled as shown under its name. A hidden node takes the sigmoid of its "
        f"weighted inputs plus its threshold, θ. {_COLOURS_NOTE}"
    )
    if diagram.gamma is not None:
        caption += " The output is gamma times the sigmoid of its sum."
    if shown.shape != weights.shape:
        caption += (
            f" Shown: the strongest {len(inputs)} of {weights.shape[1]:,} inputs and {len(nodes)} "
            f"of {len(output):,} nodes."
        )
    if shown.size > _MAX_LABELLED_WEIGHTS:
        caption += " The table of weights has the numbers."
    return caption, partial(_draw_network, diagram, shown, nodes, inputs)


def _draw_linear(weights: dict[str, float], figure: Figure) -> None:
    panel = _blank_panel(figure, 0.38 * len(weights))
    for y, (name, weight) in zip(_evenly_spaced(len(weights)), weights.items(), strict=True):
        _draw_edge(panel, (0.36, 0.36, 0.56, 0.78), (y, y, y, 0.5), weight, width=1.4, digits=4)
        _draw_node(panel, 0.36, y, fit_label(name, 30), "right")
    _draw_node(panel, 0.78, 0.5, " V ", "left")


def _draw_network(
    diagram: Diagram, weights: Floats, nodes: Ints, inputs: Ints, figure: Figure
) -> None:
    """Draw the hidden nodes and inputs with these indices. `weights` is (nodes, inputs) of them.

    Each edge has a horizontal stretch at a height of its own, so that no two labels overlap.
    """
    is_labelled = weights.size <= _MAX_LABELLED_WEIGHTS
    height = 0.56 * max(weights.shape)
    if is_labelled:
        height = max(height, _LABEL_HEIGHT * weights.size)
    panel = _blank_panel(figure, height)
    largest_weight = max(np.abs(weights).max(initial=0), *np.abs(diagram.output)) or 1

    def line_width(weight: float) -> float:
        return 0.4 + 3 * abs(weight) / largest_weight

    input_ys = _evenly_spaced(len(inputs))
    node_ys = _evenly_spaced(len(nodes))
    label_ys = _evenly_spaced(weights.size).reshape(len(inputs), len(nodes))
    node_left_x = _HIDDEN_X - 0.05
    for k, (node, node_y) in enumerate(zip(nodes, node_ys, strict=True)):
        for input_y, label_y, weight in zip(input_ys, label_ys[:, k], weights[k], strict=True):
            if is_labelled:
                x = [_INPUT_X, _LABEL_START_X, _LABEL_END_X, node_left_x]
                y = [input_y, label_y, label_y, node_y]
                _draw_edge(panel, x, y, weight, line_width(weight))
            else:
                x = [_INPUT_X, node_left_x]
                _draw_edge(panel, x, [input_y, node_y], weight, line_width(weight), digits=None)
        weight = diagram.output[node]
        x = [_HIDDEN_X, _HIDDEN_X + 0.06, _HIDDEN_X + 0.18, _OUTPUT_X]
        _draw_edge(panel, x, [node_y, node_y, node_y, 0.5], weight, line_width(weight))
        label = f"node {node + 1}\nθ = {_format_number(diagram.thresholds[node])}"
        _draw_node(panel, _HIDDEN_X, node_y, label)
    for index, input_y in zip(inputs, input_ys, strict=True):
        _draw_node(panel, _INPUT_X, input_y, _input_label(diagram, index), "right")
    _draw_node(panel, _OUTPUT_X, 0.5, _output_label(diagram), "left")


def _input_label(diagram: Diagram, index: int) -> str:
    mean, deviation = diagram.scales[index]
    sign = "+" if mean < 0 else "−"
    scaling = f"(x {sign} {_format_number(abs(mean))}) / {_format_number(deviation)}"
    return f"{fit_label(diagram.inputs[index], 24)}\n{scaling}"


def _output_label(diagram: Diagram) -> str:
    lines = [fit_label(diagram.gives.replace(") - V(", ") − V("), 14, max_lines=4)]
    if diagram.output_threshold is not None:
        lines.append(f"θ = {_format_number(diagram.output_threshold)}")
    if diagram.gamma is not None:
        lines.append(f"gamma = {_format_number(diagram.gamma)}")
    if diagram.gives != "V":
        lines += [f"constant {_format_number(value)}" for value in diagram.constants.values()]
    elif diagram.constants:  # the network serves every alternative, each with its own constant
        lines.append("+ its constant")
    return "\n".join(lines)


def _blank_panel(figure: Figure, height: float) -> Any:
    """Return a panel with no axes, in which x runs from 0 to 1 rightwards and y downwards."""
    figure.set_size_inches(WIDTH, max(height, 1.6) + 0.6)
    panel = figure.subplots()
    panel.set(xlim=(0, 1), ylim=(1, 0))
    panel.set_axis_off()
    return panel


def _evenly_spaced(count: int) -> Floats:
    """Return the midpoints of `count` equal parts of the range from 0 to 1."""
    return (np.arange(count) + 0.5) / max(count, 1)


def _draw_node(panel: Any, x: float, y: float, label: str, align: str = "center") -> None:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f5f8", "edgecolor": PALE}
    panel.text(x, y, label, ha=align, va="center", color=INK, bbox=box, size=8.5, in_layout=False)


def _draw_edge(
    panel: Any, x: Any, y: Any, weight: float, width: float, digits: int | None = 3
) -> None:
    """Draw a line through points. With `digits`, write its weight on its second stretch."""
    colour = BLUE if weight >= 0 else RED
    dashes = "-" if weight >= 0 else (0, (4, 1))
    panel.plot(x, y, color=colour, linestyle=dashes, linewidth=width, alpha=0.8, zorder=1)
    if digits:
        box = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        plus = "+" if weight > 0 else ""
        label = f" {plus}{_format_number(weight, digits)} "
        panel.text((x[1] + x[2]) / 2, y[1], label, ha="center", va="center", size=8, bbox=box)


def _format_number(value: float, digits: int = 3) -> str:
    """Format a number to significant digits, with a true minus sign."""
    return significant(value, digits).replace("-", "−")
