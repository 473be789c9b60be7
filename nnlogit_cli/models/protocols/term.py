"""What a further term in a respondent's likelihood must do."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Protocol, Self

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.protocols.mixture import Mixture
from nnlogit_cli.models.protocols.part import Part
from nnlogit_cli.models.protocols.utility import Inputs
from nnlogit_cli.spec.selection import ModelRequest

# Given weights (G, R), it differentiates each respondent's weighted sum of log-probabilities. It
# returns the derivatives in the values (G, K, R), and in the term's own parameters (G, Q).
TermPullback = Callable[[Floats], tuple[Floats, Floats]]


class RespondentTerm(Part, Protocol):
    """The probability of something that a respondent shows once, such as an answer to a question.

    It depends on the coefficients that the mixture lets differ between people, and so helps to
    estimate them. It enters the likelihood only: predictions and held-out losses never read it.
    """

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, mixture: Mixture, data: ChoiceData) -> Self:
        """Make the term for this mixture, on the training rows."""

    @abstractmethod
    def inputs(self, data: ChoiceData) -> Inputs:
        """Return the arrays that `forward` reads. `data` holds one case of each respondent."""

    @abstractmethod
    def forward(self, theta: Floats, values: Floats, inputs: Inputs) -> tuple[Floats, TermPullback]:
        """Return each respondent's log-probability at each node (G, R), and its pullback.

        `theta` holds the term's own parameters (Q,). `values` (G, K, R) are the coefficients of
        the mixture's `positions` at each node, before any `means` shifts them.
        """
