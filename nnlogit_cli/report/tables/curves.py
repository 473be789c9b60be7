"""The response curves of `fit --curves`, as tables that a terminal draws in block characters."""

from collections.abc import Iterator
from functools import partial

from rich.cells import set_cell_size

from nnlogit_cli.report.number_formats import is_finite, percent, significant
from nnlogit_cli.report.table import Table, pivot, shortened
from nnlogit_cli.study.results.fit import CurvePoint
from nnlogit_cli.text import printable

# The character for a cell that is filled to a height of 0 to 8 eighths.
_BLOCKS = " ▁▂▃▄▅▆▇█"
_ASCII_BLOCKS = " ___===##"
# The layout, in characters. Three panels fit across a terminal of 80 columns.
_PANEL_HEIGHT = 6
_PANEL_WIDTH = 23
_PANEL_GAP = 2
_AXIS_WIDTH = 7
_MIN_POINTS_DRAWN = 5  # fewer points read better as numbers
_NOTE = "The mean probability when all cases take the one value, and keep the rest of their own."

Curve = list[tuple[float, float | None]]  # a variable's values, each with a probability if finite


def curve_tables(all_points: list[CurvePoint]) -> Iterator[Table]:
    """Yield a table for each variable, with a row for each value and a column for each model."""
    variables = list(dict.fromkeys(point.variable for point in all_points))
    for variable in variables:
        points = [point for point in all_points if point.variable == variable]
        models, rows = pivot(
            points,
            row_keys=lambda point: [f"{point.value:.8g}" if point.level is None else point.level],
            heading=lambda point: point.model,
            cell=lambda point: percent(point.probability),
        )
        curves = _curves_by_model(points) if len(rows) >= _MIN_POINTS_DRAWN else {}
        drawing = partial(_draw_curves, curves) if curves else None
        title = f"Probability of {points[0].alternative} by {variable}"
        notes = [_NOTE] if variable == variables[-1] else []
        yield Table("curves", title, [variable, *models], rows, notes, drawing=drawing)


def _curves_by_model(points: list[CurvePoint]) -> dict[str, Curve]:
    """Return each model's curve. A category has levels and no values, so it gives none."""
    curves: dict[str, Curve] = {}
    for point in points:
        if point.value is not None:
            probability = point.probability if is_finite(point.probability) else None
            curves.setdefault(point.model, []).append((point.value, probability))
    return curves


def _draw_curves(curves: dict[str, Curve], width: int, ascii_only: bool) -> Iterator[str]:
    """Yield the lines of the models' panels, side by side on one scale, so they need no colour."""
    probabilities = [p for curve in curves.values() for _, p in curve if p is not None] or [0.0]
    low = min(probabilities)
    high = max(*probabilities, low + 0.001)  # a flat curve still needs a scale
    blocks = _ASCII_BLOCKS if ascii_only else _BLOCKS
    panels = [_panel_lines(name, curve, low, high, blocks) for name, curve in curves.items()]
    axis_labels = ["", percent(high), *[""] * (_PANEL_HEIGHT - 2), percent(low), ""]
    across = max((width - _AXIS_WIDTH + _PANEL_GAP) // (_PANEL_WIDTH + _PANEL_GAP), 1)
    for start in range(0, len(panels), across):
        for label, *parts in zip(axis_labels, *panels[start : start + across], strict=True):
            yield (f"{label} ".rjust(_AXIS_WIDTH) + (" " * _PANEL_GAP).join(parts)).rstrip()


def _panel_lines(name: str, curve: Curve, low: float, high: float, blocks: str) -> list[str]:
    """Return a panel's title, its bars from the top down, and the labels of its x axis."""
    first_x = curve[0][0]
    last_x = curve[-1][0]
    heights = []  # in eighths of a line: 1 for `low`, and 0 where there is no probability
    for column in range(_PANEL_WIDTH):
        p = _interpolate(curve, first_x + (last_x - first_x) * column / (_PANEL_WIDTH - 1))
        if p is None:
            heights.append(0)
        else:
            heights.append(1 + round((8 * _PANEL_HEIGHT - 1) * (p - low) / (high - low)))
    bars = []
    for row in reversed(range(_PANEL_HEIGHT)):
        eighths = [min(max(height - 8 * row, 0), 8) for height in heights]
        bars.append("".join(blocks[filled] for filled in eighths))
    title = set_cell_size(shortened(printable(name), _PANEL_WIDTH), _PANEL_WIDTH)
    left_label = significant(first_x, 3)
    right_label = significant(last_x, 3).rjust(_PANEL_WIDTH - len(left_label))
    return [title, *bars, left_label + right_label]


def _interpolate(curve: Curve, x: float) -> float | None:
    """Interpolate a curve linearly at x, or return None if a neighbouring point is missing."""
    right = next((k for k in range(1, len(curve)) if curve[k][0] >= x), len(curve) - 1)
    x0, p0 = curve[right - 1]
    x1, p1 = curve[right]
    if p0 is None or p1 is None:
        return None
    return p0 + (p1 - p0) * (x - x0) / (x1 - x0)
