"""What the figures draw."""

from dataclasses import dataclass, field

from nnlogit_cli.arrays import Floats

Grid = list[str] | Floats  # a category's levels, or numbers


@dataclass(frozen=True)
class Observed:
    """The share in each bin, with its 95% interval."""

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
    variable: str
    values: Grid
    models: dict[str, Floats]  # each model's height at these values
    cases: int
    observed: Observed | None = None
    bands: dict[str, Band] = field(default_factory=dict)  # of the models that have errors


@dataclass(frozen=True)
class Calibration:
    predicted: Floats
    observed: Observed


@dataclass(frozen=True)
class Surface:
    variables: list[str]  # one or two
    values: list[Grid]
    seen: list[Floats]  # the values of some real cases
    case: str | None  # whose other columns are held
    rival: str
    utility: dict[str, Floats]  # by model
    probability: dict[str, Floats]
