"""The forecast if each new alternative with no nest is a perfect substitute for what it copies.

It has no interval. Each case then takes the better of the two outright, so the figures move in
steps with the estimates, and the delta method does not apply.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite, nan

from nnlogit_cli.analysis.estimability import changes_left_out
from nnlogit_cli.analysis.forecasts.forecasts import AFTER, CHANGE, LOGSUM, SURPLUS, Forecast
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.study.results.forecast_rows import ForecastModel, SegmentRows
from nnlogit_cli.text import listing

_ROUNDING = 1e-7  # what is left of the area under the demand for an exact copy, which has none


def with_substitutes(
    model: ForecastModel, forecast: Forecast, segments: Sequence[SegmentRows]
) -> Iterator[SegmentRows]:
    """Yield a model's rows for each segment, with that end of the range if there is one."""
    scenario = forecast.scenario_data
    is_unmeasured = changes_left_out(model.forecaster.fit, forecast.dataset.data, scenario)
    if is_unmeasured or not scenario.without_nests:
        yield from segments
        return
    substitutes = replace(forecast, scenario_data=scenario.with_perfect_substitutes())
    for rows, figures in zip(segments, substitutes.means(model.forecaster).tolist(), strict=True):
        shares = [
            replace(row, substitute_share=values[AFTER], substitute_change=values[CHANGE])
            for row, values in zip(rows.shares, figures, strict=False)
        ]
        totals = [
            replace(row, substitute_total=values[AFTER], substitute_change=values[CHANGE])
            for row, values in zip(rows.totals, figures[forecast.share_count :], strict=True)
        ]
        welfare, values = rows.welfare, figures[0]
        welfare = replace(
            welfare,
            substitute_logsum_change=_beside(welfare.logsum_change, values[LOGSUM]),
            substitute_surplus_change=_beside(welfare.surplus_change, values[SURPLUS]),
        )
        yield replace(rows, shares=shares, totals=totals, welfare=welfare)


def _beside(independent: float, substitute: float) -> float:
    """Return the change in welfare from a perfect substitute, unless the other end is withheld."""
    if not isfinite(independent):
        return nan
    return 0.0 if abs(substitute) < _ROUNDING * abs(independent) else substitute


def describe_range(scenario: ScenarioData) -> str:
    """Say what the two ends of a scenario's range mean."""
    pairs = listing(f"{new.name} is for {new.partner.name}" for new in scenario.without_nests)
    return (
        f"The data cannot say how close a substitute {pairs}. A perfect substitute adds no "
        "variety: each case takes the better of the two. An independent alternative also wins "
        "people by being different, even as an exact copy. In between, surplus and the other "
        "shares lie within the range, but the split between the two, and so a total, may not. "
        "For one forecast, state a `nest`."
    )
