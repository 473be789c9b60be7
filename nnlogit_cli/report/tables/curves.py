"""The response curves of `fit --curves`: tables, which a terminal draws."""

from collections.abc import Iterator
from functools import partial

from rich.cells import set_cell_size

from nnlogit_cli.report.table import Table, figure, is_finite, percent, pivot, shortened
from nnlogit_cli.study.results.fit import CurvePoint
from nnlogit_cli.text import printable

_BLOCKS, _PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", " ___===##"
_HEIGHT, _WIDTH, _GAP, _MARGIN = 6, 23, 2, 7
_FEWEST_DRAWN = 5  # fewer points read better as numbers
_NOTE = "The mean probability when all cases take the one value, and keep the rest of their own."

Curve = list[tuple[float, float | None]]


def tables(points: list[CurvePoint]) -> Iterator[Table]:
    names = list(dict.fromkeys(record.variable for record in points))
    for name in names:
        records = [record for record in points if record.variable == name]
        heads, rows = pivot(
            records,
            lambda r: [f"{r.value:.8g}" if r.level is None else r.level],
            lambda r: r.model,
            lambda r: percent(r.probability),
        )
        curves: dict[str, Curve] = {}
        for r in records if len(rows) >= _FEWEST_DRAWN else ():
            if r.value is not None:
                p = r.probability if is_finite(r.probability) else None
                curves.setdefault(r.model, []).append((r.value, p))
        title = f"Probability of {records[0].alternative} by {name}"
        drawing = partial(_drawing, curves) if curves else None
        notes = [_NOTE] * (name == names[-1])
        yield Table("curves", title, [name, *heads], rows, notes, drawing=drawing)


def _drawing(curves: dict[str, Curve], width: int, plain: bool) -> Iterator[str]:
    """A panel a model, side by side and on one scale, so that it needs no colour."""
    known = [p for curve in curves.values() for _, p in curve if p is not None] or [0.0]
    low, high = min(known), max(*known, min(known) + 0.001)
    blocks = _PLAIN_BLOCKS if plain else _BLOCKS
    panels = [_panel(name, curve, low, high, blocks) for name, curve in curves.items()]
    margin = ["", percent(high), *[""] * (_HEIGHT - 2), percent(low), ""]
    across = max((width - _MARGIN + _GAP) // (_WIDTH + _GAP), 1)
    for start in range(0, len(panels), across):
        for label, *parts in zip(margin, *panels[start : start + across], strict=True):
            yield (f"{label} ".rjust(_MARGIN) + (" " * _GAP).join(parts)).rstrip()


def _panel(name: str, curve: Curve, low: float, high: float, blocks: str) -> list[str]:
    first, last = curve[0][0], curve[-1][0]
    levels = []
    for column in range(_WIDTH):
        p = _between(curve, first + (last - first) * column / (_WIDTH - 1))
        levels.append(0 if p is None else 1 + round((8 * _HEIGHT - 1) * (p - low) / (high - low)))
    rows = [
        "".join(blocks[min(max(level - 8 * row, 0), 8)] for level in levels)
        for row in reversed(range(_HEIGHT))
    ]
    ends = figure(first, 3) + figure(last, 3).rjust(_WIDTH - len(figure(first, 3)))
    return [set_cell_size(shortened(printable(name), _WIDTH), _WIDTH), *rows, ends]


def _between(curve: Curve, x: float) -> float | None:
    after = next((k for k in range(1, len(curve)) if curve[k][0] >= x), len(curve) - 1)
    (x0, p0), (x1, p1) = curve[after - 1 : after + 1]
    return None if p0 is None or p1 is None else p0 + (p1 - p0) * (x - x0) / (x1 - x0)
