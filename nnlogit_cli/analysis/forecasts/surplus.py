"""The change in consumer surplus under a scenario.

Where a unit of money is worth the same on every alternative and at every price, it is the change in
the logsum over that marginal utility (Small & Rosen, 1981). Otherwise it is the Marshallian
measure, the integral of demand along a path from before to after:

1. New alternatives come in, as their prices fall from infinity.
2. Prices move in a straight line. Any other change in an alternative's utility keeps pace with that
   of its price, and is valued at that alternative's marginal utility of money.
3. Withdrawn alternatives go, as their prices rise without end.

Arrays are (Q, S, J, n), with the added alternatives last. Sums are (Q, K), for K sets of weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.forecasts.integration import integral
from nnlogit_cli.analysis.forecasts.money import Money, Offer
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ratios.segments import is_close
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.models.protocols import Choices, Kernel

# Demand is integrated up to a rise of e to this power, about 1e9, times the price of a unit of
# utility. Beyond that it is taken to fall as a power of the price, as it does under a log.
_LOG_OF_LAST_RISE = 21.0
_NO_DEMAND = 1e4  # a fall in utility that leaves an alternative none, and stands for any greater
_ROUNDING = 1e-12  # in a change of utility


@dataclass(frozen=True)
class State:
    """Some cases before or after a scenario."""

    v: Floats
    available: Bools
    kernel: Kernel
    choices: Choices

    @property
    def logsum(self) -> Floats:
        assert self.choices.logsum is not None
        return self.choices.logsum


@dataclass(frozen=True)
class _Side:
    """The alternatives on one side of a scenario. Each added one has an offer of its own, in which
    it stands in the row that it copies."""

    offers: list[Offer]
    copied: list[int]
    state: State

    def joined(self, of_offer: Callable[[Offer], Floats]) -> Floats:
        """Something of every alternative. Before the scenario, a copy has its original's."""
        parts = [of_offer(offer) for offer in self.offers]
        copies = parts[1:] or parts * len(self.copied)
        rows = [part[:, :, [j]] for part, j in zip(copies, self.copied, strict=True)]
        return np.concatenate([parts[0], *rows], axis=2)


