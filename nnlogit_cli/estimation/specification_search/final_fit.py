"""Turns the search's last specification into a fit, with names, exact estimates and covariances."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import Centring
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_at, maximise
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import Maximum, newton
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.setup import (
    coefficient_names,
    diverging_terms,
    free_terms,
)
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Terms, Variable
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_SMALL_EFFECT = 0.01  # on utility, of a standard deviation of an attribute that is left out
_NEARLY_ALL = 0.9  # of the cases, in which that other form must not be 0
_SUSPECT_VARIANCE_GROWTH = 10  # over Newton's last steps, which suggests separation


def exact_fit(
    space: SearchSpace, specification: Specification, start: Fit, request: ModelRequest
) -> tuple[Fit, Terms]:
    """Return the fit, and its terms that must go: they have no finite estimate, or break a sign."""
    lenient = replace(request, is_lenient=True)
    left_out = _left_out(space, specification.terms, request)
    model, theta = _named_model(space, specification, start, left_out)
    centring = Centring.of(model, space.data)
    maximum = _maximum(centring.data, model, centring.to_centred(theta), lenient)
    fit = centring.restored(fit_at(*maximum, lenient))
    names = coefficient_names(fit)
    slopes = {names[t]: _SMALL_EFFECT / space.entries[t.variables[0]].deviation for t in left_out}
    fit = replace(fit, assumed=slopes)
    return fit, diverging_terms(fit) or _last_term_with_wrong_sign(space, fit)


def _left_out(space: SearchSpace, terms: Terms, request: ModelRequest) -> Terms:
    """Return a line in each signed attribute, for the utilities that have no term in it.

    They are held at 0, so that any figure which would depend on them can be told. An attribute is
    not missed where the utility has another form of it, such as a log that the spec defines.
    """
    data = space.data
    with_terms = set().union(*map(space.signs.cells_of, terms))

    def is_missed(variable: Variable, j: int) -> bool:
        name = variable.feature(data).name
        forms = {name}.union(*(group for group in request.sign_groups if name in group))
        has_attribute = data.available[j] & (variable.values(data)[j] != 0)
        return bool(has_attribute.any()) and not any(
            np.mean(other.values(data)[j, has_attribute] != 0) > _NEARLY_ALL
            for other, alternative in with_terms
            if alternative == j and other.feature(data).name in forms
        )

    lines = []
    for variable, entry in space.entries.items():
        if entry.sign and entry.factors and entry.deviation:
            lacking = (j for j in entry.alternatives if (variable, j) not in with_terms)
            if alternatives := tuple(j for j in lacking if is_missed(variable, j)):
                lines.append(ProductTerm((Factor(variable),), alternatives))
    return tuple(lines)


def obeys_signs(space: SearchSpace, fit: Fit) -> bool:
    return not any(space.signs.violations(free_terms(fit), fit.theta[fit.model.free()]))


def _last_term_with_wrong_sign(space: SearchSpace, fit: Fit) -> Terms:
    """Return one term or none. A sign that held at the rough fit may just fail at the exact one."""
    terms = free_terms(fit)
    beta = fit.theta[fit.model.free()]
    violations = set(space.signs.violations(terms, beta))
    return space.signs.terms_violating(violations, terms, beta)[-1:]


def _maximum(data: ChoiceData, model: Model, theta: Floats, request: ModelRequest) -> Maximum:
    """Run Newton's method from theta, and the full check for separation only if that is suspect."""
    likelihood = Likelihood(model, data)
    first = likelihood.point(theta)
    last, converged = newton(likelihood, first)
    first_variances = np.diag(inverse_among(first.hessian, model.free()))
    last_variances = np.diag(inverse_among(last.hessian, model.free()))
    if converged and not (last_variances > _SUSPECT_VARIANCE_GROWTH * first_variances).any():
        return model, last, converged
    return maximise(model, data, request)


def _named_model(
    space: SearchSpace, specification: Specification, start: Fit, left_out: Terms
) -> tuple[Model, Floats]:
    """Return the model as users see it, and its theta. The start's terms keep their names."""
    fixed = dict.fromkeys(left_out, 0.0) | dict(space.fixed)
    coefficients = dict(zip(specification.terms, specification.beta.tolist(), strict=True))
    coefficients |= fixed
    terms = tuple(sorted(coefficients, key=_reading_order))
    start_names = coefficient_names(start)
    new_name = ProductTerm.formula if specification.kernel.is_ordered else ProductTerm.name
    names = {term: start_names.get(term) or new_name(term, space.data) for term in terms}
    constants = [name for term, name in names.items() if not term.product]
    model = Model(
        Improved(len(space.data.alternatives), terms, tuple(names.values())),
        specification.kernel,
        fixed={names[term]: value for term, value in fixed.items()} | dict(space.fixed_lambdas),
        weak_penalties={
            name: penalty
            for name, penalty in start.model.weak_penalties.items()
            if name in constants
        },
    )
    return model, np.append([coefficients[term] for term in terms], specification.lambdas)


def _reading_order(term: ProductTerm) -> tuple[object, ...]:
    """Sort constants, then main effects, then interactions, with each variable's line first."""
    shapes = [
        (factor.form != "linear", not factor.is_never_flat, factor.at) for factor in term.product
    ]
    return len(term.product), term.variables, shapes, term
