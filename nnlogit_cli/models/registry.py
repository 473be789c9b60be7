"""The kinds of utility, kernel and mixture, and which of them a model's settings ask for."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import refuse
from nnlogit_cli.models.protocols import Kernel, Mixture, RespondentTerm, Utility
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest

T = TypeVar("T", bound=type)

# By role and then by kind: a class or, for a built-in part, its path below `models`, so that only
# the parts in use are imported.
PARTS: dict[str, dict[str, type | str]] = {
    "utility": {
        "linear": "linear.linear.Linear",
        "labelled linear": "linear.many_constants.ManyConstants",
        "wtp space": "linear.wtp_space.WtpSpace",
        "formula": "formula.formula.FormulaUtility",
        "linear formula": "formula.formula.LinearFormula",
        "varying means": "mixtures.varying_means.VaryingMeans",
        "improved": "linear.improved.Improved",
        "flexible": "flexible.utility.Flexible",
        "labelled flexible": "flexible.utility.LabelledFlexible",
        "nn1": "networks.nn_logit.NnLogit",
        "nn2": "networks.nn_logit.NnLogit",
        "ann": "networks.ann.Ann",
        "monotone": "networks.monotone.Monotone",
        "trained network": "networks.frozen_monotone.FrozenNetwork",
    },
    "kernel": {
        "logit": "kernels.logit.Logit",
        "nested": "kernels.nested.Nested",
        "cross nested": "kernels.cross_nested.CrossNested",
        "ordered": "kernels.ordered.Ordered",
    },
    "mixture": {
        "tastes": "mixtures.random_coefficients.RandomCoefficients",
        "classes": "mixtures.latent_classes.LatentClasses",
    },
    "term": {},
}


def register(role: str, kind: str) -> Callable[[T], T]:
    """Return a decorator that registers a class as a utility, kernel, mixture or term."""

    def decorator(part: T) -> T:
        PARTS[role][kind] = part
        return part

    return decorator


def part_class(role: str, kind: str, where: str = "") -> Any:
    """Return the class that is registered under this kind. An unknown kind is an input error."""
    refuse(list(unknown(where, [kind], role, PARTS[role])))
    entry = PARTS[role][kind]
    if not isinstance(entry, str):
        return entry
    module, _, name = entry.rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


def utility_class(request: ModelRequest) -> type[Utility]:
    """Return the class of a model's utility, as far as its settings tell."""
    if request.settings.utility == "monotone" and request.settings.random:
        return part_class("utility", "trained network")
    kind = "wtp space" if request.is_in_wtp_space else request.settings.utility
    return part_class("utility", kind, request.where)


def utility_class_for_data(request: ModelRequest, data: ChoiceData) -> type[Utility]:
    """Return the class of a model's utility on these data.

    It differs from `utility_class` where slots look up their constants by their labels.
    """
    if request.settings.has_constants is True and data.alternative_of_cell.have_constants:
        return part_class("utility", f"labelled {request.settings.utility}")
    return utility_class(request)


def kernel_class(request: ModelRequest) -> type[Kernel]:
    settings = request.settings
    if settings.kernel:
        kind = settings.kernel
    elif settings.nests:
        kind = "cross nested" if settings.cross_nested else "nested"
    else:
        kind = "ordered" if settings.ordered else "logit"
    return part_class("kernel", kind, f"{request.where}.kernel")


def mixture_class(request: ModelRequest) -> type[Mixture] | None:
    if request.settings.mixture:
        return part_class("mixture", request.settings.mixture, f"{request.where}.mixture")
    if request.settings.classes not in (None, 1):
        return part_class("mixture", "classes")
    return part_class("mixture", "tastes") if request.settings.random else None


def term_classes(request: ModelRequest) -> list[type[RespondentTerm]]:
    where = f"{request.where}.respondent_terms"
    return [part_class("term", kind, where) for kind in request.settings.respondent_terms]


def family(request: ModelRequest) -> str:
    """Return the family of the model's most complex part."""
    parts = filter(None, [utility_class(request), kernel_class(request), mixture_class(request)])
    return max(parts, key=lambda part: part.complexity).family
