"""What was observed in some cases, and how well a kernel's probabilities explain it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import starmap
from typing import Any, Protocol, Self

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.protocols import Choices, Kernel


class Contribution(Protocol):
    """An outcome at one V (..., J, n)."""

    def values(self) -> Floats:
        """(..., n): each case's weighted log-likelihood."""

    def slopes(self) -> tuple[Floats, Floats]:
        """Of the values, in V (..., J, n) and in the kernel's parameters (..., L, n)."""

    def hessian(self, design: Design) -> Floats:
        """Of their sum, were V linear."""


class Outcome(Protocol):
    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        """With this done to each of its (J, n) arrays."""

    def explained(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution: ...


OutcomeOf = Callable[[ChoiceData, Any], Outcome]  # from cases and a dtype


def outcome_of(data: ChoiceData, dtype: Any = float) -> Outcome:
    return Choice.of(data, dtype)


@dataclass(frozen=True, slots=True)
class Choice:
    """One alternative was chosen from those available."""

    mask: Floats | None
    chosen: Floats  # (J, n): the case's weight at its choice, else 0

    @classmethod
    def of(cls, data: ChoiceData, dtype: Any) -> Outcome:
        """Of this kind or, for a ranking, a series of them."""
        stages = list(data.stages())
        choices = tuple(
            cls(availability_mask(s.offered, dtype), np.multiply(s.taken, data.weight, dtype=dtype))
            for s in stages
        )
        return Stages(choices, tuple(s.sign for s in stages)) if len(stages) > 1 else choices[0]

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(None if self.mask is None else change(self.mask), change(self.chosen))

    def explained(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        return _ByLikelihood(kernel.forward(v, self.mask, theta), self.chosen)


@dataclass(slots=True)
class _ByLikelihood:
    choices: Choices
    chosen: Floats

    def values(self) -> Floats:
        return np.einsum("...jn,...jn->...n", self.choices.log_p, self.chosen)

    def slopes(self) -> tuple[Floats, Floats]:
        return self.choices.pullback(self.chosen)

    def hessian(self, design: Design) -> Floats:
        return self.choices.hessian(design, self.chosen)


class SquaredChoice(Choice):
    """A choice, judged by minus the squared error of the probabilities, as Hensher & Ton do."""

    def explained(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        return _BySquares(kernel.forward(v, self.mask, theta), self.chosen)


class _BySquares:
    def __init__(self, choices: Choices, chosen: Floats) -> None:
        self.choices = choices
        self.error: Floats = (chosen > 0) - choices.p
        self.weighted = self.error * chosen.sum(axis=-2, keepdims=True)

    def values(self) -> Floats:
        return -np.einsum("...jn,...jn->...n", self.weighted, self.error)

    def slopes(self) -> tuple[Floats, Floats]:
        return self.choices.pullback(2 * self.choices.p * self.weighted)

    def hessian(self, design: Design) -> Floats:
        raise NotImplementedError("no network that is trained on squared error has a Hessian")


@dataclass(frozen=True, slots=True)
class Stages:
    """A ranking: choices made one after another, each among the alternatives that are left."""

    choices: tuple[Choice, ...]
    signs: tuple[int, ...]  # -1 for a choice of the worst, which is a choice by -V

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(tuple(choice.rearranged(change) for choice in self.choices), self.signs)

    def explained(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        pairs = zip(self.choices, self.signs, strict=True)
        return _ByStage([(c.explained(kernel, v if s > 0 else -v, theta), s) for c, s in pairs])


@dataclass(slots=True)
class _ByStage:
    stages: list[tuple[Contribution, int]]

    def values(self) -> Floats:
        return reduce(np.add, (stage.values() for stage, _ in self.stages))

    def slopes(self) -> tuple[Floats, Floats]:
        dv, d_kernel = self.stages[0][0].slopes()
        for stage, sign in self.stages[1:]:
            own, of_kernel = stage.slopes()
            dv, d_kernel = dv + own if sign > 0 else dv - own, d_kernel + of_kernel
        return dv, d_kernel

    def hessian(self, design: Design) -> Floats:
        def of_stage(stage: Contribution, sign: int) -> Floats:
            hessian = stage.hessian(design)
            signs = np.where(np.arange(len(hessian)) < design.size, sign, 1)
            return hessian * np.outer(signs, signs)

        return reduce(np.add, starmap(of_stage, self.stages))
