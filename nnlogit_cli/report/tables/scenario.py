"""The tables of `scenario`."""

import math
from collections.abc import Iterator

from nnlogit_cli.analysis.forecasts.money import BY_DEMAND
from nnlogit_cli.analysis.form_intervals import BY_FLEXIBLE_LOGIT
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import (
    BLANK,
    fixed_point,
    interval,
    is_finite,
    percent,
    percentage_points,
    signed,
    significant,
)
from nnlogit_cli.report.table import Column, Table, as_one_note, column, pivot, tabulate
from nnlogit_cli.report.tables.answers import ModelInterval, assumption_notes
from nnlogit_cli.report.tables.substitutes import range_table
from nnlogit_cli.study.results.scenario import (
    FIRST_CHOICES,
    Calibration,
    Extrapolation,
    Optimum,
    ScenarioResult,
    Share,
    Total,
    Welfare,
)
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.text import listing


def tables(result: ScenarioResult) -> Iterator[Table]:
    """Yield any calibrated constants, the forecasts of each scenario and sweep, and surplus."""
    yield _constants_table(result)
    for extrapolation in result.extrapolation:  # every scenario has one such record
        yield _shares_table(result, extrapolation)
        yield _totals_table(result, extrapolation.scenario)
        yield from _range_tables(result, extrapolation.scenario)
    for sweep in dict.fromkeys(row.place.sweep for row in result.scenarios if row.place.sweep):
        yield _sweep_shares_table(result, sweep)
        yield from _sweep_totals_tables(result, sweep)
        yield _optima_table(result, sweep)
        yield from _range_tables(result, sweep)
    yield _welfare_table(result)


def _model_columns(result: ScenarioResult) -> list[Column[Share | Total | Welfare]]:
    """Return the key columns that say whose forecast a row is: any segment, and the model."""
    columns: list[Column[Share | Total | Welfare]] = []
    if result.header.by:
        columns.append(("segment", lambda row: str(row.place.segment)))
    columns.append(("model", lambda row: row.place.model))
    return columns


def _population_notes(result: ScenarioResult) -> Iterator[str]:
    if result.forecast_weight:
        yield f"Cases are weighted by {result.forecast_weight}."
    if result.conditional:
        yield f"These are {result.conditional}, from each respondent's posterior."
    if result.conditional and result.header.by:
        yield (
            "A segment's figures are drawn towards the whole sample's, and so have no interval. "
            "To estimate how it differs, name it in `means` or `membership`."
        )
    if result.calibrated_to:
        yield "Constants are calibrated to the target shares."


def _constants_table(result: ScenarioResult) -> Table:
    columns: list[Column[Calibration]] = [
        column("model", lambda row: row.model),
        column("alternative", lambda row: row.alternative),
        column("target", lambda row: row.target, percent),
        column("estimated", lambda row: row.estimate, fixed_point, 4),
        column("shift", lambda row: row.shift, signed, 4),
        column("calibrated", lambda row: row.constant, fixed_point, 4),
    ]
    notes = ["The shift is added to the alternative's utility."]
    return tabulate("constants", "Constants", result.constants, columns, keys=2, notes=notes)


def _keep_most_changed(rows: list[Share]) -> tuple[list[Share], list[str]]:
    def size(row: Share) -> float:
        return max(abs(row.change), abs(row.substitute_change or 0))

    return keep_largest(rows, lambda row: row.alternative, size, "most changed")


def _shares_table(result: ScenarioResult, extrapolation: Extrapolation) -> Table:
    """Return the shares before and after one scenario. A step of a sweep gives no rows."""
    scenario = extrapolation.scenario
    rows, cut_notes = _keep_most_changed(
        [row for row in result.scenarios if row.place.scenario == scenario and not row.place.sweep]
    )
    order = list(dict.fromkeys((row.place.segment, row.alternative) for row in rows))
    rows.sort(key=lambda row: order.index((row.place.segment, row.alternative)))
    decimals = 2 if cut_notes else 1  # many alternatives have small shares

    def interval_cell(row: Share) -> str:
        return interval(row.change_low, row.change_high, percentage_points, decimals + 1)

    keys: list[Column[Share]] = [
        column("alternative", lambda row: row.alternative),
        *_model_columns(result),
    ]
    columns: list[Column[Share]] = [
        column("before", lambda row: row.base_share, percent, decimals),
        column("after", lambda row: row.share, percent, decimals),
        column("change, points", lambda row: row.change, percentage_points, decimals + 1),
        ("95% interval", interval_cell),
    ]
    sentences = [
        *cut_notes,
        f"{extrapolation.outside_range:,} of {extrapolation.cases:,} cases leave the range of the "
        "training rows.",
        *_independence_notes(result, scenario),
        *([] if result.conditional == FIRST_CHOICES else _share_interval_notes(rows)),
        *_population_notes(result),
    ]
    title = f"Scenario {scenario}"
    notes = as_one_note(sentences)
    return tabulate("scenarios", title, rows, keys + columns, keys=len(keys), notes=notes)


