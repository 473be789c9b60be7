"""The tables of `scenario`."""

from collections.abc import Iterator
from typing import TypeVar

from nnlogit_cli.analysis.surplus import BY_DEMAND
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    interval,
    is_finite,
    percent,
    pivot,
    points,
    tabulate,
)
from nnlogit_cli.study.forecasting import Extrapolation, ScenarioResult, Share, Welfare
from nnlogit_cli.text import listing

Row = TypeVar("Row", Share, Welfare)


def tables(result: ScenarioResult) -> Iterator[Table]:
    single = [row for row in result.scenarios if not row.place.sweep]
    for extent in result.extrapolation:
        yield _shares(result, extent, [r for r in single if r.place.scenario == extent.scenario])
    for name in dict.fromkeys(row.place.sweep for row in result.scenarios if row.place.sweep):
        yield _sweep(result, name, [row for row in result.scenarios if row.place.sweep == name])
    yield _welfare(result)


def _keys(result: ScenarioResult, first: Column[Row]) -> list[Column[Row]]:
    keys: list[Column[Row]] = [first]
    if result.header.by:
        keys.append(("segment", lambda row: str(row.place.segment)))
    return [*keys, ("model", lambda row: row.place.model)]


def _calibration(result: ScenarioResult) -> list[str]:
    return ["Constants are calibrated to the target shares."] * bool(result.calibrated_to)


def _shares(result: ScenarioResult, extent: Extrapolation, rows: list[Share]) -> Table:
    order = list(dict.fromkeys((row.place.segment, row.alternative) for row in rows))
    rows = sorted(rows, key=lambda row: order.index((row.place.segment, row.alternative)))
    first: Column[Share] = column("alternative", lambda row: row.alternative)
    keys = _keys(result, first)
    columns: list[Column[Share]] = [
        column("before", lambda row: row.base_share, percent),
        column("after", lambda row: row.share, percent),
        column("change, points", lambda row: row.change, points, 2),
        ("95% interval", lambda row: interval(row.change_low, row.change_high, points, 2)),
    ]
    notes = [
        f"{extent.outside_range:,} of {extent.cases:,} cases leave the range of the training rows."
    ]
    if methods := sorted({row.interval for row in rows if row.interval}):
        notes.append(f"Intervals: {listing(methods)}.")
    if without := dict.fromkeys(row.place.model for row in rows if not row.interval):
        notes.append(f"For {listing(without)}, intervals need --bootstrap.")
    title, said = f"Scenario {extent.scenario}", " ".join(notes + _calibration(result))
    return tabulate("scenarios", title, rows, keys + columns, keys=len(keys), notes=[said])


def _sweep(result: ScenarioResult, name: str, rows: list[Share]) -> Table:
    """An alternative that a scenario adds has no share in a model that skips it."""
    outside = {extent.scenario: extent.outside_range for extent in result.extrapolation}
    keys = ["segment"] * bool(result.header.by) + ["model"]

    def names(row: Share) -> list[str]:
        place = row.place
        return [*filter(None, [place.segment]), place.model, f"{place.value:g}", place.scenario]

    rows = sorted(rows, key=lambda row: (row.place.model, row.place.segment or ""))
    heads, found = pivot(rows, names, lambda row: row.alternative, lambda row: percent(row.share))
    at = len(keys) + 1
    cells = [[*row[:at], *row[at + 1 :], f"{outside[row[at]]:,}"] for row in found]
    notes = [" ".join(["JSON and CSV have the intervals.", *_calibration(result)])]
    header = [*keys, "value", *heads, "cases out of range"]
    return Table("sweeps", f"Scenario {name}: shares", header, cells, notes, len(keys))


def _welfare(result: ScenarioResult) -> Table:
    order = [extent.scenario for extent in result.extrapolation]
    rows = sorted(result.welfare, key=lambda row: order.index(row.place.scenario))
    first: Column[Welfare] = column("scenario", lambda row: row.place.scenario)
    keys = _keys(result, first)
    bounded = {row.place.model for row in result.scenarios if row.interval}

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
