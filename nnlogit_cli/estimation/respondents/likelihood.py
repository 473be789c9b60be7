"""The log-likelihood of respondents: for each, a weighted sum over nodes of a product of terms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.estimation.inference.covariance import Meats
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores, total_scores
from nnlogit_cli.estimation.respondents.panel import Group, Panel
from nnlogit_cli.estimation.respondents.terms import TermValues, value_derivatives


class RespondentContributions:
    """The `Contributions` of G respondents, and the posterior probabilities of their nodes.

    A respondent's score is the posterior mean of the score at a node (Fisher's identity).
    `constant` (G, R) is added to the log-probabilities, and takes no part in derivatives.
    """

    def __init__(
        self,
        weight: Floats,
        nodes: NodeSet,
        terms: Sequence[TermValues],
        size: int,
        constant: Floats | None = None,
        value_indices: Ints | None = None,
    ) -> None:
        self.weight = weight
        self.nodes = nodes
        self._terms = terms
        self._size = size
        self._constant = constant
        self._value_indices = value_indices
        joint = nodes.log_weights if constant is None else nodes.log_weights + constant
        for term in terms:
            joint = joint + term.log_probabilities
        largest = joint.max(axis=-1, keepdims=True)
        self.posterior = np.exp(joint - largest)  # (..., G, R)
        total = self.posterior.sum(axis=-1, keepdims=True)
        self.posterior /= total
        self.log_likelihood = (largest + np.log(total))[..., 0]

    def reweighted(self, log_factors: Floats) -> "RespondentContributions":
        """Return the contributions with each node's weight multiplied by a factor (R,)."""
        constant = log_factors if self._constant is None else self._constant + log_factors
        return RespondentContributions(self.weight, self.nodes, self._terms, self._size, constant)

    def values(self) -> Floats:
        return np.atleast_2d(self.weight * self.log_likelihood)

    @cached_property
    def _weighted_posterior(self) -> Floats:
        return self.posterior * self.weight[:, None]

    def _score_parts(self, may_sum: bool) -> list[Scores]:
        weights = self._weighted_posterior
        parts = [self.nodes.weight_scores(weights)]
        for term in self._terms:
            d_values, direct = term.summed_pullback(weights) if may_sum else term.pullback(weights)
            parts += [direct, self.nodes.value_scores(d_values)]
        return parts

    @property
    def node_log_probabilities(self) -> Floats:
        """The log-probability (G, R) of all that each respondent shows, at each node."""
        return reduce(np.add, (term.log_probabilities for term in self._terms))

    def value_derivatives(self) -> Floats:
        """Return the derivatives of each node's log-probability in its own values (G, K, R)."""
        return value_derivatives(self._terms)

    def gradient(self) -> Floats:
        gradient = np.zeros((*self.posterior.shape[:-2], self._size), self.posterior.dtype)
        for indices, values in self._score_parts(may_sum=True):
            gradient[..., indices] += values.sum(axis=-2)
        return np.atleast_2d(gradient)

    def scores(self) -> Floats:
        return total_scores(self._score_parts(may_sum=False), len(self.weight), self._size).T

    def hessian(self) -> Floats:
        """The posterior mean of the nodes' Hessians plus the covariance of their scores (Louis,
        1982)."""
        weights = self._weighted_posterior
        node_scores = np.zeros((self._size, *weights.shape))
        hessian = np.zeros((self._size, self._size))
        self.nodes.add_second_order(weights, node_scores, hessian)
        for term in self._terms:
            assert self._value_indices is not None
            term.add_second_order(weights, self._value_indices, node_scores, hessian)
        node_scores -= np.vecdot(node_scores, self.posterior)[..., None]
        node_scores *= np.sqrt(weights)
        deviations = node_scores.reshape(self._size, -1)
        return hessian + deviations @ deviations.T


@dataclass(frozen=True, kw_only=True)
class RespondentLikelihood(Likelihood):
    """The likelihood of a model with a mixture. Its independent units are the respondents."""

    panel: Panel
    nodes: Nodes
    usual_thetas: int = 1  # how many usually share a pass, which sets the size of a group

    @classmethod
    def on(
        cls, panel: Panel, nodes: Nodes, penalty: Floats | None = None, usual_thetas: int = 1
    ) -> Self:
        return cls(
            panel.model,
            panel.data,
            panel.dtype,
            penalty,
            panel.outcome,
            panel=panel,
            nodes=nodes,
            usual_thetas=usual_thetas,
        )

    @property
    def unit_weights(self) -> Floats:
        return self.panel.weight

    @property
    def has_exact_hessian(self) -> bool:
        values_are_parameters = self.nodes.has_hessian and self.nodes.value_indices is not None
        return values_are_parameters and self.model.has_hessian and not self.model.terms

    def _groups(self) -> Iterable[Group]:
        nodes = self.nodes
        return self.panel.groups(nodes.positions, self.usual_thetas * nodes.count, nodes.is_shared)

    def _of_group(self, group: Group, theta: Floats) -> RespondentContributions:
        node_set = self.nodes.at(theta, group.people)
        terms = [term.at(theta, node_set.values) for term in group.terms]
        return RespondentContributions(
            group.weight, node_set, terms, self.model.size, None, self.nodes.value_indices
        )

    def by_group(self, theta: Floats) -> Iterator[tuple[Group, RespondentContributions]]:
        """Yield each group of respondents, with their contributions at one theta (P,)."""
        for group in self._groups():
            yield group, self._of_group(group, theta)

    def contributions(self, theta: Floats) -> Iterator[tuple[slice, Ints, RespondentContributions]]:
        if len(theta) > 1 and self.nodes.takes_many_thetas and not self.model.terms:
            for group in self._groups():
                yield slice(None), group.people, self._of_group(group, theta)
            return
        for row, one in enumerate(theta):
            for group, block in self.by_group(one):
                yield slice(row, row + 1), group.people, block

    @cached_property
    def _groupings(self) -> list[Ints]:
        """Each respondent's market, if they have only one. See `crossed_markets` for the others."""
        clusters = self.data.named_clusters
        if clusters.market is None or clusters.is_two_way or len(self.panel) == 1:
            return []
        market_of_respondent = np.zeros(len(self.panel), dtype=int)
        market_of_respondent[self.panel.units] = clusters.market
        return [market_of_respondent]

    def _empty_meats(self) -> Meats:
        kind = "robust" if self.data.respondent is None else "clustered"
        return Meats(self.model.size, self.panel.copies, self._groupings, kind)

    @property
    def forward_share(self) -> float:
        """A forward difference's step, as a share of a central one's.

        Its error is of first order, so it is as short as the precision allows.
        """
        return 0.01 if np.dtype(self.dtype) == float else 10

    def _gradient_differences(self, at: Point, steps: Floats, among: Bools) -> Floats:
        """Use forward differences, which take half the passes. At an upper bound they look back."""
        steps = self.forward_share * np.where(at.theta < self.model.parameters.upper, steps, -steps)
        _, gradients = self(at.theta + np.diag(steps)[among])
        return (gradients - at.gradient) / steps[among, None]
