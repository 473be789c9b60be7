"""Coefficients with their standard errors, Wald tests and confidence intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.inference.delta_method import coefficient_errors
from nnlogit_cli.estimation.result import Fit, ScaleTest
from nnlogit_cli.records import Omitted, record


@record
class Coefficient:
    """One row of the table of coefficients."""

    name: str
    estimate: float | None  # None if it is not estimable
    se: float | None  # clustered if there is such an error, else robust
    se_classic: float | None
    se_robust: float | None
    se_clustered: float | None
    t: float | None
    fixed: bool
    estimable: bool
    at_bound: bool = False  # it ended at a bound, and so has no standard error
    t_against_1: Omitted[float] = None  # only for a lambda; NaN if it has no standard error
    p_value: float | None = None  # two-sided, against 0
    low: float | None = None  # the 95% interval
    high: float | None = None
    interval: str | None = None  # the name of the interval's method
    found_in_folds: Omitted[float] = None  # the share of folds whose search found a similar term


def coefficients(fit: Fit, weighted: bool) -> list[Coefficient]:
    """Return the fit's coefficients as they are reported.

    The classical standard error is not valid under sampling weights, so it is then None.
    """
    model = fit.model
    kinds = [kind for kind in fit.covariances if not (weighted and kind == "classic")]
    errors_by_kind = {kind: coefficient_errors(fit, fit.covariances[kind]) for kind in kinds}
    scale_tests = fit.scale_tests or {}
    lambdas = {row.name for row in model.parameters.rows if row.is_scale}
    at_bounds = model.parameters.at_bounds(fit.theta)
    is_kernel_at_bound = any(row.name in at_bounds for row in model.kernel.parameters)
    # The kernel also reports values that follow from its parameters, such as 1 minus an alpha.
    derived = model.kernel.describe(fit.theta[model.kernel_part]).keys() - model.positions
    rows = []
    for name, estimate in model.describe(fit.theta).items():
        if name in fit.left_out:
            continue
        errors = {}
        if name not in scale_tests:
            errors = {kind: by_name.get(name) for kind, by_name in errors_by_kind.items()}
        se = errors.get(fit.error_kind or "")
        is_estimable = name not in fit.not_estimable
        # A derived value has no error if the parameters behind it are fixed or at a bound.
        is_constrained = name in derived and bool(errors_by_kind) and not se
        is_perfect_correlation = name.startswith("corr[") and abs(estimate) > 1 - 1e-9
        if is_perfect_correlation:
            errors, se = {}, None
        coefficient = Coefficient(
            name=name,
            estimate=estimate if is_estimable else None,
            se=se,
            se_classic=errors.get("classic"),
            se_robust=errors.get("robust"),
            se_clustered=errors.get("clustered"),
            t=estimate / se if se else None,
            fixed=name in model.fixed or (is_constrained and not is_kernel_at_bound),
            estimable=is_estimable,
            at_bound=name in at_bounds
            or is_perfect_correlation
            or (is_constrained and is_kernel_at_bound),
            t_against_1=_t_against_1(estimate, se, scale_tests.get(name))
            if name in lambdas
            else None,
        )
        rows.append(with_wald_test(coefficient, fit.clusters))
    return without_tests(rows) if model.utility.is_chosen_by_data else rows


def without_tests(rows: Sequence[Coefficient]) -> list[Coefficient]:
    """Return the rows with no p-value or interval, for terms that were chosen for being large."""
    return [replace(row, p_value=None, low=None, high=None, interval=None) for row in rows]


def _t_against_1(estimate: float, se: float | None, test: ScaleTest | None) -> float:
    """Return a lambda's t-ratio against 1. A separate test uses its log, which is less skewed."""
    if test and test.estimate and test.se:
        return math.log(test.estimate) * test.estimate / test.se
    return (estimate - 1) / se if se else math.nan


def with_wald_test(coefficient: Coefficient, clusters: int | None) -> Coefficient:
    """Add the p-value and the Wald interval, if the coefficient has a standard error."""
    estimate, se = coefficient.estimate, coefficient.se
    if estimate is None or not se:
        return coefficient
    margin = critical_values.critical_value(clusters) * se
    low, high = estimate - margin, estimate + margin
    if coefficient.name.startswith("corr["):
        low, high = max(low, -1), min(high, 1)
    return replace(
        coefficient,
        p_value=critical_values.two_sided_p(estimate / se, clusters),
        low=low,
        high=high,
        interval="Wald",
    )


def is_identified(coefficient: Coefficient) -> bool:
    """Return whether every refit estimates the same quantity under this coefficient's name.

    A network's weights are not identified, since they can swap roles between refits.
    """
    is_free = coefficient.estimable and not coefficient.fixed
    return is_free and (coefficient.se is not None or coefficient.t_against_1 is not None)


def with_bootstrap(rows: Sequence[Coefficient], refits: Sequence[Fit]) -> list[Coefficient]:
    """Give the identified coefficients bootstrap percentile intervals.

    A coefficient counts as infinite in a refit in which it is not estimable.
    """
    replicates = [
        {
            name: math.copysign(math.inf, value) if name in refit.not_estimable else value
            for name, value in refit.model.describe(refit.theta).items()
        }
        for refit in refits
    ]
    have_other_terms = any(each.keys() != replicates[0].keys() for each in replicates)
    if have_other_terms and refits[0].model.utility.is_chosen_by_data:
        return list(rows)  # beside other terms, a name means something else

    def with_interval(row: Coefficient) -> Coefficient:
        values = [replicate[row.name] for replicate in replicates if row.name in replicate]
        if not (values and is_identified(row)):
            return row
        low, high, method = critical_values.percentile_interval(
            values, refits[0].clusters, "inverted_cdf"
        )
        return replace(row, low=low, high=high, interval=method)

    return [with_interval(row) for row in rows]
