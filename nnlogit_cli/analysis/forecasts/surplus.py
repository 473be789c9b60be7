"""The change in consumer surplus under a scenario.

Where a unit of money is worth the same on every alternative and at every price, it is the change in
the logsum over that marginal utility (Small & Rosen, 1981). Otherwise it is the Marshallian
measure, the integral of demand along a path from before to after:

1. New alternatives come in, as their prices fall from infinity.
2. Prices move in a straight line. Any other change in an alternative's utility keeps pace with that
   of its price, and is valued at that alternative's marginal utility of money.
3. Withdrawn alternatives go, as their prices rise without end.

Arrays are (Q, S, J, n) as in `ParameterBatch`, with the added alternatives last. Sums over people
and cases are (Q, K), for K sets of weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.forecasts.integration import integral
from nnlogit_cli.analysis.forecasts.money import Money, Offer
from nnlogit_cli.analysis.forecasts.new_nests import choices_with_additions
from nnlogit_cli.analysis.forecasts.states import State
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ratios.segments import is_close
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.models.protocols import Choices

# Demand is integrated up to a rise of e to this power, about 1e9, times the price of a unit of
# utility. Beyond that it is taken to fall as a power of the price, as it does under a log.
_LOG_OF_LAST_RISE = 21.0
_NO_DEMAND = 1e4  # a fall in utility that leaves an alternative none, and stands for any greater
_ROUNDING = 1e-12  # in a change of utility


@dataclass(frozen=True)
class _Side:
    """The alternatives before the scenario, or after it.

    The first offer holds the existing alternatives. After the scenario, each added alternative has
    an offer of its own, in which it stands in the row that it copies.
    """

    offers: list[Offer]
    copied_rows: list[int]
    state: State

    def joined(self, of_offer: Callable[[Offer], Floats]) -> Floats:
        """Return values for all the alternatives. Before it is added, one has its original's."""
        existing, *added = [of_offer(offer) for offer in self.offers]
        added = added or [existing] * len(self.copied_rows)
        rows = [values[:, :, [j]] for values, j in zip(added, self.copied_rows, strict=True)]
        return np.concatenate([existing, *rows], axis=2)


