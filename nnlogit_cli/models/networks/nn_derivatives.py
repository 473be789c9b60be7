"""The first and second derivatives of an NN logit's V in its weights, at one theta."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.protocols import Inputs
from nnlogit_cli.models.variables import Shapes, unpack

_Block = tuple[Floats, Ints]  # columns (J, ..., n) of a design, and their parameters' positions


class Weights(NamedTuple):
    """An NN logit's parameters, in their order in theta. It has H hidden nodes."""

    shared: Floats  # (H, inputs + 1): the same for all alternatives, with the thresholds last
    by_alternative: Floats  # (J, H, characteristics)
    output: Floats  # (H,)
    threshold: Floats  # (1,): of the output node; empty in NN logit I
    gamma: Floats  # (1,); empty in NN logit I
    constants: Floats

    @classmethod
    def of(cls, theta: Floats, shapes: Shapes) -> "Weights":
        """Return views of theta (..., P), which keep its leading axes."""
        return cls(*unpack(theta, shapes))


def sigmoid(h: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * h)


class Derivatives:
    """Here h is a node's input, y = sigmoid(h) its output, and s the network's sum.

    `constants` are the alternatives that have one. In the difference form the network gives the
    last alternative's V alone.
    """

    def __init__(self, theta: Floats, inputs: Inputs, shapes: Shapes, constants: list[int]) -> None:
        x, z = inputs
        self.size = len(theta)
        self.constants = constants
        self.weights = weights = Weights.of(theta, shapes)
        self.positions = Weights.of(np.arange(self.size), shapes)
        alternatives = len(weights.by_alternative)
        self.has_network = (np.arange(alternatives) >= alternatives - len(x))[:, None]  # (J, 1)
        self.x = np.broadcast_to(x, (alternatives, *x.shape[1:]))
        self.z = np.broadcast_to(z, (alternatives, *z.shape))
        self.y = sigmoid(weights.shared @ x + weights.by_alternative @ z)  # (J, H, n)
        self.dy_dh = self.y * (1 - self.y)
        # NN logit II's V is gamma times this.
        self.sigmoid_s = sigmoid(weights.output @ self.y + weights.threshold.sum())

    def _design(self, shared: list[_Block], by_alternative: list[_Block]) -> Design:
        alternatives, _, cases = self.x.shape
        columns = [block.reshape(alternatives, -1, cases) for block, _ in shared + by_alternative]
        slots = [np.tile(positions.ravel(), (alternatives, 1)) for _, positions in shared]
        slots += [positions.reshape(alternatives, -1) for _, positions in by_alternative]
        width = sum(positions.size for _, positions in shared)
        return Design(np.concatenate(columns, axis=1), np.hstack(slots), width, self.size)

    def _node_jacobian(self, k: int) -> Design:
        """Return dh / dtheta for node k."""
        shared = (self.x, self.positions.shared[k])
        by_alternative = (self.z, self.positions.by_alternative[:, k])
        return self._design([shared], [by_alternative])

    def _chain_rule(self, d_sum: Floats, d_gamma: Floats, d_constant: float) -> Design:
        """Return a function's Jacobian, from its derivatives (J, n) in s, gamma and a constant."""
        positions = self.positions
        d_sum = (d_sum * self.has_network)[:, None]
        dh = (self.dy_dh * d_sum * self.weights.output[:, None])[:, :, None]
        shared = [(dh * self.x[:, None], positions.shared), (self.y * d_sum, positions.output)]
        if positions.gamma.size:
            shared += [(d_sum, positions.threshold), (d_gamma * self.has_network, positions.gamma)]
        constant_slots = np.full(len(self.x), self.size)  # which a design reads as no parameter
        constant_slots[self.constants] = positions.constants
        by_alternative = [
            (dh * self.z[:, None], positions.by_alternative),
            (np.full_like(d_sum, d_constant), constant_slots),
        ]
        return self._design(shared, by_alternative)

    @cached_property
    def _dv_ds(self) -> Floats:
        if not self.weights.gamma.size:
            return np.ones_like(self.sigmoid_s)
        return self.weights.gamma * self.sigmoid_s * (1 - self.sigmoid_s)

    def jacobian(self) -> Design:
        return self._chain_rule(self._dv_ds, d_gamma=self.sigmoid_s, d_constant=1)

    def hessian(self, dv: Floats) -> Floats:
        """Return the sum of dv (J, n) times V's second derivatives, (P, P)."""
        dv = dv * self.has_network
        ds = dv * self._dv_ds
        # `cross` has the mixed derivatives of an output weight, or gamma, and what it multiplies.
        hessian, cross = np.zeros((2, self.size, self.size))
        for k, position in enumerate(self.positions.output):
            node = self._node_jacobian(k)
            weight = ds * self.dy_dh[:, k]
            hessian += node.gram(weight * self.weights.output[k] * (1 - 2 * self.y[:, k]))
            cross[position] = node.total(weight)
        if self.weights.gamma.size:
            s = self._chain_rule(np.ones_like(dv), d_gamma=np.zeros_like(dv), d_constant=0)
            hessian += s.gram(ds * (1 - 2 * self.sigmoid_s))
            cross[self.positions.gamma] = s.total(dv * self.sigmoid_s * (1 - self.sigmoid_s))
        return hessian + cross + cross.T
