"""The multinomial logit."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, inner
from nnlogit_cli.models.design import Design

# Added to an unavailable alternative's V. It is finite, so that 0 times it is 0.
CLOSED = -1e30


def closure(available: Bools, dtype: Any = float) -> Floats | None:
    """What to add to V: None where everything is available."""
    return None if available.all() else np.multiply(~available, CLOSED, dtype=dtype)


class LogitChoices:
    """The probabilities at one V."""

    def __init__(self, v: Floats, closed: Floats | None) -> None:
        v = v if closed is None else v + closed
        top = v.max(axis=-2, keepdims=True)
        self.log_p = v - top
        self.p = np.exp(self.log_p)
        total = self.p.sum(axis=-2, keepdims=True)
        self.p /= total
        self.log_p -= np.log(total, out=total)
        self.logsum = top + total  # (..., 1, n)

    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        """From a slope in log p to the slopes in V (..., J, n) and in the lambdas (..., L, n)."""
        dv = self.p * -slope.sum(axis=-2, keepdims=True)
        dv += slope
        return dv, dv[..., :0, :]

    def curvature(self, design: Design, chosen: Floats) -> Floats:
        """The Hessian of sum(chosen * log p) where V is linear."""
        weight = chosen.sum(axis=0)
        mean = design.weighted(self.p * np.sqrt(weight))
        return inner(mean, mean) - design.gram(self.p * weight)


@dataclass(frozen=True)
class Logit:
    kind: Literal["logit"] = "logit"
    names: ClassVar[tuple[str, ...]] = ()
    shift_invariant: ClassVar[bool] = True

    def forward(self, v: Floats, closed: Floats | None, lambdas: Floats) -> LogitChoices:
        return LogitChoices(v, closed)

    def branch_lambdas(self, lambdas: Floats) -> Floats:
        return np.ones(1)

    def with_copies(self, copied: list[int]) -> "Logit":
        return self
