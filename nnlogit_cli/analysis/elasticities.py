"""Probability-weighted elasticities and marginal effects of data columns (Hensher & Ton's Eq. 8).

A column is changed and the variables and utilities are worked out again, so a column that is used
twice counts twice. The kernel then turns the change in utility into a change in probability.

Except in an ANN, an alternative's own columns move only its own utility. So one forward pass
serves a column of every alternative.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.columns import Change
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data import changes
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.utilities import Ann
from nnlogit_cli.reading.column import Column

EVERYONE = "all"
_ROUNDING = 1e-14  # of a utility
_NO_SIGN = 1e-12  # a change in probability, over a column's spread, too small to have a sign


@dataclass(frozen=True)
class _Move:
    """What one change for one owner does to a block of cases."""

    change: Change
    owner: int | None
    reach: int | None  # the one alternative whose utility moves; None: any may
    # In utility, (S, 1 or J, n): the slope in the column, or the two ends of a discrete change.
    utilities: tuple[Floats, ...]
    values: Floats  # (n,): of the column; 0 for a discrete change
    asked: Floats | None  # (n,): which way `signs` would have the owner's probability go


def elasticities(fit: Fit, survey: Survey, wanted: Sequence[Change]) -> list[Record]:
    data, passes = survey.data, _passes(wanted, not isinstance(fit.model.utility, Ann))
    shares = np.zeros(len(data.alternatives))
    sums = {(c.names, c.levels, j): np.zeros((7, len(shares))) for c in wanted for j in c.owners}
    for cases in blocks(len(data), fit.model.width // 4):  # longer runs spread each pass's set-up
        block = _Block(fit, survey[cases])
        shares += block.p @ block.data.weight
        for move, slope in block.slopes(passes):
            sums[move.change.names, move.change.levels, move.owner] += block.sums(move, slope)
    offered = np.flatnonzero(data.available.any(axis=1)).tolist()
    return [
        record
        for c in wanted
        for j in c.owners
        for record in _records(c, j, data, sums[c.names, c.levels, j], shares, offered)
    ]


def _passes(wanted: Sequence[Change], separable: bool) -> list[list[Change]]:
    """Changes of one kind that can be made together, since no two move the same utility."""
    if not separable:
        return [[replace(change, owners=(j,))] for change in wanted for j in change.owners]
    passes: list[list[Change]] = []
    for change in wanted:
        if home := next((p for p in passes if all(_apart(change, other) for other in p)), None):
            home.append(change)
        else:
            passes.append([change])
    return passes


def _apart(first: Change, second: Change) -> bool:
    if first.by_row or second.by_row or bool(first.levels) != bool(second.levels):
        return False
    return first.owners != second.owners and None not in (*first.owners, *second.owners)


class _Block:
    """Some cases, with the model's choices as the data stand."""

    def __init__(self, fit: Fit, survey: Survey) -> None:
        self.fit, self.survey, self.data = fit, survey, survey.data
        self.lambdas, self.closed = fit.theta[fit.model.lambdas], closure(self.data.available)
        self.v = fit.model.utilities(fit.theta, self.data)
        self.choices = fit.model.kernel.forward(self.v, self.closed, self.lambdas)
        self.p = self.choices.p.mean(axis=0)
        self.mass, self.offered = self.p * self.data.weight, self.data.available.T.astype(float)
        self.signs = np.array([survey.spec.sign(feature.name) for feature in self.data.attributes])

    def slopes(self, passes: list[list[Change]]) -> Iterator[tuple[_Move, Floats]]:
        """Each move, with the (J, n) change in probability that it brings."""
        own: dict[int, list[_Move]] = {}
        for together in passes:
            for move in self._moves(together):
                if move.change.levels:
                    low, high = (self._probabilities(v, move.reach) for v in move.utilities)
                    yield move, high - low
                elif move.reach is None:
                    yield move, self._response(move.utilities[0]).mean(axis=0)
                else:
                    own.setdefault(move.reach, []).append(move)
        for j, moves in own.items():
            unit = self._response((np.arange(len(self.p)) == j)[:, None] / len(self.v))
            for move in moves:
                yield move, np.einsum("sjn,sn->jn", unit, move.utilities[0][:, 0])

    def _moves(self, together: list[Change]) -> Iterator[_Move]:
        fit, first = self.fit, together[0]
        separable = not isinstance(fit.model.utility, Ann)
        row = first.owners[0] if first.by_row and not separable else None
        if first.levels:
            before, after = (self._at_level(together, end, row) for end in (0, 1))
            utilities = [fit.model.utilities(fit.theta, data) for data in (before, after)]
        else:
            spreads = {name: change.spread for change in together for name in change.names}
            before, after = self.data, changes.nudged(self.survey, spreads, row)
            gain = fit.model.utilities(fit.theta, after) - self.v
            utilities = [gain * (np.abs(gain) > _ROUNDING * (1 + np.abs(self.v)))]
        asked = self._asked(before, after)
        for change in together:
            for j in change.owners:
                reach = j if separable else None
                parts = tuple(v if reach is None else v[:, [reach]] for v in utilities)
                values = np.zeros(1) if change.levels else self._values(change, j)
                if not change.levels:
                    parts = (parts[0] / changes.rise(values, change.spread),)
                sign = None if j is None or asked is None else asked[j]
                yield _Move(change, j, reach, parts, values, sign)

    def _at_level(self, together: list[Change], end: int, row: int | None) -> ChoiceData:
        new = {
            name: Column.of_text(change.levels[end], ())
            for change in together
            for name in change.names
            if change.levels
        }
        return changes.with_columns(self.survey, new, row)

    def _values(self, change: Change, j: int | None) -> Floats:
        cases, column = self.survey.cases, self.survey.cases.columns[change.names[0]]
        return changes.finite(
            (column[j] if change.by_row and j is not None else cases.by_case(column)).numbers
        )

    def _asked(self, before: ChoiceData, after: ChoiceData) -> Floats | None:
        signed = np.flatnonzero(self.signs)
        if not len(signed):
            return None
        return np.sign(sum(self.signs[a] * np.sign(after.x[a] - before.x[a]) for a in signed))

    def _probabilities(self, v: Floats, reach: int | None) -> Floats:
        if reach is not None:
            v, own = self.v.copy(), v
            v[:, [reach]] = own
        return self.fit.model.kernel.forward(v, self.closed, self.lambdas).p.mean(axis=0)

    def _response(self, dv: Floats) -> Floats:
        """(S, J, n): dP for this dV. P is the gradient of the logsum, so dP/dV is symmetric and
        the kernel's pullback gives it. An unscaled nest is a scaled one with utilities lambda V."""
        kernel = self.fit.model.kernel
        if kernel.shift_invariant:
            return self.choices.pullback(self.choices.p * dv)[0]
        scale = kernel.branch_lambdas(self.lambdas)[:, None]
        return self.choices.pullback(self.choices.p * dv * scale)[0] / scale

    def sums(self, move: _Move, slope: Floats) -> Floats:
        """(7, J): weighted sums of dP x, dP |x|, dP and P dP; of the cases with a sign to obey and
        of those that break it; and of the direction that the signs ask for."""
        weight, sums = self.data.weight, np.zeros((7, len(slope)))
        sums[:3] = np.stack([weight * move.values, weight * np.abs(move.values), weight]) @ slope.T
        sums[3] = np.vecdot(slope, self.mass)
        if move.asked is not None and move.asked.any():
            way = np.where(np.arange(len(slope)) == move.owner, 1, -1)
            weights = np.stack([weight * np.abs(move.asked), weight * move.asked])
            judged, asked = weights @ self.offered
            against = slope * (move.asked * move.change.spread)  # a rival should move the other way
            against[move.owner] *= -1
            wrong = np.greater(against, _NO_SIGN, out=against)
            sums[4:] = judged, wrong @ weight, asked * way
        return sums


