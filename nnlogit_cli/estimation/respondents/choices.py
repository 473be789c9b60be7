"""The term for a respondent's choices: the sum of their log-probabilities, at each node.

Its arrays have two layouts, since NumPy is quick only along a long last axis. With a few nodes
that everyone shares, that axis holds the cases. With many nodes for each respondent, it holds the
nodes.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import PreparedCases, prepared_inputs
from nnlogit_cli.estimation.respondents.nodes import Scores
from nnlogit_cli.estimation.respondents.terms import Term, TermValues
from nnlogit_cli.models.mixtures.at_nodes import utility_at_nodes
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf

# A smaller weight is taken as 0. In float32 it would lead to subnormal numbers, which are slow.
_NEGLIGIBLE_WEIGHT = 1e-20


class RaggedPanel:
    """Sums and repeats along a case axis on which each respondent's cases stand together."""

    def __init__(self, lengths: Ints) -> None:
        self._lengths = lengths
        self._starts = np.cumsum(lengths) - lengths

    def by_respondent(self, values: Floats) -> Floats:
        """Sum values (..., n) over each respondent's cases, to (..., G)."""
        if values.shape[-1] == len(self._lengths):
            return values
        return np.add.reduceat(values, self._starts, axis=-1)

    def by_case(self, weights: Floats, dtype: Any) -> Floats:
        """Repeat weights (..., G) for each of a respondent's cases, to (..., n)."""
        weights = np.where(weights > _NEGLIGIBLE_WEIGHT, weights, 0).astype(dtype)
        return np.repeat(weights, self._lengths, axis=-1)


class SharedNodeChoices(Term):
    """Choices at nodes that all respondents share, such as latent classes.

    Each node goes through the ordinary forward pass as one more row of parameters, so several
    thetas (S, P) can share a pass too. The weights of `data` are relative to the respondents'.
    """

    def __init__(
        self,
        model: Model,
        data: ChoiceData,
        lengths: Ints,
        positions: list[int],
        outcome: OutcomeOf,
        dtype: Any,
    ) -> None:
        self.data = data
        self.panel = RaggedPanel(lengths)
        self.positions = np.array(positions)
        self.part = model.choice_part
        self.outcome = outcome
        self.dtype = dtype
        inputs = prepared_inputs(model, data, dtype)
        self.cases = PreparedCases(model, inputs, outcome(data, dtype))

    def at(self, theta: Floats, values: Floats) -> TermValues:
        return _SharedNodeValues(self, theta, values)


class _SharedNodeValues(TermValues):
    def __init__(self, choices: SharedNodeChoices, theta: Floats, values: Floats) -> None:
        self._choices = choices
        sets = theta[..., None, choices.part].repeat(values.shape[-1], axis=-2)
        sets[..., choices.positions] = values[..., 0, :, :].mT
        self._shape = sets.shape[:-1]  # (R,) or (S, R)
        self._sets = sets.reshape(-1, sets.shape[-1]).astype(choices.dtype)
        self._contributions = choices.cases.at(self._sets)
        sums = choices.panel.by_respondent(self._contributions.values())
        self.log_probabilities = sums.reshape(*self._shape, -1).mT

    def _split(self, by_node: Floats) -> tuple[Floats, Scores]:
        """Part derivatives in each node's parameters (..., U, R) as `pullback` returns them."""
        positions = self._choices.positions
        direct = by_node.sum(axis=-1)
        direct[..., positions] = 0
        return by_node[..., positions, :], Scores(self._choices.part, direct)

    def summed_pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        choices = self._choices
        by_case = choices.panel.by_case(weights.mT.reshape(len(self._sets), -1), choices.dtype)
        gradients = self._contributions.gradient(by_case).reshape(*self._shape, -1)
        return self._split(gradients.mT[..., None, :, :])

    @cached_property
    def _node_scores(self) -> Floats:
        """(R, U, G): each respondent's scores at each node, in that node's parameters."""
        cases, panel = self._choices.cases, self._choices.panel
        return np.array([panel.by_respondent(cases.at(row[None]).scores()) for row in self._sets])

    def pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        return self._split(self._node_scores.T * weights[:, None])

    def add_second_order(
        self, weights: Floats, value_indices: Ints, node_scores: Floats, hessian: Floats
    ) -> None:
        choices = self._choices
        indices = np.arange(len(hessian))[choices.part]
        for node, row in enumerate(self._sets):
            indices[choices.positions] = value_indices[node]
            node_scores[indices, :, node] += self._node_scores[node]
            case_weights = choices.data.weight * choices.panel.by_case(weights[:, node], float)
            outcome = choices.outcome(replace(choices.data, weight=case_weights), float)
            weighted = replace(choices.cases, outcome=outcome).at(row[None])
            hessian[np.ix_(indices, indices)] += weighted.hessian()


class OwnNodeChoices(Term):
    """Choices at nodes that differ between respondents, such as draws.

    `data` holds T cases of each of G respondents, with weights relative to the respondent's. The
    kernel sees V as (G, T, J, R), with the nodes where it usually has the cases.
    """

    def __init__(
        self,
        model: Model,
        data: ChoiceData,
        people: int,
        positions: list[int],
        outcome: OutcomeOf,
        dtype: Any,
    ) -> None:
        def by_respondent(array: Floats) -> Floats:
            return np.ascontiguousarray(array.T).reshape(people, len(data) // people, -1, 1)

        self.model = model
        self.dtype = dtype
        inputs = prepared_inputs(model, data, dtype)
        start = model.parameters.start[model.utility_part].astype(dtype)
        self.utility = utility_at_nodes(model.utility, inputs, people, positions, start)
        self.outcome = outcome(data, dtype).rearranged(by_respondent)

    def at(self, theta: Floats, values: Floats) -> TermValues:
        return _OwnNodeValues(self, theta, values)


class _OwnNodeValues(TermValues):
    def __init__(self, choices: OwnNodeChoices, theta: Floats, values: Floats) -> None:
        model = choices.model
        self._part = model.choice_part
        theta = theta.astype(choices.dtype)
        v, self._utility_pullback = choices.utility(theta[model.utility_part], values)
        v = v.astype(choices.dtype, copy=False)
        self._outcome = choices.outcome.contribution(model.kernel, v, theta[model.kernel_part])

    @cached_property
    def log_probabilities(self) -> Floats:  # type: ignore[override]
        return self._outcome.values().sum(axis=1, dtype=float)

    @cached_property
    def _outcome_gradients(self) -> tuple[Floats, Floats]:
        """The derivatives in V (G, T, J, R), and in the kernel's parameters (G, L, R)."""
        dv, d_kernel = self._outcome.gradients()
        return dv, d_kernel.sum(axis=1)

    def value_derivatives(self) -> Floats:
        dv, _ = self._outcome_gradients
        return self._utility_pullback(dv, np.ones_like(dv[:, 0, 0]))[0]

    def pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        dv, d_kernel = self._outcome_gradients
        weights = np.where(weights > _NEGLIGIBLE_WEIGHT, weights, 0).astype(dv.dtype)
        d_values, utility_scores = self._utility_pullback(dv, weights)
        scores = np.hstack([utility_scores, np.matvec(d_kernel, weights)])
        return d_values, Scores(self._part, scores)
