"""The tables of `scenario`."""

import math
from collections.abc import Iterator
from typing import TypeVar

from nnlogit_cli.analysis.forecasts.money import BY_DEMAND
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    fixed,
    interval,
    is_finite,
    percent,
    pivot,
    points,
    signed,
    tabulate,
)
from nnlogit_cli.study.results.scenario import (
    Calibration,
    Extrapolation,
    Optimum,
    ScenarioResult,
    Share,
    Total,
    Welfare,
)
from nnlogit_cli.text import listing

Row = TypeVar("Row", Share, Total, Welfare)


def tables(result: ScenarioResult) -> Iterator[Table]:
    single = [row for row in result.scenarios if not row.place.sweep]
    yield _constants(result)
    for extent in result.extrapolation:
        yield _shares(result, extent, [r for r in single if r.place.scenario == extent.scenario])
        yield _totals(result, extent.scenario)
    for name in dict.fromkeys(row.place.sweep for row in result.scenarios if row.place.sweep):
        yield _sweep(result, name, [row for row in result.scenarios if row.place.sweep == name])
        yield from _swept_totals(result, name)
        yield _optima(result, name)
    yield _welfare(result)


def _keys(result: ScenarioResult, first: Column[Row]) -> list[Column[Row]]:
    keys: list[Column[Row]] = [first]
    if result.header.by:
        keys.append(("segment", lambda row: str(row.place.segment)))
    return [*keys, ("model", lambda row: row.place.model)]


def _basis(result: ScenarioResult) -> list[str]:
    notes = [f"Cases are weighted by {result.forecast_weight}."] * bool(result.forecast_weight)
    return notes + ["Constants are calibrated to the target shares."] * bool(result.calibrated_to)


def _constants(result: ScenarioResult) -> Table:
    columns: list[Column[Calibration]] = [
        column("model", lambda row: row.model),
        column("alternative", lambda row: row.alternative),
        column("target", lambda row: row.target, percent),
        column("estimated", lambda row: row.estimate, fixed, 4),
        column("shift", lambda row: row.shift, signed, 4),
        column("calibrated", lambda row: row.constant, fixed, 4),
    ]
    notes = ["The shift is added to the alternative's utility."]
    return tabulate("constants", "Constants", result.constants, columns, keys=2, notes=notes)


def _amount(value: float, size: float, sign: str = "") -> str:
    """To four digits of `size`, or to whole units."""
    if not is_finite(value):
        return BLANK
    decimals = 3 - math.floor(math.log10(size)) if size else 0
    return f"{value:{sign}z,.{min(max(decimals, 0), 12)}f}"


def _size(row: Total | Optimum) -> float:
    return abs(row.base_total) or abs(row.total)


def _totals(result: ScenarioResult, scenario: str) -> Table:
    rows = [row for row in result.totals if row.place.scenario == scenario and not row.place.sweep]
    order = list(dict.fromkeys((row.name, row.place.segment) for row in rows))
    names = list(dict.fromkeys(name for name, _ in order))
    rows.sort(key=lambda row: (names.index(row.name), order.index((row.name, row.place.segment))))
    first: Column[Total] = column("total", lambda row: row.name)
    keys = _keys(result, first)
    columns: list[Column[Total]] = [
        ("before", lambda row: _amount(row.base_total, _size(row))),
        ("after", lambda row: _amount(row.total, _size(row))),
        ("change", lambda row: _amount(row.change, _size(row), "+")),
        ("95% interval", lambda row: _span(row.change_low, row.change_high, row, "+")),
    ]
    return tabulate("totals", f"Scenario {scenario}: totals", rows, keys + columns, keys=len(keys))


def _span(low: float, high: float, row: Total | Optimum, sign: str = "") -> str:
    return interval(low, high, lambda value: _amount(value, _size(row), sign))


def _swept_totals(result: ScenarioResult, sweep: str) -> Iterator[Table]:
    rows = [row for row in result.totals if row.place.sweep == sweep]
    order = list(dict.fromkeys((row.place.segment, row.place.model) for row in rows))
    rows.sort(key=lambda row: order.index((row.place.segment, row.place.model)))
    first: Column[Total] = column("total", lambda row: row.name)
    keys = _keys(result, first)[1:]
    columns: list[Column[Total]] = [
        (result.swept_variables[sweep], lambda row: f"{row.place.value:g}"),
        ("total", lambda row: _amount(row.total, _size(row))),
        ("95% interval", lambda row: _span(row.total_low, row.total_high, row)),
        ("change", lambda row: _amount(row.change, _size(row), "+")),
    ]
    for name in dict.fromkeys(row.name for row in rows):
        own = [row for row in rows if row.name == name]
        yield tabulate("totals", f"Scenario {sweep}: {name}", own, keys + columns, keys=len(keys))


