"""Training takes random steps, so it runs on the data in an order that no file or spec decides."""

from dataclasses import replace
from typing import Any

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models import registry
from nnlogit_cli.spec.selection import ModelRequest


def _alternative_order(data: ChoiceData, request: ModelRequest) -> list[int]:
    if request.settings.ordered or data.is_slot.any():  # the model or the values set their order
        return list(range(len(data.alternatives)))
    return sorted(range(len(data.alternatives)), key=data.alternatives.__getitem__)


def in_canonical_order(data: ChoiceData, request: ModelRequest) -> ChoiceData:
    """Return the data with the alternatives sorted by name, and the cases by their values."""
    data = data.in_order(_alternative_order(data, request))
    return data[data.content_order()]


def in_given_order(fit: Fit, data: ChoiceData, request: ModelRequest) -> Fit:
    """Adapt a network that was fitted `in_canonical_order` to these data's alternatives."""
    order = _alternative_order(data, request)
    if order == sorted(order):
        return fit
    utility: Any = fit.model.utility
    utility = replace(utility, preparation=replace(utility.preparation, order=tuple(order)))
    kernel = registry.kernel_class(request).build(request, data)
    return replace(fit, model=replace(fit.model, utility=utility, kernel=kernel))
