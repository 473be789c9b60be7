"""The method that estimates each kind of model."""

from dataclasses import replace
from importlib import import_module

from nnlogit_cli.estimation.identification import runaway_lambdas
from nnlogit_cli.estimation.plans import Plan
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import Request

# Modules with a function `plan(request, cases)`. They are imported on use.
_METHODS = {
    "linear": "classical",
    "mixed": "mixed",
    "nn1": "search",
    "nn2": "search",
    "ann": "backpropagation",
    "monotone": "monotone",
}


def plan_fit(request: Request, cases: int) -> Plan[Fit]:
    """`cases` is the number of training rows. In a fold, a lambda that runs away is held."""
    settings = request.settings
    method = _METHODS["mixed" if settings.random else settings.utility]
    plan = import_module(f"{__package__}.{method}").plan
    fit, held = (yield from plan(request, cases)), dict[str, float]()
    while request.in_fold and (more := runaway_lambdas(fit.model, fit.theta)):
        held |= more
        fit = yield from plan(request.with_settings(fixed=settings.fixed | held), cases)
    return replace(fit, not_estimable=(*fit.not_estimable, *held))
