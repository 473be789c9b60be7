"""What was observed in some cases, and its log-likelihood under a kernel's probabilities.

The kernel has L parameters.
"""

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
    """The log-likelihood of an outcome at one V (..., J, n), with its derivatives."""

    def values(self) -> Floats:
        """Return each case's weighted log-likelihood (..., n)."""

    def gradients(self) -> tuple[Floats, Floats]:
        """Return their derivatives in V (..., J, n) and in the kernel's parameters (..., L, n)."""

    def hessian(self, design: Design) -> Floats:
        """Return the Hessian of their sum, leaving out the second derivatives of V itself."""


class Outcome(Protocol):
    """What some cases show: a choice, or a ranking."""

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        """Return it with its (J, n) arrays changed, as to select cases, reshape or cast them."""

    def contribution(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        """Return its log-likelihood at this V, with `theta` the kernel's parameters."""

    def expected(self, kernel: Kernel, v: Floats, theta: Floats) -> Self:
        """Return the outcome that the model expects, whose Hessian gives Fisher's information."""


OutcomeOf = Callable[[ChoiceData, Any], Outcome]  # from cases and a dtype


def outcome_of(data: ChoiceData, dtype: Any = float) -> Outcome:
    """Return the usual outcome, which is judged by its log-likelihood, not by squared error."""
    return Choice.of(data, dtype)


@dataclass(frozen=True, slots=True)
class Choice:
    """One alternative was chosen from those available."""

    mask: Floats | None  # added to V to rule out unavailable alternatives; None if there are none
    chosen: Floats  # (J, n): the case's weight at its choice, else 0

    @classmethod
    def of(cls, data: ChoiceData, dtype: Any) -> Outcome:
        """Return the cases' choices or, for a ranking, a series of choices."""
        choices = []
        signs = []
        for stage in data.stages():
            chosen = np.multiply(stage.taken, data.weight, dtype=dtype)
            choices.append(cls(availability_mask(stage.offered, dtype), chosen))
            signs.append(stage.sign)
        return Ranking(tuple(choices), tuple(signs)) if len(choices) > 1 else choices[0]

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(None if self.mask is None else change(self.mask), change(self.chosen))

    def contribution(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        return _ChoiceContribution(kernel.forward(v, self.mask, theta), self.chosen)

    def expected(self, kernel: Kernel, v: Floats, theta: Floats) -> Self:
        p = kernel.forward(v, self.mask, theta).p
        return type(self)(self.mask, p * self.chosen.sum(axis=0))


@dataclass(slots=True)
class _ChoiceContribution:
    probabilities: Choices
    chosen: Floats

    def values(self) -> Floats:
        return np.einsum("...jn,...jn->...n", self.probabilities.log_p, self.chosen)

    def gradients(self) -> tuple[Floats, Floats]:
        return self.probabilities.pullback(self.chosen)

    def hessian(self, design: Design) -> Floats:
        return self.probabilities.hessian(design, self.chosen)


class SquaredChoice(Choice):
    """A choice, judged by minus the squared error of the probabilities, as Hensher & Ton do."""

    def contribution(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        return _SquaredErrorContribution(kernel.forward(v, self.mask, theta), self.chosen)


class _SquaredErrorContribution:
    def __init__(self, probabilities: Choices, chosen: Floats) -> None:
        self.probabilities = probabilities
        self.error: Floats = (chosen > 0) - probabilities.p
        self.weighted_error = self.error * chosen.sum(axis=-2, keepdims=True)

    def values(self) -> Floats:
        return -np.einsum("...jn,...jn->...n", self.weighted_error, self.error)

    def gradients(self) -> tuple[Floats, Floats]:
        d_log_p = 2 * self.probabilities.p * self.weighted_error
        return self.probabilities.pullback(d_log_p)

    def hessian(self, design: Design) -> Floats:
        raise NotImplementedError("no network that is trained on squared error has a Hessian")


@dataclass(frozen=True, slots=True)
class Ranking:
    """An exploded logit: choices made in turn, each among the alternatives that are left."""

    choices: tuple[Choice, ...]
    signs: tuple[int, ...]  # -1 for a choice of the worst, which is a choice by -V

    def rearranged(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(tuple(choice.rearranged(change) for choice in self.choices), self.signs)

    def contribution(self, kernel: Kernel, v: Floats, theta: Floats) -> Contribution:
        stages = []
        for choice, sign in zip(self.choices, self.signs, strict=True):
            stages.append((choice.contribution(kernel, v if sign > 0 else -v, theta), sign))
        return _RankingContribution(stages)

    def expected(self, kernel: Kernel, v: Floats, theta: Floats) -> Self:
        return self  # each stage is a logit, whose Hessian does not depend on what was taken


@dataclass(slots=True)
class _RankingContribution:
    stages: list[tuple[Contribution, int]]  # each with its sign

    def values(self) -> Floats:
        return reduce(np.add, (stage.values() for stage, _ in self.stages))

    def gradients(self) -> tuple[Floats, Floats]:
        dv, d_kernel = self.stages[0][0].gradients()  # the first is never a choice of the worst
        for stage, sign in self.stages[1:]:
            stage_dv, stage_d_kernel = stage.gradients()
            dv = dv + stage_dv if sign > 0 else dv - stage_dv
            d_kernel = d_kernel + stage_d_kernel
        return dv, d_kernel

    def hessian(self, design: Design) -> Floats:
        def of_stage(stage: Contribution, sign: int) -> Floats:
            hessian = stage.hessian(design)
            # The sign applies to the utility's parameters, which come before the kernel's.
            signs = np.where(np.arange(len(hessian)) < design.size, sign, 1)
            return hessian * np.outer(signs, signs)

        return reduce(np.add, starmap(of_stage, self.stages))
