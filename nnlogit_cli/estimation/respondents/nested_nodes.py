"""Nodes within nodes, such as draws of random coefficients within each latent class."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores, total_scores


class NestedNodes(Nodes):
    """The product of two mixtures, with the nodes of `inner[c]` within outer node c.

    The outer nodes must be shared by all respondents. Each makes a theta of its own, at which its
    inner nodes are taken, so the outer mixture may vary the inner one's means and spreads.
    `positions` are the utility's parameters that either of them varies.
    """

    def __init__(self, outer: Nodes, inner: Sequence[Nodes], positions: list[int]) -> None:
        self.outer = outer
        self.inner = inner
        self.positions = positions
        self.count = sum(nodes.count for nodes in inner)
        self.inner_rows = [positions.index(position) for position in inner[0].positions]

    def at(self, theta: Floats, people: Ints) -> NodeSet:
        return _NestedSet(self, theta, people)


class _NestedSet(NodeSet):
    def __init__(self, nodes: NestedNodes, theta: Floats, people: Ints) -> None:
        self._nodes = nodes
        self._shape = (len(people), len(theta))
        self._outer = nodes.outer.at(theta, people)
        self._thetas = np.tile(theta, (nodes.outer.count, 1))
        self._thetas[:, nodes.outer.positions] = self._outer.values[0].T
        self._inner = [inner.at(self._thetas[c], people) for c, inner in enumerate(nodes.inner)]
        self._counts = [inner.count for inner in nodes.inner]
        self.log_weights = np.zeros((len(people), nodes.count))
        for c, log_weights in enumerate(self._by_outer_node(self.log_weights)):
            log_weights += self._outer.log_weights[:, c, None] + self._inner[c].log_weights

    def _by_outer_node(self, array: Floats) -> list[Floats]:
        """Split an array (..., R) into a view for each outer node."""
        return np.split(array, np.cumsum(self._counts)[:-1], axis=-1)

    @property
    def values(self) -> Floats:
        outer_values = self._thetas[:, self._nodes.positions].T
        values = np.tile(outer_values.repeat(self._counts, axis=1), (self._shape[0], 1, 1))
        for inner, inner_values in zip(self._inner, self._by_outer_node(values), strict=True):
            inner_values[:, self._nodes.inner_rows] = inner.values
        return values

    def value_scores(self, d_values: Floats) -> Scores:
        rows = self._nodes.inner_rows
        by_outer_node = []
        for inner, derivatives in zip(self._inner, self._by_outer_node(d_values), strict=True):
            direct = derivatives.sum(axis=-1)
            direct[:, rows] = 0  # these come from the inner nodes instead
            direct_scores = Scores(np.array(self._nodes.positions), direct)
            by_outer_node.append([direct_scores, inner.value_scores(derivatives[:, rows])])
        return self._through_outer_nodes(by_outer_node)

    def weight_scores(self, weights: Floats) -> Scores:
        split = self._by_outer_node(weights)
        by_outer_node = [[inner.weight_scores(split[c])] for c, inner in enumerate(self._inner)]
        outer_weights = np.stack([part.sum(axis=-1) for part in split], axis=-1)
        parts = [self._through_outer_nodes(by_outer_node), self._outer.weight_scores(outer_weights)]
        return Scores(slice(None), total_scores(parts, *self._shape))

    def _through_outer_nodes(self, by_outer_node: list[list[Scores]]) -> Scores:
        """Pull derivatives in each outer node's own theta back to the model's theta."""
        stacked = np.stack([total_scores(parts, *self._shape) for parts in by_outer_node], axis=-1)
        replaced = self._nodes.outer.positions
        through_values = self._outer.value_scores(stacked[:, replaced])
        stacked[:, replaced] = 0
        direct = Scores(slice(None), stacked.sum(axis=-1))
        return Scores(slice(None), total_scores([direct, through_values], *self._shape))
