"""Fits an improved model: a search from the starting model, and an exact fit of its result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.inference.nest_scores import is_plausible_lambda
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.final_fit import exact_fit, obeys_signs
from nnlogit_cli.estimation.specification_search.search import Search
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.setup import (
    build_search_space,
    first_specification,
    free_terms,
    kept_signs,
    with_base,
)
from nnlogit_cli.estimation.specification_search.significance.constants import lacks_constants
from nnlogit_cli.estimation.specification_search.significance.quadratic import QuadraticExpansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import EntryThresholds
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_SAMPLE_CELLS = 400_000  # cases times alternatives; the search reads a sample of larger data
_FEWEST_SAMPLE_CASES = 4_000
# If nothing is added, the start is pruned only if it loses both this many terms and this share.
_FEWEST_PRUNED = 4
_LEAST_PRUNED_SHARE = 0.3

_TERMS_CHOSEN = "The search chose these terms on the same data, so their t-ratios are flattered."
_NOTHING_ADDED = "The search found nothing to add to the starting model."
_LAMBDA_KEPT = (
    "With the new terms {} has no finite estimate, so it keeps its value in the starting model."
)


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_improved, request)


def fit_start(data: ChoiceData, request: ModelRequest) -> Fit:
    """Fit the starting model, and express its utility in the search's terms."""
    fit = fit_classical(data, request.starting_model())
    return replace(fit, model=replace(fit.model, utility=Improved.build(request, data)))


def fit_improved(data: ChoiceData, request: ModelRequest) -> Fit:
    """Run the search. If a lambda of the start diverges, fix it and run the search again."""
    start = fit_start(data, request)
    if start.problem:
        return start
    fit = _search_and_fit(start, in_canonical_order(data), request)
    positions = start.model.positions
    diverging = fit.model.parameters.diverged_scales(fit.theta).keys() & positions.keys()
    if not diverging:
        return fit
    lambdas = {name: float(start.theta[positions[name]]) for name in sorted(diverging)}
    fit = fit_improved(data, request.with_settings(fixed={**request.settings.fixed, **lambdas}))
    return replace(fit, warnings=(*fit.warnings, _LAMBDA_KEPT.format(listing(list(lambdas)))))


def _search_and_fit(
    stated_start: Fit, data: ChoiceData, request: ModelRequest, tries_nests: bool = True
) -> Fit:
    """Search, fit the result exactly, and resume the search without any term that fails there.

    `stated_start` is the spec's starting model. `start` adds any constants that it clearly lacks,
    and `first` is `start` as the search's first specification.
    """
    sample = _sample_of_respondents(data, request.seed)
    start = stated_start
    if lacks_constants(stated_start, sample):
        start = _with_constants(stated_start, data, request)
    space = build_search_space(sample, request, start)
    first = first_specification(space, start)
    space = replace(space, start_loss=-first.log_likelihood / sample.n)
    search = Search(space)
    may_nest = tries_nests and _may_nest(space, first)
    best = search.run_with_nest(first) if may_nest else search.run(first)
    if sample is not data:  # refit and prune on all the data, with no new candidates
        space = replace(space, data=data)
        search = Search(space, growth_rounds=0)
        best = search.resume(best, without=())
    has_new_constants = start is not stated_start
    while has_new_constants or not _should_keep_start(space, start, first, best):
        _require_within_limit(space, best, request)
        best = with_base(space, best, request.base)
        fit, failed_terms = exact_fit(space, best, start, request)
        if failed_terms:
            best = search.resume(best, without=failed_terms)
        elif best.kernel != first.kernel and not is_plausible_lambda(fit.theta[-1]):
            # The last parameter is the new nest's lambda, which only rough fits had judged.
            return _search_and_fit(stated_start, data, request, tries_nests=False)
        else:
            kept = kept_signs(start, sample, request)
            warnings = (*fit.warnings, *_notes(fit, kept))
            settings = fit.settings | {"kept_signs": kept}
            return replace(fit, method=_TERMS_CHOSEN, warnings=warnings, settings=settings)
    return replace(start, method=_NOTHING_ADDED)


