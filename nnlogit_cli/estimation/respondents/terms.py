"""The terms of a respondent's likelihood: each is a log-probability at each node."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.respondents.nodes import Scores
from nnlogit_cli.models.protocols import Inputs, RespondentTerm
from nnlogit_cli.models.protocols.term import TermPullback


class TermValues(ABC):
    """One term of G respondents, at one theta and at R nodes."""

    log_probabilities: Floats  # (G, R)

    @abstractmethod
    def pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        """Differentiate each respondent's sum of `weights` (G, R) times the log-probabilities.

        Returns the derivatives in the nodes' values (G, K, R), and those in the parameters that the
        term reads directly. It may be called again with other weights.
        """

    def value_derivatives(self) -> Floats:
        """Return each log-probability's derivatives in its own node's values (G, K, R)."""
        return self.pullback(np.ones(self.log_probabilities.shape))[0]

    def summed_pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        """Like `pullback`, but a term may sum over the respondents where that is quicker."""
        return self.pullback(weights)

    def add_second_order(
        self, weights: Floats, value_indices: Ints, node_scores: Floats, hessian: Floats
    ) -> None:
        """Add this term's share of an exact Hessian, as `NodeSet.add_second_order` does.

        The nodes' values are the entries of theta at `value_indices` (R, K).
        """
        raise NotImplementedError


def value_derivatives(terms: Iterable[TermValues]) -> Floats:
    """Return the derivatives (G, K, R) of the terms' sum at each node, in that node's values."""
    return reduce(np.add, (term.value_derivatives() for term in terms))


class Term(ABC):
    """One term of the likelihood of a group of respondents, with the data that it reads."""

    @abstractmethod
    def at(self, theta: Floats, values: Floats) -> TermValues:
        """Evaluate it at the model's theta (P,), and the nodes' values (G or 1, K, R)."""


@dataclass(frozen=True)
class FurtherTerm(Term):
    """One of a model's `RespondentTerm`s, which has the slice `part` of theta."""

    term: RespondentTerm
    part: slice
    inputs: Inputs

    def at(self, theta: Floats, values: Floats) -> TermValues:
        people = self.inputs[0].shape[-1]
        values = np.broadcast_to(values, (people, *values.shape[1:]))
        log_probabilities, pullback = self.term.forward(theta[self.part], values, self.inputs)
        return _FurtherValues(log_probabilities, pullback, self.part)


@dataclass
class _FurtherValues(TermValues):
    log_probabilities: Floats
    term_pullback: TermPullback
    part: slice

    def pullback(self, weights: Floats) -> tuple[Floats, Scores]:
        d_values, scores = self.term_pullback(weights)
        return d_values, Scores(self.part, scores)
