"""Ratios of slopes of utility, such as the value of time, with their spread and intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.estimability import MATERIAL, depends_on_penalty
from nnlogit_cli.analysis.marginal_utility.effects import Effect, TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
    has_errors,
    is_network,
)
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ratios.numerators import priced_effects
from nnlogit_cli.analysis.ratios.over_people import over_people
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult, fieller
from nnlogit_cli.analysis.ratios.sampled_medians import median_error, widened
from nnlogit_cli.analysis.ratios.segments import find_segments, is_close, is_explained
from nnlogit_cli.arrays import Bools, Floats, quantiles, thinned
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import in_class
from nnlogit_cli.spec.checks.unlabelled import ANY_ROW, spoken

_LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
_WINDOW = 0.1  # a percentile moves with the values that lie within this share of the weight of it
_ATOM = 0.02  # a value with this share of the weight has a gradient of its own
_FEW_ASSUMED = 0.01  # with more of the weight on assumed values, no share of wrong signs is given
_GRADIENT_CASES = 2000


def ratios(slopes: MarginalUtilities, priced: bool = True) -> list[RatioResult]:
    """Those that the spec names, then with `wtp` the worth in money of every other coefficient,
    if they are to be `priced`. In a model with a mixture, each respondent counts once."""
    slopes = slopes.by_person if slopes.fit.model.mixture else slopes
    spec, found = slopes.dataset.spec, list[RatioResult]()
    for name, ratio in spec.ratios.items():
        top, bottom = slopes.effect(ratio.of), slopes.effect(ratio.per)
        if top.perturbation.shares_a_column(bottom.perturbation) and ratio.of != ratio.per:
            # The column would move both.
            top = replace(top, perturbation=top.perturbation.without_column(ratio.per))
            bottom = replace(bottom, perturbation=bottom.perturbation.without_column(ratio.of))
        if top.is_read and bottom.is_read:
            sign = spec.sign(ratio.of) * spec.sign(ratio.per)
            found += _Ratio(slopes, top, bottom, ratio.times, sign).rows(name)
    if spec.wtp and priced and (cost := slopes.money):
        for name, effect in priced_effects(slopes, cost):
            sign = spec.sign(name) * slopes.money_sign * abs(spec.sign(cost.perturbation.name))
            worth = _Ratio(slopes, effect, cost, slopes.money_sign, sign, lends=True)
            found += worth.rows("wtp", name)
    if slopes.fit.model.has_classes and (spec.ratios or spec.wtp):
        found += _ratios_by_class(slopes, list(found), priced)
    return found


def _ratios_by_class(
    slopes: MarginalUtilities, overall: list[RatioResult], priced: bool
) -> Iterator[RatioResult]:
    """But for those that all classes share."""
    from nnlogit_cli.analysis.latent_classes import each_class

    shared = {ratio.name for ratio in overall if "people" not in (ratio.over or "")}
    for c, (fit, dataset) in enumerate(each_class(slopes.fit, slopes.dataset)):
        for ratio in ratios(MarginalUtilities(fit, dataset), priced):
            if ratio.name not in shared:
                yield replace(ratio, name=in_class(ratio.name, c))


def with_bootstrap(
    found: Sequence[RatioResult], draws: Sequence[Fit], dataset: Dataset
) -> list[RatioResult]:
    """The same with percentile intervals from these fits, where a finite interval exists."""
    again = [{r.name: r.estimate for r in ratios(MarginalUtilities(fit, dataset))} for fit in draws]

    def bounded(ratio: RatioResult) -> RatioResult:
        values = [draw[ratio.name] for draw in again if ratio.name in draw]
        if not values or ratio.interval == UNBOUNDED:
            return ratio
        # With no interpolation, since a flat slope in cost makes a ratio infinite.
        low, high, name = critical_values.percentile_interval(
            values, draws[0].respondents, "inverted_cdf"
        )
        if ratio.sampling_error:
            low, high = widened(ratio.estimate, low, high, ratio.sampling_error)
        return replace(ratio, low=low, high=high, interval=name)

    return [bounded(ratio) for ratio in found]


def _with_sampling_error(ratio: RatioResult) -> RatioResult:
    if not (error := ratio.sampling_error) or ratio.se is None:
        return ratio
    if ratio.low is not None and ratio.high is not None:
        low, high = widened(ratio.estimate, ratio.low, ratio.high, error)
        ratio = replace(ratio, low=low, high=high)
    return replace(ratio, se=float(np.hypot(ratio.se or 0, error)))


def _bottom_cancels(jacobian: Floats, covariance: Floats) -> bool:
    """Whether the ratio depends on none of the parameters that its bottom depends on."""
    effects = np.abs(jacobian) * np.sqrt(np.abs(np.diag(covariance)))
    in_ratio, in_bottom = effects > 1e-4 * effects.max(axis=1, keepdims=True)
    return bool(in_bottom.any() and not (in_ratio & in_bottom).any())


@dataclass(frozen=True)
class _Ratio:
    """One ratio for every draw, alternative and case: (S, J, n), or (S, J, 1) if all are alike."""

    slopes: MarginalUtilities
    top: Effect
    bottom: TotalDerivative
    times: float
    sign: int  # of top times bottom, where the spec states both
    lends: bool = False  # an alternative that lacks the bottom always takes its rivals'

    @cached_property
    def _alternatives(self) -> Bools:
        offered = self.top.alternatives & self.slopes.dataset.data.available.any(axis=1)
        both = offered & self.bottom.alternatives
        return both if both.any() and not self.lends else offered

    @cached_property
    def _lenders(self) -> Floats | None:
        """(J, n or 1): whose bottom serves the alternatives that have none, by probability."""
        having = self.bottom.alternatives
        if having[self._alternatives].all():
            return None
        own = self.slopes[self.bottom][:, having]
        if own.shape[-1] == 1 and is_close(own, own[:, :1]).all():
            return having[:, None] / having.sum()
        weights = self.slopes.probabilities * having[:, None]
        return weights / np.maximum(weights.sum(axis=0), 1e-300)

    @cached_property
    def _denominators(self) -> Floats:
        return self._lent(self.slopes[self.bottom])

    def _lent(self, own: Floats) -> Floats:
        """These slopes of the bottom, with their rivals' for the alternatives that have none."""
        if self._lenders is None:
            return own
        lent = (own * self._lenders).sum(axis=1, keepdims=True)
        return np.where(self.bottom.alternatives[:, None], own, lent)

    @cached_property
    def _values(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.times * self.slopes[self.top] / self._denominators + 0.0

    @cached_property
    def _is_assumed(self) -> Bools:
        """Like `_values`: those that depend on a coefficient that is not estimable."""
        fit = self.slopes.fit

        def values(thetas: Floats) -> Floats:
            points, cases = ParameterBatch(fit, thetas), self.slopes.cases
            top, bottom = (
                evaluate_effect(fit, points.coefficients, side, cases)
                for side in (self.top, self.bottom)
            )
            with np.errstate(divide="ignore", invalid="ignore"):
                return points.by_theta(self.times * top / self._lent(bottom))

        return np.broadcast_to(depends_on_penalty(fit, values), self._values.shape)

    def _percentiles(self, weights: Floats, levels: list[float]) -> Floats:
        """NaN for one that the assumed values would move materially, if they were far lower or far
        higher than they are."""
        used = weights > 0
        values, mass, is_assumed = self._values[used], weights[used], self._is_assumed[used]
        if not is_assumed.any():
            return quantiles(values, mass, levels)
        low, found, high = (
            quantiles(np.where(is_assumed, other, values), mass, levels)
            for other in (-np.inf, values, np.inf)
        )
        with np.errstate(invalid="ignore"):
            return np.where(high - low <= MATERIAL * np.abs(found), found, np.nan)

    @cached_property
    def _counted(self) -> Bools:
        """(J, n or 1): where the ratio has a meaning. A column has none where it is not read."""
        counted = self._alternatives[:, None] & ~np.isnan(self._values).any(axis=0)
        flat = ~self._denominators.any(axis=0)
        if self._values.shape[-1] == 1:
            return counted & ~flat
        data = self.slopes.cases.data
        unpriced = self.bottom.perturbation.is_column | ~self.bottom.alternatives[:, None]
        return counted & data.available & (data.weight > 0) & ~(flat & unpriced)

    def rows(self, stem: str, *labels: str) -> Iterator[RatioResult]:
        """The summary, then one for each alternative or segment that has a value of its own."""
        counted, values = self._counted, self._values
        if not (self._denominators.any(axis=0) & counted).any():
            return
        if not (self.top.is_uniform or (self.slopes[self.top].any(axis=0) & counted).any()):
            return  # as where an ANN's inputs leave it out
        parts: dict[tuple[str, ...], Bools] = {(): counted}
        if is_explained(values, counted, np.zeros(counted.shape[1], dtype=int)):
            parts |= self._by_alternative(counted)
        else:
            for label, cases in find_segments(values, counted, self.slopes.cases).items():
                own = self._by_alternative(counted & cases) or {(): counted & cases}
                parts |= {(*key, label): part for key, part in own.items()}
        for key, part in parts.items():
            name = f"{stem}[{','.join((*labels, *key))}]" if labels or key else stem
            if found := self._summary(name, part):
                yield found

    def _by_alternative(self, counted: Bools) -> dict[tuple[str, ...], Bools]:
        if self._is_alike(counted):
            return {}
        names = self.slopes.dataset.data.alternatives
        own = dict.fromkeys(spoken(names[j]) for j in np.flatnonzero(counted.any(axis=1)))
        if list(own) == [ANY_ROW] or len(own) > MANY:
            return {}
        return {(name,): counted & np.array([[spoken(n) == name] for n in names]) for name in own}

    def _is_alike(self, counted: Bools) -> bool:
        values = self._values[:, counted]
        return bool(is_close(values, values[:, :1]).all())

    def _weights(self, counted: Bools, is_alike: bool) -> Floats:
        """(S, J, n or 1). Each case is shared among its counted alternatives by probability."""
        if is_alike and (sets := self.slopes.set_weights(self.slopes.dataset)).shape[-1] == 1:
            first = np.arange(counted.size) == counted.argmax()  # any one will do
            return sets * first.reshape(counted.shape)
        slopes = self.slopes if counted.shape[1] > 1 else self.slopes.few_cases
        data, sets = slopes.cases.data, slopes.set_weights(slopes.cases)
        shares = slopes.probabilities * counted
        shares *= data.weight / np.maximum(shares.sum(axis=0), 1e-300)
        if counted.shape[1] > 1:
            return sets * shares
        return (np.broadcast_to(sets[:, 0], (len(sets), len(data))) @ shares.T)[..., None]

    def _summary(self, name: str, counted: Bools) -> RatioResult | None:
        is_alike = self._is_alike(counted)
        weights = self._weights(counted, is_alike)
        if not (used := weights > 0).any():
            return None
        values, mass = self._values[used], weights[used]
        p05, p25, median, p75, p95 = self._percentiles(weights, _LEVELS).tolist()
        if np.isnan(median):
            return None
        knows_signs = np.average(self._is_assumed[used], weights=mass) <= _FEW_ASSUMED
        found = RatioResult(name=name, estimate=median)
        drawn = self._values[:, counted][:, :: counted.sum() // _GRADIENT_CASES + 1]
        over = ["cases"] * (is_network(self.slopes.fit) or not is_alike)
        over += ["people"] * (not is_close(drawn, drawn[:1]).all())
        if over:
            wrong = np.average(np.sign(values) * self.sign * self.times < 0, weights=mass)
            found = replace(found, p05=p05, p25=p25, median=median, p75=p75, p95=p95)
            found = replace(found, over=" and ".join(over))
            found = replace(
                found, wrong_sign_share=float(wrong) if self.sign and knows_signs else None
            )
        fit, taken = self.slopes.fit, weights.shape[-1] / self.slopes.case_count
        if weights.shape[-1] > 1 and taken < 1 and not is_alike:
            error = median_error(self._values, weights, median, taken)
            found = replace(found, sampling_error=error or None)
        if is_alike and "people" in over:
            found = self._over_people(found, counted)
        if not np.isfinite(median) or not has_errors(fit):
            return found
        found = self._with_errors(found, self._near(weights, 0.5, median))
        if fit.model.has_classes and "people" in over:
            found = self._over_classes(found, weights, is_alike)
        return _with_sampling_error(found)

    def _near(self, weights: Floats, level: float, percentile: float) -> Floats:
        """The weights of the values that the percentile at this level moves with."""
        near, used = is_close(self._values, percentile), weights > 0
        if weights[near].sum() < _ATOM * weights.sum():
            levels = np.clip([level - _WINDOW, level + _WINDOW], 0, 1).tolist()
            low, high = quantiles(self._values[used], weights[used], levels)
            near = (self._values >= low) & (self._values <= high) & np.isfinite(self._values)
        return weights * (near & ~self._is_assumed)

    def _over_classes(self, found: RatioResult, weights: Floats, is_alike: bool) -> RatioResult:
        from nnlogit_cli.analysis.ratios.by_class import OverClasses

        def percentile(level: float) -> RatioResult | None:
            [value] = self._percentiles(weights, [level]).tolist()
            if not np.isfinite(value):
                return None
            own = RatioResult(name=found.name, estimate=value)
            return self._with_errors(own, self._near(weights, level, value))

        classes = OverClasses(self.slopes, self._values, weights)
        found = classes.widened(found, percentile)
        has_mean = is_alike and not self._is_assumed[weights > 0].any()
        return classes.with_mean(found, self._jacobian) if has_mean else found

    def _over_people(self, found: RatioResult, counted: Bools) -> RatioResult:
        """It is the same in all these cases, so one of them can be worked out for many people."""
        j, n = np.unravel_index(counted.argmax(), counted.shape)
        fit, case = self.slopes.fit, self.slopes.cases[int(n) : int(n) + 1]
        lenders = np.eye(len(counted))[j]
        if self._lenders is not None and not self.bottom.alternatives[j]:
            lenders = self._lenders[:, min(n, self._lenders.shape[1] - 1)]

        def parts(sets: Floats) -> tuple[Floats, Floats]:
            top, bottom = (
                evaluate_effect(fit, sets, e, case)[..., 0] for e in (self.top, self.bottom)
            )
            return self.times * top[:, j], bottom @ lenders

        if not (exact := over_people(fit, parts)):
            return found
        p05, p25, median, p75, p95 = np.quantile(exact.values, _LEVELS).tolist()
        wrong = float(np.mean(exact.values * self.sign * self.times < 0)) if self.sign else None
        found = replace(found, estimate=median, p05=p05, p25=p25, median=median, p75=p75, p95=p95)
        return replace(found, wrong_sign_share=wrong, mean=exact.mean, mean_se=exact.mean_se)

    def _jacobian(self, near: Floats) -> Floats:
        """(2, P): the mean gradients of the values with these weights, and of the log of their
        bottom."""
        cases = np.flatnonzero(near.any(axis=(0, 1)))
        if len(cases) > _GRADIENT_CASES:
            near[..., np.setdiff1d(cases, thinned(cases, _GRADIENT_CASES))] = 0
        scaled = np.zeros(near.shape)
        np.divide(near / near.sum(), self._denominators, scaled, where=near > 0)
        top = self.times * self.slopes.gradient(self.top, scaled)
        by_value = self._bottom_gradient(scaled * np.where(near > 0, self._values, 0))
        return self.slopes.in_theta(np.stack([top - by_value, self._bottom_gradient(scaled)]))

    def _bottom_gradient(self, weights: Floats) -> Floats:
        """(S, P): of the weighted sum of the denominators."""
        if self._lenders is not None:
            having = self.bottom.alternatives[:, None]
            weights = weights * having + (weights * ~having).sum(1, keepdims=True) * self._lenders
        return self.slopes.gradient(self.bottom, weights)

    def _with_errors(self, found: RatioResult, near: Floats) -> RatioResult:
        """With Fieller's interval or, where the bottom cancels as in WTP space, the Wald interval
        of the parameter that is left."""
        fit, jacobian = self.slopes.fit, self._jacobian(near)
        assert fit.covariance is not None
        if not (covariance := jacobian @ fit.covariance @ jacobian.T).any():
            return found
        found = replace(found, se=(se := float(np.sqrt(abs(covariance[0, 0])))))
        critical = critical_values.critical_value(fit.respondents)
        bounds = fieller(found.estimate, covariance, critical)
        if _bottom_cancels(jacobian, fit.covariance) and (bounds or self._has_random_bottom):
            low, high = found.estimate - critical * se, found.estimate + critical * se
            return replace(found, low=low, high=high, interval="delta method")
        if bounds:
            return replace(found, low=bounds[0], high=bounds[1], interval="Fieller")
        return replace(found, interval=UNBOUNDED)

    @property
    def _has_random_bottom(self) -> bool:
        """It is continuously distributed, so that a test of its mean says nothing of the ratio."""
        own = self._denominators
        return not self.slopes.fit.model.has_classes and not is_close(own, own[:1]).all()
