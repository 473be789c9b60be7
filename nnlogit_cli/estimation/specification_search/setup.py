"""Builds the search space and the first specification from the fit of the starting model."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue, entry_of
from nnlogit_cli.estimation.specification_search.moves import rebased
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.models.linear.terms import ProductTerm, Terms, Variable
from nnlogit_cli.models.variables import rows_in_use
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.selection import ModelRequest

_DEFAULT_MOST_COEFFICIENTS = 120  # unless the start has more
_CLEAR_T_RATIO = 3
_FEW_ALTERNATIVES = 12  # among more, none gets specific terms


def estimates(fit: Fit) -> dict[ProductTerm, float]:
    """Return the coefficient of each term of the utility, whether estimated or fixed."""
    return dict(zip(fit.model.utility.product_terms, fit.theta.tolist(), strict=False))


def coefficient_names(fit: Fit) -> dict[ProductTerm, str]:
    return dict(zip(fit.model.utility.product_terms, fit.model.positions, strict=False))


def fixed_terms(fit: Fit) -> dict[ProductTerm, float]:
    """Return the terms that the spec fixes, with their coefficients."""
    names = coefficient_names(fit)
    fixed = compress(estimates(fit).items(), ~fit.model.free())
    return {term: value for term, value in fixed if names[term] not in fit.left_out}


def free_terms(fit: Fit) -> Terms:
    return tuple(compress(estimates(fit), fit.model.free()))


def diverging_terms(fit: Fit) -> Terms:
    """Return the terms, other than constants, that have no finite estimate."""
    names = coefficient_names(fit)
    return tuple(
        term for term, name in names.items() if term.product and name in fit.model.weak_penalties
    )


def fixed_lambdas(fit: Fit) -> dict[str, float]:
    lambdas = {parameter.name for parameter in fit.model.kernel.parameters}
    return {name: value for name, value in fit.model.fixed.items() if name in lambdas}


def has_few_alternatives(data: ChoiceData) -> bool:
    """Whether the alternatives are labelled, and few enough to get specific terms."""
    return len(data.alternatives) <= _FEW_ALTERNATIVES and not data.is_slot.any()


def as_specification(fit: Fit, data: ChoiceData) -> tuple[SearchSpace, Specification]:
    """Return a fit as a specification to expand or refit, in a space with no candidates."""
    space = SearchSpace(
        data,
        fixed=fixed_terms(fit),
        fixed_lambdas=fixed_lambdas(fit),
        allows_specific_terms=has_few_alternatives(data),
    )
    return space, _specification(fit, free_terms(fit))


def _specification(fit: Fit, terms: Terms) -> Specification:
    """Return these terms with the fit's estimates."""
    coefficients = estimates(fit)
    beta = np.array([coefficients[term] for term in terms])
    return Specification(terms, beta, fit.model.kernel, fit.theta[fit.model.kernel_part])


def build_search_space(data: ChoiceData, request: ModelRequest, start: Fit) -> SearchSpace:
    coefficients = estimates(start)
    constant_count = sum(not term.product for term in coefficients)
    has_all_constants = constant_count + 1 >= len(data.alternatives)
    allows_specific_terms = has_all_constants and has_few_alternatives(data)
    entries = _catalogue(data, request, allows_specific_terms, kept_signs(start, data, request))
    if start.model.kernel.is_ordered:  # its one utility is that of the last alternative
        allows_specific_terms = True
        last = (len(data.alternatives) - 1,)
        for variable, entry in entries.items():
            entries[variable] = replace(entry, alternatives=last, sometimes_zero=last)
    fixed = fixed_terms(start)
    for variable in {variable for term in fixed for variable in term.variables} & entries.keys():
        entries[variable] = replace(entries[variable], factors=(), partners=())  # no new terms
    limit = request.settings_as(ImprovedSettings).terms
    return SearchSpace(
        data,
        entries,
        start_terms=tuple(t for t in free_terms(start) if entries.keys() >= set(t.variables)),
        fixed=fixed,
        fixed_lambdas=fixed_lambdas(start),
        allows_specific_terms=allows_specific_terms,
        most_coefficients=limit or max(_DEFAULT_MOST_COEFFICIENTS, start.model.size),
        fills_limit=bool(limit),
        is_ordered=start.model.kernel.is_ordered,
    )


def kept_signs(start: Fit, data: ChoiceData, request: ModelRequest) -> dict[str, int]:
    """Return the signs that are clear in the start, of the attributes that the spec gives none.

    All of such an attribute's coefficients have one sign, and one of them clearly. A dummy is not
    among them, since one segment may well like what another dislikes.
    """
    if not request.settings_as(ImprovedSettings).keep_signs or start.covariance is None:
        return {}
    coefficients = estimates(start)
    errors = dict(zip(coefficients, np.sqrt(np.diag(start.covariance)), strict=False))
    t_ratios = defaultdict(list)
    for term in set(free_terms(start)).difference(diverging_terms(start)):
        if term.attribute_rows and errors[term]:
            t_ratios[term.variables[0]].append(coefficients[term] / errors[term])
    signs = {}
    for variable, ratios in sorted(t_ratios.items()):
        name = variable.feature(data).name
        is_clear = min(ratios) * max(ratios) > 0 and max(map(abs, ratios)) > _CLEAR_T_RATIO
        if is_clear and not request.signs.get(name) and _is_amount(variable, data):
            signs[name] = int(np.sign(ratios[0]))
    return signs


def _is_amount(attribute: Variable, data: ChoiceData) -> bool:
    """Whether it takes more than two values, and is no level of a category."""
    values = attribute.values(data)[data.available & data.defined[attribute.row][:, None]]
    is_between = (values.min() < values) & (values < values.max())
    return attribute.feature(data).level is None and bool(is_between.any())


def _catalogue(
    data: ChoiceData, request: ModelRequest, allows_specific_terms: bool, kept: dict[str, int]
) -> Catalogue:
    signs = {**request.signs, **kept}
    rows = rows_in_use(data, request.without_sign_breaking().settings, every_level=True)
    variables = [Variable("attribute", row) for row in rows[0]]
    variables += [Variable("characteristic", row) for row in rows[1]]
    entries = {}
    for variable in variables:
        sign = signs.get(variable.feature(data).name, 0) if variable.is_attribute else 0
        entries[variable] = entry_of(data, variable, sign, allows_specific_terms)
    return entries


def first_specification(space: SearchSpace, start: Fit) -> Specification:
    """Return the starting model, refitted without the terms that have no finite estimate.

    Its base is the most chosen alternative, so that the spec's base does not change the search.
    """
    diverging = diverging_terms(start)
    terms = tuple(term for term in space.start_terms if term not in diverging)
    base = int(np.bincount(space.data.choice, space.data.weight).argmax())
    return space.fitted(with_base(space, _specification(start, terms), base))


def with_base(space: SearchSpace, specification: Specification, base: int) -> Specification:
    """Return the same model, with its constants and characteristics measured against `base`."""
    if specification.kernel.is_ordered or not specification.kernel.shift_invariant:
        return specification
    products = {term.product for term in specification.terms if not term.attribute_rows}
    products.difference_update(term.product for term in space.fixed)
    coefficients = dict(zip(specification.terms, specification.beta, strict=True))
    coefficients = rebased(coefficients, products, len(space.data.alternatives), base)
    terms = tuple(sorted(coefficients))
    return replace(specification, terms=terms, beta=np.array([coefficients[t] for t in terms]))
