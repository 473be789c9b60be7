"""Fits the monotone network: tuned on inner folds by respondent, then averaged over starts.

Training starts at the linear logit. Inner folds choose the two penalties and the blend, which is
the network's share of the utility beside the linear logit's. The network is used at all, and then
made larger, only where the gain on those folds is clear.
"""

import math
from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.adam import train
from nnlogit_cli.estimation.classical import fit_classical
from nnlogit_cli.estimation.information import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.ordering import as_given, in_name_order
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities import parts
from nnlogit_cli.models.utilities.linear import Linear
from nnlogit_cli.models.utilities.monotone import NODES, Monotone
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.text import listing, plural

_ATTRIBUTE_PENALTIES = (2.0, 20.0)
_CHARACTERISTIC_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_BLENDS = (0.25, 0.5, 0.75, 1.0)
_MORE_NODES, _FOLDS, _STARTS, _STARTS_A_JOB = 32, 4, 8, 4
_EVIDENCE = 1.645  # standard errors that a gain must pass
_FLOOR, _LEAST_SLOPE = 0.1, 0.01  # of a signed b: a share of the linear logit's, and per deviation
_RATE, _BATCH, _EPOCHS, _STEPS = 0.02, 256, 30, (200, 8000)
_TUNING_CASES = 100_000


@dataclass(frozen=True)
class Candidate:
    nodes: int = 0
    penalty: float = 0.0
    characteristic_penalty: float = 0.0
    blend: float = 0.0  # 0 is the linear logit


Losses = dict[Candidate, Floats]  # each respondent's out-of-fold loss


def plan(request: Request, cases: int) -> Plan[Fit]:
    if not request.in_fold:
        yield from single(require_estimable, request, slow=False)
    if request.tuned:
        chosen = Candidate(**{name: request.tuned[name] for name in asdict(Candidate())})
    else:
        chosen = yield from _tune(request)
    starts = (request.settings_as(MonotoneSettings).starts or _STARTS) if chosen.blend else 0
    sizes = [min(_STARTS_A_JOB, starts - first) for first in range(0, starts, _STARTS_A_JOB)]
    members = yield [Job(train_members, (request, chosen, size, i)) for i, size in enumerate(sizes)]
    return (yield from single(assemble, request, chosen, members, slow=False))


def require_estimable(data: ChoiceData, request: Request) -> None:
    model = Model.build(request, data)
    require_information(request, model, data)


def _tune(request: Request) -> Plan[Candidate]:
    settings = request.settings_as(MonotoneSettings)
    grid = product(
        _ATTRIBUTE_PENALTIES if settings.penalty is None else [settings.penalty],
        _CHARACTERISTIC_PENALTIES
        if settings.characteristic_penalty is None
        else [settings.characteristic_penalty],
    )
    losses = yield from _validate(
        request, [Candidate(request.nodes or NODES, *pair) for pair in grid]
    )
    best = min(losses, key=lambda candidate: losses[candidate].sum())
    if not _beats(losses[best], losses[Candidate()]):
        return Candidate()
    if request.nodes:
        return best
    more = yield from _validate(request, [replace(best, nodes=_MORE_NODES)])
    larger = min(more, key=lambda candidate: more[candidate].sum())
    return larger if _beats(more[larger], losses[best]) else best


def _validate(request: Request, candidates: list[Candidate]) -> Plan[Losses]:
    folds = yield [Job(try_on_fold, (request, candidates, fold)) for fold in range(_FOLDS)]
    folds = [fold for fold in folds if fold] or [{Candidate(): np.zeros(1)}]
    shared = [candidate for candidate in folds[0] if all(candidate in fold for fold in folds)]
    return {candidate: np.concatenate([fold[candidate] for fold in folds]) for candidate in shared}


def _beats(losses: Floats, simpler: Floats) -> bool:
    gains = simpler - losses
    return bool(
        len(gains) >= 2 * _FOLDS and gains.mean() > _EVIDENCE * gains.std() / math.sqrt(len(gains))
    )


