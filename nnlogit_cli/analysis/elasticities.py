"""Probability-weighted elasticities and marginal effects of columns (Hensher & Ton's Eq. 8)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nnlogit_cli.analysis import student
from nnlogit_cli.analysis.columns import Change
from nnlogit_cli.analysis.points import Points
from nnlogit_cli.analysis.responses import Responses, responses
from nnlogit_cli.analysis.slopes import has_errors, some_cases
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation import delta_method
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Key, Omitted, record

EVERYONE = "all"
_ELASTICITY, _MARGINAL, _SHARE, _UNSIGNED = range(4)  # the last is the elasticity on |x|
_FAR = 0.25  # of the effect of a real 1% rise: a derivative that is further off gives way to it
_SLIGHT = 0.02  # a gap between the two that is never far
# An interval's width needs few digits, so it comes from the cases that this many values allow.
_INTERVAL_VALUES, _INTERVAL_CASES = 10_000_000, (400, 4000)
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


@dataclass(frozen=True)
class _Question:
    survey: Survey
    wanted: Sequence[Change]

    @property
    def pairs(self) -> list[tuple[Change, int | None]]:
        return [(change, j) for change in self.wanted for j in change.owners]

    def figures(self, found: Responses, is_real: Bools | bool) -> Floats:
        """(Q, M, 4, J). `is_real` (M,) marks those that come from a real 1% rise."""
        sums = found.slopes + found.bends * np.reshape(is_real, (-1, 1, 1))
        by_value, by_size, _, by_probability = np.moveaxis(sums, 2, 0) / np.maximum(
            found.shares[:, None], 1e-300
        )
        mean = sums[:, :, 2] / self.survey.data.weight.sum()
        is_step = np.array([bool(change.levels) for change, _ in self.pairs])[:, None]
        return np.stack([by_value, np.where(is_step, mean, by_probability), mean, by_size], axis=2)

    def is_far(self, found: Responses) -> Bools:
        """(M,): where the derivative says little of what a 1% rise would do."""
        point, real = (self.figures(found, flag)[0, :, _ELASTICITY] for flag in (False, True))
        return (np.abs(point - real) > np.maximum(_FAR * np.abs(real), _SLIGHT)).any(axis=1)

    def at(self, points: Points, is_real: Bools) -> Floats:
        return self.figures(responses(points, self.survey, self.wanted), is_real)


def elasticities(
    fit: Fit,
    survey: Survey,
    wanted: Sequence[Change],
    draws: Sequence[Fit],
    label: tuple[str, str | None],
) -> list[Elasticity]:
    """`draws` are bootstrap fits, if any. `label` is the model's name and segment."""
    question, data = _Question(survey, wanted), survey.data
    found = responses(Points(fit), survey, wanted)
    is_real, derivatives = question.is_far(found), question.figures(found, False)[0, :, _ELASTICITY]
    [figures] = question.figures(found, is_real)
    low, high, method = _bounds(question, fit, draws, figures, is_real)

    def row(m: int, change: Change, j: int | None, i: int) -> Elasticity:
        own, (judged, broken, asked) = figures[m, :, i].tolist(), found.signs[m, :, i].tolist()
        # The two weight the cases differently, so one may have the wrong sign and not the other.
        wrong = [broken > 0 and asked * own[key] < 0 for key in (_UNSIGNED, _MARGINAL)]
        (start, to), is_smooth = change.levels or (None, None), not change.levels
        return Elasticity(
            model=label[0],
            segment=label[1],
            column=change.names[0],
            changed=EVERYONE if j is None else data.alternatives[j],
            share=data.alternatives[i],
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
            derivative=derivatives[m, i] if is_real[m] else None,
            elasticity_low=_bound(low[m, _ELASTICITY, i], method, is_smooth),
            elasticity_high=_bound(high[m, _ELASTICITY, i], method, is_smooth),
            marginal_effect_low=_bound(low[m, _MARGINAL, i], method),
            marginal_effect_high=_bound(high[m, _MARGINAL, i], method),
            interval=method,
        )

    offered = np.flatnonzero(data.available.any(axis=1)).tolist()
    return [row(m, *pair, i) for m, pair in enumerate(question.pairs) for i in offered]


def _bound(value: float, method: str | None, applies: bool = True) -> float | None:
    return None if method is None else float(value) if applies else np.nan


def _bounds(
    question: _Question, fit: Fit, draws: Sequence[Fit], figures: Floats, is_real: Bools
) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    if draws:
        again = [question.at(Points(draw), is_real)[0] for draw in draws]
        low, high = np.quantile(again, student.percentile_levels(fit.respondents), axis=0)
        return low, high, f"bootstrap, {len(draws)} draws"
    count = len(fit.theta) * figures[:, 0].size
    if fit.covariance is None or not has_errors(fit) or count > _MOST_SLOPES:
        return figures, figures, None
    each = count * len(fit.model.coefficients(fit.theta))
    cases = int(np.clip(_INTERVAL_VALUES // max(each, 1), *_INTERVAL_CASES))
    sample = _Question(some_cases(question.survey, cases), question.wanted)
    slopes = delta_method.jacobian(
        lambda thetas: sample.at(Points(fit, thetas), is_real),
        fit.theta,
        delta_method.steps(fit.covariance, 1e-3),
    )
    errors = delta_method.standard_errors(slopes, fit.covariance)
    reach = student.critical_value(fit.respondents) * errors
    reach[(reach == 0) & (figures != 0)] = np.nan  # the sample has none of the cases that answer
    return figures - reach, figures + reach, "delta method"
