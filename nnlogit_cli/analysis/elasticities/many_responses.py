"""`responses` for many alternatives, unlabelled rows or groups, with no figure for each pair.

A direct effect is the answer of a row to its own column or, with data.group, of a group to the
column on all its rows. Under the logit, one pass gives those of all.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import Change
from nnlogit_cli.analysis.elasticities.responses import (
    LARGE,
    NO_SIGN,
    RISE,
    Block,
    Responses,
    passes_of,
)
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats, blocks
from nnlogit_cli.data.changes import scenarios as changes
from nnlogit_cli.data.dataset import Dataset


@dataclass(frozen=True)
class Query:
    """Changes that are made together, and whose rows they are made on."""

    changes: list[Change]
    movers: Sequence[int | None]  # names in `data.reported`; None: each for its own answer

    @property
    def is_shared(self) -> bool:
        return self.changes[0].owners == (None,)

    def owned(self, count: int, *some: Change) -> Bools:
        """(J, 1): the rows that have the column."""
        return np.isin(range(count), [j or 0 for c in some or self.changes for j in c.owners])[
            :, None
        ]


def queries(dataset: Dataset, wanted: Sequence[Change], cross: bool) -> list[Query]:
    """A column that all rows share moves no share if there is only one."""
    names = dataset.data.reported
    passes = passes_of(wanted, True) if names.index is None else [[change] for change in wanted]
    found = [Query(own, [None]) for own in passes]
    if len(names) == 1:
        return [query for query in found if not query.is_shared]
    return [Query(q.changes, range(len(names))) if cross and not q.is_shared else q for q in found]


def many_responses(points: ParameterBatch, dataset: Dataset, asked: Sequence[Query]) -> Responses:
    """M counts the movers of all the queries, and the last axis is that of `data.reported`."""
    size, count = sum(len(query.movers) for query in asked), len(dataset.data.reported)
    slopes, arc_gaps = np.zeros((2, len(points), size, 4, count))
    shares, signs = np.zeros((len(points), count)), np.zeros((size, 3, count))
    is_single = len(points.coefficients) == 1  # longer runs then spread the work on each formula
    for cases in blocks(len(dataset), max(points.width // (12 if is_single else 2), 20)):
        block = _Block(points, dataset[cases])
        shares += block.names.sums(block.p, block.data.weight)
        for m, (own, gap, judged) in enumerate(a for query in asked for a in block.answers(query)):
            slopes[:, m] += own
            arc_gaps[:, m] += gap
            signs[m] += judged
    return Responses(shares, slopes, arc_gaps, signs)


Sums = tuple[Floats, Floats | float, Floats | float]  # for `slopes`, `arc_gaps` and `signs`


class _Block(Block):
    def __init__(self, points: ParameterBatch, dataset: Dataset) -> None:
        super().__init__(points, dataset)
        self.names, self.is_logit = self.data.reported, points.model.kernel.kind == "logit"
        self.total = self._within(self.p)

    def answers(self, query: Query) -> Iterator[Sums]:
        if query.is_shared:
            for move, slope in self.slopes([query.changes]):
                yield self.sums(move.values, slope), self.arc_gaps(move, slope), 0.0
            return
        shift, utilities = self.shifted(query.changes, None)
        owned = query.owned(len(self.data.alternatives)) & self.data.available
        asked = self._asked_of_rows(query, self.asked(shift))
        values, spread = self._values_of_rows(query)
        for mover in query.movers:
            rows = None if mover is None else self.names.rows(mover)
            gap: Floats | float = 0.0
            if query.changes[0].levels:
                low, high = (self._change((v - self.v) * owned, rows) for v in utilities)
                slope = high - low
                sums = self.sums(np.zeros(len(self.data)), slope)
            else:
                dv = utilities[0] * (owned / changes.rise(values, spread))
                slope, sums, gap = self._smooth(dv, values * owned, rows)
            yield (
                sums,
                gap,
                0.0 if asked is None else self._signs(slope * spread, asked * owned, rows),
            )

    def _values_of_rows(self, query: Query) -> tuple[Floats, Any]:
        """The column (J, n), and its spread."""
        shape, first = self.data.available.shape, query.changes[0]
        if first.levels:
            return np.zeros(shape), 1.0
        if first.by_row:
            return changes.finite(self.dataset.cases.columns[first.names[0]].numbers), first.spread
        values, spread = np.zeros(shape), np.ones((shape[0], 1))
        for change in query.changes:
            [j] = change.owners
            values[j], spread[j] = self.values(change, j), change.spread
        return values, spread

    def _asked_of_rows(self, query: Query, asked: Floats | None) -> Floats | None:
        for change in query.changes if len(self.points) == 1 else ():
            if change.sign:
                asked = np.zeros(self.data.available.shape) if asked is None else asked
                asked[query.owned(len(asked), change)[:, 0]] = change.sign
        return asked

    def _within(self, values: Floats) -> Floats:
        """In each row, the sum over the rows that move with it."""
        if self.data.groups is None:
            return values
        return self.names.by_case(values)[..., self.names.index, np.arange(len(self.data))]

    def _each(self, answer: Callable[[Bools], Floats]) -> Floats:
        """Each row's answer to the move of itself or its group, from one move after another."""
        if self.data.groups is None:
            count = len(self.data.alternatives)
            units = ((np.arange(count) == j)[:, None] for j in range(count))
        else:
            units = (self.names.rows(g) for g in range(len(self.names)))
        return sum((answer(rows) * rows for rows in units), np.zeros(1))

    def _slope(self, dv: Floats, rows: Bools | None) -> Floats:
        """(Q, J, n): the change in probability for a small change in these rows' utilities."""
        if rows is not None:
            return self.points.average(self.choices.response(dv * rows), self.data)
        if not self.is_logit:
            return self._each(lambda own: self._slope(dv, own))
        p = self.choices.p
        gain = p * dv
        gain -= p * self._within(gain)
        return self.points.average(gain, self.data)

    def _change(self, dv: Floats, rows: Bools | None) -> Floats:
        """The same for a change of any size."""
        if rows is not None:
            return self.probabilities(self.v + dv * rows, None) - self.p
        if not self.is_logit:
            return self._each(lambda own: self._change(dv, own))
        new = np.exp(np.minimum(self.choices.log_p + dv, 300))
        others = np.maximum(1 - self._within(self.choices.p), 0)
        p = new / np.maximum(others + self._within(new), 1e-300)
        return self.points.average(p, self.data) - self.p

    def _smooth(
        self, dv: Floats, values: Floats, rows: Bools | None
    ) -> tuple[Floats, Floats, Floats | float]:
        slope, size = self._slope(dv, rows), np.abs(values)
        if rows is None and self.data.groups is None:
            by_value, by_size = slope * values, slope * size
        else:
            by_value = self._slope(dv * values, rows)
            by_size = self._slope(dv * size, rows) if values.min() < 0 else by_value
        sums = self._summed(by_value, by_size, slope)
        if max(dv.max(), -dv.min()) * size.max() * RISE < LARGE:
            return slope, sums, 0.0
        is_large = np.abs(dv).max(axis=(0, 1)) * size * RISE >= LARGE
        moving = self._among(values != 0, rows)
        mean = self._among(values, rows) / np.maximum(moving, 1)
        gap = self._change(dv * values * RISE, rows) / RISE - by_value
        gap *= (self._among(is_large, rows) > 0) / np.where(mean, mean, np.inf)
        return slope, sums, self.sums(mean, gap)

    def _among(self, values: Floats, rows: Bools | None) -> Floats:
        """Summed over the rows whose move each row answers."""
        return self._within(values * 1.0) if rows is None else (values * rows).sum(axis=0)

    def sums(self, values: Floats, slope: Floats, cases: Any = slice(None)) -> Floats:
        return self._summed(slope * values, slope * np.abs(values), slope, cases)

    def _summed(
        self, by_value: Floats, by_size: Floats, slope: Floats, cases: Any = slice(None)
    ) -> Floats:
        names, weight = self.names.of_cases(lambda index: index[:, cases]), self.data.weight[cases]
        parts = by_value, by_size, slope, slope * self.total[..., cases]
        return np.stack([names.sums(part, weight) for part in parts], axis=1)

    def _signs(self, slope: Floats, asked: Floats, rows: Bools | None) -> Floats:
        """A rival should move the other way."""
        if rows is not None:
            asked = np.sign(self._among(asked, rows)) * np.where(rows, 1, -1) * self.data.available
        wrong = self._within(slope[0]) * asked < -NO_SIGN
        return self.names.sums(np.stack([np.abs(asked), wrong, asked]), self.data.weight)
