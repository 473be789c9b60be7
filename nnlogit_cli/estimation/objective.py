"""A network's loss and gradient on prepared cases, for several parameter sets at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.parts import Inputs


@dataclass(frozen=True, slots=True)
class Batch:
    inputs: Inputs
    closed: Floats | None
    chosen: Floats  # (J, n): the case's weight at its choice, else 0

    @classmethod
    def of(cls, model: Model, data: ChoiceData, dtype: Any) -> "Batch":
        chosen = (data.chosen() * data.weight).astype(dtype)
        return cls(model.utility.inputs(data, dtype), closure(data.available, dtype), chosen)

    def __len__(self) -> int:
        return self.chosen.shape[-1]

    def __getitem__(self, cases: slice) -> "Batch":
        closed = None if self.closed is None else self.closed[:, cases]
        return Batch(tuple(part[..., cases] for part in self.inputs), closed, self.chosen[:, cases])

    def take(self, cases: Ints) -> "Batch":
        closed = None if self.closed is None else self.closed.take(cases, axis=-1)
        inputs = tuple(part.take(cases, axis=-1) for part in self.inputs)
        return Batch(inputs, closed, self.chosen.take(cases, axis=-1))


def score(
    model: Model, theta: Floats, batch: Batch, squared: bool = False
) -> tuple[Floats, Floats]:
    """The log-likelihood (S,), or minus the squared error, and its gradient (S, P)."""
    size, chosen = model.utility.size, batch.chosen
    v, pullback = model.utility.forward(theta[:, :size], batch.inputs)
    choices = model.kernel.forward(v, batch.closed, theta[:, size:])
    if squared:
        error = (chosen > 0) - choices.p
        slope = error * chosen.sum(axis=0)
        value = -np.vecdot(slope, error).sum(axis=1)
        slope *= 2 * choices.p
    else:
        value, slope = np.vecdot(choices.log_p, chosen).sum(axis=1), chosen
    dv, d_lambdas = choices.pullback(slope)
    gradient = pullback(dv)
    return value, np.hstack([gradient, d_lambdas.sum(axis=2)]) if d_lambdas.size else gradient


def case_values(model: Model, theta: Floats, batch: Batch) -> Floats:
    """(S, n): each case's weighted log-likelihood."""
    v = model.utility.forward(theta[:, : model.utility.size], batch.inputs)[0]
    log_p = model.kernel.forward(v, batch.closed, theta[:, model.lambdas]).log_p
    return (log_p * batch.chosen).sum(axis=1)


@dataclass(frozen=True)
class Objective:
    """The score on all the cases, less a ridge penalty, in float64 whatever the batch's type."""

    model: Model
    batch: Batch
    penalty: Floats | float = 0.0  # (P,)
    squared: bool = False

    def __call__(self, theta: Floats) -> tuple[Floats, Floats]:
        gradient = -self.penalty * theta
        value = np.vecdot(gradient, theta) / 2
        cast = theta.astype(self.batch.chosen.dtype)
        width = len(theta) * self.model.utility.width * cast.itemsize // 8
        for cases in blocks(len(self.batch), width):
            part, slope = score(self.model, cast, self.batch[cases], self.squared)
            value += part
            gradient += slope
        if self.model.fixed:
            gradient *= self.model.free()
        return value, gradient
