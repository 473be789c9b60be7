"""The table of a scenario's range, from a perfect substitute to an independent alternative."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nnlogit_cli.report.number_formats import is_finite, percent, significant
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.study.results.scenario import ForecastKey, ScenarioResult, Share, Total


class _Range(NamedTuple):
    """One figure at both ends of the range, as text."""

    figure: str
    place: ForecastKey
    before: str
    substitute: str
    independent: str


def range_table(
    result: ScenarioResult,
    scenario: str,
    meaning: str,
    shares: list[Share],
    amount: Callable[[float, Total], str],
) -> Table:
    """Return these shares, and the totals and surplus, of a scenario or of each step of a sweep.

    `meaning` says what the range is, and `amount` formats a total.
    """
    rows = [
        row
        for row in _ranges(result, shares, amount)
        if (row.place.sweep or row.place.scenario) == scenario
    ]
    order = list(dict.fromkeys((row.figure, row.place.segment, row.place.model) for row in rows))
    figures = list(dict.fromkeys(row.figure for row in rows))
    rows.sort(
        key=lambda row: (
            figures.index(row.figure),
            order.index((row.figure, row.place.segment, row.place.model)),
        )
    )
    keys: list[Column[_Range]] = [column("figure", lambda row: row.figure)]
    if result.header.by:
        keys.append(column("segment", lambda row: row.place.segment))
    keys.append(column("model", lambda row: row.place.model))
    variable = result.swept_variables.get(scenario, "")  # with no sweep, its column is left out
    columns: list[Column[_Range]] = [
        column(variable, lambda row: row.place.value, "{:g}".format),
        column("before", lambda row: row.before),
        column("perfect substitute", lambda row: row.substitute),
        column("independent", lambda row: row.independent),
    ]
    title = f"Scenario {scenario}: from a perfect substitute to an independent alternative"
    return tabulate("ranges", title, rows, keys + columns, keys=len(keys), notes=[meaning])


def _ranges(
    result: ScenarioResult, shares: list[Share], amount: Callable[[float, Total], str]
) -> Iterator[_Range]:
    for share in shares:
        if share.substitute_share is not None:
            values = share.base_share, share.substitute_share, share.share
            cells = (percent(value, 2) for value in values)
            yield _Range(f"share of {share.alternative}", share.place, *cells)
    for total in result.totals:
        if total.substitute_total is not None:
            values = total.base_total, total.substitute_total, total.total
            yield _Range(total.name, total.place, *(amount(value, total) for value in values))
    for welfare in result.welfare:
        if is_finite(welfare.substitute_surplus_change):
            changes = welfare.substitute_surplus_change, welfare.surplus_change
            yield _Range("change in surplus", welfare.place, "", *map(significant, changes))