def try_on_fold(
    data: ChoiceData, request: Request, candidates: list[Candidate], fold: int
) -> Losses:
    data = in_name_order(data)
    folds = data.folds(
        max(_FOLDS, _FOLDS * len(data) // _TUNING_CASES), stream(request.seed, "inner")
    )
    inside, outside = (folds < _FOLDS) & (folds != fold), folds == fold
    if not inside.any() or not outside.any():
        return {}
    trainer = _Trainer(data.sample(inside), request, candidates[0].nodes)
    candidates = trainer.distinct(candidates)
    trained = trainer.train(candidates, stream(request.seed, "tuning", fold))
    tried = {Candidate(): trainer.linear}
    for (candidate, theta), share in product(zip(candidates, trained, strict=True), _BLENDS):
        tried[replace(candidate, blend=share)] = trainer.blended(theta, share)
    losses = _losses(trainer.model, np.array(list(tried.values())), data[np.flatnonzero(outside)])
    return dict(zip(tried, losses, strict=True))


def _losses(model: Model, theta: Floats, data: ChoiceData) -> Floats:
    """(S, respondents)"""
    values, units = Likelihood(model, data, dtype=np.float32).values(theta), data.units()
    return np.array([np.bincount(units, -row) for row in values])


def train_members(
    data: ChoiceData, request: Request, chosen: Candidate, count: int, group: int
) -> Floats:
    trainer = _Trainer(in_name_order(data), request, chosen.nodes)
    trained = trainer.train([chosen] * count, stream(request.seed, "members", group))
    return np.array([trainer.blended(theta, chosen.blend) for theta in trained])


def assemble(data: ChoiceData, request: Request, chosen: Candidate, members: list[Floats]) -> Fit:
    trainer = _Trainer(in_name_order(data), request, chosen.nodes)
    model, stack = trainer.model, np.vstack(members or [trainer.linear])
    theta = np.append(stack[:, : model.utility.size], stack[:, model.kernel_part].mean(axis=0))
    model = replace(model, utility=replace(trainer.utility, members=len(stack)))
    theta = model.parameters.with_fixed_values(theta)
    held = () if members else tuple(trainer.held)
    used, method = asdict(chosen) | {"starts": len(stack)}, _method(chosen, len(stack), request)
    fit = Fit(model, theta, not_estimable=held, settings=used, method=method)
    return as_given(fit, data, request)


def _method(chosen: Candidate, starts: int, request: Request) -> str:
    sentence = (
        f"The mean of {plural(starts, 'start')}, each with {plural(chosen.nodes, 'node')} an "
        f"alternative. Penalties: {chosen.penalty:g} on attributes and "
        f"{chosen.characteristic_penalty:g} on characteristics. The network has "
        f"{chosen.blend:.0%} of the utility, and the linear logit the rest."
        if chosen.blend
        else "On inner folds no network clearly beat the linear logit, so this is the linear "
        "logit, held to the signs."
    )
    if left_out := list(filter(request.settings.uses, request.left_out)):
        sentence += f" Left out, so that the signs hold for whole columns: {listing(left_out)}."
    return sentence


class _Trainer:
    """One member's model on some rows, with the sign-bounded linear logit that it starts from."""

    def __init__(self, data: ChoiceData, request: Request, nodes: int) -> None:
        model = Model.build(request, data)
        assert isinstance(model.utility, Monotone)
        self.data, self.utility = data, replace(model.utility, nodes=nodes)
        self.model = replace(model, utility=self.utility)
        self.held: list[str] = []
        self.linear = self._linear_logit(request)
        slopes = self.linear[: len(self.utility.attributes)]
        self.lower = self.utility.lower(np.maximum(_FLOOR * slopes, _LEAST_SLOPE))

    def _linear_logit(self, request: Request) -> Floats:
        """A signed coefficient below the least slope is held there, and so is a runaway lambda."""
        utility, fixed = self.utility, dict(request.settings.fixed)
        names = [self.data.attributes[a].name for a in utility.attributes]
        plain = replace(request.without_left_out(), base=0, in_fold=True)
        data = utility.preparation.applied(self.data)
        while True:
            fit = fit_classical(data, plain.as_linear(fixed=fixed))
            assert isinstance(fit.model.utility, Linear)
            theta = utility.from_linear(fit.model.utility, fit.theta[: fit.model.utility.size])
            low = [
                a
                for a, sign in enumerate(utility.signs)
                if sign and theta[a] < 0.999 * _LEAST_SLOPE
            ]
            worst = sorted(low, key=lambda a: theta[a])[:1]
            runaway = fit.model.parameters.runaway_scales(fit.theta)
            if not worst and not runaway:
                break
            self.held += runaway
            fixed = fixed | runaway | {names[a]: _LEAST_SLOPE * utility.scales[a] for a in worst}
        if self.model.kernel.shift_invariant:  # so that the penalty favours no alternative
            for part in parts.unpack(theta, utility.shapes)[1:3]:
                part -= part.mean(axis=0)
        return np.append(theta, fit.theta[fit.model.kernel_part])

    def distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        """Without those that differ only in a penalty on variables that the model lacks."""
        has = bool(self.utility.attributes), bool(self.utility.characteristics)
        keyed = {
            (c.penalty * has[0], c.characteristic_penalty * has[1]): c for c in reversed(candidates)
        }
        return list(keyed.values())

    def train(self, candidates: list[Candidate], random: np.random.Generator) -> Floats:
        size, bent = self.utility.size, parts.count(self.utility.shapes[:3])
        penalty = np.zeros((len(candidates), self.model.size))
        penalty[:, :size] = [
            self.utility.penalty(c.penalty, c.characteristic_penalty) for c in candidates
        ]
        theta = np.tile(self.linear, (len(candidates), 1)).astype(np.float32)
        drawn = random.normal(0, 0.2, (len(candidates), size - bent))
        theta[:, bent:size] = np.where(self.lower[bent:] == 0, np.abs(drawn), drawn)
        likelihood = Likelihood(self.model, self.data, dtype=np.float32, penalty=penalty)
        steps = int(np.clip(_EPOCHS * math.ceil(len(self.data) / _BATCH), *_STEPS))
        for _ in train(likelihood, theta, _BATCH, _RATE, random, self.lower, steps):
            pass
        return theta.astype(float)

    def blended(self, theta: Floats, share: float) -> Floats:
        """Parameters whose utility is `share` of this one's and the rest of the linear logit's."""
        mixed = share * theta + (1 - share) * self.linear
        hidden = slice(parts.count(self.utility.shapes[:3]), parts.count(self.utility.shapes[:5]))
        mixed[hidden] = theta[hidden]
        return mixed
