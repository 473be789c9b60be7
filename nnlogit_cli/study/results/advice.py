"""What to write in place of a linear logit: the steps of an improved model, and their worth."""

from dataclasses import replace

from nnlogit_cli.analysis.curves.utility_curves import UtilityCurve, utility_curves
from nnlogit_cli.analysis.improvement.results import Improvement
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import is_network
from nnlogit_cli.arrays import stream
from nnlogit_cli.data.layout.shuffling import shuffled
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.improved_settings import ImprovedSettings, can_start
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.commands.fit import Fitted


def with_advice(fitted: Fitted) -> Fitted:
    """The steps of the first improved model. With none, a search is made if a network is best."""
    study, fits = fitted.study, fitted.fits
    requests = [request for request in study.requests if request.name in fits]
    if request := next((request for request in requests if request.start), None):
        return with_steps(fitted, request, fits[request.name], fitted.fold_fits(request.name))
    start = next((request for request in requests if can_start(request.settings)), None)
    if not (start and fitted.result.best and is_network(fits[fitted.result.best])):
        return fitted
    request = _search_from(start)
    [fit] = study.run({"": study.task(request, study.training)}).values()
    if isinstance(fit, EstimationError) or fit.problem:
        return fitted
    return replace(with_steps(fitted, request, fit, []), suggested={request.name: fit})


def _search_from(start: ModelRequest) -> ModelRequest:
    settings = ImprovedSettings(utility="improved", start=start.name)
    linear = settings.starting_settings({start.name: start.settings})
    return replace(start, name="improved", settings=settings.with_kernel_of(linear), start=linear)


def with_steps(fitted: Fitted, request: ModelRequest, fit: Fit, folds: list[Fit]) -> Fitted:
    from nnlogit_cli.analysis.improvement.steps import steps
    from nnlogit_cli.estimation.specification_search.fit import fit_start, in_order
    from nnlogit_cli.study.results.improved_spec import model_entry

    study = fitted.study
    data = study.dataset.data.sample(study.training)
    named = request.settings_as(ImprovedSettings).start_among(study.dataset.spec.models)
    start = named or next((r.name for r in study.requests if r.settings == request.start), None)
    losses = {m.name: m.held_out.log_loss for m in fitted.result.models if m.held_out}
    networks = [name for name, other in fitted.fits.items() if is_network(other) and name in losses]
    network = min(networks, key=losses.__getitem__, default=None)
    recovered = None
    if network and start in losses and request.name in losses and losses[network] < losses[start]:
        recovered = (losses[start] - losses[request.name]) / (losses[start] - losses[network])
    first = fit_start(data, request)
    improvement = Improvement(
        improved=request.name,
        start=start,
        network=network,
        recovered=recovered,
        entry=model_entry(request, first, fit, study.dataset),
        steps=steps(first, fit, in_order(data), request.signs, folds),
    )
    return replace(fitted, result=replace(fitted.result, improvement=improvement))


def compared_utilities(fitted: Fitted) -> dict[str, list[UtilityCurve]]:
    """Of an improved model, its start and the best network, where that is made of utilities."""
    if not (found := fitted.result.improvement):
        return {}
    study, every = fitted.study, fitted.fits | fitted.suggested
    fits = {n: every[n] for n in (found.start, found.improved, found.network) if n and n in every}
    fits = {name: fit for name, fit in fits.items() if not fit.model.utility.own_inputs}
    data = shuffled(
        study.dataset.data.sample(study.training), stream(study.dataset.spec.seed, "curves")
    )
    return utility_curves(fits, data, study.requests[0].base)
