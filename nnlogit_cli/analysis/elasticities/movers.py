"""Turns a change in V into a change in the probabilities, for each choice of rows that move.

V and its changes are (Q, S, J, n), as in `ParameterBatch`. Probabilities and their changes are
averaged over the S sets of coefficients, and so are (Q, J, n).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.elasticities.moves import Move, Moves
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.protocols import Choices


class Baseline:
    """The model's choices in some cases, as the data stand."""

    def __init__(self, batch: ParameterBatch, moves: Moves, data: ChoiceData, v: Floats) -> None:
        self.batch = batch
        self.moves = moves
        self.data = data
        self.v = v
        self.names = moves.names(data)
        self.has_groups = self.names is data.groups

    def __getitem__(self, cases: Ints) -> "Baseline":
        subset = Baseline(self.batch, self.moves, self.data[cases], self.v.take(cases, axis=-1))
        subset.p = self.p.take(cases, axis=-1)
        return subset

    @cached_property
    def choices(self) -> Choices:
        return self.batch.choices(self.v, self.data.available)

    @cached_property
    def p(self) -> Floats:
        return self.batch.average(self.choices.p, self.data)

    @cached_property
    def available(self) -> Floats:
        """The availability (J, n) as floats, which are quicker to sum."""
        return self.data.available.astype(float)

    @cached_property
    def weighted_p(self) -> Floats:
        """The case's weight times the probability (Q, J, n) of each row, or of its group."""
        return self.group_totals(self.p) * self.data.weight

    def group_totals(self, values: Floats) -> Floats:
        """Give each row of values (..., J, n) the sum over its group, if there are groups."""
        if not self.has_groups:
            return values
        return self.names.by_case(values)[..., self.names.index, np.arange(len(self.data))]

    def sums(self, values: Floats, weights: Floats) -> Floats:
        """Sum values (..., J, n) by name, to (..., G), with weights that broadcast with them."""
        if self.names.index is None:
            return np.vecdot(values, weights)
        return self.names.sums(values, weights)

    def mover(self, move: Move) -> "Mover":
        """Return the mover for the rows that this move changes."""
        if move.is_direct_only:
            return EachRow(self)
        if move.changed is None:
            return Mover(self)
        rows = self.names.rows(move.changed)
        if not self.moves.is_separable:
            return Mover(self, rows)
        if self.names.index is None:
            return OneRow(self, rows, move.changed)
        return SomeRows(self, rows)


@dataclass(frozen=True, eq=False)
class Mover:
    """A change that may move every V: in a shared column, or in a model that reads rivals.

    Its subclasses confine the change in V to some rows. Arrays that are handed to `derivative`,
    `probabilities` and `total` must first go through `select`.
    """

    base: Baseline
    rows: Bools = np.True_  # (J, n or 1): those whose column changes

    @property
    def has_one_value(self) -> bool:
        """Whether each probability responds to one value of the column, not to several rows'."""
        return True

    def for_cases(self, cases: Ints) -> "Mover":
        """Return the mover for some of the cases."""
        return replace(self, base=self.base[cases])

    def select(self, values: Floats) -> Floats:
        """Return the part of an array (..., J, n) that the mover needs."""
        return values

    def derivative(self, dv: Floats) -> Floats:
        """Return the change in the probabilities for a small change in V."""
        base = self.base
        return base.batch.average(base.choices.response(dv), base.data)

    def probabilities(self, v: Floats, data: ChoiceData) -> Floats:
        """Return the probabilities at a new V. `data` give the weights of the draws or classes."""
        batch = self.base.batch
        return batch.average(batch.choices(v, data.available).p, data)

    def total(self, values: Floats) -> Floats:
        """Sum values over the rows whose change each probability responds to, to (J or 1, n)."""
        return values.sum(axis=0, keepdims=True)

    def own_sign(self, signs: Floats) -> Floats:
        """From a sign for each row (J, n), return the one for the rows whose column changes."""
        return np.sign((signs * self.rows).sum(axis=0))

    @cached_property
    def sides(self) -> Floats:
        """1 for the rows whose column changes, -1 for their rivals, and 0 if unavailable (J, n)."""
        return np.where(self.rows, 1.0, -1.0) * self.base.available


@dataclass(frozen=True, eq=False)
class OneRow(Mover):
    """A change in the V of one alternative, which has the same row in every case."""

    j: int = 0

    def select(self, values: Floats) -> Floats:
        return values[..., self.j : self.j + 1, :]

    def derivative(self, dv: Floats) -> Floats:
        return np.einsum("qsjn,qsn->qjn", self._unit_response, dv[:, :, 0])

    @cached_property
    def _unit_response(self) -> Floats:
        """dP/dV for this row, times the weight of each set. It serves all the row's columns."""
        base = self.base
        return base.choices.response(self.rows * base.batch.set_weights(base.data))

    def probabilities(self, v: Floats, data: ChoiceData) -> Floats:
        all_rows = self.base.v.copy()
        self.select(all_rows)[:] = v
        return super().probabilities(all_rows, data)

    def own_sign(self, signs: Floats) -> Floats:
        return signs[self.j]


class SomeRows(Mover):
    """A change in the V of a group, or of an alternative whose row differs from case to case."""

    @property
    def has_one_value(self) -> bool:
        return False

    def for_cases(self, cases: Ints) -> Mover:
        return SomeRows(self.base[cases], self.rows[:, cases])

    def derivative(self, dv: Floats) -> Floats:
        return super().derivative(dv * self.rows)

    def probabilities(self, v: Floats, data: ChoiceData) -> Floats:
        return super().probabilities(np.where(self.rows, v, self.base.v), data)

    def total(self, values: Floats) -> Floats:
        return super().total(values * self.rows)


class EachRow(Mover):
    """Direct effects: each row responds to the change in its own V, or in all its group's.

    If the kernel has IIA, one pass gives them all. Otherwise each row or group moves in turn.
    """

    @property
    def has_one_value(self) -> bool:
        return not self.base.has_groups

    def derivative(self, dv: Floats) -> Floats:
        base = self.base
        if not base.choices.has_iia:
            return self._in_turn(lambda mover: mover.derivative(mover.select(dv)))
        p = base.choices.p
        change = p * dv
        change -= p * base.group_totals(change)
        return base.batch.average(change, base.data)

    def probabilities(self, v: Floats, data: ChoiceData) -> Floats:
        base = self.base
        if not base.choices.has_iia:
            return self._in_turn(lambda mover: mover.probabilities(mover.select(v), data))
        odds = np.exp(np.minimum(base.choices.log_p + (v - base.v), 300))  # capped against overflow
        rivals = np.maximum(1 - base.group_totals(base.choices.p), 0)
        p = odds / np.maximum(rivals + base.group_totals(odds), 1e-300)
        return base.batch.average(p, data)

    def _in_turn(self, respond: Callable[[Mover], Floats]) -> Floats:
        """Move each row or group by itself, and keep only its own response."""
        base = self.base
        direct = np.zeros(base.p.shape)
        if base.has_groups:
            for group in range(len(base.names)):
                rows = base.names.rows(group)
                direct += respond(SomeRows(base, rows)) * rows
        else:
            for j, rows in enumerate(np.eye(len(base.data.alternatives), dtype=bool)):
                direct[:, j] = respond(OneRow(base, rows[:, None], j))[:, j]
        return direct

    def total(self, values: Floats) -> Floats:
        return self.base.group_totals(values)

    def own_sign(self, signs: Floats) -> Floats:
        return signs
