"""New starts for an NN logit, each made by changing a part of a maximum that is already known."""

from collections.abc import Callable, Sequence

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.nn_derivatives import Weights
from nnlogit_cli.models.networks.nn_logit import NnLogit

SCALES = (0.5, 1.0, 2.0, 4.0)  # of random weights; small ones alone find poor maxima
# For later rounds: a sharp node is seldom found from a soft one.
SHARP_SCALES = (1.0, 2.0, 4.0, 8.0)
_NEW_NODE_SHARE = 0.3  # a new node enters with this share of its output weight


class Start:
    """A copy of one of the best maxima, which a perturbation changes in place.

    `maxima` (S, P) are in order of height, and the higher ones are taken more often.
    """

    def __init__(self, model: Model, maxima: Floats, random: np.random.Generator) -> None:
        self.network = model.utility.as_kind(NnLogit)
        self.maxima = maxima
        self.random = random
        self.theta = maxima[int(len(maxima) * random.random() ** 2)].copy()
        self.weights = self.theta[model.utility_part]
        self.shared, self.by_alternative, self.output, *_ = Weights.of(
            self.theta, self.network.shapes
        )
        # The node to change, and the one to copy from. They differ unless there is only one.
        self.node, self.source = np.resize(random.permutation(self.network.nodes), 2)

    def _noise(self, like: Floats) -> Floats:
        return self.random.standard_normal(like.shape)

    def _copy_node(self, theta: Floats, share: float) -> None:
        """Replace the node by one of theta's, with this share of its output weight."""
        donor = Weights.of(theta, self.network.shapes)
        self.shared[self.node] = donor.shared[self.source]
        self.by_alternative[:, self.node] = donor.by_alternative[:, self.source]
        self.output[self.node] = share * donor.output[self.source]

    def redraw_node(self) -> None:
        self._copy_node(
            self.network.start(self.random, self.random.choice(SHARP_SCALES)), _NEW_NODE_SHARE
        )

    def borrow_node(self) -> None:
        self._copy_node(self.random.choice(self.maxima), _NEW_NODE_SHARE)

    def split_node(self) -> None:
        """Replace a node by a near copy of another, and share that one's output weight."""
        share = self.random.choice([0.5, -0.5])
        self._copy_node(self.theta, share)
        self.output[self.source] *= 1 - share
        for weights in (self.shared[self.node], self.by_alternative[:, self.node]):
            weights += 0.3 * self._noise(weights)

    def redraw_input(self) -> None:
        inputs = [*self.shared.T, *self.by_alternative.T]
        weights = inputs[self.random.integers(len(inputs))]
        weights[:] = self._noise(weights)

    def redraw_alternative(self) -> None:
        if not self.by_alternative.size:
            self.redraw_input()
            return
        weights = self.by_alternative[self.random.integers(len(self.by_alternative))]
        weights[:] = self._noise(weights)

    def reflect_node(self) -> None:
        """Negate a threshold, which moves most cases to where the sigmoid bends the other way."""
        self.shared[self.node, -1] *= -1

    def shrink(self) -> None:
        self.shared *= 0.3
        self.by_alternative *= 0.3
        self.output *= 0.5
        self.weights += 0.15 * self._noise(self.weights)

    def add_noise(self) -> None:
        self.weights += 0.7 * self._noise(self.weights)


Perturbation = Callable[[Start], None]

# A large one replaces a node. What a small one keeps would be lost on a small sample.
LARGE: Sequence[Perturbation] = (
    Start.redraw_node,
    Start.split_node,
    Start.redraw_node,
    Start.borrow_node,
)
SMALL: Sequence[Perturbation] = (
    Start.redraw_input,
    Start.shrink,
    Start.redraw_alternative,
    Start.reflect_node,
    Start.redraw_input,
    Start.add_noise,
)


def perturbed_starts(
    model: Model,
    maxima: Floats,
    perturbations: Sequence[Perturbation],
    count: int,
    random: np.random.Generator,
) -> Floats:
    """Return starts (count, P) that are made from the maxima by each perturbation in turn."""
    starts = [Start(model, maxima, random) for _ in range(count)]
    for turn, start in enumerate(starts, int(random.integers(len(perturbations)))):
        perturbations[turn % len(perturbations)](start)
    theta = np.clip([start.theta for start in starts], *model.parameters.usual_bounds)
    return model.parameters.with_fixed_values(theta)


def random_starts(
    model: Model, scales: Sequence[float], count: int, random: np.random.Generator
) -> Floats:
    """Return starts (count, P) with random weights, at each of the scales in turn."""
    network = model.utility.as_kind(NnLogit)
    theta = np.tile(model.parameters.start, (count, 1))
    theta[:, model.utility_part] = [
        network.start(random, scales[-1 - turn % len(scales)]) for turn in range(count)
    ]
    return model.parameters.with_fixed_values(theta)
