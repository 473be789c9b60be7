"""How well a model fits or predicts: likelihood statistics and the prediction-success table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.estimation.respondents.conditional import respondent_log_likelihoods
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Deferred, Omitted, record


@dataclass(frozen=True)
class Scores:
    losses: Floats  # (N,): minus the log-probability of each case's choice, or whole ranking
    # (2, 3 or 3 + G, G): as sums of probabilities, and as counts of the likeliest choice with ties
    # shared. The rows are observed, predicted and correct; then any cells, observed by predicted.
    tallies: Floats
    hits: float  # the weight of the cases whose likeliest row was chosen


@record
class SuccessRow:
    """An alternative's margins. NaN where it is never predicted."""

    name: str
    observed_count: float
    observed_share: float
    predicted_count: float
    predicted_share: float
    share_error: float
    proportion: float
    index: float


@record
class Success:
    """Hensher & Ton's Appendix A."""

    proportion: float
    index: float
    alternatives: Sequence[SuccessRow]
    cells: Omitted[list[list[float]]] = None  # observed by predicted, unless they are very many
    cells_are: str


@record
class Prediction:
    """The figures that apply to any rows."""

    n: int
    log_loss: float
    hit_ratio: float
    share_error: float
    success: Success


@dataclass(frozen=True)
class FitStatistics:
    rho2: float | None
    adjusted_rho2: float | None = None
    aic: float | None = None
    bic: float | None = None


def score(fit: Fit, data: ChoiceData) -> Scores:
    losses, tallies, hits = np.empty(len(data)), np.zeros(1), 0.0
    for cases in data.blocks(fit.model.width // 4):  # longer blocks spread the tallies' set-up
        block = _score(fit, data[cases])
        losses[cases] = block.losses
        tallies = tallies + block.tallies
        hits += block.hits
    return Scores(losses, tallies, hits)


def _score(fit: Fit, block: ChoiceData) -> Scores:
    log_p = fit.model.log_probabilities(fit.theta, block)
    if block.ranks is None:
        losses = -_at_choice(log_p, block)
    else:
        losses = -fit.model.log_probabilities_of_outcomes(fit.theta, block)
    top = log_p >= log_p.max(axis=0) - 1e-9
    likeliest = top / top.sum(axis=0)
    tallies = np.array(_tallies((np.exp(log_p), likeliest), block))
    return Scores(losses, tallies, float(_at_choice(likeliest, block) @ block.weight))


def _at_choice(values: Floats, data: ChoiceData) -> Floats:
    return values.take(data.choice * len(data) + np.arange(len(data)))


def _tallies(sides: tuple[Floats, Floats], data: ChoiceData) -> list[Floats]:
    """Of each of these probabilities (J, N)."""
    names, weight = data.reported, data.weight
    taken = names.at(data.choice)
    if data.groups is not None or 1 < len(names) <= MANY:
        weights = (taken == np.arange(len(names))[:, None]) * weight
        tables = (weights @ names.by_case(p).T for p in sides)
        return [np.vstack([t.sum(axis=1), t.sum(axis=0), t.diagonal(), t]) for t in tables]
    observed = np.bincount(taken, weight, len(names))
    correct = (np.bincount(taken, weight * _at_choice(p, data), len(names)) for p in sides)
    return [
        np.array([observed, names.sums(p, weight), own])
        for p, own in zip(sides, correct, strict=True)
    ]


def person_losses(fit: Fit, data: ChoiceData, losses: Floats) -> Floats:
    """(N,): minus each respondent's log-likelihood, shared among their cases. Unless tastes differ,
    one choice says nothing of another, and the cases' own `losses` will do."""
    if not fit.model.mixture or data.respondent is None:
        return losses
    people = data.units()
    return -(respondent_log_likelihoods(fit, data) / np.bincount(people, data.weight))[people]


def null_log_likelihood(data: ChoiceData) -> float:
    """Of equal shares for each case's available alternatives, at each stage of a ranking."""
    first, *later = data.stages()
    counts = [np.where(s.taken.any(axis=0), s.offered.sum(axis=0), 1) for s in later]
    return -float(data.weight @ np.log([first.offered.sum(axis=0), *counts]).sum(axis=0))


def is_weighted(data: ChoiceData) -> bool:
    """Sampling weights differ between cases. A count is no sampling weight."""
    return not np.allclose(data.weight, data.count)


def effective_sample(data: ChoiceData) -> float:
    """Kish's: so many cases of equal weight would give a mean the same error."""
    return float(data.weight.sum() ** 2 / (data.weight @ (data.weight / data.count)))


def parameter_count(fit: Fit) -> int:
    return int(fit.model.free().sum()) + fit.model.utility.held_weights


def fit_statistics(
    log_likelihood: float, null: float, parameters: int | None, n: int, effective_n: float | None
) -> FitStatistics:
    """`parameters` is None for a model whose count of them says nothing of its freedom.

    Under weights, a useless parameter gains n / `effective_n` times as much, so it costs that much
    more. These are the criteria of the effective sample, on the scale of the log-likelihood.
    """
    rho2 = 1 - log_likelihood / null if null else None
    if parameters is None:
        return FitStatistics(rho2)
    size = effective_n or n
    cost = parameters * n / size
    return FitStatistics(
        rho2,
        adjusted_rho2=1 - (log_likelihood - cost) / null if null else None,
        aic=2 * cost - 2 * log_likelihood,
        bic=cost * math.log(size) - 2 * log_likelihood,
    )


def _margins(tally: Floats, alternatives: tuple[str, ...]) -> list[SuccessRow]:
    total = float(tally[0].sum())
    return [
        SuccessRow(
            name=name,
            observed_count=observed,
            observed_share=observed / total,
            predicted_count=predicted,
            predicted_share=predicted / total,
            share_error=(predicted - observed) / total,
            proportion=(proportion := correct / predicted if predicted else math.nan),
            index=proportion - predicted / total,
        )
        for name, observed, predicted, correct in zip(
            alternatives, *tally[:3].tolist(), strict=True
        )
    ]


def success_table(tally: Floats, alternatives: tuple[str, ...], likeliest: bool = False) -> Success:
    (observed, predicted, correct), cells = tally[:3], tally[3:]
    total, margins = observed.sum(), partial(_margins, tally, alternatives)
    return Success(
        proportion=correct.sum() / total,
        index=correct.sum() / total - ((predicted / total) ** 2).sum(),
        alternatives=margins() if len(cells) else Deferred(margins),
        cells=cells.tolist() or None,
        cells_are="counts of the likeliest choice" if likeliest else "sums of probabilities",
    )


def prediction(scores: Scores, data: ChoiceData, likeliest: bool) -> Prediction:
    """`likeliest` fills the success table with counts."""
    total, (observed, predicted) = data.weight.sum(), scores.tallies[0, :2]
    success = success_table(scores.tallies[int(likeliest)], data.reported.names, likeliest)
    share_error = np.abs(predicted - observed).max() / total
    if len(data.reported) == 1:  # unlabelled rows have no shares, and chance is equal odds
        chance = data.weight @ (1 / data.available.sum(axis=0)) / total
        success = replace(success, index=success.proportion - chance, alternatives=[])
        share_error = np.nan
    return Prediction(
        n=data.n,
        log_loss=float(data.weight @ scores.losses / total),
        hit_ratio=scores.hits / total,
        share_error=share_error,
        success=success,
    )
