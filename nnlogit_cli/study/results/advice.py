"""Advice on what to write in place of a linear logit, from the steps of an improved model."""

from dataclasses import replace

from nnlogit_cli.analysis.curves.utility_curves import UtilityCurve, utility_curves
from nnlogit_cli.analysis.improvement.results import Improvement
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import is_network
from nnlogit_cli.arrays import stream
from nnlogit_cli.data.layout.shuffling import shuffled
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.flexible.substitution import with_logit_substitution
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.improved_settings import ImprovedSettings, can_start
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.flexible_fits import flexible_fit


def with_advice(fitted: Fitted) -> Fitted:
    """Add the steps from a linear model to an improved one.

    They are those of the first improved model. If there is none and a network is best, a
    specification search is made for the purpose.
    """
    study = fitted.study
    fits = fitted.fits
    requests = [request for request in study.requests if request.name in fits]
    for request in requests:
        if request.start:
            return with_steps(fitted, request, fits[request.name], fitted.fold_fits(request.name))
    starts = [request for request in requests if can_start(request.settings)]
    best = fitted.result.best
    if not (starts and best and is_network(fits[best])):
        return fitted
    search = _search_from(starts[0])
    [fit] = study.run({search.name: study.task(search, study.training)}).values()
    if isinstance(fit, EstimationError) or fit.problem:
        return fitted
    return replace(with_steps(fitted, search, fit, []), suggested={search.name: fit})


def _search_from(start: ModelRequest) -> ModelRequest:
    settings = ImprovedSettings(utility="improved", start=start.name)
    linear = settings.starting_settings({start.name: start.settings})
    return replace(start, name="improved", settings=settings.with_kernel_of(linear), start=linear)


def with_steps(fitted: Fitted, search: ModelRequest, fit: Fit, fold_fits: list[Fit]) -> Fitted:
    """Add the steps by which `fit` improves on its start, and the spec's entry that gives it."""
    from nnlogit_cli.analysis.improvement.steps import steps
    from nnlogit_cli.estimation.specification_search.fit import fit_start, in_canonical_order
    from nnlogit_cli.study.results.improved_spec import model_entry

    study = fitted.study
    start = search.settings_as(ImprovedSettings).start_among(study.dataset.spec.models)
    if not start:
        start = next((r.name for r in study.requests if r.settings == search.start), None)
    losses = {m.name: m.held_out.log_loss for m in fitted.result.models if m.held_out}
    networks = [name for name, other in fitted.fits.items() if is_network(other) and name in losses]
    network = min(networks, key=losses.__getitem__, default=None)

    # The share of the best network's held-out gain over the start that the improved model makes.
    recovered = None
    if network and start in losses and search.name in losses and losses[network] < losses[start]:
        recovered = (losses[start] - losses[search.name]) / (losses[start] - losses[network])

    training = study.dataset.data.sample(study.training)
    start_fit = fit_start(training, search)
    signs = {**search.signs, **fit.settings.get("kept_signs", {})}
    improvement = Improvement(
        improved=search.name,
        start=start,
        network=network,
        recovered=recovered,
        entry=model_entry(search, start_fit, fit, study.dataset),
        steps=steps(start_fit, fit, in_canonical_order(training), signs, fold_fits),
    )
    return replace(fitted, result=replace(fitted.result, improvement=improvement))


def compared_utilities(fitted: Fitted) -> dict[str, list[UtilityCurve]]:
    """Return the utility curves of an improved model, its start, a network and a flexible logit.

    A model that lists inputs of its own is left out.
    """
    improvement = fitted.result.improvement
    if not improvement:
        return {}
    study = fitted.study
    all_fits = fitted.fits | fitted.suggested
    fits = {
        name: all_fits[name]
        for name in (improvement.start, improvement.improved, improvement.network)
        if name and name in all_fits and not all_fits[name].model.utility.reads_inputs
    }
    improved = improvement.improved
    flexible = flexible_fit(study, (improvement.start or improved, None), all_fits[improved])
    is_drawn = any(fit.model.utility.family == "flexible" for fit in fits.values())
    if isinstance(flexible, Fit) and not is_drawn:
        fits["flexible logit"] = with_logit_substitution(flexible)
    training = study.dataset.data.sample(study.training)
    data = shuffled(training, stream(study.dataset.spec.seed, "curves"))
    return utility_curves(fits, data, study.requests[0].base)
