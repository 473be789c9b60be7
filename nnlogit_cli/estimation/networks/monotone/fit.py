"""Fits the monotone network: tuned on inner folds, then averaged over starts.

Each attribute first gets a smooth curve, and training starts at the logit on those curves. Inner
folds choose the two penalties and the blend, which is the network's share of the utility beside
that logit's. The network is used at all only where the gain on those folds is clear.
"""

from dataclasses import asdict, fields, replace

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.networks.canonical_order import in_given_order
from nnlogit_cli.estimation.networks.lambda_tests import with_lambda_tests
from nnlogit_cli.estimation.networks.monotone.training import (
    MANY_CASES,
    Hyperparameters,
    MonotoneSetup,
    Schedule,
    Trainer,
    monotone_setup,
)
from nnlogit_cli.estimation.networks.monotone.tuning import gain_from_rivals, gain_in_words, tune
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.frozen_monotone import FrozenNetwork, constant_alternatives
from nnlogit_cli.models.networks.monotone import Monotone
from nnlogit_cli.records import Json
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_STARTS = 4  # the members of the ensemble, unless the spec has a number
# A tuned penalty is uncertain, so the members take these multiples of that on characteristics.
_PENALTY_FACTORS = (1.7, 0.6, 5.0, 0.2)
_SCHEDULE = Schedule(epochs=30, fewest_steps=600, most_steps=5000)
_SHARED_NETWORK = (
    "An attribute differs only between alternatives, so they share one network and have no "
    "constants, which would hide its effect."
)


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    setup = yield from single(monotone_setup, request)
    canonical = replace(request, base=setup.base)  # for the jobs that sort the alternatives
    rivals_gain: Json = {}
    if request.tuned:
        chosen = Hyperparameters(**{f.name: request.tuned[f.name] for f in fields(Hyperparameters)})
    else:
        chosen, losses, _ = yield from tune(canonical, setup, cases)
        rivals_gain = yield from gain_from_rivals(canonical, setup, cases, losses)
    members = yield _training_jobs(canonical, setup, chosen, cases)
    fit = yield from single(assemble, request, setup, chosen, members, slow=False)
    if request.settings.random:
        fit = yield from single(with_random_constants, request, fit)
    if len(fit.model.parameters.scales) and not request.is_lenient:
        fit = yield from single(with_lambda_tests, request, fit, setup.preparation, bool(members))
    warnings = (*fit.warnings, *gain_in_words(rivals_gain))
    return replace(fit, settings=fit.settings | rivals_gain, warnings=warnings)


def _training_jobs(
    request: ModelRequest, setup: MonotoneSetup, chosen: Hyperparameters, cases: int
) -> list[Job]:
    """Return the jobs that train the members, or none if the logit alone was chosen."""
    if not chosen.blend:
        return []
    starts = request.settings_as(MonotoneSettings).starts or _STARTS
    per_job = _STARTS if cases < MANY_CASES else _STARTS // 2
    return [
        Job(train_members, (request, setup, chosen, min(per_job, starts - first), job))
        for job, first in enumerate(range(0, starts, per_job))
    ]


def train_members(
    data: ChoiceData,
    request: ModelRequest,
    setup: MonotoneSetup,
    chosen: Hyperparameters,
    count: int,
    job: int,
) -> Floats:
    """Return the parameters (count, P) of so many members, each blended with the logit."""
    is_stated = request.settings_as(MonotoneSettings).characteristic_penalty is not None
    factors = np.resize(np.roll(1.0 if is_stated else _PENALTY_FACTORS, -job * count), count)
    penalties = (factors * chosen.characteristic_penalty).tolist()
    members = [replace(chosen, characteristic_penalty=penalty) for penalty in penalties]
    trainer = Trainer(setup.start, request, chosen.nodes)
    random = stream(request.seed, "members", job)
    trained = trainer.train(setup.prepared(data, request), members, _SCHEDULE, random)
    return np.array([trainer.blended(theta, chosen.blend) for theta in trained])


