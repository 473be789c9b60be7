"""Probability-weighted elasticities and marginal effects of columns (Hensher & Ton's Eq. 8)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, NamedTuple

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import Change
from nnlogit_cli.analysis.elasticities.many_responses import Query, many_responses, queries
from nnlogit_cli.analysis.elasticities.responses import Responses, responses
from nnlogit_cli.analysis.estimability import depends_on_penalty
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.estimation.inference import critical_values as student
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Hidden, Key, Omitted, record

EVERYONE = "all"
FEW = 4  # with more alternatives, cross effects are shown on request
_ELASTICITY, _MARGINAL, _SHARE, _UNSIGNED = range(4)  # the last is the elasticity on |x|
_FAR = 0.25  # of the effect of a real 1% rise: a derivative that is further off gives way to it
_SLIGHT = 0.02  # a gap between the two that is never far
# An interval's width needs few digits, so it comes from the cases that this many values allow.
_INTERVAL_VALUES, _INTERVAL_CASES = 10_000_000, (400, 4000)
_INTERVAL_ROWS = 100  # of each alternative, where a case has only a few of them
_MOST_SLOPES = 500_000  # of figures in parameters; past this, only the bootstrap gives intervals


@record
class Elasticity:
    model: str
    segment: Omitted[str] = None
    column: str
    changed: str  # whose value of the column moves
    share: str  # who answers
    kind: str
    start: Annotated[str | None, Key("from")]  # of a discrete change
    to: str | None
    elasticity: float | None
    marginal_effect: float
    share_change: float
    wrong_sign: bool | None
    elasticity_wrong_sign: bool | None
    marginal_effect_wrong_sign: bool | None
    wrong_sign_share: float | None
    derivative: Omitted[float] = None  # the point elasticity, where the figures are of a 1% rise
    elasticity_low: Omitted[float] = None
    elasticity_high: Omitted[float] = None
    marginal_effect_low: Omitted[float] = None
    marginal_effect_high: Omitted[float] = None
    interval: Omitted[str] = None
    size: Hidden[float] = 0  # of the share that answers


class _Entry(NamedTuple):
    """Where the figures of one row of the result stand."""

    m: int
    i: int
    change: Change
    changed: int | None  # None: everyone


@dataclass(frozen=True)
class _Question:
    """Each alternative's answer to each one's column."""

    dataset: Dataset
    wanted: Sequence[Change]
    cross: bool

    @property
    def names(self) -> tuple[str, ...]:
        return self.dataset.data.alternatives

    @property
    def moves(self) -> list[Change]:
        """(M,)"""
        return [change for change in self.wanted for _ in change.owners]

    def responses(self, points: ParameterBatch) -> Responses:
        return responses(points, self.dataset, self.wanted)

    def entries(self) -> Iterator[_Entry]:
        offered = np.flatnonzero(self.dataset.data.available.any(axis=1)).tolist()
        every = self.cross or len(self.names) <= MANY
        for m, (change, j) in enumerate((c, j) for c in self.wanted for j in c.owners):
            yield from (_Entry(m, i, change, j) for i in offered if every or j in (None, i))

    def figures(self, found: Responses, is_arc: Bools | bool) -> Floats:
        """(Q, M, 4, J). `is_arc` (M, J) marks those that come from a 1% rise, not a derivative."""
        sums = found.slopes + found.arc_gaps * np.atleast_2d(is_arc)[:, None]
        by_value, by_size, _, by_probability = np.moveaxis(sums, 2, 0) / np.maximum(
            found.shares[:, None], 1e-300
        )
        mean = sums[:, :, 2] / self.dataset.data.weight.sum()
        is_step = np.array([bool(change.levels) for change in self.moves], dtype=bool)[:, None]
        return np.stack([by_value, np.where(is_step, mean, by_probability), mean, by_size], axis=2)

    def is_far(self, found: Responses) -> Bools:
        """(M, J): where the derivative says little of what a 1% rise would do."""
        point, arc = (self.figures(found, flag)[0, :, _ELASTICITY] for flag in (False, True))
        return self._together(np.abs(point - arc) > np.maximum(_FAR * np.abs(arc), _SLIGHT))

    def _together(self, flags: Bools) -> Bools:
        """All the answers to one move are of one kind."""
        return np.broadcast_to(flags.any(axis=1, keepdims=True), flags.shape)

    def at(self, points: ParameterBatch, is_arc: Bools) -> Floats:
        return self.figures(self.responses(points), is_arc)

    def interval_cases(self, fit: Fit) -> int:
        each = len(fit.theta) * len(self.moves) * len(self.dataset.data.alternatives)
        each *= len(fit.model.coefficients(fit.theta))
        return int(np.clip(_INTERVAL_VALUES // max(each, 1), *_INTERVAL_CASES))


class _ManyQuestion(_Question):
    """For each name of `data.reported`, and for pairs of them only if asked or very few."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.dataset.data.reported.names

    @cached_property
    def _queries(self) -> list[Query]:
        return queries(self.dataset, self.wanted, self.cross or len(self.names) <= FEW)

    @cached_property
    def _movers(self) -> list[tuple[Query, int | None]]:
        return [(query, mover) for query in self._queries for mover in query.movers]

    @property
    def moves(self) -> list[Change]:
        return [query.changes[0] for query, _ in self._movers]

    def responses(self, points: ParameterBatch) -> Responses:
        return many_responses(points, self.dataset, self._queries)

    def _having(self, rows: Sequence[int | None]) -> list[int]:
        """The names that are on offer in these rows of the axis."""
        data, names = self.dataset.data, self.dataset.data.reported
        own = list(range(len(data.alternatives))) if None in rows else [j or 0 for j in rows]
        if names.index is None:
            return [j for j in own if data.available[j].any()]
        return np.flatnonzero(np.bincount(names.index[own][data.available[own]])).tolist()

    def entries(self) -> Iterator[_Entry]:
        offered, having = self._having([None]), cache(self._having)
        for m, (query, mover) in enumerate(self._movers):
            for change in query.changes:
                if mover is None and not query.is_shared:
                    yield from (_Entry(m, i, change, i) for i in having(change.owners))
                elif query.is_shared or mover in having(change.owners):
                    yield from (_Entry(m, i, change, mover) for i in offered)

    def _together(self, flags: Bools) -> Bools:
        is_own = [mover is None and not query.is_shared for query, mover in self._movers]
        return np.where(np.array(is_own, dtype=bool)[:, None], flags, super()._together(flags))

    def interval_cases(self, fit: Fit) -> int:
        """Enough to have many rows of each name."""
        enough = _INTERVAL_ROWS * len(self.names) // len(self.dataset.data.alternatives)
        return max(super().interval_cases(fit), enough)