@dataclass(frozen=True)
class Surplus:
    """For one block of cases."""

    money: Money
    points: ParameterBatch
    dataset: Dataset
    world: ScenarioData
    before: State
    after: State
    weights: Floats  # (K, n)

    def sums(self) -> Floats:
        """Infinite where the area under demand is, and NaN where a higher price would be better."""
        old, new = self._old_worths, self._new_worths
        worth = old[:, :, :1]
        if self.money.is_linear and is_close(old, worth).all() and is_close(new, worth).all():
            return self._summed((self.after.logsum - self.before.logsum) / worth)
        with np.errstate(invalid="ignore"):
            gained = self._area(self._after, self._start, self._has & ~self._had, new)
            lost = self._area(self._before, self._end, self._had & ~self._has, old)
            return gained + self._of_changes() - lost

    def _summed(self, values: Floats) -> Floats:
        """From (Q, S, 1, n), over tastes and cases."""
        return self.points.average(values, self.world.data)[:, 0] @ self.weights.T

    @cached_property
    def _copied(self) -> list[int]:
        return [j for _, j, _ in self.world.added]

    @cached_property
    def _before(self) -> _Side:
        return _Side([Offer(self.money, self.points, self.dataset)], self._copied, self.before)

    @cached_property
    def _after(self) -> _Side:
        data = [self.world.data, *(own for _, _, own in self.world.added)]
        offers = [
            Offer(self.money, self.points, replace(self.dataset, cases=cases, data=own))
            for cases, own in zip(self.world.columns, data, strict=True)
        ]
        return _Side(offers, self._copied, self.after)

    def _padded(self, values: Floats) -> Floats:
        """With zeros for the added alternatives."""
        return np.pad(values, [(0, 0)] * (values.ndim - 2) + [(0, len(self._copied)), (0, 0)])

    @cached_property
    def _had(self) -> Bools:
        return self._padded(self.before.available)

    @property
    def _has(self) -> Bools:
        return self.after.available

    @cached_property
    def _start(self) -> Floats:
        """V before, with the new alternatives beside."""
        return np.where(self._had, self._padded(self.before.v), self.after.v)

    @cached_property
    def _end(self) -> Floats:
        """V after, with the withdrawn alternatives still there."""
        return np.where(self._has, self.after.v, self._start)

    def _choices(self, v: Floats) -> Choices:
        return self.points.choices(v, self._had | self._has, self.after.kernel)

    @cached_property
    def _scale(self) -> Floats:
        """(Q, 1, J, 1): the logsum's units in one unit of each V."""
        model, ones = self.points.model, np.ones(len(self.before.available))
        thetas = self.points.thetas[:, model.kernel_part]
        own = np.array([model.kernel.branch_lambdas(theta) * ones for theta in thetas])
        return np.hstack([own, own[:, self._copied]])[:, None, :, None]

    @cached_property
    def _old_worths(self) -> Floats:
        return self._worths(self._before)

    @cached_property
    def _new_worths(self) -> Floats:
        return self._worths(self._after)

    def _worths(self, side: _Side) -> Floats:
        """The marginal utility of money on each alternative, in the logsum's units; NaN if below 0.

        An alternative with no price takes the mean of those that have one, by probability. A case
        with no price at all takes the mean of the other cases.
        """
        worths = side.joined(lambda offer: offer.marginal_utilities) * self._scale
        if (worths > 0).all():
            return worths
        rivals = worths.max(axis=2, keepdims=True)
        if not ((worths == 0) | (worths == rivals)).all():
            p = side.state.choices.p
            weights = (p + 1e-200) * (worths[:, :, : p.shape[2]] != 0)
            total = (weights * worths[:, :, : p.shape[2]]).sum(axis=2, keepdims=True)
            rivals = total / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)
        usual = self.money.mean_marginal_utility[:, None, None]
        worths = np.where(worths, worths, np.where(rivals, rivals, usual))
        return np.where(worths > 0, worths, np.nan)

    def _of_changes(self) -> Floats:
        """From the alternatives that are on offer both before and after."""
        before, after = self._before.offers[0], self._after.offers[0]
        stays = (self._had & self._has)[: len(self.before.available)]
        start = before.position
        end = np.where(stays, after.position, start)
        rise = self._padded(stays * (after.prices - before.prices))
        gain, old, new = self._end - self._start, self._old_worths, self._new_worths
        if not (rise.any() or gain.any()):
            return np.zeros((len(self.points), len(self.weights)))
        is_bent = rise.any() and not self.money.is_linear
        unfelt_rise = np.zeros(1)
        if is_bent:
            # Over a whole change in a price, money is worth the slope of the chord.
            price_effect = self._padded(before.utility_change(end))
            back = np.where(stays, start, after.position)
            reverse_effect = self._padded(after.utility_change(back))
            is_felt = (rise != 0) & (np.abs(price_effect) > _ROUNDING)
            old = _chord(-price_effect * self._scale, rise, is_felt, old)
            new = _chord(reverse_effect * self._scale, rise, is_felt, new)
            if ((rise != 0) & ~is_felt).any():
                unfelt_rise = rise * ~is_felt * self._padded(before.has_price)

        def rate(t: float) -> Floats:
            progress = np.full(1, t)
            if is_bent and 0 < t < 1:
                so_far = self._padded(before.utility_change((1 - t) * start + t * end))
                progress = np.where(is_felt, so_far / np.where(is_felt, price_effect, 1), t)
            in_money = gain * self._scale / ((1 - t) * old + t * new) - unfelt_rise
            p = self._choices(self._start + progress * gain).p
            return self._summed((p * in_money).sum(axis=2, keepdims=True))

        return integral(rate)

    def _area(self, side: _Side, v: Floats, rows: Bools, worths: Floats) -> Floats:
        """Under the demand for these rows (J, n), as their prices rise together without end."""
        if not rows.any():
            return np.zeros((len(self.points), len(self.weights)))
        worth = np.where(rows, worths, 0).max(axis=2, keepdims=True)
        if self.money.is_linear and (is_close(worths, worth) | ~rows).all():
            with_them, without = (self._choices(v - fall * rows).logsum for fall in (0, _NO_DEMAND))
            assert with_them is not None and without is not None
            return self._summed((with_them - without) / np.where(worth, worth, 1))
        has_price = side.joined(lambda offer: offer.has_price)
        unit = 1 / float(np.median(self.money.mean_marginal_utility))

        def density(log_rise: float) -> Floats:
            """(Q, S, 1, n): demand times the growth of the rise, which is unit (e^log_rise - 1)."""
            rise = unit * np.expm1(log_rise)
            change = -worths / self._scale * rise
            if not self.money.is_linear:
                own = side.joined(lambda offer: offer.utility_change(offer.raised(rise)))
                change = np.where(has_price, np.nan_to_num(own, nan=-np.inf), change)
            p = self._choices(v + np.where(rows, change.clip(-_NO_DEMAND, _NO_DEMAND), 0)).p
            return (p * rows).sum(axis=2, keepdims=True) * (rise + unit)

        last = density(_LOG_OF_LAST_RISE)
        is_left = last > 1e-9 * unit
        decay = np.log(density(_LOG_OF_LAST_RISE - 1) + 1e-300) - np.log(last + 1e-300)
        is_endless = is_left & (decay < 1e-6)
        beyond = self._summed(np.where(is_left & ~is_endless, last / np.maximum(decay, 1e-6), 0))
        if (infinite := self._summed(is_endless * 1.0) > 0).all():
            return np.full(infinite.shape, np.inf)
        area = integral(lambda log_rise: self._summed(density(log_rise)), _LOG_OF_LAST_RISE)
        return np.where(infinite, np.inf, area + beyond)


def _chord(gain: Floats, rise: Floats, where: Bools, tangent: Floats) -> Floats:
    """Gain over rise in these places, and elsewhere the tangent. It is NaN where either is not
    above 0."""
    chord = np.where(where & ~np.isnan(tangent), gain / np.where(rise, rise, 1), tangent)
    return np.where(chord > 0, chord, np.nan)