@dataclass(frozen=True)
class Surplus:
    """The change in surplus in one block of cases."""

    money: Money
    batch: ParameterBatch
    dataset: Dataset
    scenario: ScenarioData
    before: State
    after: State
    weights: Floats  # (K, n)

    def sums(self) -> Floats:
        """Return the weighted sums of the change in surplus.

        One is infinite if the area under demand is, and NaN if someone prefers a higher price.
        """
        old, new = self._old_marginals, self._new_marginals
        first = old[:, :, :1]
        if self.money.is_linear and is_close(old, first).all() and is_close(new, first).all():
            return self._summed((self.after.logsum - self.before.logsum) / first)
        is_added = self._offered_after & ~self._offered_before
        is_withdrawn = self._offered_before & ~self._offered_after
        with np.errstate(invalid="ignore"):
            gained = self._area_under_demand(self._after, self._start_v, is_added, new)
            lost = self._area_under_demand(self._before, self._end_v, is_withdrawn, old)
            return gained + self._from_changed_utilities() - lost

    def _summed(self, values: Floats) -> Floats:
        """Average values (Q, S, 1, n) over the population, and sum them over the cases."""
        return self.batch.average(values, self.scenario.data)[:, 0] @ self.weights.T

    def _zero_sums(self) -> Floats:
        return np.zeros((len(self.batch), len(self.weights)))

    @cached_property
    def _copied_rows(self) -> list[int]:
        return [new.row for new in self.scenario.added]

    @cached_property
    def _before(self) -> _Side:
        return _Side([Offer(self.money, self.batch, self.dataset)], self._copied_rows, self.before)

    @cached_property
    def _after(self) -> _Side:
        all_data = [self.scenario.data, *(new.data for new in self.scenario.added)]
        offers = [
            Offer(self.money, self.batch, replace(self.dataset, cases=cases, data=data))
            for cases, data in zip(self.scenario.columns, all_data, strict=True)
        ]
        return _Side(offers, self._copied_rows, self.after)

    def _padded(self, values: Floats) -> Floats:
        """Return the values with a row of zeros for each added alternative."""
        leading = [(0, 0)] * (values.ndim - 2)
        return np.pad(values, [*leading, (0, len(self._copied_rows)), (0, 0)])

    @cached_property
    def _offered_before(self) -> Bools:
        return self._padded(self.before.available)

    @property
    def _offered_after(self) -> Bools:
        return self.after.available

    @cached_property
    def _start_v(self) -> Floats:
        """V before the scenario, but with the new alternatives already there."""
        return np.where(self._offered_before, self._padded(self.before.v), self.after.v)

    @cached_property
    def _end_v(self) -> Floats:
        """V after the scenario, but with the withdrawn alternatives still there."""
        return np.where(self._offered_after, self.after.v, self._start_v)

    def _choices(self, v: Floats) -> Choices:
        offered = self._offered_before | self._offered_after
        return choices_with_additions(self.batch, self.scenario.added, v, offered)

    @cached_property
    def _scale(self) -> Floats:
        """The logsum's units in one unit of each V, as (Q, 1, J, 1)."""
        scales = self.batch.branch_lambdas(len(self.before.available))
        return np.concatenate([scales, scales[:, :, self._copied_rows]], axis=2)

    @cached_property
    def _old_marginals(self) -> Floats:
        return self._marginals(self._before)

    @cached_property
    def _new_marginals(self) -> Floats:
        return self._marginals(self._after)

    def _marginals(self, side: _Side) -> Floats:
        """Return the marginal utility of money on each alternative, in the logsum's units.

        An alternative with no price takes the mean of those that have one, by probability. A case
        with no price at all takes the mean of the other cases. A negative value becomes NaN.
        """
        marginals = side.joined(lambda offer: offer.marginal_utilities) * self._scale
        if (marginals > 0).all():
            return marginals
        of_rivals = marginals.max(axis=2, keepdims=True)
        if not ((marginals == 0) | (marginals == of_rivals)).all():
            p = side.state.choices.p
            present = marginals[:, :, : p.shape[2]]
            weights = (p + 1e-200) * (present != 0)
            total = (weights * present).sum(axis=2, keepdims=True)
            of_rivals = total / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
        of_other_cases = self.money.mean_marginal_utility[:, None, None]
        marginals = np.where(marginals, marginals, np.where(of_rivals, of_rivals, of_other_cases))
        return np.where(marginals > 0, marginals, np.nan)

    def _from_changed_utilities(self) -> Floats:
        """Return step 2: the line integral over the alternatives on offer both before and after."""
        before, after = self._before.offers[0], self._after.offers[0]
        stays = (self._offered_before & self._offered_after)[: len(self.before.available)]
        start = before.position
        end = np.where(stays, after.position, start)
        rise = self._padded(stays * (after.prices - before.prices))
        gain = self._end_v - self._start_v
        if not (rise.any() or gain.any()):
            return self._zero_sums()
        old, new = self._old_marginals, self._new_marginals
        is_nonlinear = rise.any() and not self.money.is_linear
        flat_rise = np.zeros(1)  # along a flat stretch of utility, a rise is paid but changes no V
        if is_nonlinear:
            # Over a whole change in a price, the marginal utility is the slope of the chord.
            price_effect = self._padded(before.utility_change(end))
            reverse = np.where(stays, start, after.position)
            reverse_effect = self._padded(after.utility_change(reverse))
            moves_v = (rise != 0) & (np.abs(price_effect) > _ROUNDING)
            old = _chord_slope(-price_effect * self._scale, rise, moves_v, old)
            new = _chord_slope(reverse_effect * self._scale, rise, moves_v, new)
            if ((rise != 0) & ~moves_v).any():
                flat_rise = rise * ~moves_v * self._padded(before.has_price)

        def integrand(t: float) -> Floats:
            """Return the rate of gain in surplus, when prices have gone a share t of the way."""
            progress = np.full(1, t)  # the share of the gain in each V that has come about
            if is_nonlinear and 0 < t < 1:
                so_far = self._padded(before.utility_change((1 - t) * start + t * end))
                progress = np.where(moves_v, so_far / np.where(moves_v, price_effect, 1), t)
            in_money = gain * self._scale / ((1 - t) * old + t * new) - flat_rise
            p = self._choices(self._start_v + progress * gain).p
            return self._summed((p * in_money).sum(axis=2, keepdims=True))

        return integral(integrand)

    def _area_under_demand(self, side: _Side, v: Floats, rows: Bools, marginals: Floats) -> Floats:
        """Return step 1 or 3: the integral of these rows' demand (J, n) as their prices rise."""
        if not rows.any():
            return self._zero_sums()
        largest = np.where(rows, marginals, 0).max(axis=2, keepdims=True)
        if self.money.is_linear and (is_close(marginals, largest) | ~rows).all():
            with_them = self._choices(v).logsum
            without_them = self._choices(v - _NO_DEMAND * rows).logsum
            assert with_them is not None and without_them is not None
            return self._summed((with_them - without_them) / np.where(largest, largest, 1))
        has_price = side.joined(lambda offer: offer.has_price)
        unit = 1 / float(np.median(self.money.mean_marginal_utility))  # the price of a unit of V

        def integrand(log_rise: float) -> Floats:
            """Return demand (Q, S, 1, n) times the derivative of the rise in `log_rise`."""
            rise = unit * np.expm1(log_rise)
            change = -marginals / self._scale * rise
            if not self.money.is_linear:
                exact = side.joined(lambda offer: offer.utility_change(offer.raised(rise)))
                change = np.where(has_price, np.nan_to_num(exact, nan=-np.inf), change)
            p = self._choices(v + np.where(rows, change.clip(-_NO_DEMAND, _NO_DEMAND), 0)).p
            return (p * rows).sum(axis=2, keepdims=True) * (rise + unit)

        # Past the last rise the integrand decays exponentially, or else the area is infinite.
        last = integrand(_LOG_OF_LAST_RISE)
        has_tail = last > 1e-9 * unit
        decay = np.log(integrand(_LOG_OF_LAST_RISE - 1) + 1e-300) - np.log(last + 1e-300)
        diverges = has_tail & (decay < 1e-6)
        tail = self._summed(np.where(has_tail & ~diverges, last / np.maximum(decay, 1e-6), 0))
        is_infinite = self._summed(diverges * 1.0) > 0
        if is_infinite.all():
            return np.full(is_infinite.shape, np.inf)
        area = integral(lambda log_rise: self._summed(integrand(log_rise)), _LOG_OF_LAST_RISE)
        return np.where(is_infinite, np.inf, area + tail)


def _chord_slope(gain: Floats, rise: Floats, where: Bools, tangent: Floats) -> Floats:
    """Return gain over rise in `where`, and elsewhere the tangent; NaN if either is negative."""
    chord = np.where(where & ~np.isnan(tangent), gain / np.where(rise, rise, 1), tangent)
    return np.where(chord > 0, chord, np.nan)