def _records(
    change: Change, j: int | None, data: ChoiceData, sums: Floats, shares: Floats, rows: list[int]
) -> Iterator[Record]:
    by_value, by_size, _, by_probability = (sums[:4] / np.maximum(shares, 1e-300)).tolist()
    mean, _, judged, broken, asked = (sums[2:] / data.weight.sum()).tolist()
    effects = mean if change.levels else by_probability
    for i in rows:
        # The two weight the cases differently, so one may have the wrong sign and not the other.
        wrong = [broken[i] > 0 and asked[i] * figure < 0 for figure in (by_size[i], effects[i])]
        yield {
            "column": change.names[0],
            "changed": EVERYONE if j is None else data.alternatives[j],
            "share": data.alternatives[i],
            "kind": "shared" if j is None else "direct" if i == j else "cross",
            "from": change.levels and change.levels[0],
            "to": change.levels and change.levels[1],
            "elasticity": None if change.levels else by_value[i],
            "marginal_effect": effects[i],
            "share_change": mean[i],
            "wrong_sign": any(wrong) if judged[i] else None,
            "elasticity_wrong_sign": wrong[0] if judged[i] else None,
            "marginal_effect_wrong_sign": wrong[1] if judged[i] else None,
            "wrong_sign_share": broken[i] / judged[i] if judged[i] else None,
        }
