"""The records of `scenario`."""

from collections.abc import Container
from dataclasses import replace

from nnlogit_cli.records import Hidden, Inlined, Omitted, record
from nnlogit_cli.study.results.header import Header

# How a conditional forecast turns each respondent's utilities into shares.
SHARES_OF_PREFERENCE = "shares of preference"
FIRST_CHOICES = "first choices"


@record
class ForecastKey:
    """The model, scenario and segment that a row of a forecast belongs to."""

    model: str
    scenario: str
    segment: Omitted[str] = None
    sweep: Omitted[str] = None  # the scenario that it is a step of
    value: Omitted[float] = None  # at that step


@record
class Share:
    """An alternative's share before and after a scenario, with 95% intervals."""

    place: Inlined[ForecastKey]
    alternative: str
    base_share: float
    share: float
    share_low: float
    share_high: float
    change: float
    change_low: float
    change_high: float
    interval: str | None  # the method of the intervals
    # These, and their likes in other records, are given where a new alternative has no nest. They
    # hold if it is a perfect substitute for the one that it copies; the others, if independent.
    substitute_share: Omitted[float] = None
    substitute_change: Omitted[float] = None


@record
class Welfare:
    """The change in the logsum and in consumer surplus, for the mean case."""

    place: Inlined[ForecastKey]
    logsum_change: float
    logsum_change_low: float
    logsum_change_high: float
    surplus_change: float
    surplus_change_low: float
    surplus_change_high: float
    no_surplus: str | None  # the reason, if there is none
    surplus_units: str | None
    surplus_method: str | None
    substitute_logsum_change: Omitted[float] = None
    substitute_surplus_change: Omitted[float] = None


@record
class Total:
    """One of the spec's `totals` before and after a scenario, with 95% intervals."""

    place: Inlined[ForecastKey]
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
    interval: str | None  # the method of the intervals
    substitute_total: Omitted[float] = None
    substitute_change: Omitted[float] = None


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
    """The shift in an alternative's utility that gives it its target share."""

    model: str
    alternative: str
    target: float
    shift: float
    estimate: float | None  # of its constant, where it has a plain one
    constant: float | None  # the estimate plus the shift


@record
class Extrapolation:
    """How many cases a scenario takes outside the range of the training rows."""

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
    money: str | None  # the attribute in whose units surplus is given
    extrapolation: list[Extrapolation]
    calibrated_to: dict[str, float] | None
    constants: list[Calibration]
    forecast_weight: str | None
    swept_variables: Hidden[dict[str, str]]  # the name that each sweep runs over
    ranges: Omitted[dict[str, str]] = None  # what the range means, for each scenario that has one
    conditional: Omitted[str] = None  # the rule of a forecast from each respondent's posterior

    def narrowed(self, models: Container[str], scenarios: Container[str]) -> "ScenarioResult":
        """Return only the forecasts of these models, in these scenarios and sweeps."""

        def is_kept(key: ForecastKey) -> bool:
            return key.model in models and (key.sweep or key.scenario) in scenarios

        return replace(
            self,
            scenarios=[row for row in self.scenarios if is_kept(row.place)],
            welfare=[row for row in self.welfare if is_kept(row.place)],
            totals=[row for row in self.totals if is_kept(row.place)],
            optima=[
                row for row in self.optima if row.model in models and row.scenario in scenarios
            ],
        )