def _question(fit: Fit, dataset: Dataset, wanted: Sequence[Change], cross: bool) -> _Question:
    data = dataset.data
    is_plain = data.reported.index is None and (cross or len(data.alternatives) <= MANY)
    kind = _Question if is_plain or fit.model.reads_rivals(fit.theta, data) else _ManyQuestion
    return kind(dataset, wanted, cross)


def elasticities(
    fit: Fit,
    dataset: Dataset,
    wanted: Sequence[Change],
    draws: Sequence[Fit],
    label: tuple[str, str | None],
    cross: bool = False,
) -> list[Elasticity]:
    """`draws` are bootstrap fits, if any. `label` is the model's name and segment. `cross` asks
    for the cross effects of many alternatives too."""
    question = _question(fit, dataset, wanted, cross)
    found, names = question.responses(ParameterBatch(fit)), question.names
    is_arc, derivatives = question.is_far(found), question.figures(found, False)[0, :, _ELASTICITY]
    [figures] = question.figures(found, is_arc)
    low, high, method = _bounds(question, fit, draws, figures, is_arc)
    is_assumed = _rests_on_penalty(question, fit, is_arc, high - low)
    figures, low, high = (
        np.where(is_assumed[:, None], np.nan, own) for own in (figures, low, high)
    )

    def row(m: int, i: int, change: Change, j: int | None) -> Elasticity:
        own, (judged, broken, asked) = figures[m, :, i].tolist(), found.signs[m, :, i].tolist()
        judged *= not is_assumed[m, i]
        # The two weight the cases differently, so one may have the wrong sign and not the other.
        wrong = [broken > 0 and asked * own[key] < 0 for key in (_UNSIGNED, _MARGINAL)]
        (start, to), is_smooth = change.levels or (None, None), not change.levels
        return Elasticity(
            model=label[0],
            segment=label[1],
            column=change.names[0],
            changed=EVERYONE if j is None else names[j],
            share=names[i],
            size=found.shares[0, i],
            kind="shared" if j is None else "direct" if i == j else "cross",
            start=start,
            to=to,
            elasticity=own[_ELASTICITY] if is_smooth else None,
            marginal_effect=own[_MARGINAL],
            share_change=own[_SHARE],
            wrong_sign=any(wrong) if judged else None,
            elasticity_wrong_sign=wrong[0] if judged else None,
            marginal_effect_wrong_sign=wrong[1] if judged else None,
            wrong_sign_share=broken / judged if judged else None,
            derivative=derivatives[m, i] if is_arc[m, i] and not is_assumed[m, i] else None,
            elasticity_low=_bound(low[m, _ELASTICITY, i], method, is_smooth),
            elasticity_high=_bound(high[m, _ELASTICITY, i], method, is_smooth),
            marginal_effect_low=_bound(low[m, _MARGINAL, i], method),
            marginal_effect_high=_bound(high[m, _MARGINAL, i], method),
            interval=method,
        )

    return [row(*entry) for entry in question.entries()]


def _rests_on_penalty(question: _Question, fit: Fit, is_arc: Bools, widths: Floats) -> Bools:
    """(M, J): the effects that depend materially on a coefficient that is not estimable. An
    effect's figures stand or fall together."""
    found = depends_on_penalty(
        fit, lambda thetas: question.at(ParameterBatch(fit, thetas), is_arc), np.nan_to_num(widths)
    )
    return np.broadcast_to(found, widths.shape).any(axis=1)


def _bound(value: float, method: str | None, applies: bool = True) -> float | None:
    return None if method is None else float(value) if applies else np.nan


def _bounds(
    question: _Question, fit: Fit, draws: Sequence[Fit], figures: Floats, is_arc: Bools
) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    if draws:
        again = [question.at(ParameterBatch(draw), is_arc)[0] for draw in draws]
        return student.percentile_interval(again, fit.respondents)
    count = len(fit.theta) * figures[:, 0].size
    if fit.covariance is None or not has_errors(fit) or count > _MOST_SLOPES:
        return figures, figures, None
    sample = replace(question, dataset=question.dataset.subsample(question.interval_cases(fit)))
    slopes = delta_method.jacobian(
        lambda thetas: sample.at(ParameterBatch(fit, thetas), is_arc),
        fit.theta,
        delta_method.steps(fit.covariance, 1e-3),
    )
    errors = delta_method.standard_errors(slopes, fit.covariance)
    reach = student.critical_value(fit.respondents) * errors
    reach[(reach == 0) & (figures != 0)] = np.nan  # the sample has none of the cases that answer
    return figures - reach, figures + reach, "delta method"