def _notes(fit: Fit, kept: dict[str, int]) -> Iterator[str]:
    if kept:
        signs = [f"{name} {'positive' if sign > 0 else 'negative'}" for name, sign in kept.items()]
        yield (
            f"The search keeps the signs that are clear in the starting model: {listing(signs)}. "
            "To free them, give the model `keep_signs: false`."
        )
    if fit.left_out:
        yield (
            f"It leaves out {listing(fit.left_out)}, where the data show no effect of the right "
            "sign. Ratios, elasticities, forecasts and surplus that need one are not measured."
        )


def _with_constants(start: Fit, data: ChoiceData, request: ModelRequest) -> Fit:
    """Return the start with constants, unless they exceed the limit or cannot be estimated.

    An attribute that differs only between alternatives, as a zone's size, is collinear with them.
    """
    assert request.start
    settings = request.start.model_copy(update={"constants": True})
    try:
        fit = fit_start(data, replace(request, start=settings, is_lenient=False))
    except EstimationError:
        return start
    limit = request.settings_as(ImprovedSettings).terms
    return start if fit.problem or (limit and fit.model.free().sum() > limit) else fit


def _may_nest(space: SearchSpace, first: Specification) -> bool:
    is_plain_logit = first.kernel == Logit() and space.data.ranks is None
    return is_plain_logit and space.allows_specific_terms and len(space.data.alternatives) > 2


def _require_within_limit(space: SearchSpace, best: Specification, request: ModelRequest) -> None:
    limit = space.most_coefficients
    needed = limit - space.spare_coefficients(best.terms, best.lambdas)
    if needed > limit and not request.is_lenient:
        raise InputError(
            f"{request.where}: a limit of {plural(limit, 'term')} is too low. The "
            f"constants, the lambdas and the attributes with `signs` need {needed}."
        )


def in_canonical_order(data: ChoiceData) -> ChoiceData:
    """Return the cases sorted by respondent, and then by their values.

    Rounding, and with it the search's path, then does not depend on the order of the rows.
    """
    order = data.content_order()
    if data.respondent is not None:
        order = order[np.argsort(data.respondent[order], kind="stable")]
    return data[order]


def _sample_of_respondents(data: ChoiceData, seed: int) -> ChoiceData:
    share = max(_SAMPLE_CELLS / len(data.alternatives), _FEWEST_SAMPLE_CASES) / len(data)
    if share >= 1:
        return data
    respondents = data.units()
    shuffled = stream(seed, "improve").permutation(respondents.max() + 1)
    return data.sample(shuffled[respondents] <= share * len(shuffled))


def _should_keep_start(
    space: SearchSpace, start: Fit, first: Specification, best: Specification
) -> bool:
    """Whether the start obeys the limit and the signs, and the search has changed it little."""
    thresholds = EntryThresholds(best.terms, space.start_counts, space.main_effect_test_counts)
    pruned = len(first.terms) - len(best.terms)
    return (
        best.kernel == first.kernel
        and not thresholds.discoveries  # no product has more coefficients than in the start
        and pruned < max(_LEAST_PRUNED_SHARE * len(first.terms), _FEWEST_PRUNED)
        and start.model.free().sum() <= space.most_coefficients
        and space.start_terms == free_terms(start)  # the search may use all its variables
        and obeys_signs(space, start)
        and not _gains(space, first, best, thresholds.for_kind("slope", is_in_model=False))
    )


def _gains(space: SearchSpace, first: Specification, best: Specification, threshold: float) -> bool:
    """Whether `best` fits better by the threshold, through terms that replace those of `first`.

    For example, a generic slope may have been confined to one alternative.
    """
    if set(best.terms) <= set(first.terms):
        return False
    expansion = QuadraticExpansion(space, first, best.terms)
    return expansion.solve(best.terms).likelihood_ratio(expansion.solve(first.terms)) > threshold