def _label(row: Share) -> str:
    return f"{row.alternative} in {row.place.segment}" if row.place.segment else row.alternative


def _share_interval_notes(rows: list[Share]) -> Iterator[str]:
    if methods := sorted({row.interval for row in rows if row.interval}):
        yield f"Intervals: {'; '.join(methods)}."
    if without_intervals := dict.fromkeys(row.place.model for row in rows if not row.interval):
        yield f"For {listing(without_intervals)}, intervals need --bootstrap."
    yield from assumption_notes(
        [
            ModelInterval(
                _label(row), row.place.model, row.change_low, row.change_high, row.interval
            )
            for row in rows
        ]
    )
    if any(row.change_low < -row.base_share for row in rows):
        yield "The share before is an estimate too, so an interval may go past it."


def _sweep_shares_table(result: ScenarioResult, sweep: str) -> Table:
    """Return a row for each model and step of a sweep, with a column for each alternative.

    An alternative that the scenario adds has a blank cell in a model that skips it.
    """
    shares, cut_notes = _keep_most_changed(
        [row for row in result.scenarios if row.place.sweep == sweep]
    )
    shares.sort(key=lambda row: (row.place.model, row.place.segment or ""))
    decimals = 2 if cut_notes else 1  # many alternatives have small shares

    def row_keys(row: Share) -> list[str]:
        segment = [row.place.segment] if row.place.segment else []
        return [row.place.scenario, *segment, row.place.model, f"{row.place.value:g}"]

    alternatives, steps = pivot(
        shares,
        row_keys,
        heading=lambda row: row.alternative,
        cell=lambda row: percent(row.share, decimals),
    )
    # A step's own scenario name is not shown: it serves to look up its cases out of range.
    out_of_range = {record.scenario: record.outside_range for record in result.extrapolation}
    rows = [[*cells, f"{out_of_range[scenario]:,}"] for scenario, *cells in steps]
    key_headings = ["segment", "model"] if result.header.by else ["model"]
    header = [*key_headings, result.swept_variables[sweep], *alternatives, "cases out of range"]
    sentences = [
        *cut_notes,
        *_independence_notes(result, sweep),
        "JSON and CSV have the intervals.",
        *_population_notes(result),
    ]
    title = f"Scenario {sweep}: shares"
    return Table("sweeps", title, header, rows, as_one_note(sentences), len(key_headings))


def _amount(value: float, row: Total | Optimum, sign: str = "") -> str:
    """Format an amount to the decimals that give the row's total four digits, or to whole units.

    With `sign` as "+", a positive amount shows its sign.
    """
    if not is_finite(value):
        return BLANK
    size = abs(row.base_total) or abs(row.total)
    decimals = 3 - math.floor(math.log10(size)) if size else 0
    return f"{value:{sign}z,.{min(max(decimals, 0), 12)}f}"


def _amount_interval(low: float, high: float, row: Total | Optimum, sign: str = "") -> str:
    return interval(low, high, lambda value: _amount(value, row, sign))


def _totals_table(result: ScenarioResult, scenario: str) -> Table:
    """Return the totals before and after one scenario, by total, then segment, then model."""
    rows = [row for row in result.totals if row.place.scenario == scenario and not row.place.sweep]
    order = list(dict.fromkeys((row.name, row.place.segment) for row in rows))
    names = list(dict.fromkeys(row.name for row in rows))
    rows.sort(key=lambda row: (names.index(row.name), order.index((row.name, row.place.segment))))
    keys: list[Column[Total]] = [column("total", lambda row: row.name), *_model_columns(result)]
    columns: list[Column[Total]] = [
        ("before", lambda row: _amount(row.base_total, row)),
        ("after", lambda row: _amount(row.total, row)),
        ("change", lambda row: _amount(row.change, row, "+")),
        ("95% interval", lambda row: _amount_interval(row.change_low, row.change_high, row, "+")),
    ]
    return tabulate("totals", f"Scenario {scenario}: totals", rows, keys + columns, keys=len(keys))


def _range_tables(result: ScenarioResult, scenario: str) -> Iterator[Table]:
    """Yield the range of a scenario or a sweep, if it adds an alternative with no nest."""
    if result.ranges and scenario in result.ranges:
        shares, _ = _keep_most_changed(
            [row for row in result.scenarios if scenario in (row.place.scenario, row.place.sweep)]
        )
        yield range_table(result, scenario, result.ranges[scenario], shares, _amount)


def _independence_notes(result: ScenarioResult, *scenarios: str) -> list[str]:
    """Return a note if a table's figures are one end of a range."""
    has_range = any(name in (result.ranges or ()) for name in scenarios)
    return ["A new alternative with no nest is taken here to be independent."] if has_range else []


