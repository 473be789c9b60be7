"""The method that estimates each kind of model.

A utility or a mixture names its method. Each method is a module, imported on use, that has
`plan(request, cases)`. A mixture's also has `likelihood_at(fit, data, draws)`.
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
    "finite mixture": "respondents.finite_mixture",
    "classes": "latent_class.fit",
    "smoothing": "flexible.fit",
    "search": "networks.nn_logit.fit",
    "backpropagation": "networks.ann",
    "monotone": "networks.monotone.fit",
    "specification search": "specification_search.fit",
}


def method(name: str) -> ModuleType:
    return import_module(f"{__package__}.{_MODULES[name]}")


def plan_fit(request: ModelRequest, cases: int) -> Plan[Fit]:
    """Return the plan that fits a model to so many training cases.

    In a lenient fit, a lambda that diverges is fixed, and the model is fitted again.
    """
    if request.checks_order_of_levels and not request.is_lenient:
        from nnlogit_cli.estimation.identification.level_order import require_plausible_order

        yield from single(require_plausible_order, request, slow=False)
    utility = registry.utility_class(request)
    mixture = registry.mixture_class(request)
    plan = method(mixture.method if mixture and not utility.fits_mixture else utility.method).plan
    fit = yield from plan(request, cases)
    fixed_scales: dict[str, float] = {}
    while request.is_lenient and (diverging := fit.model.parameters.diverged_scales(fit.theta)):
        fixed_scales |= diverging
        fixed = request.settings.fixed | fixed_scales
        fit = yield from plan(request.with_settings(fixed=fixed), cases)
    money_has_no_sign = request.is_in_wtp_space and not request.signs.get(str(request.money))
    if money_has_no_sign and not (request.is_lenient or fit.problem):
        yield from single(require_stated_direction, request, fit, slow=False)
    return replace(fit, not_estimable=(*fit.not_estimable, *fixed_scales))
