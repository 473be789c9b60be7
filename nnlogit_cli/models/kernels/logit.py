"""The multinomial logit."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Choices, Kernel, Restrictions
from nnlogit_cli.spec.selection import ModelRequest

# Added to an unavailable alternative's V. It is finite, so that 0 times it is 0.
UNAVAILABLE = -1e30


def availability_mask(available: Bools, dtype: Any = float) -> Floats | None:
    """Return what to add to V to rule out unavailable alternatives, or None if there are none."""
    return None if available.all() else np.multiply(~available, UNAVAILABLE, dtype=dtype)


class LogitChoices(Choices):
    has_iia: ClassVar[bool] = True
    logsum: Floats

    def __init__(self, v: Floats, mask: Floats | None) -> None:
        v = v if mask is None else v + mask
        highest = v.max(axis=-2, keepdims=True)
        self.log_p = v - highest
        self.p = np.exp(self.log_p)
        total = self.p.sum(axis=-2, keepdims=True)
        self.p /= total
        self.log_p -= np.log(total, out=total)
        self.logsum = highest + total  # (..., 1, n)

    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        dv = self.p * -d_log_p.sum(axis=-2, keepdims=True)
        dv += d_log_p
        return dv, dv[..., :0, :]  # it has no parameters

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        weight = chosen.sum(axis=0)
        return design.outer(self.p * np.sqrt(weight)) - design.gram(self.p * weight)

    def response(self, dv: Floats) -> Floats:
        """Use the pullback: p is the gradient of the logsum, so dp/dV is symmetric."""
        return self.pullback(self.p * dv)[0]


@dataclass(frozen=True)
class Logit(Kernel):
    kind: ClassVar[str] = "logit"
    complexity: ClassVar[float] = 0
    has_hessian: ClassVar[bool] = True
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Logit":
        return cls()

    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> LogitChoices:
        return LogitChoices(v, mask)

    def with_more_slots(self, data: ChoiceData) -> "Logit":
        return self

    def restrictions(self) -> Restrictions:
        return {}
