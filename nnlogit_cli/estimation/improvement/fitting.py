"""The improved model's method: the search from the starting model, and an exact fit of its end."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.classical import fit_at, fit_classical
from nnlogit_cli.estimation.improvement.posing import free_terms, posed, starting_trial, with_base
from nnlogit_cli.estimation.improvement.prices import Prices
from nnlogit_cli.estimation.improvement.problem import Problem, Trial
from nnlogit_cli.estimation.improvement.search import Search
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.newton import newton
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.factors import Term
from nnlogit_cli.models.utilities.improved import Improved
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.text import listing

_CELLS, _FEWEST_CASES = 400_000, 4_000  # the search reads a sample of larger data
_PRUNED_SHARE, _PRUNED = 0.3, 4  # a right model is pruned only if that sheds so many coefficients
_FOUND = "The search chose these terms on the same data, so their t-ratios are flattered."
_LEFT_ALONE = "The search found nothing to add to the starting model."
_LEAST_SLOPES = (
    "Where the data would leave an effect flat or of the wrong sign, a small slope is assumed, so "
    "ratios there are finite but not measured"
)


def plan(request: Request, cases: int) -> Plan[Fit]:
    return single(fit_improved, request)


def fit_start(data: ChoiceData, request: Request) -> Fit:
    """The starting model, with its utility as plain terms."""
    fit = fit_classical(data, request.starting_model())
    return replace(fit, model=replace(fit.model, utility=Improved.build(request, data)))


def fit_improved(data: ChoiceData, request: Request) -> Fit:
    start = fit_start(data, request)
    if start.problem:
        return start
    data = _in_order(data)
    sample = _sample(data, request.seed)
    problem = posed(sample, request, start)
    first, search = starting_trial(problem, start), Search(problem)
    is_plain = first.kernel == Logit() and data.ranks is None
    may_nest = is_plain and problem.by_alternative and len(data.alternatives) > 2
    trial = search.with_nests(first) if may_nest else search.settled(first)
    if sample is not data:
        problem = replace(problem, data=data)
        trial = Search(problem, rounds=0).settled(problem.fitted(replace(trial, value=-np.inf)))
    if _is_left_alone(problem, start, first, trial):
        return replace(start, method=_LEFT_ALONE)
    if (size := len(trial.terms) + len(trial.lambdas) - len(problem.fixed_lambdas)) > problem.most:
        raise InputError(
            f"{request.where}: {problem.most} terms are too few. The constants, the lambdas and "
            f"the attributes with `signs` need {size}."
        )
    trial = with_base(problem, trial, request.base)
    fit = _exact_fit(problem, trial, start, request)
    least = [name for name in fit.model.fixed if name not in start.model.fixed]
    warnings = [f"{_LEAST_SLOPES}: {listing(least)}."] if least else []
    return replace(fit, method=_FOUND, warnings=(*fit.warnings, *warnings))


def _in_order(data: ChoiceData) -> ChoiceData:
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


def _is_left_alone(problem: Problem, start: Fit, first: Trial, last: Trial) -> bool:
    """The start obeys the rules, and the search has only tidied it a little."""
    return (
        last.kernel == first.kernel
        and not Prices(last.terms, problem.start_counts, {}, ()).found
        and len(first.terms) - len(last.terms) < max(_PRUNED_SHARE * len(first.terms), _PRUNED)
        and start.model.free().sum() <= problem.most
        and problem.start == free_terms(start)
        and _obeys_signs(problem, start)
    )


def _obeys_signs(problem: Problem, fit: Fit) -> bool:
    beta = fit.theta[fit.model.free()]
    return not any(problem.signs.broken(free_terms(fit), beta))


def _exact_fit(problem: Problem, trial: Trial, start: Fit, request: Request) -> Fit:
    """With a least slope only where no term has a slope everywhere, if the signs then hold."""
    for forms in (("linear", "log", "sqrt"), ("linear",)):
        model, theta = _named_model(problem, trial, start, forms)
        fit = fit_at(model, *newton(Likelihood(model, problem.data), theta), request)
        if _obeys_signs(problem, fit):
            break
    return fit


def _named_model(
    problem: Problem, trial: Trial, start: Fit, sloping: tuple[str, ...]
) -> tuple[Model, Floats]:
    """The least slopes go into the lines, and are dropped beside terms of the `sloping` forms."""
    data, utility, places = problem.data, start.model.utility, problem.signs.places
    assert isinstance(utility, Improved)
    values, fixed = dict(zip(trial.terms, trial.beta.tolist(), strict=True)), dict(problem.fixed)
    mains = [term for term in trial.terms if len(term.product) == 1]
    flat = set().union(*map(places, (*trial.terms, *problem.start)))
    flat = flat.difference(*(places(term) for term in mains if term.product[0].form in sloping))
    for floor, slope in problem.floors.items():
        values |= {term: values[term] + slope for term in mains if term.product == floor.product}
        if own := tuple(j for j in floor.alternatives if (floor.variables[0], j) in flat):
            fixed[Term(floor.product, own)] = slope
    terms = tuple(sorted(values | fixed, key=_reading_order))
    known = dict(zip(utility.terms, utility.names, strict=True))
    name_of = Term.formula if trial.kernel.is_ordered else Term.name
    names = tuple(known.get(term) or name_of(term, data) for term in terms)
    named = dict(zip(terms, names, strict=True))
    model = Model(
        Improved(utility.alternatives, terms, names),
        trial.kernel,
        fixed={named[term]: value for term, value in fixed.items()} | dict(problem.fixed_lambdas),
        held={name: penalty for name, penalty in start.model.held.items() if name in names},
    )
    return model, np.append([(values | fixed)[term] for term in terms], trial.lambdas)


def _reading_order(term: Term) -> tuple[object, ...]:
    """Constants, main effects, then interactions; each variable's line before its other terms."""
    shapes = [
        (factor.form != "linear", not factor.is_never_flat, factor.at) for factor in term.product
    ]
    return len(term.product), term.variables, shapes, term
