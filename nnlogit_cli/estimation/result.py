"""A fitted model, as plain frozen data."""

from dataclasses import dataclass, field
from typing import Any

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.model import Model


@dataclass(frozen=True)
class Fit:
    model: Model
    theta: Floats
    problem: str | None = None  # why it did not converge
    covariances: dict[str, Floats] = field(default_factory=dict)  # classic, robust, clustered
    not_estimable: tuple[str, ...] = ()  # held finite by a weak penalty
    settings: dict[str, Any] = field(default_factory=dict)  # as used, defaults and choices included
    details: dict[str, Any] = field(default_factory=dict)  # what the method has to tell
    seconds: float = 0.0

    @property
    def error_kind(self) -> str | None:
        return next((kind for kind in ("clustered", "robust") if kind in self.covariances), None)

    @property
    def covariance(self) -> Floats | None:
        return self.covariances.get(self.error_kind or "")
