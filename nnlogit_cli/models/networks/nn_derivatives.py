"""The first and second derivatives of an NN logit's V in its weights, at one theta."""

from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.protocols import Inputs


def sigmoid(h: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * h)


class Derivatives:
    """h is a node's input, y = sigmoid(h) its output, and s the network's sum.

    `constants` are the alternatives that have one. In the difference form the network gives the
    last alternative's V alone.
    """

    def __init__(
        self, theta: Floats, inputs: Inputs, shapes: parts.Shapes, constants: list[int]
    ) -> None:
        shared, own, self.output, threshold, self.gamma, _ = parts.unpack(theta, shapes)
        self.size, self.constants = len(theta), constants
        self.slots = parts.unpack(np.arange(self.size), shapes)
        x, z = inputs
        self.is_read = (np.arange(len(own)) >= len(own) - len(x))[:, None]
        self.x = np.broadcast_to(x, (len(own), *x.shape[1:]))
        self.z = np.broadcast_to(z, (len(own), *z.shape))
        self.y = sigmoid(shared @ x + own @ z)  # (J, K, n)
        self.y_slope = self.y * (1 - self.y)
        self.squashed = sigmoid(self.output @ self.y + threshold.sum())  # NN logit II's V / gamma

    def _design(self, shared: list[tuple[Floats, Ints]], own: list[tuple[Floats, Ints]]) -> Design:
        """From blocks of columns (J, ..., n), each with its parameters' positions."""
        count, _, cases = self.x.shape
        columns = [block.reshape(count, -1, cases) for block, _ in shared + own]
        slots = [np.tile(positions.ravel(), (count, 1)) for _, positions in shared]
        width = sum(positions.size for _, positions in shared)
        slots += [positions.reshape(count, -1) for _, positions in own]
        return Design(np.concatenate(columns, axis=1), np.hstack(slots), width, self.size)

    def _of_node(self, k: int) -> Design:
        """dh / dtheta"""
        return self._design([(self.x, self.slots[0][k])], [(self.z, self.slots[1][:, k])])

    def _of_sum(self, factor: Floats, in_gamma: Floats, in_constants: float) -> Design:
        """ds / dtheta times `factor` (J, n), beside these slopes in the other parameters."""
        shared, own, output, threshold, gamma, constants = self.slots
        factor = (factor * self.is_read)[:, None]
        by_node = (self.y_slope * factor * self.output[:, None])[:, :, None]
        common = [(by_node * self.x[:, None], shared), (self.y * factor, output)]
        if gamma.size:
            common += [(factor, threshold), (in_gamma * self.is_read, gamma)]
        places = np.full(len(own), self.size)
        places[self.constants] = constants
        levels = np.full_like(factor, in_constants)
        return self._design(common, [(by_node * self.z[:, None], own), (levels, places)])

    @cached_property
    def _in_sum(self) -> Floats:
        """dV / ds"""
        if not self.gamma.size:
            return np.ones_like(self.squashed)
        return self.gamma * self.squashed * (1 - self.squashed)

    def jacobian(self) -> Design:
        return self._of_sum(self._in_sum, self.squashed, 1)

    def hessian(self, dv: Floats) -> Floats:
        """The sum of dv (J, n) times V's second derivatives."""
        dv = dv * self.is_read
        ds = dv * self._in_sum
        hessian, crossed = np.zeros((2, self.size, self.size))
        for k, position in enumerate(self.slots[2]):
            node, slope = self._of_node(k), ds * self.y_slope[:, k]
            hessian += node.gram(slope * self.output[k] * (1 - 2 * self.y[:, k]))
            crossed[position] = node.total(slope)
        if self.gamma.size:
            of_sum = self._of_sum(np.ones_like(dv), np.zeros_like(dv), 0)
            hessian += of_sum.gram(ds * (1 - 2 * self.squashed))
            crossed[self.slots[4]] = of_sum.total(dv * self.squashed * (1 - self.squashed))
        return hessian + crossed + crossed.T
