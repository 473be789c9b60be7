"""What a kernel and its probabilities must do, and what they may."""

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
    logsum: Floats | None = None  # (..., 1, n): the expected greatest utility, where there is one

    @cached_property
    def p(self) -> Floats:
        return np.exp(self.log_p)

    @abstractmethod
    def pullback(self, slope: Floats) -> tuple[Floats, Floats]:
        """From a slope in log p to those in V (..., J, n) and in its parameters (..., L, n)."""

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        """Of sum(chosen * log p), were V linear: the design's parameters, then the kernel's.

        Only a kernel with `has_hessian` is asked.
        """
        raise NotImplementedError

    def response(self, dv: Floats) -> Floats:
        """The change in p for this small change in V."""
        rows = np.eye(self.p.shape[-2])[..., None]
        return np.stack([(self.pullback(self.p * row)[0] * dv).sum(axis=-2) for row in rows], -2)


class Kernel(Part, Protocol):
    """From V to probabilities."""

    complexity: ClassVar[float] = 1
    has_hessian: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False  # it reads one V a case, and the alternatives are its levels

    @classmethod
    @abstractmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self: ...

    @abstractmethod
    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> Choices:
        """V is (..., J, n). `mask` is an `availability_mask`. `theta` is (L,), or (..., L) with
        axes that broadcast with V's first."""

    @property
    def shift_invariant(self) -> bool:
        """Adding one number to every V leaves the probabilities as they are."""
        return True

    @property
    def starts_from_logit(self) -> bool:
        """The plain logit's estimates are a good start, and show what the data identify."""
        return self.shift_invariant

    def starts(self) -> Iterator[Floats]:
        """Its parameters, for each climb from the plain logit's estimates."""
        yield np.array([parameter.start for parameter in self.parameters])

    def branch_lambdas(self, theta: Floats) -> Floats:
        """(J,) or (1,): the logsum's units in one unit of each V."""
        return np.ones(1)

    def with_copies(self, copied: list[int]) -> Self:
        """With a further alternative like each of these."""
        return self

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        """Why the data cannot identify its parameters."""
        return iter(())

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        """Why it does not describe people who maximise utility, if it does not."""
        return None

    def restrictions(self) -> Restrictions | None:
        return None

    def notes(self) -> list[str]:
        """What a reader needs to interpret its parameters."""
        return []
