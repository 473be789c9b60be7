"""Chooses the monotone network's penalties and blend on inner folds, by respondent and market."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.networks.monotone.training import (
    LOGIT_ONLY,
    Hyperparameters,
    MonotoneSetup,
    Schedule,
    Trainer,
    TrainingStart,
)
from nnlogit_cli.estimation.networks.monotone.validation import (
    CRITICAL_Z,
    FEWEST_RESPONDENTS,
    Validation,
)
from nnlogit_cli.estimation.plans import Job, Plan
from nnlogit_cli.records import Json
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest

_ATTRIBUTE_PENALTIES = (10.0, 1.0, 100.0, 10_000.0)  # the first serves while the others are tried
_CHARACTERISTIC_PENALTIES = (2.0, 8.0, 30.0, 120.0)
_BLENDS = (0.25, 0.5, 0.75, 1.0)
_FOLDS = 4
_MOST_TUNING_CASES = 100_000  # the folds together hold about so many at most
_ENOUGH_VALIDATION_CASES = 12_000  # only as many folds are validated on as hold so many
# A trial is smaller and shorter than the final training.
_TRIAL_NODES = 8
_TRIAL_SCHEDULE = Schedule(epochs=20, fewest_steps=300, most_steps=2000)


def tune(
    request: ModelRequest, setup: MonotoneSetup, cases: int
) -> Plan[tuple[Hyperparameters, Floats, Validation]]:
    """Return the best hyperparameters, the cells' losses under them, and the whole validation.

    The penalty on characteristics is chosen first, and then that on attributes. The result is
    `LOGIT_ONLY` unless the best network is significantly better than the logit.
    """
    settings = request.settings_as(MonotoneSettings)
    utility = setup.start.utility
    nodes = request.nodes or _TRIAL_NODES
    on_attributes = _grid(settings.penalty, _ATTRIBUTE_PENALTIES, utility.attributes)
    on_characteristics = _grid(
        settings.characteristic_penalty, _CHARACTERISTIC_PENALTIES, utility.characteristics
    )
    # With only one penalty on characteristics, those on attributes are all tried at once.
    in_first_round = 1 if len(on_characteristics) > 1 else len(on_attributes)
    grid = product(on_attributes[:in_first_round], on_characteristics)
    candidates = [Hyperparameters(nodes, *penalties) for penalties in grid]
    validation = yield from _cross_validate(request, setup, candidates, cases)

    networks = {candidate: loss for candidate, loss in validation.losses.items() if candidate.blend}
    untried = on_attributes[in_first_round:]
    if untried and networks:
        leader = _best(networks)
        candidates = [replace(leader, penalty=penalty, blend=0) for penalty in untried]
        second_round = yield from _cross_validate(request, setup, candidates, cases)
        validation = validation.with_losses_of(second_round)

    losses = validation.losses
    best = _best(losses)
    gain = validation.gain(losses[LOGIT_ONLY], losses[best])
    if not (gain and gain.is_significant):
        return LOGIT_ONLY, losses[LOGIT_ONLY], validation
    return replace(best, nodes=utility.nodes), losses[best], validation


def gain_from_rivals(
    request: ModelRequest, setup: MonotoneSetup, cases: int, losses: Floats
) -> Plan[Json]:
    """Return the gain in log-loss from reading rivals, as entries for the fit's `settings`.

    `losses` are as `tune` gave them, and the network is tuned again without rivals to compare.
    """
    if request.is_lenient or not setup.start.utility.rivals or len(losses) < FEWEST_RESPONDENTS:
        return {}
    _, without, validation = yield from tune(request.with_settings(rivals=False), setup, cases)
    gain = validation.gain(without, losses)
    return {"rivals_gain": gain.mean, "rivals_gain_se": gain.se} if gain else {}


def gain_in_words(rivals_gain: Json) -> list[str]:
    """Return the note, if any, on a result of `gain_from_rivals`."""
    if not rivals_gain:
        return []
    gain = rivals_gain["rivals_gain"]
    error = rivals_gain["rivals_gain_se"]
    if gain <= 0:
        return ["On inner folds, reading rivals gains nothing: a model of utility will do."]
    finding = f"On inner folds, reading rivals gains {gain:.4f} in log-loss (se {error:.4f})"
    if gain <= CRITICAL_Z * error:
        return [f"{finding}, which is within chance: a model of utility will do."]
    return [
        f"{finding}. No utility of an alternative's own attributes captures that, though nests, "
        "random tastes or a missing variable may."
    ]


def _grid(
    stated: float | None, usual: tuple[float, ...], variables: tuple[int, ...]
) -> tuple[float, ...]:
    """Return the values of a penalty to try. One will do if it applies to no variables."""
    if stated is not None:
        return (stated,)
    return usual if variables else usual[:1]


def _best(losses: dict[Hyperparameters, Floats]) -> Hyperparameters:
    return min(losses, key=lambda candidate: losses[candidate].sum())


def _cross_validate(
    request: ModelRequest, setup: MonotoneSetup, candidates: list[Hyperparameters], cases: int
) -> Plan[Validation]:
    """Return the losses of the logit, and of each candidate at each blend."""
    folds = range(min(math.ceil(_FOLDS * _ENOUGH_VALIDATION_CASES / cases), _FOLDS))
    # Each fold is a job. If one fold is enough, two jobs share its candidates.
    groups = [candidates] if len(folds) > 1 else [candidates[::2], candidates[1::2]]
    tasks = [(group, fold) for group in groups if group for fold in folds]
    results = yield [Job(validate_on_fold, (request, setup, group, fold)) for group, fold in tasks]
    by_fold: dict[int, Validation] = {}
    for (_, fold), result in zip(tasks, results, strict=True):
        if result:
            by_fold[fold] = by_fold.get(fold, result).with_losses_of(result)
    if not by_fold:
        return Validation({LOGIT_ONLY: np.zeros(1)}, weight=np.ones(1))
    return Validation.joined(list(by_fold.values()))


def validate_on_fold(
    data: ChoiceData,
    request: ModelRequest,
    setup: MonotoneSetup,
    candidates: list[Hyperparameters],
    fold: int,
) -> Validation | None:
    """Train on the other folds, and return the losses on this one. An empty fold gives none.

    The curves were fitted on all the folds, which if anything favours the logit.
    """
    data = setup.prepared(data, request)
    # Large data are cut into more folds, of which only the first `_FOLDS` are used.
    fold_count = max(_FOLDS, _FOLDS * len(data) // _MOST_TUNING_CASES)
    folds = data.folds(fold_count, stream(request.seed, "inner"))
    is_validation = folds == fold
    is_training = (folds < _FOLDS) & ~is_validation
    if not is_training.any() or not is_validation.any():
        return None
    training = data.sample(is_training)
    start = TrainingStart.fit(training, request, setup.start).with_mixed_logit(training, request)
    trainer = Trainer(start, request, candidates[0].nodes)
    random = stream(request.seed, "tuning", fold)
    trained = trainer.train(training, candidates, _TRIAL_SCHEDULE, random)
    thetas = {LOGIT_ONLY: trainer.logit_theta}
    for candidate, theta in zip(candidates, trained, strict=True):
        for blend in _BLENDS:
            thetas[replace(candidate, blend=blend)] = trainer.blended(theta, blend)
    held_out = data[np.flatnonzero(is_validation)]
    losses = trainer.losses(np.array(list(thetas.values())), held_out)
    return Validation.of_cases(dict(zip(thetas, losses, strict=True)), held_out)
