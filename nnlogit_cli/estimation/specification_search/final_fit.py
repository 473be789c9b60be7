"""From the search's last trial to a fit, with names, exact estimates and errors."""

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
from nnlogit_cli.estimation.specification_search.setup import estimates, free_terms
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.terms import Term, Terms
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_SWELLING = 10


def exact_fit(
    problem: SearchSpace, trial: Specification, start: Fit, request: ModelRequest
) -> tuple[Fit, Terms]:
    """The fit, and those of its terms that must go: they have no finite estimate, or break a sign.

    It has a least slope only where no term has a slope everywhere, if the signs then hold.
    """
    lenient = replace(request, is_lenient=True)
    for forms in (("linear", "log", "sqrt"), ("linear",)):
        model, theta = _named_model(problem, trial, start, forms)
        centring = Centring.of(model, problem.data)
        maximum = _maximum(centring.data, model, centring.to_centred(theta), lenient)
        fit = centring.restored(fit_at(*maximum, lenient))
        if obeys_signs(problem, fit):
            break
    named = zip(estimates(fit), model.positions, strict=False)
    separated = tuple(term for term, name in named if term.product and name in fit.model.held)
    return fit, separated or _breakers(problem, fit)


def _breakers(problem: SearchSpace, fit: Fit) -> Terms:
    """The terms of a sign that held at the search's rough fit, and just fails at the exact one."""
    values, signs = estimates(fit), problem.signs
    broken = set(signs.broken(free_terms(fit), fit.theta[fit.model.free()]))
    alone = {term: set(signs.broken([term], np.array([values[term]]))) for term in free_terms(fit)}
    return tuple(term for term, own in alone.items() if own & broken)[-1:]


def obeys_signs(problem: SearchSpace, fit: Fit) -> bool:
    return not any(problem.signs.broken(free_terms(fit), fit.theta[fit.model.free()]))


def _maximum(data: ChoiceData, model: Model, theta: Floats, request: ModelRequest) -> Maximum:
    """Separation is looked for only where a variance swelled on the last steps to the maximum."""
    likelihood, free = Likelihood(model, data), model.free()
    near = likelihood.point(theta)
    point, converged = newton(likelihood, near)
    before, after = (np.diag(inverse_among(p.hessian, free)) for p in (near, point))
    if converged and not (after > _SWELLING * before).any():
        return model, point, converged
    return maximise(model, data, request)


def _named_model(
    problem: SearchSpace, trial: Specification, start: Fit, sloping: tuple[str, ...]
) -> tuple[Model, Floats]:
    """The least slopes go into the lines, and are dropped beside terms of the `sloping` forms."""
    data, places = problem.data, problem.signs.places
    values, fixed = dict(zip(trial.terms, trial.beta.tolist(), strict=True)), dict(problem.fixed)
    mains = [term for term in trial.terms if len(term.product) == 1]
    flat = set().union(*map(places, (*trial.terms, *problem.start)))
    flat = flat.difference(*(places(term) for term in mains if term.product[0].form in sloping))
    for floor, slope in problem.floors.items():
        values |= {term: values[term] + slope for term in mains if term.product == floor.product}
        if own := tuple(j for j in floor.alternatives if (floor.variables[0], j) in flat):
            fixed[Term(floor.product, own)] = slope
    terms = tuple(sorted(values | fixed, key=_reading_order))
    known = dict(zip(start.model.utility.product_terms, start.model.positions, strict=False))
    name_of = Term.formula if trial.kernel.is_ordered else Term.name
    names = tuple(known.get(term) or name_of(term, data) for term in terms)
    named = dict(zip(terms, names, strict=True))
    constants = [name for term, name in named.items() if not term.product]
    model = Model(
        Improved(len(data.alternatives), terms, names),
        trial.kernel,
        fixed={named[term]: value for term, value in fixed.items()} | dict(problem.fixed_lambdas),
        held={name: penalty for name, penalty in start.model.held.items() if name in constants},
    )
    return model, np.append([(values | fixed)[term] for term in terms], trial.lambdas)


def _reading_order(term: Term) -> tuple[object, ...]:
    """Constants, main effects, then interactions; each variable's line before its other terms."""
    shapes = [
        (factor.form != "linear", not factor.is_never_flat, factor.at) for factor in term.product
    ]
    return len(term.product), term.variables, shapes, term
