"""Ratios of slopes of utility, such as the value of time, with their spread and intervals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RatioResult:
    """One that differs between cases or people has its median as `estimate`, and its spread."""

    name: str
    estimate: float
    se: float | None = None  # by the delta method
    low: float | None = None
    high: float | None = None
    interval: str | None = None  # how `low` and `high` were found, or why there are none
    p05: float | None = None
    p25: float | None = None
    median: float | None = None
    p75: float | None = None
    p95: float | None = None
    wrong_sign_share: float | None = None  # where `signs` has both of its parts
    over: str | None = None  # what it differs between: cases, people, or both
