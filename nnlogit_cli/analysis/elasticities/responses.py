"""How the probabilities respond to changes in data columns, summed over the cases.

A column is changed and the variables and V are worked out again, so a column that is used twice
counts twice. A `Mover` then turns the change in V into a change in the probabilities.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import ColumnChange
from nnlogit_cli.analysis.elasticities.movers import Baseline, Mover, OneRow
from nnlogit_cli.analysis.elasticities.moves import Moves, Pass
from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.changes.columns import finite_or_zero, small_step, with_columns
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.reading.column import Column

_RISE = 0.01  # the real rise in a column that an elasticity is read as describing
_LARGE_CHANGE = 0.25  # in V, from that rise: over less, a probability is nearly a straight line
_NO_SIGN = 1e-12  # a change in probability, over a column's spread, that is only rounding error


@dataclass(frozen=True)
class Responses:
    """Weighted sums over the cases, for Q values of theta, M moves and G names.

    dP is the derivative of a probability in the column x, or its difference in a discrete change.
    """

    shares: Floats  # (Q, G): of P
    changes: Floats  # (Q, M, 4, G): of x dP, |x| dP, dP and P dP
    arc_gaps: Floats  # what those gain if dP is taken over a 1% rise, and is not a derivative
    signs: Floats  # (M, 3, G): of the cases with a sign to obey, those that break it, and the sign


class _Sums(NamedTuple):
    """What one move adds to the `Responses` in one block of cases."""

    changes: Floats
    arc_gaps: Floats | float
    signs: Floats | float


def responses(batch: ParameterBatch, dataset: Dataset, moves: Moves) -> Responses:
    """Sum the responses to these moves. Signs are judged only if the batch has one theta."""
    name_count = len(moves.names(dataset.data))
    shares = np.zeros((len(batch), name_count))
    changes = np.zeros((len(batch), len(moves), 4, name_count))
    arc_gaps = np.zeros(changes.shape)
    signs = np.zeros((len(moves), 3, name_count))
    # Blocks are longer than the cache would like, to spread the set-up of each pass's formulas.
    stretch = 12 if len(batch.coefficients) == 1 else 2
    for cases in blocks(len(dataset), max(batch.width // stretch, 10)):
        block = dataset[cases]
        base = Baseline(batch, moves, block.data, batch.utilities(block.data))
        shares += base.sums(base.p, block.data.weight)
        for m, sums in _sums_by_move(base, block):
            changes[:, m] += sums.changes
            arc_gaps[:, m] += sums.arc_gaps
            signs[m] += sums.signs
    return Responses(shares, changes, arc_gaps, signs)


def _sums_by_move(base: Baseline, dataset: Dataset) -> Iterator[tuple[int, _Sums]]:
    """Make each pass on one block of cases, and yield the index and the sums of each move."""
    moves = list(base.moves)
    by_pass: dict[Pass, list[int]] = {}
    for m, move in enumerate(moves):
        by_pass.setdefault(move.made_in, []).append(m)

    @lru_cache(maxsize=2)  # the changes to a category's levels all start from the same one
    def at_levels(levels: tuple[tuple[str, str], ...], row: int | None) -> _End:
        columns = {name: Column.of_text(level, ()) for name, level in levels}
        data = with_columns(dataset, columns, row).data
        return _End(data, base.batch.utilities(data))

    # One alternative's dP/dV serves all its columns, so their small rises wait for the end.
    waiting: dict[int, list[tuple[int, _SmallRise]]] = {}
    for together, indices in by_pass.items():
        change: _DiscreteChange | _SmallRise
        if together.is_discrete:
            start, end = (at_levels(together.levels(k), together.row) for k in (0, 1))
            change = _DiscreteChange(base, dataset, together, start, end)
        else:
            change = _SmallRise(base, dataset, together)
        for m in indices:
            mover = base.mover(moves[m])
            if isinstance(mover, OneRow) and isinstance(change, _SmallRise):
                waiting.setdefault(mover.j, []).append((m, change))
            else:
                yield m, change.sums(mover)
    for rises in waiting.values():
        mover = base.mover(moves[rises[0][0]])
        for m, rise in rises:
            yield m, rise.sums(mover)


class _End(NamedTuple):
    """The data at one end of a discrete change, and their V."""

    data: ChoiceData
    v: Floats


class _DiscreteChange:
    """A pass that takes its columns from one level to another, in one block of cases."""

    def __init__(
        self, base: Baseline, dataset: Dataset, together: Pass, start: _End, end: _End
    ) -> None:
        self.ends = start, end
        self.signs = _expected_signs(base, dataset, together, start.data, end.data)

    def sums(self, mover: Mover) -> _Sums:
        before, after = (mover.probabilities(mover.select(v), data) for data, v in self.ends)
        dp = after - before
        changes = _weighted_sums(mover.base, dp, None)
        return _Sums(changes, 0.0, _sign_sums(mover, dp, self.signs, 1.0))


class _SmallRise:
    """A pass that raises its columns a little, in one block of cases."""

    def __init__(self, base: Baseline, dataset: Dataset, together: Pass) -> None:
        moves_every_v = together.is_shared or not base.moves.is_separable
        # `x` holds the columns' values, and `dv` the derivatives of V in them.
        self.x, self.spread = _column_values(dataset, together, moves_every_v)
        step = small_step(self.x, self.spread)
        raised = {}
        for change in together.changes:
            own_step = step[0] if moves_every_v else step[_rows_of(change)]
            for name in change.names:
                raised[name] = Column(dataset.cases.columns[name].numbers + own_step)
        after = with_columns(dataset, raised, together.row, for_derivative=True).data
        if base.names.index is not None and not moves_every_v:
            # Values are averaged over the rows of a name, so those that do not change get none.
            is_owner = np.isin(range(len(self.x)), together.changes[0].owners)
            self.x *= is_owner[:, None] & dataset.data.available

        difference = FiniteDifference(dataset.data, after, step)
        self.dv = base.batch.utility_change(difference, base.v)
        self.dv /= step
        self.signs = _expected_signs(base, dataset, together, dataset.data, after)
        self.dp_by_weights = _response_through_weights(base, difference)

    def sums(self, mover: Mover) -> _Sums:
        base = mover.base
        x = mover.select(self.x)
        dv = mover.select(self.dv)
        dp = mover.derivative(dv)
        if mover.has_one_value:
            changes = _weighted_sums(base, dp, x)
            arc_gaps = _arc_gaps(mover, x, dv, dp)
        else:  # each row's change in V takes its own x, before the kernel adds them up
            x_dp = mover.derivative(dv * x)
            changes = _weighted_sums(base, dp, None)
            changes[:, 0] = changes[:, 1] = base.sums(x_dp, base.data.weight)
            if x.min() < 0:
                changes[:, 1] = base.sums(mover.derivative(dv * np.abs(x)), base.data.weight)
            arc_gaps = _arc_gaps(mover, x, dv, x_dp)
        if self.dp_by_weights is not None:
            changes += _weighted_sums(base, self.dp_by_weights, x)
        signs = _sign_sums(mover, dp, self.signs, mover.select(self.spread))
        return _Sums(changes, arc_gaps, signs)


def _rows_of(change: ColumnChange) -> int | slice:
    """Return where a column that is not shared stands in an array (J, n)."""
    return slice(None) if change.by_row else change.owners[0]


def _column_values(dataset: Dataset, together: Pass, in_one_row: bool) -> tuple[Floats, Floats]:
    """Return the columns' values (J, n) and spreads (J, 1), with each in its owners' rows.

    With `in_one_row`, there is only one column, and the shapes are (1, n) and (1, 1).
    """
    cases = dataset.cases
    if in_one_row:
        [change] = together.changes
        column = cases.columns[change.names[0]]
        column = cases.by_case(column) if together.row is None else column[together.row]
        return finite_or_zero(column.numbers)[None], np.array([[change.spread]])
    values = np.zeros(dataset.data.available.shape)
    spreads = np.ones((len(values), 1))
    for change in together.changes:
        column = cases.columns[change.names[0]]
        values[_rows_of(change)] = (column if change.by_row else cases.by_case(column)).numbers
        spreads[_rows_of(change)] = change.spread
    return finite_or_zero(values), spreads


def _response_through_weights(base: Baseline, difference: FiniteDifference) -> Floats | None:
    """Return the part of dP that comes from the weights of the classes or draws, if they change."""
    mixture = base.batch.model.mixture
    rows = list(mixture.characteristics if mixture else ())
    if np.array_equal(difference.before.z[rows], difference.after.z[rows]):
        return None
    before, after = (base.batch.set_weights(data) for data in (difference.before, difference.after))
    return (base.choices.p * ((after - before) / difference.step)).sum(axis=1)


def _weighted_sums(base: Baseline, dp: Floats, x: Floats | None) -> Floats:
    """Return the sums (Q, 4, G) of x dP, |x| dP, dP and P dP. With no x, the first two are 0."""
    weight = base.data.weight
    sums = np.zeros((len(dp), 4, len(base.names)))
    if x is not None:
        sums[:, 0] = base.sums(dp, weight * x)
        sums[:, 1] = base.sums(dp, weight * np.abs(x)) if x.min() < 0 else sums[:, 0]
    sums[:, 2] = base.sums(dp, weight)
    sums[:, 3] = base.sums(dp, base.weighted_p)
    return sums


def _arc_gaps(mover: Mover, x: Floats, dv: Floats, dp: Floats) -> Floats | float:
    """Return what the sums gain if dP is taken over a 1% rise, along a straight line in V.

    Only the cases count in which that rise is a large change in V, for some set of coefficients.
    `dp` is the derivative, which is already times x unless the mover `has_one_value`.
    """
    rise = _RISE * x
    if max(dv.max(), -dv.min()) * np.abs(rise).max() < _LARGE_CHANGE:
        return 0.0
    is_large = mover.total(np.abs(dv).max(axis=(0, 1)) * np.abs(rise) >= _LARGE_CHANGE) > 0
    cases = np.flatnonzero(is_large.any(axis=0))
    if not len(cases):
        return 0.0
    mover = mover.for_cases(cases)
    base = mover.base
    x, dv, dp, is_large = (array.take(cases, axis=-1) for array in (x, dv, dp, is_large))
    x_dp = dp * x if mover.has_one_value else dp
    raised_v = mover.select(base.v) + dv * (_RISE * x)
    x_gap = (mover.probabilities(raised_v, base.data) - base.p) / _RISE - x_dp
    # A group's rows have different values, so the gap is for each unit of their mean.
    mean_x = mover.total(x) / np.maximum(mover.total(x != 0), 1)
    gap = x_gap * (is_large / np.where(mean_x, mean_x, np.inf))
    return _weighted_sums(base, gap, mean_x)


def _expected_signs(
    base: Baseline, dataset: Dataset, together: Pass, before: ChoiceData, after: ChoiceData
) -> Floats | None:
    """Return the direction (J, n) in which `signs` would have each changed row's probability go.

    It is 0 where `signs` has no say, and None if there is nothing to judge.
    """
    if len(base.batch) > 1 or together.is_shared:
        return None
    votes = np.zeros(before.available.shape)
    for a, feature in enumerate(before.attributes):
        if sign := dataset.spec.sign(feature.name):
            votes += sign * np.sign(after.x[a] - before.x[a])
    for change in together.changes:
        if change.sign:
            owners = list(change.owners)
            votes[owners] = change.sign * before.available[owners]
    return np.sign(votes) if votes.any() else None


def _sign_sums(
    mover: Mover, dp: Floats, signs: Floats | None, spread: Floats | float
) -> Floats | float:
    """Return the sums (3, G) for `Responses.signs`. Rivals should go the opposite way."""
    if signs is None:
        return 0.0
    base = mover.base
    weight = base.data.weight
    own_sign = mover.own_sign(signs)
    agreement = base.group_totals(dp[0]) * mover.sides
    agreement *= own_sign * spread
    is_wrong = np.less(agreement, -_NO_SIGN, out=agreement)  # as floats, for a quick sum
    judged = base.sums(base.available, weight * np.abs(own_sign))
    expected = base.sums(mover.sides, weight * own_sign)
    return np.array([judged, base.sums(is_wrong, weight), expected])
