"""A utility and a kernel that the package does not know. docs/development.md points here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Choices, Kernel, Utility
from nnlogit_cli.models.registry import register
from nnlogit_cli.spec.model_settings import ModelSettings


class DampedSettings(ModelSettings):
    utility: Literal["damped"]
    damped: str = "time"


@register("utility", "damped")
@dataclass(frozen=True)
class Damped(Utility):
    """V = b_time time ** power + b_cost cost"""

    attributes: tuple[int, ...]
    characteristics = ()
    kind = "damped"
    parameters = (Parameter("b_time", -1), Parameter("power", 1, 0.05, 3), Parameter("b_cost"))

    @classmethod
    def build(cls, request, data):
        return cls((data.attribute(request.settings.damped), data.attribute("cost")))

    def inputs(self, data, dtype=float):
        time, cost = data.x[list(self.attributes)].astype(dtype)
        return np.log(np.where(data.available, time, 1)), cost

    def forward(self, theta, inputs):
        (log_time, cost), (b_time, power, b_cost) = inputs, theta.T[..., None, None]
        damped = np.exp(power * log_time)

        def pullback(dv):
            slopes = damped, b_time * damped * log_time, cost
            return np.stack([(dv * slope).sum(axis=(1, 2)) for slope in slopes], axis=1)

        return b_time * damped + b_cost * cost, pullback


@register("kernel", "careless")
@dataclass(frozen=True)
class Careless(Kernel):
    """Some share of choices falls at random on an available alternative."""

    kind = family = "careless"
    parameters = (Parameter("lapse", 0.1, 0.001, 0.9),)

    @classmethod
    def build(cls, request, data):
        return cls()

    def forward(self, v, mask, theta):
        return CarelessChoices(v, mask, theta[..., 0, None, None])


class CarelessChoices(Choices):
    def __init__(self, v, mask, lapse):
        self.careful, self.lapse = LogitChoices(v, mask), lapse
        self.even = LogitChoices(0 * v, mask).p
        self.log_p = np.log((1 - lapse) * self.careful.p + lapse * self.even + 1e-300)

    def pullback(self, slope):
        by_p = slope / self.p
        d_lapse = (by_p * (self.even - self.careful.p)).sum(axis=-2, keepdims=True)
        return self.careful.pullback(by_p * (1 - self.lapse) * self.careful.p)[0], d_lapse


class RegretSettings(ModelSettings):
    utility: Literal["regret"]


@register("utility", "regret")
@dataclass(frozen=True)
class Regret(Utility):
    """V = minus the sum, over rivals and attributes, of log(1 + exp(b (the rival's - its own))).

    It does not say that it reads its rivals, so nnlogit must find that out."""

    attributes: tuple[int, ...]
    characteristics = ()
    kind = "regret"
    parameters = (Parameter("b_time"), Parameter("b_cost"))

    @classmethod
    def build(cls, request, data):
        return cls((data.attribute("time"), data.attribute("cost")))

    def inputs(self, data, dtype=float):
        x = data.x[list(self.attributes)].astype(dtype)
        is_rival = data.available & ~np.eye(len(data.alternatives), dtype=bool)[..., None]
        return x[:, None] - x[:, :, None], is_rival

    def forward(self, theta, inputs):
        gaps, is_rival = inputs
        scaled = theta[..., None, None, None] * gaps

        def pullback(dv):
            return -np.einsum("sjn,sajkn->sa", dv, gaps * is_rival / (1 + np.exp(-scaled)))

        return -(np.logaddexp(0, scaled) * is_rival).sum(axis=(1, 3)), pullback
