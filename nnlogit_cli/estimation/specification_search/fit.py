"""The improved model's method: the search from the starting model, and an exact fit of its end."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.final_fit import exact_fit, obeys_signs
from nnlogit_cli.estimation.specification_search.least_slopes import least_slope_notes
from nnlogit_cli.estimation.specification_search.search import Search
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.setup import (
    free_terms,
    posed,
    starting_trial,
    with_base,
)
from nnlogit_cli.estimation.specification_search.significance import nests
from nnlogit_cli.estimation.specification_search.significance.constants import lacks_constants
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import EntryThresholds
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_CELLS, _FEWEST_CASES = 400_000, 4_000  # the search reads a sample of larger data
_PRUNED_SHARE, _PRUNED = 0.3, 4  # a right model is pruned only if that sheds so many coefficients
_FOUND = "The search chose these terms on the same data, so their t-ratios are flattered."
_LEFT_ALONE = "The search found nothing to add to the starting model."
_HELD = "With the new terms {} has no finite estimate, so it keeps its value in the starting model."


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_improved, request)


def fit_start(data: ChoiceData, request: ModelRequest) -> Fit:
    """The starting model, with its utility as plain terms."""
    fit = fit_classical(data, request.starting_model())
    return replace(fit, model=replace(fit.model, utility=Improved.build(request, data)))


def fit_improved(data: ChoiceData, request: ModelRequest) -> Fit:
    stated = fit_start(data, request)
    if stated.problem:
        return stated
    fit = _searched(stated, in_order(data), request)
    lost = fit.model.parameters.runaway_scales(fit.theta).keys() & stated.model.positions.keys()
    if not lost:
        return fit
    held = {name: float(stated.theta[stated.model.positions[name]]) for name in sorted(lost)}
    fit = fit_improved(data, request.with_settings(fixed={**request.settings.fixed, **held}))
    return replace(fit, warnings=(*fit.warnings, _HELD.format(listing(list(held)))))


def _searched(
    stated: Fit, data: ChoiceData, request: ModelRequest, tries_nests: bool = True
) -> Fit:
    """Rough fits judge a nest. If its exact lambda makes no sense, the search does without."""
    sample = _sample(data, request.seed)
    start = _with_constants(stated, data, request) if lacks_constants(stated, sample) else stated
    problem = posed(sample, request, start)
    first, search = starting_trial(problem, start), Search(problem)
    may_nest = tries_nests and _may_nest(problem, first)
    trial = search.with_nests(first) if may_nest else search.settled(first)
    if problem.data is not data:
        problem = replace(problem, data=data)
        search = Search(problem, rounds=0)
        trial = search.again(trial, ())
    while start is not stated or not _is_left_alone(problem, start, first, trial):
        _require_room(problem, trial, request)
        trial = with_base(problem, trial, request.base)
        fit, separated = exact_fit(problem, trial, start, request)
        if not separated:
            if trial.kernel != first.kernel and not nests.makes_sense(fit.theta[-1]):
                return _searched(stated, data, request, tries_nests=False)
            warnings = (*fit.warnings, *least_slope_notes(problem, fit))
            return replace(fit, method=_FOUND, warnings=warnings)
        trial = search.again(trial, separated)
    return replace(start, method=_LEFT_ALONE)


def _with_constants(stated: Fit, data: ChoiceData, request: ModelRequest) -> Fit:
    """Unless there is no room for them, or they would hide an attribute such as a zone's size."""
    assert request.start
    settings = request.start.model_copy(update={"constants": True})
    try:
        fit = fit_start(data, replace(request, start=settings, is_lenient=False))
    except EstimationError:
        return stated
    is_too_large = fit.model.free().sum() > (request.settings_as(ImprovedSettings).terms or np.inf)
    return stated if fit.problem or is_too_large else fit


def _may_nest(problem: SearchSpace, first: Specification) -> bool:
    is_plain = first.kernel == Logit() and problem.data.ranks is None
    return is_plain and problem.by_alternative and len(problem.data.alternatives) > 2


def _require_room(problem: SearchSpace, trial: Specification, request: ModelRequest) -> None:
    if (room := problem.room(trial.terms, trial)) < 0:
        raise InputError(
            f"{request.where}: a limit of {plural(problem.most, 'term')} is too low. The "
            f"constants, the lambdas and the attributes with `signs` need {problem.most - room}."
        )


def in_order(data: ChoiceData) -> ChoiceData:
    """So that rounding, and with it the search's path, does not depend on the order of rows."""
    order = data.content_order()
    if data.respondent is not None:
        order = order[np.argsort(data.respondent[order], kind="stable")]
    return data[order]


def _sample(data: ChoiceData, seed: int) -> ChoiceData:
    """Whole respondents."""
    share = max(_CELLS / len(data.alternatives), _FEWEST_CASES) / len(data)
    if share >= 1:
        return data
    units = data.units()
    people = stream(seed, "improve").permutation(units.max() + 1)
    return data.sample(people[units] <= share * len(people))


def _is_left_alone(
    problem: SearchSpace, start: Fit, first: Specification, last: Specification
) -> bool:
    """The start obeys the rules, and the search has only tidied it a little."""
    return (
        last.kernel == first.kernel
        and not EntryThresholds(last.terms, problem.start_counts, {}, ()).found
        and len(first.terms) - len(last.terms) < max(_PRUNED_SHARE * len(first.terms), _PRUNED)
        and start.model.free().sum() <= problem.most
        and problem.start == free_terms(start)
        and obeys_signs(problem, start)
        and not _fits_better(problem, first, last)
    )


def _fits_better(problem: SearchSpace, first: Specification, last: Specification) -> bool:
    """By what a new slope must gain, as when a shared slope is left to one alternative."""
    if set(last.terms) <= set(first.terms):
        return False
    expansion = Expansion(problem, first, last.terms)
    gain = expansion.solve(last.terms).gain_on(expansion.solve(first.terms))
    prices = EntryThresholds(last.terms, problem.start_counts, problem.main_effects_tried, ())
    return gain > prices.bar("slope", is_counted=False)
