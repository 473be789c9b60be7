"""The records of `scenario`."""

from collections.abc import Container
from dataclasses import replace

from nnlogit_cli.analysis.forecasts.forecasts import AFTER, BEFORE, CHANGE
from nnlogit_cli.records import Hidden, Inlined, Omitted, record
from nnlogit_cli.study.results.header import Header


@record
class Place:
    """Whose forecast it is, and of what."""

    model: str
    scenario: str
    segment: Omitted[str] = None
    sweep: Omitted[str] = None  # the scenario that it is a step of
    value: Omitted[float] = None  # at that step


@record
class Share:
    place: Inlined[Place]
    alternative: str
    base_share: float
    share: float
    share_low: float
    share_high: float
    change: float
    change_low: float
    change_high: float
    interval: str | None


@record
class Welfare:
    place: Inlined[Place]
    logsum_change: float
    logsum_change_low: float
    logsum_change_high: float
    surplus_change: float
    surplus_change_low: float
    surplus_change_high: float
    no_surplus: str | None
    surplus_units: str | None
    surplus_method: str | None


@record
class Total:
    place: Inlined[Place]
    name: str
    base_total: float
    base_total_low: float
    base_total_high: float
    total: float
    total_low: float
    total_high: float
    change: float
    change_low: float
    change_high: float
    interval: str | None


@record
class Optimum:
    """The value of a sweep at which a total is greatest."""

    model: str
    scenario: str
    name: str  # of the total
    value: float
    base_total: float
    total: float
    total_low: float
    total_high: float
    at_end: bool  # of the sweep's range
    cases: int
    outside_range: int
    curve: Hidden[list[tuple[float, float]]]  # each value that was tried, with its total


@record
class Calibration:
    model: str
    alternative: str
    target: float
    shift: float  # added to its utility
    estimate: float | None  # of its constant, where it has a plain one
    constant: float | None  # that, with the shift


@record
class Extrapolation:
    scenario: str
    cases: int
    outside_range: int


@record
class ScenarioResult:
    header: Inlined[Header]
    scenarios: list[Share]
    welfare: list[Welfare]
    totals: list[Total]
    optima: list[Optimum]
    money: str | None
    extrapolation: list[Extrapolation]
    calibrated_to: dict[str, float] | None
    constants: list[Calibration]
    forecast_weight: str | None
    swept_variables: Hidden[dict[str, str]]  # the name that each sweep runs over

    def narrowed(self, models: Container[str], scenarios: Container[str]) -> "ScenarioResult":
        """The forecasts of these models alone, in these scenarios and sweeps."""

        def is_kept(place: Place) -> bool:
            return place.model in models and (place.sweep or place.scenario) in scenarios

        return replace(
            self,
            scenarios=[row for row in self.scenarios if is_kept(row.place)],
            welfare=[row for row in self.welfare if is_kept(row.place)],
            totals=[row for row in self.totals if is_kept(row.place)],
            optima=[
                row for row in self.optima if row.model in models and row.scenario in scenarios
            ],
        )


def share_of(place: Place, name: str, figures: list[list[float]], method: str | None) -> Share:
    """Each of `figures` has its two bounds after it."""
    share, change = figures[AFTER], figures[CHANGE]
    return Share(
        place=place,
        alternative=name,
        base_share=figures[BEFORE][0],
        share=share[0],
        share_low=share[1],
        share_high=share[2],
        change=change[0],
        change_low=change[1],
        change_high=change[2],
        interval=method,
    )


def total_of(place: Place, name: str, figures: list[list[float]], method: str | None) -> Total:
    before, after, change = figures[BEFORE], figures[AFTER], figures[CHANGE]
    return Total(
        place=place,
        name=name,
        base_total=before[0],
        base_total_low=before[1],
        base_total_high=before[2],
        total=after[0],
        total_low=after[1],
        total_high=after[2],
        change=change[0],
        change_low=change[1],
        change_high=change[2],
        interval=method,
    )
