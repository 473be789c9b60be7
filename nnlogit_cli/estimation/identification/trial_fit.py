"""Whether a model can be estimated, found out as cheaply as its kind allows."""

from dataclasses import replace

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.identification.level_order import require_plausible_order
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.mixed.start import find_start
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest


def trial_fit(request: ModelRequest, model: Model, data: ChoiceData) -> Fit | None:
    """Raise the errors that a whole fit would, and return a fit with no mixture if one is quick."""
    if request.checks_order_of_levels:
        require_plausible_order(data, request)
    if model.utility.method == "classical" and request.settings.random:
        return find_start(data, request, model).plain
    if model.utility.method == "classical":
        return fit_classical(data, request)
    if request.start:
        return fit_classical(data, request.starting_model())
    require_information(request, replace(model, mixture=None), data)
    return None
