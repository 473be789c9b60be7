"""Chooses the monotone network's penalties and blend on inner folds, by respondent."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.networks.monotone.training import (
    Candidate,
    MonotoneSetup,
    Schedule,
    Start,
    Trainer,
)
from nnlogit_cli.estimation.plans import Job, Plan
from nnlogit_cli.records import Json
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest

_ATTRIBUTE_PENALTIES = (10.0, 1.0, 100.0, 10_000.0)  # the first serves while the others are tried
_CHARACTERISTIC_PENALTIES = (2.0, 8.0, 30.0, 120.0)
_BLENDS = (0.25, 0.5, 0.75, 1.0)
_FOLDS, _TRIAL_NODES = 4, 8
_EVIDENCE = 1.645  # standard errors that a gain must pass
_TUNING_CASES, _JUDGING_CASES = 100_000, 12_000  # the most to train on, and enough to judge by
_TRIAL = Schedule(20, 300, 2000)

Losses = dict[Candidate, Floats]  # each respondent's out-of-fold loss


def tune(
    request: ModelRequest, ground: MonotoneSetup, cases: int
) -> Plan[tuple[Candidate, Floats]]:
    """One penalty and then the other. Trials have fewer nodes, unless the spec has a number."""
    settings, utility = request.settings_as(MonotoneSettings), ground.start.utility
    first, *others = _choices(settings.penalty, _ATTRIBUTE_PENALTIES, utility.attributes)
    choices = _choices(
        settings.characteristic_penalty, _CHARACTERISTIC_PENALTIES, utility.characteristics
    )
    tried = [Candidate(request.nodes or _TRIAL_NODES, first, penalty) for penalty in choices]
    if len(tried) == 1:
        tried, others = [replace(tried[0], penalty=penalty) for penalty in (first, *others)], []
    losses = yield from _validate(request, ground, tried, cases)
    if others and len(losses) > 1:
        leader = _best({candidate: own for candidate, own in losses.items() if candidate.blend})
        tried = [replace(leader, penalty=penalty, blend=0) for penalty in others]
        losses |= yield from _validate(request, ground, tried, cases)
    if not _beats(losses[best := _best(losses)], losses[Candidate()]):
        return Candidate(), losses[Candidate()]
    return replace(best, nodes=utility.nodes), losses[best]


def gain_from_rivals(
    request: ModelRequest, ground: MonotoneSetup, cases: int, losses: Floats
) -> Plan[Json]:
    """On the inner folds, over the same network tuned without them."""
    if request.is_lenient or not ground.start.utility.rivals or len(losses) < 2 * _FOLDS:
        return {}
    _, without = yield from tune(request.with_settings(rivals=False), ground, cases)
    gains = (without - losses) / ground.cases_a_respondent
    return {"rivals_gain": gains.mean(), "rivals_gain_se": _standard_error(gains)}


def gain_in_words(told: Json) -> list[str]:
    if not told:
        return []
    gain, error = told["rivals_gain"], told["rivals_gain_se"]
    if gain <= 0:
        return ["On inner folds, reading rivals gains nothing: a model of utility will do."]
    found = f"On inner folds, reading rivals gains {gain:.4f} in log-loss (se {error:.4f})"
    if gain <= _EVIDENCE * error:
        return [f"{found}, which is within chance: a model of utility will do."]
    return [
        f"{found}. No utility of an alternative's own attributes captures that, though nests, "
        "random tastes or a missing variable may."
    ]


def _choices(given: float | None, usual: tuple[float, ...], rows: tuple[int, ...]) -> list[float]:
    return [given] if given is not None else list(usual if rows else usual[:1])


def _best(losses: Losses) -> Candidate:
    return min(losses, key=lambda candidate: losses[candidate].sum())


def _validate(
    request: ModelRequest, ground: MonotoneSetup, candidates: list[Candidate], cases: int
) -> Plan[Losses]:
    """Where one fold holds enough cases to judge by, two jobs share its candidates."""
    folds = range(min(math.ceil(_FOLDS * _JUDGING_CASES / cases), _FOLDS))
    groups = [candidates] if len(folds) > 1 else filter(None, [candidates[::2], candidates[1::2]])
    jobs = [(fold, group) for group in groups for fold in folds]
    found = yield [Job(try_on_fold, (request, ground, group, fold)) for fold, group in jobs]
    by_fold: dict[Candidate, dict[int, Floats]] = {}
    for (fold, _), losses in zip(jobs, found, strict=True):
        for candidate, own in losses.items():
            by_fold.setdefault(candidate, {})[fold] = own
    joined = {candidate: np.concatenate([*own.values()]) for candidate, own in by_fold.items()}
    return joined or {Candidate(): np.zeros(1)}


def _beats(losses: Floats, simpler: Floats) -> bool:
    gains = simpler - losses
    return bool(len(gains) >= 2 * _FOLDS and gains.mean() > _EVIDENCE * _standard_error(gains))


def _standard_error(values: Floats) -> float:
    """Of their mean."""
    return values.std() / math.sqrt(len(values))


def try_on_fold(
    data: ChoiceData,
    request: ModelRequest,
    ground: MonotoneSetup,
    candidates: list[Candidate],
    fold: int,
) -> Losses:
    """The curves have seen the fold, which if anything favours the logit."""
    data = ground.rows(data, request)
    folds = data.folds(
        max(_FOLDS, _FOLDS * len(data) // _TUNING_CASES), stream(request.seed, "inner")
    )
    inside, outside = (folds < _FOLDS) & (folds != fold), folds == fold
    if not inside.any() or not outside.any():
        return {}
    training = data.sample(inside)
    start = Start.on(training, request, ground.start).with_tastes(training, request)
    trainer = Trainer(start, request, candidates[0].nodes)
    trained = trainer.train(training, candidates, _TRIAL, stream(request.seed, "tuning", fold))
    tried = {Candidate(): trainer.logit}
    for (candidate, theta), share in product(zip(candidates, trained, strict=True), _BLENDS):
        tried[replace(candidate, blend=share)] = trainer.blended(theta, share)
    losses = trainer.losses(np.array(list(tried.values())), data[np.flatnonzero(outside)])
    return dict(zip(tried, losses, strict=True))
