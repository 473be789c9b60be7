"""The protocols of a kernel, which has L parameters, and of the probabilities that it gives."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.protocols.part import Part, Restrictions
from nnlogit_cli.spec.selection import ModelRequest


class Choices(Protocol):
    """A kernel's probabilities at one V (..., J, n)."""

    # Independence of irrelevant alternatives: p is in proportion to exp(V). The direct effects of
    # many alternatives then have a closed form.
    has_iia: ClassVar[bool] = False

    log_p: Floats
    logsum: Floats | None = None  # (..., 1, n): the expected maximum utility, where there is one

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    @abstractmethod
    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        """Map a gradient in log p to those in V (..., J, n) and in its parameters (..., L, n)."""

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Return the Hessian of sum(chosen * log p), taking V to be linear in its parameters.

        The design's parameters come first, then the kernel's. It needs `Kernel.has_hessian`.
        """
        raise NotImplementedError

    def response(self, dv: Floats) -> Floats:
        """Return the first-order change in p for this change in V: a Jacobian-vector product."""
        indicators = np.eye(self.p.shape[-2])[..., None]
        gradients = (self.pullback(self.p * indicator)[0] for indicator in indicators)
        return np.stack([(gradient * dv).sum(axis=-2) for gradient in gradients], axis=-2)


class Kernel(Part, Protocol):
    """The part of a model that maps V to choice probabilities."""

    complexity: ClassVar[float] = 1
    has_hessian: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False  # it reads one V a case, and the alternatives are its levels

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self: ...

    @abstractmethod
    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> Choices:
        """Return the probabilities at V (..., J, n). `mask` is an `availability_mask`.

        `theta` is (L,), or (..., L) with axes that broadcast with V's first.
        """

    @property
    def shift_invariant(self) -> bool:
        """Whether adding one number to every V leaves the probabilities as they are."""
        return True

    @property
    def starts_from_logit(self) -> bool:
        """Whether the plain logit's estimates are a good start, and show what the data identify."""
        return self.shift_invariant

    def starts(self) -> Iterator[Floats]:
        """Yield its starting values for each search that begins at the plain logit's estimates."""
        yield np.array([parameter.start for parameter in self.parameters])

    def branch_lambdas(self, theta: Floats) -> Floats:
        """Return the logsum's units in one unit of each V, as (J,) or, if all are 1, as (1,)."""
        return np.ones(1)

    def least_lambda(self, theta: Floats, alternative: int) -> float:
        """Return the least lambda that divides an alternative's V. No inner nest may exceed it."""
        return 1.0

    def with_copies(self, copied: list[int]) -> Self:
        """Return the kernel with a copy of each of these alternatives, after all the others."""
        return self

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        """Yield the reasons why the data cannot identify its parameters."""
        return iter(())

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        """Return why it is inconsistent with utility maximisation at `theta`, or None.

        `shared_effects` is as `Utility.shared_effects` returns it.
        """
        return None

    def restrictions(self) -> Restrictions | None:
        """Return what each parameter stands for, or None where no likelihood-ratio test applies."""
        return None

    def notes(self) -> list[str]:
        """Return what a reader needs to know to interpret its parameters."""
        return []
