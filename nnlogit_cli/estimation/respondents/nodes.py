"""The nodes of the sum over a mixture: each respondent's values and weights.

Latent classes have theirs in `estimation.latent_class.nodes`, and random coefficients in
`estimation.mixed.draws`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints


class Scores(NamedTuple):
    """Derivatives in Q of the model's parameters. They are 0 in all the others."""

    indices: slice | Ints  # in theta, each at most once
    values: Floats  # (G, Q), or (1, Q) where they have been summed over the respondents


class NodeSet(ABC):
    """The nodes of G respondents at one theta.

    Where `Nodes.takes_many_thetas`, every array may have one more axis, in front.
    """

    log_weights: Floats  # (G or 1, R)

    @property
    @abstractmethod
    def values(self) -> Floats:
        """(G or 1, K, R): what each node gives the parameters at `Nodes.positions`."""

    @abstractmethod
    def value_scores(self, d_values: Floats) -> Scores:
        """Pull derivatives in the values (G or 1, K, R) back to the parameters."""

    @abstractmethod
    def weight_scores(self, weights: Floats) -> Scores:
        """Differentiate each respondent's sum of `weights` (G, R) times the log-weights."""

    def add_second_order(self, weights: Floats, node_scores: Floats, hessian: Floats) -> None:
        """Add the log-weights' share of an exact Hessian, in place. Only some nodes can.

        `node_scores` (P, G, R) gains the gradient of each log-weight. What is the same at all of
        a respondent's nodes may be left out. `hessian` (P, P) gains the sum of their Hessians
        times `weights` (G, R).
        """
        raise NotImplementedError


class Nodes(ABC):
    """Gives each respondent of one panel R nodes, at any theta."""

    positions: list[int]  # the indices of the parameters that a node replaces
    count: int  # R
    is_shared: bool = False  # all respondents have the same values, and they are few
    takes_many_thetas: bool = False  # `at` accepts theta (S, P) too
    has_hessian: bool = False  # its sets have `add_second_order`
    # Where each value is simply an entry of theta, its index there: (R, K).
    value_indices: Ints | None = None

    @abstractmethod
    def at(self, theta: Floats, people: Ints) -> NodeSet:
        """Return the nodes of these respondents."""


def no_scores() -> Scores:
    return Scores(slice(0), np.zeros((1, 0)))


class FixedNodeSet(NodeSet):
    """Nodes whose values and weights depend on no parameter."""

    def __init__(self, values: Floats, log_weights: Floats) -> None:
        self._values = values
        self.log_weights = log_weights

    @property
    def values(self) -> Floats:
        return self._values

    def value_scores(self, d_values: Floats) -> Scores:
        return no_scores()

    def weight_scores(self, weights: Floats) -> Scores:
        return no_scores()


def total_scores(parts: Sequence[Scores], people: int, size: int) -> Floats:
    """Add up derivatives of G respondents as one array (G, P)."""
    total = np.zeros((size, people)).T  # the respondents' axis is contiguous, as the cases' is
    for indices, values in parts:
        total[:, indices] += values
    return total