def _optima(result: ScenarioResult, sweep: str) -> Table:
    rows, variable = (
        [row for row in result.optima if row.scenario == sweep],
        result.swept_variables[sweep],
    )
    name = rows[0].name if rows else ""
    columns: list[Column[Optimum]] = [
        column("model", lambda row: row.model),
        column(variable, lambda row: row.value, figure),
        (name, lambda row: _amount(row.total, _size(row))),
        ("95% interval", lambda row: _span(row.total_low, row.total_high, row)),
        ("change", lambda row: _amount(row.total - row.base_total, _size(row), "+")),
    ]
    notes = []
    if ends := [row.model for row in rows if row.at_end]:
        notes.append(
            f"For {listing(ends)} it lies at the end of the range, so a better value may lie "
            "beyond. Widen the sweep."
        )
    if beyond := [f"{row.outside_range:,} for {row.model}" for row in rows if row.outside_range]:
        notes.append(
            f"At the best value some of the {rows[0].cases:,} cases lie beyond the range of the "
            f"training rows: {listing(beyond)}."
        )
    title = f"Scenario {sweep}: the {variable} with the greatest {name}"
    return tabulate("optima", title, rows, columns, notes=notes)


def _most_changed(rows: list[Share]) -> tuple[list[Share], list[str]]:
    return largest(rows, lambda row: row.alternative, lambda row: abs(row.change), "most changed")


def _shares(result: ScenarioResult, extent: Extrapolation, rows: list[Share]) -> Table:
    rows, cut = _most_changed(rows)
    order = list(dict.fromkeys((row.place.segment, row.alternative) for row in rows))
    digits = 1 + len(cut)
    rows = sorted(rows, key=lambda row: order.index((row.place.segment, row.alternative)))
    first: Column[Share] = column("alternative", lambda row: row.alternative)
    keys = _keys(result, first)
    columns: list[Column[Share]] = [
        column("before", lambda row: row.base_share, percent, digits),
        column("after", lambda row: row.share, percent, digits),
        column("change, points", lambda row: row.change, points, digits + 1),
        ("95% interval", lambda r: interval(r.change_low, r.change_high, points, digits + 1)),
    ]
    notes = [
        f"{extent.outside_range:,} of {extent.cases:,} cases leave the range of the training rows."
    ]
    if methods := sorted({row.interval for row in rows if row.interval}):
        notes.append(f"Intervals: {listing(methods)}.")
    if without := dict.fromkeys(row.place.model for row in rows if not row.interval):
        notes.append(f"For {listing(without)}, intervals need --bootstrap.")
    if any(row.change_low < -row.base_share for row in rows):
        notes.append("The share before is an estimate too, so an interval may go past it.")
    title, said = f"Scenario {extent.scenario}", " ".join(cut + notes + _basis(result))
    return tabulate("scenarios", title, rows, keys + columns, keys=len(keys), notes=[said])


def _sweep(result: ScenarioResult, name: str, rows: list[Share]) -> Table:
    """An alternative that a scenario adds has no share in a model that skips it."""
    outside = {extent.scenario: extent.outside_range for extent in result.extrapolation}
    keys = ["segment"] * bool(result.header.by) + ["model"]

    def names(row: Share) -> list[str]:
        place = row.place
        return [*filter(None, [place.segment]), place.model, f"{place.value:g}", place.scenario]

    rows, cut = _most_changed(rows)
    rows = sorted(rows, key=lambda row: (row.place.model, row.place.segment or ""))
    heads, found = pivot(
        rows, names, lambda r: r.alternative, lambda r: percent(r.share, 1 + len(cut))
    )
    at = len(keys) + 1
    cells = [[*row[:at], *row[at + 1 :], f"{outside[row[at]]:,}"] for row in found]
    notes = [" ".join([*cut, "JSON and CSV have the intervals.", *_basis(result)])]
    header = [*keys, result.swept_variables[name], *heads, "cases out of range"]
    return Table("sweeps", f"Scenario {name}: shares", header, cells, notes, len(keys))


def _welfare(result: ScenarioResult) -> Table:
    order = [extent.scenario for extent in result.extrapolation]
    rows = sorted(result.welfare, key=lambda row: order.index(row.place.scenario))
    first: Column[Welfare] = column("scenario", lambda row: row.place.scenario)
    keys = _keys(result, first)
    bounded = {row.place.model for row in result.welfare if is_finite(row.logsum_change_low)}

    def bounds(row: Welfare) -> str:
        text = interval(row.surplus_change_low, row.surplus_change_high, figure, 3)
        is_open = text == BLANK and row.surplus_method and row.place.model in bounded
        return "unbounded" if is_open else text

    columns: list[Column[Welfare]] = [
        column("logsum", lambda row: row.logsum_change, figure, 3),
        column("surplus", lambda row: row.surplus_change, figure),
        ("95% interval", bounds),
    ]
    notes = _surplus_notes(rows)
    if any(bounds(row) == "unbounded" for row in rows):
        notes.append("Unbounded: the effect of cost may be 0, so no finite interval holds.")
    title = "Change in consumer surplus, for the mean case"
    if not any(is_finite(row.logsum_change) for row in rows):
        return Table("welfare", title, notes=notes)
    return tabulate("welfare", title, rows, keys + columns, keys=len(keys), notes=notes)


def _surplus_notes(rows: list[Welfare]) -> list[str]:
    units = dict.fromkeys(row.surplus_units for row in rows if row.surplus_units)
    notes = [f"Surplus is in the units of {name}." for name in units]
    if models := dict.fromkeys(row.place.model for row in rows if row.surplus_method == BY_DEMAND):
        notes.append(
            f"In {listing(models)} money has no one value, so surplus is the area under each "
            "case's demand curves."
        )
    reasons = (f"{r.place.model} gives no surplus: {r.no_surplus}." for r in rows if r.no_surplus)
    return notes + list(dict.fromkeys(reasons))
