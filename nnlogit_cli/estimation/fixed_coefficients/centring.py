"""Centres the variables that lie far from 0 for a fit, and gives the estimates for them as stated.

A variable such as a year is nearly collinear with the constants, so the Hessian loses digits.
Subtracting a number from it moves only the constants or the cuts, and the model stays the same.
This serves every utility that has `column_ranges`, since it works on the design matrix's columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.base import CentredData
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.protocols.utility import ColumnRanges
from nnlogit_cli.spec.selection import ModelRequest

_FAR = 3  # times its range. A variable that lies nearer to 0 costs the Hessian about two digits
_ROUNDING = 1e-12  # a range below this share of a variable's size is noise, and is not magnified
_SAMPLE_CASES = 500  # show where a variable lies. Any centre near it will do
_CASES_A_PARAMETER = 10  # more are read where there are many constants, to see most alternatives
_SAMPLE_CELLS = 100_000  # cases times alternatives: fewer are read of a large table of alternatives


@dataclass(frozen=True)
class Centring:
    """A change of parameters, by which a model is fitted on centred columns.

    Where there is nothing to centre, it changes nothing.
    """

    data: ChoiceData  # to fit on
    moves: Floats | None = None  # (P, P): the stated theta is the centred one plus `moves` times it

    @classmethod
    def of(cls, model: Model, data: ChoiceData) -> "Centring":
        """Centre each column that lies far from 0, as far as the constants can make up for it."""
        if isinstance(data, CentredData):
            return cls(data)
        ranges = model.utility.column_ranges(_sample(model, data))
        if ranges is None or not _has_far_column(ranges):
            return cls(data)
        is_common = np.ones(model.size, dtype=bool)  # the same for all people
        if model.mixture:
            is_common[model.mixture.positions] = False
        table = model.parameters
        can_move = is_common & table.free & np.isinf(table.lower) & np.isinf(table.upper)
        ranges = replace(ranges, is_present=ranges.is_present & is_common[ranges.positions, None])
        if model.kernel.is_ordered:
            centres, moves = _absorbed_by_cuts(model, ranges, can_move)
        else:
            centres, moves = _absorbed_by_constants(model, ranges, can_move)
        if not centres.any():
            return cls(data)
        return cls(CentredData.of(data, ranges.utility, centres), moves)

    def to_centred(self, theta: Floats) -> Floats:
        """Return the parameters that give the same model on the centred columns."""
        return theta if self.moves is None else theta - self.moves @ theta

    def to_stated(self, theta: Floats) -> Floats:
        """Return the parameters for the variables as stated. It is the inverse of `to_centred`."""
        return theta if self.moves is None else theta + self.moves @ theta

    def restored(self, fit: Fit) -> Fit:
        """Turn a fit on the centred columns into the fit for the variables as stated."""
        if self.moves is None:
            return fit
        return transformed(fit, np.eye(len(self.moves)) + self.moves)


def fit_centred(
    data: ChoiceData, request: ModelRequest, estimate: Callable[[ChoiceData, ModelRequest], Fit]
) -> Fit:
    """Call an estimator that builds the request's whole model itself, on centred columns."""
    model = Model.build(request, data)
    centring = Centring.of(model, data)
    fit = estimate(centring.data, request)
    assert centring.moves is None or fit.model.utility == model.utility  # no other is centred
    return centring.restored(fit)


def transformed(fit: Fit, matrix: Floats) -> Fit:
    """Return the fit with the parameters `matrix @ theta`, and their covariances."""
    covariances = {kind: matrix @ each @ matrix.T for kind, each in fit.covariances.items()}
    return replace(fit, theta=matrix @ fit.theta, covariances=covariances)


