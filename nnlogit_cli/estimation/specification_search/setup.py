"""From a request and the fit of its starting model to the problem that the search solves."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue, entry_of
from nnlogit_cli.estimation.specification_search.candidates.shapes import roundest
from nnlogit_cli.estimation.specification_search.moves import rebased
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.models.linear.terms import Factor, Term, Terms, Variable
from nnlogit_cli.models.variables import rows_in_use
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.selection import ModelRequest

_MOST_TERMS = 120  # unless the start has more
_FEW_ALTERNATIVES = 12  # among more, no single one gets terms of its own
_LEAST_SHARE, _LEAST_EFFECT = 0.05, 0.01  # of the start's slope; of utility, for a deviation


def estimates(fit: Fit) -> dict[Term, float]:
    return dict(zip(fit.model.utility.product_terms, fit.theta.tolist(), strict=False))


def fixed_terms(fit: Fit) -> dict[Term, float]:
    pairs = zip(estimates(fit).items(), fit.model.free(), strict=False)
    return dict(pair for pair, is_free in pairs if not is_free)


def free_terms(fit: Fit) -> Terms:
    return tuple(compress(estimates(fit), fit.model.free()))


def fixed_lambdas(fit: Fit) -> dict[str, float]:
    lambdas = {row.name for row in fit.model.kernel.parameters}
    return {name: value for name, value in fit.model.fixed.items() if name in lambdas}


def has_few_alternatives(data: ChoiceData) -> bool:
    return len(data.alternatives) <= _FEW_ALTERNATIVES and not data.is_slot.any()


def as_trial(fit: Fit, data: ChoiceData) -> tuple[SearchSpace, Specification]:
    """A fit just as it is, to expand or to fit again, with no variables to search."""
    problem = SearchSpace(
        data,
        fixed=fixed_terms(fit),
        fixed_lambdas=fixed_lambdas(fit),
        by_alternative=has_few_alternatives(data),
    )
    terms, values = free_terms(fit), estimates(fit)
    beta = np.array([values[term] for term in terms])
    return problem, Specification(terms, beta, fit.model.kernel, fit.theta[fit.model.kernel_part])


def posed(data: ChoiceData, request: ModelRequest, start: Fit) -> SearchSpace:
    model, values, fixed = start.model, estimates(start), fixed_terms(start)
    constants = sum(not term.product for term in values)
    by_alternative = constants + 1 >= len(data.alternatives) and has_few_alternatives(data)
    entries = _catalogue(data, request, by_alternative)
    if model.kernel.is_ordered:  # its one utility stands in the last place
        by_alternative, last = True, (len(data.alternatives) - 1,)
        entries = {
            v: replace(entry, alternatives=last, sometimes_zero=last)
            for v, entry in entries.items()
        }
    for variable in {v for term in fixed for v in term.variables} & entries.keys():
        entries[variable] = replace(entries[variable], factors=(), partners=())
    terms = tuple(t for t in values if t not in fixed and entries.keys() >= set(t.variables))
    return SearchSpace(
        data,
        entries,
        terms,
        fixed,
        dict(_floors(entries, values)),
        fixed_lambdas(start),
        by_alternative,
        request.settings_as(ImprovedSettings).terms or max(_MOST_TERMS, model.size),
    )


def _catalogue(data: ChoiceData, request: ModelRequest, by_alternative: bool) -> Catalogue:
    rows = rows_in_use(data, request.without_left_out().settings, every_level=True)
    variables = [Variable("attribute", a) for a in rows[0]]
    variables += [Variable("characteristic", c) for c in rows[1]]
    signs = {v: request.signs.get(v.feature(data).name, 0) * v.is_attribute for v in variables}
    return {v: entry_of(data, v, sign, by_alternative) for v, sign in signs.items()}


def _floors(entries: Catalogue, start: dict[Term, float]) -> Iterator[tuple[Term, float]]:
    """Each signed attribute's least slope, which keeps ratios finite. None of the start's slopes
    that have the right sign is below it."""
    for variable, entry in entries.items():
        if entry.sign and entry.factors:
            slopes = [value * entry.sign for t, value in start.items() if variable in t.variables]
            right = [slope for slope in slopes if slope > 0]
            least = _LEAST_EFFECT / (entry.deviation or 1)
            if right:
                least = min(max(least, _LEAST_SHARE * float(np.median(right))), min(right) / 2)
            slope = entry.sign * roundest(least, least / 4)
            yield Term((Factor(variable),), entry.alternatives), slope


def starting_trial(problem: SearchSpace, start: Fit) -> Specification:
    """Without what the data cannot estimate, and with the most chosen alternative for its base, so
    that the spec's base changes no fit."""
    values, data = estimates(start), problem.data
    held = {
        t
        for t, name in zip(values, start.model.positions, strict=False)
        if name in start.model.held
    }
    terms = tuple(term for term in problem.start if term not in held or not term.product)
    floors = {floor.product: slope for floor, slope in problem.floors.items()}
    beta = np.array([values[term] - floors.get(term.product, 0) for term in terms])
    trial = Specification(terms, beta, start.model.kernel, start.theta[start.model.kernel_part])
    base = int(np.bincount(data.choice, data.weight).argmax())
    return problem.fitted(with_base(problem, trial, base))


def with_base(problem: SearchSpace, trial: Specification, base: int) -> Specification:
    if trial.kernel.is_ordered or not trial.kernel.shift_invariant:
        return trial
    personal = {t.product for t in trial.terms if not any(v.is_attribute for v in t.variables)}
    products = personal.difference(term.product for term in problem.fixed)
    terms, beta = rebased(trial.terms, trial.beta, len(problem.data.alternatives), base, products)
    order = sorted(range(len(terms)), key=terms.__getitem__)
    return replace(trial, terms=tuple(terms[p] for p in order), beta=beta[order])
