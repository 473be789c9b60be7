"""The ratios of marginal utilities that a spec asks for, such as the value of time.

`values` works out a ratio everywhere, `summary` turns it into rows, and `intervals` gives each row
its standard error and interval.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nnlogit_cli.analysis.form_intervals import BY_FLEXIBLE_LOGIT, with_flexible_logit
from nnlogit_cli.analysis.marginal_utility.effects import TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.analysis.ratios.numerators import priced_effects, reference_level
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.analysis.ratios.sampled_medians import widened
from nnlogit_cli.analysis.ratios.summary import summarise
from nnlogit_cli.analysis.ratios.values import RatioValues
from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.flexible.substitution import with_logit_substitution
from nnlogit_cli.estimation.inference.critical_values import percentile_interval
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.arguments import level_key
from nnlogit_cli.models.mixtures.class_names import in_class
from nnlogit_cli.spec.settings import Ratio


def ratios(marginals: MarginalUtilities, priced: bool = True) -> list[RatioResult]:
    """Return the spec's `ratios` and then, if it has `wtp` and `priced` allows, willingness to pay.

    In a model with a mixture, each respondent counts once. Latent classes also get rows of their
    own.
    """
    model, spec = marginals.fit.model, marginals.dataset.spec
    if model.mixture:
        marginals = marginals.by_person
    rows = list(_named_ratios(marginals))
    if spec.wtp and priced:
        rows += _willingness_to_pay(marginals)
    if model.has_classes and (spec.ratios or spec.wtp):
        rows += _ratios_by_class(marginals, rows, priced)
    return rows


def allowing_for_form(
    rows: Sequence[RatioResult], fit: Fit, dataset: Dataset, priced: bool
) -> list[RatioResult]:
    """Return the rows with the intervals of the fit's flexible logit, widened to hold them.

    A row that the flexible logit lacks, such as that of one segment, has no interval.
    """
    of_flexible = {}
    if rows and fit.flexible:
        marginals = MarginalUtilities(with_logit_substitution(fit.flexible), dataset)
        flexible_rows = ratios(marginals, priced)
        of_flexible = {row.name: row for row in flexible_rows}

    def with_interval(row: RatioResult) -> RatioResult:
        row = without_interval(row)
        flexible = of_flexible.get(row.name)
        if not flexible:
            return row
        if flexible.low is None or flexible.high is None:
            return replace(row, interval=flexible.interval)
        low, high = min(flexible.low, row.estimate), max(flexible.high, row.estimate)
        return replace(row, low=low, high=high, interval=BY_FLEXIBLE_LOGIT)

    return [with_interval(row) for row in rows]


def without_interval(row: RatioResult) -> RatioResult:
    return replace(row, low=None, high=None, interval=None)


def _named_ratios(marginals: MarginalUtilities) -> Iterator[RatioResult]:
    spec = marginals.dataset.spec
    for name, ratio in spec.ratios.items():
        numerator = marginals.effect(ratio.variable)
        denominator = marginals.effect(ratio.per)
        of, per = numerator.perturbation, denominator.perturbation
        if of.shares_a_column(per) and ratio.of != ratio.per:
            # A change in the shared column would move both, so each is changed without the other.
            numerator = replace(numerator, perturbation=of.without_column(ratio.per))
            denominator = replace(denominator, perturbation=per.without_column(ratio.variable))
        if not (numerator.is_read and denominator.is_read):
            continue
        sign = spec.sign(ratio.of) * spec.sign(ratio.per)
        for labels, effect in _numerators(marginals, numerator, ratio):
            values = RatioValues(marginals, effect, denominator, ratio.times, sign)
            yield from summarise(values, name, *labels)


def _numerators(
    marginals: MarginalUtilities, effect: TotalDerivative, ratio: Ratio
) -> Iterator[tuple[tuple[str, ...], TotalDerivative]]:
    """Yield the effect on top or, of a category, that of each level asked for, with its label.

    A level's effect is against the reference level.
    """
    levels = marginals.dataset.levels.get(ratio.variable)
    if not levels:
        yield (), effect
        return
    reference = reference_level(marginals, ratio.variable)
    for level in levels:
        against_reference = replace(effect, levels=(reference, level))
        if ratio.level and level_key(level) == level_key(ratio.level):
            yield (), against_reference
        elif not ratio.level and level != reference:
            yield (Feature(ratio.variable, level).name,), against_reference


def _willingness_to_pay(marginals: MarginalUtilities) -> Iterator[RatioResult]:
    """Yield the worth in money of every attribute, level and constant."""
    spec, cost = marginals.dataset.spec, marginals.money
    if not cost:
        return
    stated_money_sign = marginals.money_sign if spec.sign(cost.perturbation.name) else 0
    for name, effect in priced_effects(marginals, cost):
        values = RatioValues(
            marginals,
            numerator=effect,
            denominator=cost,
            multiplier=marginals.money_sign,
            expected_sign=spec.sign(name) * stated_money_sign,
            covers_all_alternatives=True,
        )
        yield from summarise(values, "wtp", name)


def _ratios_by_class(
    marginals: MarginalUtilities, overall: list[RatioResult], priced: bool
) -> list[RatioResult]:
    """Return each class's own ratios, leaving out those that all classes share."""
    from nnlogit_cli.analysis.latent_classes import each_class

    shared = {ratio.name for ratio in overall if "people" not in (ratio.over or "")}
    return [
        replace(ratio, name=in_class(ratio.name, c), is_overall=False)
        for c, (fit, dataset) in enumerate(each_class(marginals.fit, marginals.dataset))
        for ratio in ratios(MarginalUtilities(fit, dataset), priced)
        if ratio.name not in shared
    ]


def with_bootstrap(
    rows: Sequence[RatioResult], refits: Sequence[Fit], dataset: Dataset
) -> list[RatioResult]:
    """Return the rows with percentile intervals from these refits. An unbounded one stays so."""
    replicates = [
        {ratio.name: ratio.estimate for ratio in ratios(MarginalUtilities(fit, dataset))}
        for fit in refits
    ]

    def with_interval(ratio: RatioResult) -> RatioResult:
        values = [estimates[ratio.name] for estimates in replicates if ratio.name in estimates]
        if not values or ratio.interval == UNBOUNDED:
            return ratio
        # The percentiles are not interpolated, since a denominator of 0 makes a value infinite.
        low, high, method = percentile_interval(values, refits[0].clusters, "inverted_cdf")
        if ratio.sampling_error:
            low, high = widened(ratio.estimate, low, high, ratio.sampling_error)
        if ratio.interval == BY_FLEXIBLE_LOGIT:
            assert ratio.low is not None and ratio.high is not None
            low, high = min(low, ratio.low), max(high, ratio.high)
            method = with_flexible_logit(method)
        return replace(ratio, low=low, high=high, interval=method)

    return [with_interval(ratio) for ratio in rows]