def _sample(model: Model, data: ChoiceData) -> ChoiceData:
    cases = max(_SAMPLE_CASES, _CASES_A_PARAMETER * model.size)
    return thinned(data, min(cases, _SAMPLE_CELLS // len(data.alternatives) + 2))


def _absorbed_by_cuts(model: Model, ranges: ColumnRanges, can_move: Bools) -> tuple[Floats, Floats]:
    """Return the centres (K, G) and the moves of an ordered model, whose V is its last row's.

    The first cut makes up for the centres, and the other cuts move with it.
    """
    first_cut = model.kernel_part.start
    centres = _centres(ranges.low[:, -1:], ranges.high[:, -1:])
    centres[~(ranges.is_present[:, -1] & can_move[first_cut])] = 0
    moves = np.zeros((model.size, model.size))
    moves[first_cut, ranges.positions] = centres[:, 0]
    return np.broadcast_to(centres, ranges.low.shape), moves


def _absorbed_by_constants(
    model: Model, ranges: ColumnRanges, can_move: Bools
) -> tuple[Floats, Floats]:
    """Return the centres (K, G) and the moves, where the constants make up for the centres.

    Alternatives that share a constant form a set, and must share their centres. Set 0 is that of
    the alternatives with no constant that can move. It can be centred only if the kernel ignores a
    shift in all utilities, and then all the constants make up for it.
    """
    constants, set_of = _sets_of_alternatives(ranges, can_move)
    shape = (len(constants) + 1, len(ranges.positions))
    low, high = np.full(shape, np.inf), np.full(shape, -np.inf)
    is_in_whole_set = np.ones(shape, dtype=bool)
    np.minimum.at(low, set_of, ranges.low.T)
    np.maximum.at(high, set_of, ranges.high.T)
    np.logical_and.at(is_in_whole_set, set_of, ranges.is_present.T)
    centres = np.where(is_in_whole_set.T, _centres(low.T, high.T), 0)
    if not model.kernel.shift_invariant:
        centres[:, 0] = 0
    moves = np.zeros((model.size, model.size))
    moves[np.ix_(constants, ranges.positions)] = (centres[:, :1] - centres[:, 1:]).T
    return centres[:, set_of], moves


def _sets_of_alternatives(ranges: ColumnRanges, can_move: Bools) -> tuple[Ints, Ints]:
    """Choose constants that can move and have no alternative in common, the narrowest first.

    Return their positions, and for each alternative the number of its constant from 1, or else 0.
    """
    constants: list[int] = []
    set_of = np.zeros(ranges.low.shape[1], dtype=int)
    for position, alternatives in sorted(ranges.constants.items(), key=lambda item: len(item[1])):
        if can_move[position] and len(alternatives) and not set_of[alternatives].any():
            constants.append(position)
            set_of[alternatives] = len(constants)
    return np.array(constants, dtype=int), set_of


def _middles_and_limits(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the middle of each range (K, G), and the distance that is far for each column (K, 1).

    The middle is NaN where no value was seen, and where the column does not vary at all.
    """
    with np.errstate(invalid="ignore"):
        middles = (low + high) / 2
    widest = (high - low).max(axis=1, keepdims=True)
    return np.where(widest > _ROUNDING * np.abs(middles), middles, np.nan), _FAR * widest


def _has_far_column(ranges: ColumnRanges) -> bool:
    middles, limits = _middles_and_limits(ranges.low, ranges.high)
    return bool((np.abs(middles) > limits).any())


def _centres(low: Floats, high: Floats) -> Floats:
    """Return what to subtract from each column in each set of alternatives, (K, sets).

    A set gets a centre of its own only if it lies far from the column's typical one. So a variable
    that is the same for all of a case's alternatives stays so, and is refused for that reason.
    """
    middles, limits = _middles_and_limits(low, high)
    seen = np.count_nonzero(~np.isnan(middles), axis=1, keepdims=True)
    medians = np.take_along_axis(np.sort(middles, axis=1), seen // 2, axis=1)  # NaNs sort last
    typical = np.where(np.abs(medians) > limits, medians, 0)
    return np.where(np.abs(middles - typical) > limits, middles, typical)
