"""What is reported of an answer, and one model's figure for it."""

import math
from dataclasses import dataclass
from typing import Literal

from nnlogit_cli.records import Hidden, Omitted, record

Kind = Literal["ratio", "share", "total", "elasticity"]
Status = Literal["settled", "rough", "depends on the model", "not measured"]


@dataclass(frozen=True)
class Figure:
    """One model's value of a ratio, an own elasticity, or a scenario's change."""

    name: str
    kind: Kind
    estimate: float
    low: float = math.nan  # NaN where it has no interval, and infinite where that is unbounded
    high: float = math.nan
    interval: str | None = None  # the name of its method
    scenario: str | None = None
    base: float | None = None  # the share or the total before the scenario
    as_substitute: float | None = None  # if a new alternative with no nest adds no variety
    expected_sign: int = 0  # by the spec's `signs`
    # The attributes whose effects it rests on, and the alternative that has them. None: all do.
    attributes: tuple[str, ...] = ()
    alternative: str | None = None


@record
class Answer:
    """The recommended model's figure, with a 95% interval that allows for the utility's form."""

    name: str
    kind: Kind
    estimate: float
    low: float
    high: float
    interval: str | None  # the name of its method
    measured: bool
    status: Status
    reason: str | None  # why it is not measured
    models: dict[str, float]  # each compared model's figure
    flexible: float | None  # that of the flexible logit, from which the interval comes
    base: Omitted[float] = None  # the share or the total before the scenario
    scenario: Omitted[str] = None
    is_principal: Hidden[bool] = True  # false for an elasticity, or a rival's share
