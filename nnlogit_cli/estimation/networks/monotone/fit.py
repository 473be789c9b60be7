"""Fits the monotone network: tuned on inner folds by respondent, then averaged over starts.

Each attribute first gets a smooth curve, and training starts at the logit on those curves. Inner
folds choose the two penalties and the blend, which is the network's share of the utility beside
that logit's. The network is used at all only where the gain on those folds is clear.
"""

from dataclasses import asdict, replace

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.networks.canonical_order import as_given
from nnlogit_cli.estimation.networks.lambda_tests import with_scale_tests
from nnlogit_cli.estimation.networks.monotone.training import (
    MANY_CASES,
    Candidate,
    MonotoneSetup,
    Schedule,
    Trainer,
    monotone_setup,
)
from nnlogit_cli.estimation.networks.monotone.tuning import gain_from_rivals, gain_in_words, tune
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.random_coefficients import RandomTastes
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.frozen_monotone import FrozenNetwork, owners
from nnlogit_cli.models.networks.monotone import Monotone
from nnlogit_cli.records import Json
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_STARTS, _SPREAD = 4, (1.7, 0.6, 5.0, 0.2)
_SCHEDULE = Schedule(30, 600, 5000)
_SHARED = (
    "An attribute differs only between alternatives, so they share one network and have no "
    "constants, which would hide its effect."
)


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    ground = yield from single(monotone_setup, request)
    stated, request = request, replace(request, base=ground.base)
    if request.tuned:
        chosen = Candidate(**{name: request.tuned[name] for name in asdict(Candidate())})
        told: Json = {}
    else:
        chosen, losses = yield from tune(request, ground, cases)
        told = yield from gain_from_rivals(request, ground, cases, losses)
    starts = (request.settings_as(MonotoneSettings).starts or _STARTS) if chosen.blend else 0
    each = _STARTS if cases < MANY_CASES else _STARTS // 2
    sizes = [min(each, starts - first) for first in range(0, starts, each)]
    members = yield [
        Job(train_members, (request, ground, chosen, size, i)) for i, size in enumerate(sizes)
    ]
    fit = yield from single(assemble, stated, ground, chosen, members, slow=False)
    if request.settings.random:
        fit = yield from single(with_random_constants, stated, fit)
    if len(fit.model.parameters.scales) and not request.is_lenient:
        fit = yield from single(with_scale_tests, stated, fit, ground.preparation, bool(members))
    return replace(
        fit, settings=fit.settings | told, warnings=(*fit.warnings, *gain_in_words(told))
    )


def train_members(
    data: ChoiceData,
    request: ModelRequest,
    ground: MonotoneSetup,
    chosen: Candidate,
    count: int,
    job: int,
) -> Floats:
    """A penalty that was tuned is uncertain, so the members spread round it."""
    is_stated = request.settings_as(MonotoneSettings).characteristic_penalty is not None
    factors = np.resize(np.roll(1.0 if is_stated else _SPREAD, -job * count), count)
    penalties = (factors * chosen.characteristic_penalty).tolist()
    members = [replace(chosen, characteristic_penalty=penalty) for penalty in penalties]
    trainer = Trainer(ground.start, request, chosen.nodes)
    random = stream(request.seed, "members", job)
    trained = trainer.train(ground.rows(data, request), members, _SCHEDULE, random)
    return np.array([trainer.blended(theta, chosen.blend) for theta in trained])


def assemble(
    data: ChoiceData,
    request: ModelRequest,
    ground: MonotoneSetup,
    chosen: Candidate,
    members: list[Floats],
) -> Fit:
    trainer = Trainer(ground.start, request, chosen.nodes)
    model, stack = trainer.model, np.vstack(members or [trainer.logit])
    theta = np.append(stack[:, : model.utility.size], stack[:, model.kernel_part].mean(axis=0))
    utility = replace(trainer.utility, members=len(stack), preparation=ground.preparation)
    model = replace(model, utility=utility)
    theta = model.parameters.with_fixed_values(theta)
    fit = Fit(
        model,
        _among_substitutes(model, theta, request) if members and utility.rivals else theta,
        not_estimable=() if members else ground.start.held,
        settings=asdict(chosen) | {"starts": len(stack), "curves": list(ground.curved)},
        method=_method(chosen, len(stack), ground.curved, request),
    )
    if utility.networks and not data.is_slot.any():
        fit = replace(fit, warnings=(_SHARED,))
    return as_given(fit, data, request)


def with_random_constants(data: ChoiceData, request: ModelRequest, trained: Fit) -> Fit:
    """The constants, their spreads and the kernel are estimated again, with the network held."""
    from nnlogit_cli.estimation.mixed.fit import fit_from
    from nnlogit_cli.estimation.mixed.start import MixedStart

    network, own = trained.model.utility.as_kind(Monotone), trained.model.utility_part
    utility = FrozenNetwork.of(network, trained.theta[own], request, data)
    plain = replace(trained.model, utility=utility)
    constants = utility.levels[owners(utility.constants, data)]
    start = Fit(plain, np.append(constants, trained.theta[trained.model.kernel_part]))
    mixture = RandomTastes.build(request, utility, data)
    model = replace(plain, mixture=mixture, fixed={**mixture.fixed, **plain.fixed})
    fit = fit_from(model, MixedStart.from_plain(model, start, data), data, request)
    if network.rivals and not fit.problem:
        fit = replace(fit, theta=_among_substitutes(fit.model, fit.theta, request))
    method = " ".join(filter(None, [trained.method, fit.method]))
    return replace(fit, settings=trained.settings | fit.settings, method=method)


def _among_substitutes(model: Model, theta: Floats, request: ModelRequest) -> Floats:
    """Rivals keep the signs only under consistent lambdas, so an inner nest's that passes its
    parent's is drawn towards it."""
    scales, drawn = model.parameters.scales, theta.copy()
    for share in np.linspace(0, 1, 21):
        drawn[scales] = (1 - share) * theta[scales] + share * theta[scales].min(initial=1)
        if not (fault := model.kernel.inconsistency(drawn[model.kernel_part], [])):
            return drawn
    raise EstimationError(
        f"{request.where}: {fault}, so with `rivals` the signs might not hold. Change `fixed`."
    )


def _method(chosen: Candidate, starts: int, curved: tuple[str, ...], request: ModelRequest) -> str:
    logit = f"the logit on smooth curves of {listing(curved)}" if curved else "the linear logit"
    sentence = (
        f"The mean of {plural(starts, 'start')}, each with {plural(chosen.nodes, 'node')} an "
        f"alternative. Penalties: {chosen.penalty:g} on attributes and "
        f"{chosen.characteristic_penalty:g} on characteristics. The network has "
        f"{chosen.blend:.0%} of the utility"
        + (f", and {logit} the rest." if chosen.blend < 1 else ".")
        if chosen.blend
        else f"On inner folds no network clearly beat {logit}, so this is that logit, held to "
        "the signs."
    )
    if left_out := list(filter(request.settings.uses, request.left_out)):
        sentence += f" Left out, so that the signs hold for whole columns: {listing(left_out)}."
    return sentence
