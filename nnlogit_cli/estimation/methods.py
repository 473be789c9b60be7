"""The method that estimates each kind of model.

A utility or a mixture names its method. Each method is a module, imported on use, that has
`plan(request, cases)`. A mixture's also has `integral(fit, data)`.
"""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from nnlogit_cli.estimation.identification.money_direction import require_stated_direction
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models import registry
from nnlogit_cli.spec.selection import ModelRequest

_MODULES = {
    "classical": "fixed_coefficients.fit",
    "mixed": "mixed.fit",
    "classes": "latent_class.fit",
    "search": "networks.nn_logit.fit",
    "backpropagation": "networks.ann",
    "monotone": "networks.monotone.fit",
    "specification search": "specification_search.fit",
}


def method(name: str) -> ModuleType:
    return import_module(f"{__package__}.{_MODULES[name]}")


def plan_fit(request: ModelRequest, cases: int) -> Plan[Fit]:
    """`cases` is the number of training rows. In a fold, a lambda that runs away is held."""
    if request.checks_order_of_levels and not request.is_lenient:
        from nnlogit_cli.estimation.identification.level_order import require_plausible_order

        yield from single(require_plausible_order, request, slow=False)
    utility = registry.utility_class(request)
    part = utility if utility.fits_mixture else registry.mixture_class(request) or utility
    plan, fixed = method(part.method).plan, request.settings.fixed
    fit, held = (yield from plan(request, cases)), dict[str, float]()
    while request.is_lenient and (more := fit.model.parameters.runaway_scales(fit.theta)):
        held |= more
        fit = yield from plan(request.with_settings(fixed=fixed | held), cases)
    is_unsigned = request.is_in_wtp_space and not request.signs.get(str(request.money))
    if is_unsigned and not (request.is_lenient or fit.problem):
        yield from single(require_stated_direction, request, fit, slow=False)
    return replace(fit, not_estimable=(*fit.not_estimable, *held))
