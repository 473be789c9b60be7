"""How probabilities answer to changes in data columns, summed over the cases.

A column is changed and the variables and utilities are worked out again, so a column that is used
twice counts twice. The kernel then turns the change in utility into a change in probability.

Where an alternative's own columns move only its own utility, one forward pass serves a column of
every alternative.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import Change
from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.changes import scenarios as changes
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.reading.column import Column

RISE = 0.01
LARGE = 0.25  # a change in utility, from that rise, over which a probability is far from straight
NO_SIGN = 1e-12  # a change in probability, over a column's spread, too small to have a sign

_End = tuple[ChoiceData, Floats]  # the data at one end of a step, and their utilities


@dataclass(frozen=True)
class Responses:
    """Weighted sums over the cases, for Q points, and M pairs of a change and one of its owners."""

    shares: Floats  # (Q, J): of P
    slopes: Floats  # (Q, M, 4, J): of dP x, dP |x|, dP and P dP
    arc_gaps: Floats  # what those gain when dP is the arc of a 1% rise, and no derivative
    # (M, 3, J): of the cases with a sign to obey, those that break it, and the way that it asks for
    signs: Floats


@dataclass(frozen=True)
class _Move:
    """What one change for one owner does to a block of cases."""

    change: Change
    owner: int | None
    reach: int | None  # the one alternative whose utility moves; None: any may
    # In utility, (Q, S, 1 or J, n): the slope in the column, or the two ends of a discrete change.
    utilities: tuple[Floats, ...]
    values: Floats  # (n,): of the column; 0 for a discrete change
    asked: Floats | None  # (n,): which way `signs` would have the owner's probability go
    # Like `utilities`, in the weights of the sets (Q, S, 1, n), where the column moves those.
    set_weights: tuple[Floats, ...] = ()


def responses(points: ParameterBatch, dataset: Dataset, wanted: Sequence[Change]) -> Responses:
    """The signs are judged only where there is one point."""
    pairs = [(change.names, change.levels, j) for change in wanted for j in change.owners]
    places, count = {pair: m for m, pair in enumerate(pairs)}, len(dataset.data.alternatives)
    slopes, arc_gaps = np.zeros((2, len(points), len(pairs), 4, count))
    shares, signs = np.zeros((len(points), count)), np.zeros((len(pairs), 3, count))
    separable = not points.model.reads_rivals(points.fit.theta, dataset.data)
    passes = passes_of(wanted, separable)
    for cases in blocks(len(dataset), points.width // 4):  # longer runs spread each pass's set-up
        block = Block(points, dataset[cases], separable)
        shares += block.p @ block.data.weight
        for move, slope in block.slopes(passes):
            m = places[move.change.names, move.change.levels, move.owner]
            slopes[:, m] += block.sums(move.values, slope)
            arc_gaps[:, m] += block.arc_gaps(move, slope)
            signs[m] += block.sign_sums(move, slope[0])
    return Responses(shares, slopes, arc_gaps, signs)


def passes_of(wanted: Sequence[Change], separable: bool) -> list[list[Change]]:
    """Changes of one kind that can be made together, since no two move the same utility."""
    if not separable:
        return [[replace(change, owners=(j,))] for change in wanted for j in change.owners]
    homes, turns = dict[object, list[Change]](), Counter[object]()
    for place, change in enumerate(wanted):
        kind, is_alone = bool(change.levels), change.by_row or None in change.owners
        turns[kind, change.owners] += not is_alone
        home = place if is_alone else (kind, turns[kind, change.owners])
        homes.setdefault(home, []).append(change)
    return list(homes.values())


class Block:
    """Some cases, with the model's choices as the data stand."""

    def __init__(self, points: ParameterBatch, dataset: Dataset, is_separable: bool = True) -> None:
        self.is_separable = is_separable  # each alternative's columns move only its own utility
        self.points, self.dataset, self.data = points, dataset, dataset.data
        self.v = points.utilities(self.data)
        self.choices = points.choices(self.v, self.data.available)
        self.p = points.average(self.choices.p, self.data)
        self.mass, self.offered = self.p * self.data.weight, self.data.available.T.astype(float)
        self.signs = np.array([dataset.spec.sign(feature.name) for feature in self.data.attributes])
        self._start: dict[object, _End] = {}  # of the last step: a category's levels all share it

    def slopes(self, passes: list[list[Change]]) -> Iterator[tuple[_Move, Floats]]:
        """Each move, with the (Q, J, n) change in probability that it brings."""
        own: dict[int, list[_Move]] = {}
        for together in passes:
            for move in self._moves(together):
                if move.change.levels:
                    ends = zip_longest(move.utilities, move.set_weights)
                    low, high = (self.probabilities(v, move.reach, weights=w) for v, w in ends)
                    yield move, high - low
                elif move.reach is None:
                    response = self.choices.response(move.utilities[0])
                    slope = self.points.average(response, self.data)
                    for rise in move.set_weights:
                        slope = slope + (self.choices.p * rise).sum(axis=1)
                    yield move, slope
                else:
                    own.setdefault(move.reach, []).append(move)
        for j, moves in own.items():
            one = (np.arange(len(self.data.alternatives)) == j)[:, None]
            unit = self.choices.response(one * self.points.set_weights(self.data))
            for move in moves:
                yield move, np.einsum("qsjn,qsn->qjn", unit, move.utilities[0][:, :, 0])

    def shifted(
        self, together: list[Change], row: int | None
    ) -> tuple[FiniteDifference, list[Floats]]:
        """The data under these changes; and V at both ends of a step, or its gain by a nudge."""
        points = self.points
        if together[0].levels:
            start = row, *((c.names, c.levels and c.levels[0]) for c in together)
            if start not in self._start:
                self._start = {start: self._at_level(together, 0, row)}
            (low, v_low), (high, v_high) = self._start[start], self._at_level(together, 1, row)
            return FiniteDifference(low, high), [v_low, v_high]
        spreads = {name: change.spread for change in together for name in change.names}
        shift = FiniteDifference(self.data, changes.nudged(self.dataset, spreads, row))
        before = self.v.reshape(-1, *self.v.shape[2:])
        return shift, [points.parted(shift.gain(points.model, points.coefficients, before))]

    def _moves(self, together: list[Change]) -> Iterator[_Move]:
        first, separable = together[0], self.is_separable
        row = first.owners[0] if first.by_row and not separable else None
        shift, utilities = self.shifted(together, row)
        asked, ends = self.asked(shift), self._set_weights(shift)
        for change in together:
            for j in change.owners:
                reach = j if separable else None
                parts = tuple(v if reach is None else v[:, :, reach, None] for v in utilities)
                values = np.zeros(len(self.data)) if change.levels else self.values(change, j)
                weights = ends
                if not change.levels:
                    rise = changes.rise(values, change.spread)
                    parts, weights = (parts[0] / rise,), ends and ((ends[1] - ends[0]) / rise,)
                sign = None if j is None or asked is None else asked[j]
                if change.sign and j is not None:
                    sign = change.sign * self.data.available[j]
                yield _Move(change, j, reach, parts, values, sign, weights)

    def _set_weights(self, shift: FiniteDifference) -> tuple[Floats, ...]:
        """At its two ends, if it moves a characteristic that they read."""
        mixture = self.points.model.mixture
        rows = list(mixture.characteristics if mixture else ())
        if np.array_equal(shift.low.z[rows], shift.high.z[rows]):
            return ()
        return self.points.set_weights(shift.low), self.points.set_weights(shift.high)

    def _at_level(self, together: list[Change], end: int, row: int | None) -> _End:
        new = {
            name: Column.of_text(change.levels[end], ())
            for change in together
            for name in change.names
            if change.levels
        }
        data = changes.with_columns(self.dataset, new, row)
        return data, self.points.utilities(data)

    def values(self, change: Change, j: int | None) -> Floats:
        cases, column = self.dataset.cases, self.dataset.cases.columns[change.names[0]]
        return changes.finite(
            (column[j] if change.by_row and j is not None else cases.by_case(column)).numbers
        )

    def asked(self, shift: FiniteDifference) -> Floats | None:
        signed = np.flatnonzero(self.signs)
        if not len(signed) or len(self.points) > 1:
            return None
        return np.sign(
            sum(self.signs[a] * np.sign(shift.high.x[a] - shift.low.x[a]) for a in signed)
        )

    def probabilities(
        self,
        own: Floats,
        reach: int | None,
        cases: Any = slice(None),
        weights: Floats | None = None,
    ) -> Floats:
        """With these utilities for the alternative that a move reaches, or for all."""
        v, data = own, self.data[cases]
        if reach is not None:
            v = self.v[..., cases].copy()
            v[:, :, [reach]] = own
        p = self.points.choices(v, data.available).p
        return self.points.average(p, data) if weights is None else (p * weights).sum(axis=1)

    def sums(self, values: Floats, slope: Floats, cases: Any = slice(None)) -> Floats:
        weight = self.data.weight[cases]
        plain = np.stack([weight * values, weight * np.abs(values), weight]) @ slope.mT
        return np.concatenate([plain, np.vecdot(slope, self.mass[..., cases])[:, None]], axis=1)

    def arc_gaps(self, move: _Move, slope: Floats) -> Floats | float:
        """From the cases in which a 1% rise is a large change in utility, for some tastes."""
        dv, rise = move.utilities[0], RISE * move.values
        if max(dv.max(), -dv.min()) * np.abs(rise).max() < LARGE:
            return 0.0
        cases = np.flatnonzero(np.abs(dv).max(axis=(0, 1, 2)) * np.abs(rise) >= LARGE)
        if not len(cases):
            return 0.0
        v = self.v if move.reach is None else self.v[:, :, move.reach, None]
        after = self.probabilities(v[..., cases] + dv[..., cases] * rise[cases], move.reach, cases)
        arc = (after - self.p[..., cases]) / rise[cases]
        for own in move.set_weights:
            arc += (self.choices.p[..., cases] * own[..., cases]).sum(axis=1)
        return self.sums(move.values[cases], arc - slope[..., cases], cases)

    def sign_sums(self, move: _Move, slope: Floats) -> Floats | float:
        if move.asked is None or not move.asked.any():
            return 0.0
        weight, way = self.data.weight, np.where(np.arange(len(slope)) == move.owner, 1, -1)
        judged, asked = np.stack([weight * np.abs(move.asked), weight * move.asked]) @ self.offered
        against = slope * (move.asked * move.change.spread)  # a rival should move the other way
        against[move.owner] *= -1
        wrong = np.greater(against, NO_SIGN, out=against)
        return np.array([judged, wrong @ weight, asked * way])
