"""Coefficients with their errors and intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.inference.delta_method import coefficient_errors
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Omitted, record


@record
class Coefficient:
    name: str
    estimate: float | None
    se: float | None
    se_classic: float | None
    se_robust: float | None
    se_clustered: float | None
    t: float | None
    fixed: bool
    estimable: bool
    at_bound: bool = False  # it ended at one, and so has no error
    t_against_1: Omitted[float] = None  # of a lambda; NaN where it has no error
    p_value: float | None = None  # two-sided, against 0
    low: float | None = None  # the 95% interval
    high: float | None = None
    interval: str | None = None  # its method
    found_in_folds: Omitted[float] = None  # the share whose own search found such a term


def coefficients(fit: Fit, weighted: bool) -> list[Coefficient]:
    """Under sampling weights the classical error is not an error of the estimate, so it is None."""
    kinds = [kind for kind in fit.covariances if not (weighted and kind == "classic")]
    errors = {kind: coefficient_errors(fit, fit.covariances[kind]) for kind in kinds}
    found, at_bounds = [], fit.model.parameters.at_bounds(fit.theta)
    scales = {row.name for row in fit.model.parameters.rows if row.is_scale}
    implied = (
        fit.model.kernel.describe(fit.theta[fit.model.kernel_part]).keys() - fit.model.positions
    )
    is_stopped = any(row.name in at_bounds for row in fit.model.kernel.parameters)
    for name, estimate in fit.model.describe(fit.theta).items():
        test = (fit.scale_tests or {}).get(name)
        own = {} if test else {kind: named.get(name) for kind, named in errors.items()}
        se, estimable = own.get(fit.error_kind or ""), name not in fit.not_estimable
        against_1 = (estimate - 1) / se if se else math.nan
        if test and test.estimate and test.se:  # of its logarithm, which is less skewed
            against_1 = math.log(test.estimate) * test.estimate / test.se
        is_pinned = name in implied and bool(errors) and not se  # as 1 less a fixed alpha is
        coefficient = Coefficient(
            name=name,
            estimate=estimate if estimable else None,
            se=se,
            se_classic=own.get("classic"),
            se_robust=own.get("robust"),
            se_clustered=own.get("clustered"),
            t=estimate / se if se else None,
            fixed=name in fit.model.fixed or (is_pinned and not is_stopped),
            estimable=estimable,
            at_bound=name in at_bounds or (is_pinned and is_stopped),
            t_against_1=against_1 if name in scales else None,
        )
        found.append(with_wald_test(coefficient, fit.respondents))
    return found


def with_wald_test(coefficient: Coefficient, respondents: int | None) -> Coefficient:
    estimate, se = coefficient.estimate, coefficient.se
    if estimate is None or not se:
        return coefficient
    reach = critical_values.critical_value(respondents) * se
    return replace(
        coefficient,
        p_value=critical_values.two_sided_p(estimate / se, respondents),
        low=estimate - reach,
        high=estimate + reach,
        interval="Wald",
    )


def is_identified(coefficient: Coefficient) -> bool:
    """Refits estimate the same quantity. A network's weights can trade places between refits."""
    is_free = coefficient.estimable and not coefficient.fixed
    return is_free and (coefficient.se is not None or coefficient.t_against_1 is not None)


def with_bootstrap(listed: Sequence[Coefficient], refits: Sequence[Fit]) -> list[Coefficient]:
    """Percentile intervals. A refit in which a coefficient has no finite estimate counts as
    infinite."""
    draws = [
        {
            name: math.copysign(math.inf, value) if name in refit.not_estimable else value
            for name, value in refit.model.describe(refit.theta).items()
        }
        for refit in refits
    ]

    def bounded(coefficient: Coefficient) -> Coefficient:
        values = [draw[coefficient.name] for draw in draws if coefficient.name in draw]
        if not (values and is_identified(coefficient)):
            return coefficient
        low, high, name = critical_values.percentile_interval(
            values, refits[0].respondents, "inverted_cdf"
        )
        return replace(coefficient, low=low, high=high, interval=name)

    return [bounded(coefficient) for coefficient in listed]
