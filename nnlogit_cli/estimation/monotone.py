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
from nnlogit_cli.estimation.monotone_training import (
    MANY_CASES,
    Candidate,
    Groundwork,
    Schedule,
    Trainer,
    lay_groundwork,
)
from nnlogit_cli.estimation.monotone_tuning import gain_from_rivals, gain_in_words, tune
from nnlogit_cli.estimation.ordering import as_given
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import Json
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.text import listing, plural

_STARTS = 4
_SCHEDULE = Schedule(30, 600, 5000)


def plan(request: Request, cases: int) -> Plan[Fit]:
    ground = yield from single(lay_groundwork, request)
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
    fit = yield from single(assemble, request, ground, chosen, members, slow=False)
    return replace(
        fit, settings=fit.settings | told, warnings=(*fit.warnings, *gain_in_words(told))
    )


def train_members(
    data: ChoiceData, request: Request, ground: Groundwork, chosen: Candidate, count: int, job: int
) -> Floats:
    trainer, random = (
        Trainer(ground.start, request, chosen.nodes),
        stream(request.seed, "members", job),
    )
    trained = trainer.train(ground.rows(data, request), [chosen] * count, _SCHEDULE, random)
    return np.array([trainer.blended(theta, chosen.blend) for theta in trained])


def assemble(
    data: ChoiceData, request: Request, ground: Groundwork, chosen: Candidate, members: list[Floats]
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
    return as_given(fit, data, request)


def _among_substitutes(model: Model, theta: Floats, request: Request) -> Floats:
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


def _method(chosen: Candidate, starts: int, curved: tuple[str, ...], request: Request) -> str:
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
