"""Evaluates together the alternatives whose formulas have one form, and so share a program."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.expressions.programs import Program
from nnlogit_cli.models.formula.autodiff import Evaluation, summed_to
from nnlogit_cli.models.protocols.transform import NodePullback

Derivatives = dict[int, Any]  # of V, in each of a program's parameter slots


class Group:
    """A program, with the rows of its alternatives and the positions of its parameters."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.indices = np.array(program.alternatives)
        first, last = program.alternatives[0], program.alternatives[-1]
        is_contiguous = last - first < len(self.indices)
        self.rows = slice(first, last + 1) if is_contiguous else self.indices  # a slice copies less
        # For each slot: the parameter of each alternative, or the one that all of them have.
        self.positions: list[Ints] = [
            np.array(positions if len(set(positions)) > 1 else positions[:1])
            for positions in zip(*program.parameters, strict=True)
        ]

    def at(self, theta: Floats, data: Mapping[int, Floats]) -> Evaluation:
        """Return the program at theta (..., P), given the values (J, n) of its data steps."""
        parameters = [theta[..., positions, None] for positions in self.positions]
        return Evaluation(self.program, data, parameters)

    def columns(self, data: Mapping[int, Floats]) -> Derivatives:
        """Return what each slot multiplies, in a program that is linear in its parameters."""
        if self._plain_columns is None:
            return self._derivatives_at_zero(data)
        return {
            slot: data[source] if isinstance(source, int) else source
            for slot, source in self._plain_columns.items()
        }

    def _derivatives_at_zero(self, data: Mapping[int, Floats]) -> Derivatives:
        return Evaluation(self.program, data, [np.zeros((1, 1))] * len(self.positions)).gradients()

    @cached_property
    def _plain_columns(self) -> dict[int, int | float] | None:
        """The data step (an int) or the number (a float) that each slot multiplies.

        It is None if any derivative takes arithmetic. That is found by giving each data step a
        marker array, and seeing whether the derivatives are those very arrays.
        """
        markers = {i: np.ones((1, 1)) for i in self.program.data_steps}
        step_of = {id(marker): i for i, marker in markers.items()}
        sources: dict[int, int | float] = {}
        for slot, derivative in self._derivatives_at_zero(markers).items():
            if id(derivative) in step_of:
                sources[slot] = step_of[id(derivative)]
            elif np.ndim(derivative) == 0:
                sources[slot] = float(derivative)
            else:
                return None
        return sources


def where_offered(v: Floats, available: Bools) -> Floats:
    """Make V a number for the unavailable alternatives, where it is not used but must be one."""
    return v if np.isfinite(v.sum()) else np.where(available, v, 0)


class FormulaAtNodes:
    """A formula's V at each respondent's own nodes, by broadcasting.

    The data are (G, T, J, 1), so a step with no random parameter is worked out once for all nodes.
    """

    def __init__(
        self, groups: list[tuple[Group, dict[int, Floats]]], available: Bools, positions: list[int]
    ) -> None:
        self.groups = groups
        self.available = available
        self.positions = positions

    @np.errstate(all="ignore")
    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, NodePullback]:
        people, nodes = len(self.available), values.shape[-1]
        sets = np.tile(theta[:, None], (people, 1, 1, nodes))  # (G, 1, P, R)
        sets[:, 0, self.positions] = values
        is_random = np.isin(range(len(theta)), self.positions)
        v = np.empty((*self.available.shape[:-1], nodes), theta.dtype)
        evaluations = []
        for group, data in self.groups:
            parameters = [
                sets[:, :, indices] if is_random[indices].any() else sets[:, :, indices, :1]
                for indices in group.positions
            ]
            evaluations.append(Evaluation(group.program, data, parameters))
            v[:, :, group.rows] = evaluations[-1].value()

        @np.errstate(all="ignore")
        def pullback(dv: Floats, weights: Floats) -> tuple[Floats, Floats]:
            def reduced(derivative: Floats, shape: tuple[int, ...]) -> Floats:
                """Sum it to a step's shape. A sum over the nodes takes their weights."""
                if shape[-1] < derivative.shape[-1]:
                    derivative = derivative @ weights[:, None, :, None]
                return summed_to(derivative, shape)

            by_node = np.zeros((len(theta), people, nodes), theta.dtype)
            scores = np.zeros((len(theta), people))
            for (group, _), evaluation in zip(self.groups, evaluations, strict=True):
                for slot, derivative in evaluation.gradients(dv[:, :, group.rows], reduced).items():
                    indices = group.positions[slot]
                    derivative = derivative[:, 0].swapaxes(0, 1)
                    if is_random[indices].any():
                        for index, of_parameter in zip(indices, derivative, strict=True):
                            by_node[index] += of_parameter
                    else:
                        np.add.at(scores, indices, derivative[..., 0])
            by_node *= weights
            scores += by_node.sum(axis=-1)
            scores[self.positions] = 0
            return by_node[self.positions].swapaxes(0, 1), scores.T

        return where_offered(v, self.available), pullback
