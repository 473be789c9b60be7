"""The method that estimates each kind of model."""

from importlib import import_module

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
    "monotone": "ensemble",
}


def plan_fit(request: Request, cases: int) -> Plan[Fit]:
    """`cases` is the number of training rows."""
    settings = request.settings
    method = _METHODS["mixed" if settings.random else settings.utility]
    return import_module(f"{__package__}.{method}").plan(request, cases)