def assemble(
    data: ChoiceData,
    request: ModelRequest,
    setup: MonotoneSetup,
    chosen: Hyperparameters,
    members: list[Floats],
) -> Fit:
    """Return the fit of the ensemble, with the mean of its members' kernel parameters.

    With no members, it is the logit in the form of a network.
    """
    trainer = Trainer(setup.start, request, chosen.nodes)
    thetas = np.vstack(members or [trainer.logit_theta])
    weights = thetas[:, trainer.model.utility_part]
    kernel_theta = thetas[:, trainer.model.kernel_part].mean(axis=0)
    utility = replace(trainer.utility, members=len(thetas), preparation=setup.preparation)
    model = replace(trainer.model, utility=utility)
    theta = model.parameters.with_fixed_values(np.append(weights, kernel_theta))
    if members and utility.rivals:
        theta = _with_consistent_lambdas(model, theta, request)
    fit = Fit(
        model,
        theta,
        not_estimable=() if members else setup.start.diverged_lambdas,
        settings=asdict(chosen) | {"starts": len(thetas), "curves": list(setup.curved)},
        method=_method_in_words(chosen, len(thetas), setup.curved, request),
        warnings=(_SHARED_NETWORK,) if utility.networks and not data.is_slot.any() else (),
    )
    return in_given_order(fit, data, request)


def with_random_constants(data: ChoiceData, request: ModelRequest, trained: Fit) -> Fit:
    """Freeze the network, and estimate the constants, their deviations and the kernel again."""
    from nnlogit_cli.estimation.mixed.fit import fit_from
    from nnlogit_cli.estimation.mixed.start import MixedStart

    network = trained.model.utility.as_kind(Monotone)
    utility = FrozenNetwork.of(network, trained.theta[trained.model.utility_part], request, data)
    plain = replace(trained.model, utility=utility)
    constants = utility.levels[constant_alternatives(utility.constants, data)]
    start = Fit(plain, np.append(constants, trained.theta[trained.model.kernel_part]))
    mixture = RandomCoefficients.build(request, utility, data)
    model = replace(plain, mixture=mixture, fixed={**mixture.fixed, **plain.fixed})
    fit = fit_from(model, MixedStart.from_plain(model, start, data), data, request)
    if network.rivals and not fit.problem:
        fit = replace(fit, theta=_with_consistent_lambdas(fit.model, fit.theta, request))
    method = " ".join(filter(None, [trained.method, fit.method]))
    return replace(fit, settings=trained.settings | fit.settings, method=method)


def _with_consistent_lambdas(model: Model, theta: Floats, request: ModelRequest) -> Floats:
    """Move the free lambdas towards the lowest until they are consistent with utility maximisation.

    A network that reads rivals keeps the signs only under such lambdas.
    """
    lambdas = model.parameters.scales
    lowest = theta[lambdas].min(initial=1)
    moved = theta.copy()
    for share in np.linspace(0, 1, 21):
        moved[lambdas] = (1 - share) * theta[lambdas] + share * lowest
        fault = model.kernel.inconsistency(moved[model.kernel_part], [])
        if not fault:
            return moved
    raise EstimationError(
        f"{request.where}: {fault}, so with `rivals` the signs might not hold. Change `fixed`."
    )


def _method_in_words(
    chosen: Hyperparameters, starts: int, curved: tuple[str, ...], request: ModelRequest
) -> str:
    logit = f"the logit on smooth curves of {listing(curved)}" if curved else "the linear logit"
    if chosen.blend:
        rest = f", and {logit} the rest" if chosen.blend < 1 else ""
        text = (
            f"The mean of {plural(starts, 'start')}, each with {plural(chosen.nodes, 'node')} an "
            f"alternative. Penalties: {chosen.penalty:g} on attributes and "
            f"{chosen.characteristic_penalty:g} on characteristics. The network has "
            f"{chosen.blend:.0%} of the utility{rest}."
        )
    else:
        text = (
            f"On inner folds no network clearly beat {logit}, so this is that logit, held to "
            "the signs."
        )
    if left_out := list(filter(request.settings.uses, request.sign_breaking)):
        text += f" Left out, so that the signs hold for whole columns: {listing(left_out)}."
    return text
