"""The curves, surfaces and intervals that the figures draw."""

from dataclasses import dataclass, field

from nnlogit_cli.arrays import Floats

Grid = list[str] | Floats  # a category's levels, or numbers


@dataclass(frozen=True)
class Observed:
    """The observed share in each bin, with its 95% interval."""

    share: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Band:
    """The 95% interval at each point of a curve."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class Curve:
    """One alternative's predicted share against one column of the data."""

    variable: str
    values: Grid
    models: dict[str, Floats]  # each model's predicted share at these values
    cases: int  # how many the shares are averaged over
    observed: Observed | None = None
    bands: dict[str, Band] = field(default_factory=dict)  # of the models with standard errors


@dataclass(frozen=True)
class Calibration:
    """The mean predicted probability and the observed share, in bins of the probability."""

    predicted: Floats
    observed: Observed


@dataclass(frozen=True)
class Surface:
    """One case's utility difference and probability, on a grid of one or two columns."""

    variables: list[str]  # one or two
    values: list[Grid]
    observed_values: list[Floats]  # each variable's values in a sample of the cases
    case: str | None  # the label of the case that gives the other columns, if there are any
    rival: str  # the alternative whose utility is subtracted
    utility: dict[str, Floats]  # by model
    probability: dict[str, Floats]
