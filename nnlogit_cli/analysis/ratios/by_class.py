"""Ratios in a latent class model: what the error in the class shares adds to their median and mean
over people."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.latent_classes import share_slopes
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult, fieller
from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.inference.delta_method import standard_errors


@dataclass(frozen=True)
class OverClasses:
    slopes: MarginalUtilities
    values: Floats  # (C, J, n or 1)
    weights: Floats  # likewise

    def _share_slopes(self) -> Floats:
        by_case = self.weights.shape[-1] > 1
        data = (self.slopes if by_case else self.slopes.few_cases).cases.data
        weight = self.weights.sum(axis=(0, 1)) if by_case else data.weight
        return share_slopes(self.slopes.fit, data, weight)

    def widened(
        self, median: RatioResult, with_errors: Callable[[float], RatioResult | None]
    ) -> RatioResult:
        """The shares' error leaves in doubt which percentile is the true median (Woodruff, 1952).
        The interval holds those of the least and the greatest that may be.

        `with_errors` gives the percentile at a level, with its own interval.
        """
        fit, masses = self.slopes.fit, self.weights.sum(axis=(1, 2))
        assert fit.covariance is not None
        sides = np.array([self.values < median.estimate, self.values <= median.estimate])
        below = (sides * self.weights).sum(axis=(2, 3)) / np.maximum(masses, 1e-300)
        critical = critical_values.critical_value(fit.respondents)
        reach = critical * standard_errors(below @ self._share_slopes(), fit.covariance)
        least, most = map(with_errors, np.clip(0.5 + reach * [-1, 1], 0.001, 0.999).tolist())
        if not (least and most) or UNBOUNDED in (least.interval, median.interval, most.interval):
            return replace(median, se=None, low=None, high=None, interval=UNBOUNDED)
        ends = [
            ratio.estimate if end is None else end
            for ratio in (least, median, most)
            for end in (ratio.low, ratio.high)
        ]
        se = float(np.hypot(median.se or 0, (most.estimate - least.estimate) / (2 * critical)))
        method = "Fieller with the shares' error"
        return (
            replace(median, se=se, low=min(ends), high=max(ends), interval=method) if se else median
        )

    def with_mean(self, found: RatioResult, jacobian: Callable[[Floats], Floats]) -> RatioResult:
        """Where each class has one value, and a bottom that cannot be 0.

        `jacobian` gives the gradients of a value and of the log of its bottom, under some weights.
        """
        fit, count = self.slopes.fit, len(self.values)
        assert fit.covariance is not None
        shares = self.weights.sum(axis=(1, 2)) / self.weights.sum()
        values = self.values.reshape(count, -1)[:, self.weights.sum(axis=0).argmax()]
        if not (np.isfinite(values).all() and shares.all()):
            return found
        slope, critical = (
            values @ self._share_slopes(),
            critical_values.critical_value(fit.respondents),
        )
        for value, share, own in zip(values, shares, np.eye(count)[..., None, None], strict=True):
            parts = jacobian(self.weights * own)
            if not fieller(value, parts @ fit.covariance @ parts.T, critical):
                return found
            slope += share * parts[0]
        se = float(standard_errors(slope, fit.covariance))
        return replace(found, mean=float(shares @ values), mean_se=se or None)
