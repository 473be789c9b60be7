"""The log-likelihood of respondents: for each, a weighted sum over nodes of a product of terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.estimation.inference.covariance import Meats
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores, total_scores
from nnlogit_cli.estimation.respondents.panel import Group, Panel
from nnlogit_cli.estimation.respondents.terms import TermValues

_MOST_CACHED_VALUES = 20_000_000  # respondents times nodes, of log-probabilities that never change
_FORWARD_STEP = 0.01  # of a central difference's step, since its error is of first order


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
    _cached_terms: dict[int, Floats] = field(default_factory=dict, init=False)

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

    @cached_property
    def _changes_terms(self) -> Bools:
        """Which free parameters change the terms, and so cost a pass through the choices."""
        changes = self.model.free().copy()
        changes[list(self.nodes.reweighting)] = False
        return changes

    @property
    def has_exact_hessian(self) -> bool:
        if not self.nodes.has_hessian:
            return False
        if not self._changes_terms.any():
            return True
        values_are_parameters = self.nodes.value_indices is not None
        return values_are_parameters and self.model.has_hessian and not self.model.terms

    def contributions(self, theta: Floats) -> Iterator[tuple[slice, Ints, RespondentContributions]]:
        nodes = self.nodes
        in_one_pass = len(theta) > 1 and nodes.takes_many_thetas and not self.model.terms
        sets = self.usual_thetas * nodes.count
        for index, group in enumerate(self.panel.groups(nodes.positions, sets, nodes.is_shared)):
            if in_one_pass:
                node_set = nodes.at(theta, group.people)
                terms = [term.at(theta, node_set.values) for term in group.terms]
                block = RespondentContributions(group.weight, node_set, terms, self.model.size)
                yield slice(None), group.people, block
            else:
                for row, block in enumerate(self._theta_by_theta(theta, index, group)):
                    yield slice(row, row + 1), group.people, block

    def _theta_by_theta(
        self, thetas: Floats, index: int, group: Group
    ) -> Iterator[RespondentContributions]:
        """Yield a group's contributions at each theta, with the terms evaluated only as needed."""
        terms: list[TermValues] = []
        constant = None
        for row, theta in enumerate(thetas):
            node_set = self.nodes.at(theta, group.people)
            if not self._changes_terms.any():
                if constant is None:
                    constant = self._constant_terms(theta, node_set, index, group)
            elif row == 0 or self._changes_terms[theta != thetas[row - 1]].any():
                terms = [term.at(theta, node_set.values) for term in group.terms]
            yield RespondentContributions(
                group.weight, node_set, terms, self.model.size, constant, self.nodes.value_indices
            )

    def _constant_terms(self, theta: Floats, node_set: NodeSet, index: int, group: Group) -> Floats:
        """Return the sum of a group's terms (G, R), where no free parameter changes them.

        Single precision serves, since its rounding is far below the noise of any draws.
        """
        if index in self._cached_terms:
            return self._cached_terms[index]
        terms = [term.rough_log_probabilities(theta, node_set.values) for term in group.terms]
        total = reduce(np.add, terms)
        if len(self.panel) * self.nodes.count <= _MOST_CACHED_VALUES:
            self._cached_terms[index] = total
        return total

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

    def _gradient_differences(self, at: Point, steps: Floats) -> Floats:
        """Use forward differences, which take half the passes. At an upper bound they look back."""
        table = self.model.parameters
        steps = _FORWARD_STEP * np.where(at.theta < table.upper, steps, -steps)
        free = np.flatnonzero(table.free)
        # The parameters that change only the weights go first, so that they share one pass.
        order = np.argsort(self._changes_terms[free], kind="stable")
        _, gradients = self(at.theta + np.diag(steps)[free[order]])
        return (gradients[np.argsort(order)] - at.gradient) / steps[free, None]
