"""The alternatives that share a program, worked out together: for cases, and for respondents."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.expressions.programs import Program
from nnlogit_cli.models.formula.autodiff import Evaluation, summed_to
from nnlogit_cli.models.mixtures.per_respondent import Pullback

Slopes = dict[int, Any]  # of V, in each slot


class Group:
    def __init__(self, program: Program) -> None:
        self.program, self.indices = program, np.array(program.alternatives)
        first, last = program.alternatives[0], program.alternatives[-1]
        self.rows = slice(first, last + 1) if last - first < len(self.indices) else self.indices
        # For each slot: the parameter of each alternative, or the one that all of them have.
        self.positions: list[Ints] = [
            np.array(own if len(set(own)) > 1 else own[:1])
            for own in zip(*program.parameters, strict=True)
        ]

    def at(self, theta: Floats, data: Mapping[int, Floats]) -> Evaluation:
        """`theta` is (..., P), and the data are (J, n)."""
        return Evaluation(self.program, data, [theta[..., own, None] for own in self.positions])

    def columns(self, data: Mapping[int, Floats]) -> Slopes:
        """The slopes of a program that is linear in its parameters."""
        if (sources := self._sources) is None:
            return self._slopes_at_zero(data)
        return {k: data[own] if isinstance(own, int) else own for k, own in sources.items()}

    def _slopes_at_zero(self, data: Mapping[int, Floats]) -> Slopes:
        return Evaluation(self.program, data, [np.zeros((1, 1))] * len(self.positions)).slopes()

    @cached_property
    def _sources(self) -> dict[int, int | float] | None:
        """Each slot's data step or number, if no slope takes any arithmetic, as in a plain sum."""
        marks = {i: np.ones((1, 1)) for i in self.program.data_steps}
        steps, slopes = {id(mark): i for i, mark in marks.items()}, self._slopes_at_zero(marks)
        if not all(id(slope) in steps or np.ndim(slope) == 0 for slope in slopes.values()):
            return None
        return {k: steps[id(s)] if id(s) in steps else float(s) for k, s in slopes.items()}


def where_offered(v: Floats, available: Bools) -> Floats:
    """An unavailable alternative's V is not used, but must be a number."""
    return v if np.isfinite(v.sum()) else np.where(available, v, 0)


class PersonalFormula:
    """The data are (G, T, J, 1), so that a step without a random parameter is worked out once for
    all of a respondent's sets."""

    def __init__(
        self, groups: list[tuple[Group, dict[int, Floats]]], available: Bools, positions: list[int]
    ) -> None:
        self.groups, self.available, self.positions = groups, available, positions

    @np.errstate(all="ignore")
    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
        people, sets = len(self.available), values.shape[-1]
        every = np.tile(theta[:, None], (people, 1, 1, sets))  # (G, 1, P, R)
        every[:, 0, self.positions] = values
        is_random = np.isin(range(len(theta)), self.positions)
        v, evaluations = np.empty((*self.available.shape[:-1], sets), values.dtype), []
        for group, data in self.groups:
            own = [every[:, :, p, : sets if is_random[p].any() else 1] for p in group.positions]
            evaluations.append(Evaluation(group.program, data, own))
            v[:, :, group.rows] = evaluations[-1].value()

        @np.errstate(all="ignore")
        def pullback(dv: Floats, share: Floats) -> tuple[Floats, Floats]:
            def reduced(slope: Floats, shape: tuple[int, ...]) -> Floats:
                is_common = shape[-1] < slope.shape[-1]
                return summed_to(slope @ share[:, None, :, None] if is_common else slope, shape)

            by_set, scores = np.zeros((len(theta), people, sets)), np.zeros((len(theta), people))
            for (group, _), evaluation in zip(self.groups, evaluations, strict=True):
                for k, slope in evaluation.slopes(dv[:, :, group.rows], reduced).items():
                    own, slope = group.positions[k], slope[:, 0].swapaxes(0, 1)
                    if is_random[own].any():
                        np.add.at(by_set, own, slope)
                    else:
                        np.add.at(scores, own, slope[..., 0])
            scores += np.vecdot(by_set, share)
            scores[self.positions] = 0
            return by_set[self.positions].swapaxes(0, 1), scores.T

        return where_offered(v, self.available), pullback
