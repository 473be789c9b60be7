"""Probability-weighted elasticities and marginal effects of columns (Hensher & Ton's Eq. 8).

Arrays of figures are (M, 4, G): for M moves, the four figures below, and G names that have shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import ColumnChange
from nnlogit_cli.analysis.elasticities.moves import Entry, Moves
from nnlogit_cli.analysis.elasticities.responses import Responses, responses
from nnlogit_cli.analysis.estimability import is_arbitrary
from nnlogit_cli.analysis.form_intervals import has_delta_intervals, union, with_flexible_logit
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import critical_values, delta_method
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Hidden, Key, Omitted, record

EVERYONE = "all"
# The figures. The last is the elasticity in |x|, which has the sign of dP even where x is below 0.
_ELASTICITY, _MARGINAL_EFFECT, _SHARE_CHANGE, _UNSIGNED_ELASTICITY = range(4)

# An elasticity that is off by more than this share of what a real 1% rise does would mislead.
_FAR_SHARE = 0.25
# A gap between the two of less than this is never far, however small they both are.
_SLIGHT_GAP = 0.02
# An interval's width needs few digits, so it comes from the cases that this many values allow.
_INTERVAL_VALUES = 10_000_000
_FEWEST_INTERVAL_CASES = 400  # with fewer, the width would depend on the sample
_MOST_INTERVAL_CASES = 4000  # more would not change the digits that are shown
_INTERVAL_ROWS = 100  # of each alternative, where a case has only a few of them
# A Jacobian with more entries than this takes too long, so only the bootstrap then gives intervals.
_LARGEST_JACOBIAN = 500_000


@record
class Elasticity:
    """The response of one share to one change in a column."""

    model: str
    segment: Omitted[str] = None
    column: str
    changed: str  # whose value of the column changes
    share: str  # whose share responds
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
    size: Hidden[float] = 0  # of the share that responds
    expected_sign: Hidden[int] = 0  # of the elasticity, by the spec's `signs`


class _Intervals(NamedTuple):
    """The 95% intervals of the figures, and the name of their method. None: there are none."""

    low: Floats
    high: Floats
    method: str | None


def elasticities(
    fit: Fit,
    dataset: Dataset,
    changes: Sequence[ColumnChange],
    bootstrap_fits: Sequence[Fit],
    label: tuple[str, str | None],
    cross: bool = False,
    own_only: bool = False,
) -> list[Elasticity]:
    """Return the table of elasticities and marginal effects of these changes.

    Intervals come from the bootstrap fits if there are any, and otherwise by the delta method.
    `label` is the model's name and segment. `cross` asks for cross effects among many alternatives,
    and `own_only` lets them be left out.
    """
    flexible_reads_rivals = bool(fit.flexible and fit.flexible.model.utility.reads_rivals)
    moves = Moves.plan(fit, dataset.data, changes, cross, own_only and not flexible_reads_rivals)
    names = moves.names(dataset.data).names
    sums = responses(ParameterBatch(fit), dataset, moves)
    [derivatives] = _figures(sums.changes, sums, dataset, moves)
    [arcs] = _figures(sums.changes + sums.arc_gaps, sums, dataset, moves)
    is_arc = _is_far(derivatives[:, _ELASTICITY], arcs[:, _ELASTICITY], moves)
    figures = np.where(is_arc[:, None], arcs, derivatives)

    statistic = _Statistic(dataset, moves, is_arc)
    low, high, method = own = _own_intervals(statistic, fit, bootstrap_fits, figures)
    if fit.flexible:
        flexible_moves = moves
        if flexible_reads_rivals:  # the same moves, each with its own pass
            flexible_moves = Moves.plan(fit.flexible, dataset.data, changes, cross)
        of_flexible = replace(statistic, moves=flexible_moves)
        low, high, method = _allowing_for_form(own, of_flexible, fit.flexible)
    is_assumed = _is_arbitrary(statistic, fit, high - low)
    figures, low, high = (np.where(is_assumed[:, None], np.nan, a) for a in (figures, low, high))

    def table_row(entry: Entry) -> Elasticity:
        m, i, change, changed = entry
        elasticity, marginal_effect, share_change, unsigned = figures[m, :, i].tolist()
        judged, broken, expected_sign = sums.signs[m, :, i].tolist()
        is_judged = judged and not is_assumed[m, i]
        # The two weight the cases differently, so one may have the wrong sign and not the other.
        elasticity_is_wrong = broken > 0 and expected_sign * unsigned < 0
        effect_is_wrong = broken > 0 and expected_sign * marginal_effect < 0
        start, to = change.levels or (None, None)
        shows_derivative = is_arc[m, i] and not is_assumed[m, i]

        def bound(bounds: Floats, figure: int) -> float | None:
            if method is None:
                return None
            if figure == _ELASTICITY and change.levels:
                return np.nan
            return float(bounds[m, figure, i])

        return Elasticity(
            model=label[0],
            segment=label[1],
            column=change.names[0],
            changed=EVERYONE if changed is None else names[changed],
            share=names[i],
            size=sums.shares[0, i],
            expected_sign=int(np.sign(np.nan_to_num(expected_sign * unsigned * elasticity))),
            kind=_kind(entry),
            start=start,
            to=to,
            elasticity=None if change.levels else elasticity,
            marginal_effect=marginal_effect,
            share_change=share_change,
            wrong_sign=(elasticity_is_wrong or effect_is_wrong) if is_judged else None,
            elasticity_wrong_sign=elasticity_is_wrong if is_judged else None,
            marginal_effect_wrong_sign=effect_is_wrong if is_judged else None,
            wrong_sign_share=broken / judged if is_judged else None,
            derivative=derivatives[m, _ELASTICITY, i] if shows_derivative else None,
            elasticity_low=bound(low, _ELASTICITY),
            elasticity_high=bound(high, _ELASTICITY),
            marginal_effect_low=bound(low, _MARGINAL_EFFECT),
            marginal_effect_high=bound(high, _MARGINAL_EFFECT),
            interval=method,
        )

    return [table_row(entry) for entry in moves.entries(dataset.data)]


def _kind(entry: Entry) -> str:
    if entry.changed is None:
        return "shared"
    return "direct" if entry.changed == entry.share else "cross"


def _figures(changes: Floats, sums: Responses, dataset: Dataset, moves: Moves) -> Floats:
    """Turn sums like `Responses.changes` into the figures (Q, M, 4, G)."""
    x_dp, size_dp, dp, p_dp = np.moveaxis(changes, 2, 0)
    shares = np.maximum(sums.shares[:, None], 1e-300)
    share_change = dp / dataset.data.weight.sum()
    is_discrete = np.array([move.made_in.is_discrete for move in moves], dtype=bool)
    marginal_effect = np.where(is_discrete[:, None], share_change, p_dp / shares)
    return np.stack([x_dp / shares, marginal_effect, share_change, size_dp / shares], axis=2)


def _is_far(point: Floats, arc: Floats, moves: Moves) -> Bools:
    """Return where (M, G) the point elasticity says little of what a 1% rise would do.

    All the responses to one change are marked together, so that they are of one kind.
    """
    is_far = np.abs(point - arc) > np.maximum(_FAR_SHARE * np.abs(arc), _SLIGHT_GAP)
    is_direct_only = np.array([move.is_direct_only for move in moves], dtype=bool)
    return np.where(is_direct_only[:, None], is_far, is_far.any(axis=1, keepdims=True))


@dataclass(frozen=True)
class _Statistic:
    """The figures as a function of the parameters."""

    dataset: Dataset
    moves: Moves
    is_arc: Bools  # (M, G): those that come from a 1% rise, not from a derivative

    def at(self, fit: Fit, thetas: Floats | None = None) -> Floats:
        """Return the figures (Q, M, 4, G) at these thetas, or at the fit's estimates."""
        sums = responses(ParameterBatch(fit, thetas), self.dataset, self.moves)
        changes = sums.changes + np.where(self.is_arc[:, None], sums.arc_gaps, 0)
        return _figures(changes, sums, self.dataset, self.moves)

    def on_sample(self, fit: Fit) -> "_Statistic":
        """Return the statistic on a sample of cases that is large enough for an interval."""
        data = self.dataset.data
        row_count = len(data.alternatives)
        set_count = len(fit.model.coefficients(fit.theta))
        values_per_case = max(len(fit.theta) * set_count * len(self.moves) * row_count, 1)
        affordable = min(_INTERVAL_VALUES // values_per_case, _MOST_INTERVAL_CASES)
        for_each_name = _INTERVAL_ROWS * len(self.moves.names(data)) // row_count
        case_count = max(affordable, _FEWEST_INTERVAL_CASES, for_each_name)
        return replace(self, dataset=self.dataset.subsample(case_count))


def _allowing_for_form(own: _Intervals, statistic: _Statistic, flexible_fit: Fit) -> _Intervals:
    """Return the intervals that hold both a model's own and its flexible logit's."""
    flexible = _own_intervals(statistic, flexible_fit, [], statistic.at(flexible_fit)[0])
    if not flexible.method:
        return own
    low, high = union((own.low, own.high), (flexible.low, flexible.high))
    return _Intervals(low, high, with_flexible_logit(own.method))


def _own_intervals(
    statistic: _Statistic, fit: Fit, bootstrap_fits: Sequence[Fit], figures: Floats
) -> _Intervals:
    """Return 95% intervals for the error in the estimates. The cases are taken as given."""
    if bootstrap_fits:
        replicates = [statistic.at(refit)[0] for refit in bootstrap_fits]
        return _Intervals(*critical_values.percentile_interval(replicates, fit.clusters))
    jacobian_size = len(fit.theta) * figures[:, _ELASTICITY].size
    if fit.covariance is None or not has_delta_intervals(fit) or jacobian_size > _LARGEST_JACOBIAN:
        return _Intervals(figures, figures, None)
    sample = statistic.on_sample(fit)
    steps = delta_method.steps(fit.covariance, 1e-3)
    jacobian = delta_method.jacobian(lambda thetas: sample.at(fit, thetas), fit.theta, steps)
    errors = delta_method.standard_errors(jacobian, fit.covariance)
    margin = critical_values.critical_value(fit.clusters) * errors
    margin[(margin == 0) & (figures != 0)] = np.nan  # the sample has none of the cases that respond
    return _Intervals(figures - margin, figures + margin, "delta method")


def _is_arbitrary(statistic: _Statistic, fit: Fit, widths: Floats) -> Bools:
    """Return the effects (M, G) that depend materially on a coefficient that is not estimable.

    An effect's four figures stand or fall together. `widths` are those of their intervals.
    """
    depends = is_arbitrary(fit, lambda thetas: statistic.at(fit, thetas), np.nan_to_num(widths))
    return np.broadcast_to(depends, widths.shape).any(axis=1)