def _sweep_totals_tables(result: ScenarioResult, sweep: str) -> Iterator[Table]:
    """Yield a table for each total, with a row for each model and step of a sweep."""
    totals = [row for row in result.totals if row.place.sweep == sweep]
    order = list(dict.fromkeys((row.place.segment, row.place.model) for row in totals))
    totals.sort(key=lambda row: order.index((row.place.segment, row.place.model)))
    keys = _model_columns(result)
    columns: list[Column[Total]] = [
        *keys,
        (result.swept_variables[sweep], lambda row: f"{row.place.value:g}"),
        ("total", lambda row: _amount(row.total, row)),
        ("95% interval", lambda row: _amount_interval(row.total_low, row.total_high, row)),
        ("change", lambda row: _amount(row.change, row, "+")),
    ]
    for name in dict.fromkeys(row.name for row in totals):
        rows = [row for row in totals if row.name == name]
        yield tabulate("totals", f"Scenario {sweep}: {name}", rows, columns, keys=len(keys))


def _optima_table(result: ScenarioResult, sweep: str) -> Table:
    """Return the value of the swept variable that maximises a total, for each model."""
    rows = [row for row in result.optima if row.scenario == sweep]
    variable = result.swept_variables[sweep]
    total_name = rows[0].name if rows else ""
    columns: list[Column[Optimum]] = [
        column("model", lambda row: row.model),
        column(variable, lambda row: row.value, significant),
        (total_name, lambda row: _amount(row.total, row)),
        ("95% interval", lambda row: _amount_interval(row.total_low, row.total_high, row)),
        ("change", lambda row: _amount(row.total - row.base_total, row, "+")),
    ]
    notes = _independence_notes(result, sweep)
    if at_end := [row.model for row in rows if row.at_end]:
        notes.append(
            f"For {listing(at_end)} it lies at the end of the range, so a better value may lie "
            "beyond. Widen the sweep."
        )
    if beyond := [f"{row.outside_range:,} for {row.model}" for row in rows if row.outside_range]:
        notes.append(
            f"At the best value some of the {rows[0].cases:,} cases lie beyond the range of the "
            f"training rows: {listing(beyond)}."
        )
    title = f"Scenario {sweep}: the {variable} with the greatest {total_name}"
    return tabulate("optima", title, rows, columns, notes=notes)


def _welfare_table(result: ScenarioResult) -> Table:
    """Return the changes in logsum and consumer surplus, or only the reasons why there are none."""
    order = [record.scenario for record in result.extrapolation]
    rows = sorted(result.welfare, key=lambda row: order.index(row.place.scenario))
    # A flexible logit lends its intervals of surplus only if it has a surplus itself.
    borrowing = {row.place.model for row in result.scenarios if row.interval == BY_FLEXIBLE_LOGIT}
    models_with_intervals = {row.place.model for row in rows if is_finite(row.logsum_change_low)}
    models_with_intervals -= borrowing
    of_posteriors = [
        row for row in rows if result.conditional and row.place.segment not in (None, POOL)
    ]

    def interval_cell(row: Welfare) -> str:
        text = interval(row.surplus_change_low, row.surplus_change_high, significant, 3)
        if row in of_posteriors:
            return ""
        if text == BLANK and row.surplus_method and row.place.model in models_with_intervals:
            return "unbounded"
        return text

    keys: list[Column[Welfare]] = [
        column("scenario", lambda row: row.place.scenario),
        *_model_columns(result),
    ]
    columns: list[Column[Welfare]] = [
        column("logsum", lambda row: row.logsum_change, significant, 3),
        column("surplus", lambda row: row.surplus_change, significant),
        ("95% interval", interval_cell),
    ]
    notes = _surplus_notes(rows)
    if any(interval_cell(row) == "unbounded" for row in rows):
        notes.append("Unbounded: the effect of cost may be 0, so no finite interval holds.")
    lacking = [r.place.model for r in rows if r.surplus_method and interval_cell(r) == BLANK]
    if lacking:
        notes.append(f"For {listing(dict.fromkeys(lacking))}, its interval needs --bootstrap.")
    title = "Change in consumer surplus, for the mean case"
    if not any(is_finite(row.logsum_change) for row in rows):
        return Table("welfare", title, notes=notes)
    notes += _independence_notes(result, *(row.place.sweep or row.place.scenario for row in rows))
    return tabulate("welfare", title, rows, keys + columns, keys=len(keys), notes=notes)


def _surplus_notes(rows: list[Welfare]) -> list[str]:
    units = dict.fromkeys(row.surplus_units for row in rows if row.surplus_units)
    notes = [f"Surplus is in the units of {name}." for name in units]
    if models := dict.fromkeys(row.place.model for row in rows if row.surplus_method == BY_DEMAND):
        notes.append(
            f"In {listing(models)} money has no one value, so surplus is the area under each "
            "case's demand curves."
        )
    reasons = [
        f"{row.place.model} gives no surplus: {row.no_surplus}." for row in rows if row.no_surplus
    ]
    return notes + list(dict.fromkeys(reasons))
