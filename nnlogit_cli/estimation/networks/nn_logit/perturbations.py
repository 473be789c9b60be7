"""New starts for an NN logit, each made by changing a part of a maximum that is already known."""

from collections.abc import Callable, Sequence

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.nn_logit import NnLogit

SCALES = (0.5, 1.0, 2.0, 4.0)  # of random weights; small ones alone find poor maxima
# For later rounds: a sharp node is seldom found from a soft one.
SHARP_SCALES = (1.0, 2.0, 4.0, 8.0)
_QUIET = 0.3  # a new node enters with this share of its output weight


class Start:
    """A copy of a leader, which a move changes in place. Higher leaders are taken more often."""

    def __init__(self, model: Model, leaders: Floats, random: np.random.Generator) -> None:
        self.network, self.leaders, self.random = model.utility.as_kind(NnLogit), leaders, random
        self.theta = leaders[int(len(leaders) * random.random() ** 2)].copy()
        self.weights = self.theta[model.utility_part]
        self.shared, self.own, self.output, *_ = parts.unpack(self.theta, self.network.shapes)
        self.node, self.other = np.resize(random.permutation(self.network.nodes), 2)

    def _noise(self, like: Floats) -> Floats:
        return self.random.standard_normal(like.shape)

    def _take_node(self, donor: Floats, share: float) -> None:
        shared, own, output, *_ = parts.unpack(donor, self.network.shapes)
        self.shared[self.node], self.own[:, self.node] = shared[self.other], own[:, self.other]
        self.output[self.node] = share * output[self.other]

    def redraw_node(self) -> None:
        self._take_node(self.network.start(self.random, self.random.choice(SHARP_SCALES)), _QUIET)

    def borrow_node(self) -> None:
        self._take_node(self.random.choice(self.leaders), _QUIET)

    def split_node(self) -> None:
        """One node gives way to a near copy of another, which adds to it or works against it."""
        share = self.random.choice([0.5, -0.5])
        self._take_node(self.theta, share)
        self.output[self.other] *= 1 - share
        for weights in (self.shared[self.node], self.own[:, self.node]):
            weights += 0.3 * self._noise(weights)

    def redraw_input(self) -> None:
        inputs = [*self.shared.T, *self.own.T]
        weights = inputs[self.random.integers(len(inputs))]
        weights[:] = self._noise(weights)

    def redraw_alternative(self) -> None:
        if not self.own.size:
            self.redraw_input()
            return
        weights = self.own[self.random.integers(len(self.own))]
        weights[:] = self._noise(weights)

    def reflect_node(self) -> None:
        """Most cases move to the sigmoid's other side, where it bends the other way."""
        self.shared[self.node, -1] *= -1

    def soften(self) -> None:
        self.shared *= 0.3
        self.own *= 0.3
        self.output *= 0.5
        self.weights += 0.15 * self._noise(self.weights)

    def shake(self) -> None:
        self.weights += 0.7 * self._noise(self.weights)


Move = Callable[[Start], None]

# A large move replaces a node. What a small one keeps would be lost on a small sample.
LARGE: Sequence[Move] = (Start.redraw_node, Start.split_node, Start.redraw_node, Start.borrow_node)
SMALL: Sequence[Move] = (
    Start.redraw_input,
    Start.soften,
    Start.redraw_alternative,
    Start.reflect_node,
    Start.redraw_input,
    Start.shake,
)


def moved(
    model: Model, leaders: Floats, moves: Sequence[Move], count: int, random: np.random.Generator
) -> Floats:
    """(count, P), by each of the moves in turn."""
    starts = [Start(model, leaders, random) for _ in range(count)]
    for turn, start in enumerate(starts, int(random.integers(len(moves)))):
        moves[turn % len(moves)](start)
    theta = np.clip([start.theta for start in starts], *model.parameters.usual)
    return model.parameters.with_fixed_values(theta)


def fresh(model: Model, scales: Sequence[float], count: int, random: np.random.Generator) -> Floats:
    """(count, P): random weights, at each of the scales in turn."""
    network = model.utility.as_kind(NnLogit)
    theta = np.tile(model.parameters.start, (count, 1))
    theta[:, model.utility_part] = [
        network.start(random, scales[-1 - turn % len(scales)]) for turn in range(count)
    ]
    return model.parameters.with_fixed_values(theta)
