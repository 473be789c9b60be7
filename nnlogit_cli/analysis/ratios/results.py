"""What is reported of a ratio."""

from collections.abc import Iterable

from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.records import Hidden, Omitted, record

UNBOUNDED = "unbounded"  # the denominator may be 0, so no finite interval holds the ratio


@record
class RatioResult:
    """A ratio. If it differs between cases or people, `estimate` is its median."""

    name: str
    estimate: float
    se: float | None = None  # by the delta method
    low: Omitted[float] = None
    high: Omitted[float] = None
    interval: Omitted[str] = None  # how `low` and `high` were found, or why there are none
    p05: Omitted[float] = None
    p25: Omitted[float] = None
    median: Omitted[float] = None
    p75: Omitted[float] = None
    p95: Omitted[float] = None
    wrong_sign_share: Omitted[float] = None  # where `signs` has both of its parts
    mean: Omitted[float] = None  # over people, where the denominator cannot be 0
    mean_se: Omitted[float] = None
    mean_low: Omitted[float] = None  # the mean's 95% interval, by the delta method
    mean_high: Omitted[float] = None
    over: Omitted[str] = None  # what it differs between: cases, people, or both
    sampling_error: Omitted[float] = None  # of a median of some of the cases; `se` includes it
    is_overall: Hidden[bool] = False  # it is not that of one alternative, segment or class
    expected_sign: Hidden[int] = 0  # by the spec's `signs`


def ratios_of_classes(rows: Iterable[RatioResult]) -> set[str]:
    """Return the names of the ratios of which each latent class has a row of its own."""
    return {name for name, index in (class_of(row.name) for row in rows) if index is not None}
