"""How well a model fits or predicts: likelihood statistics and the prediction-success table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.respondents.conditional import respondent_log_likelihoods
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Deferred, Omitted, record

_TIE = 1e-9  # log-probabilities that differ by less are equal but for rounding


@dataclass(frozen=True)
class Scores:
    """A model's losses and prediction counts on some cases, for A reported alternatives.

    `tallies[0]` sums probabilities, and `tallies[1]` counts the likeliest choice, with ties shared.
    Rows 0 to 2 of each are the observed, predicted and correctly predicted counts. Unless A is
    large, A further rows give the cells of the success table, observed by predicted.
    """

    losses: Floats  # (N,): minus the log-probability of each case's choice, or whole ranking
    tallies: Floats  # (2, 3, A) or (2, 3 + A, A)
    hits: float  # the weight of the cases whose likeliest alternative was chosen


@record
class SuccessRow:
    """One alternative's row and column totals in the prediction-success table."""

    name: str
    observed_count: float
    observed_share: float
    predicted_count: float
    predicted_share: float
    share_error: float  # the predicted share minus the observed
    proportion: float  # of its predictions that are correct; NaN if it is never predicted
    index: float  # the success index: `proportion` minus the predicted share


@record
class Success:
    """The prediction-success table, as in Hensher & Ton's (1998) Appendix A."""

    proportion: float  # of all predictions that are correct
    index: float  # `proportion` minus what chance would give
    alternatives: Sequence[SuccessRow]
    cells: Omitted[list[list[float]]] = None  # observed by predicted, unless they are very many
    cells_are: str  # what the table counts, in words


@record
class Prediction:
    """How well a model predicts some cases, in sample or held out."""

    n: int
    log_loss: float
    hit_ratio: float
    share_error: float  # the largest gap between a predicted and an observed share
    success: Success


@dataclass(frozen=True)
class FitStatistics:
    rho2: float | None
    adjusted_rho2: float | None = None
    aic: float | None = None
    bic: float | None = None


def score(fit: Fit, data: ChoiceData) -> Scores:
    """Return the fit's losses and prediction counts on these cases."""
    losses = np.empty(len(data))
    tallies = np.zeros(1)
    hits = 0.0
    for cases in data.blocks(fit.model.width // 4):  # longer blocks spread the tallies' set-up
        block = _score_block(fit, data[cases])
        losses[cases] = block.losses
        tallies = tallies + block.tallies
        hits += block.hits
    return Scores(losses, tallies, hits)


def _score_block(fit: Fit, block: ChoiceData) -> Scores:
    log_p = fit.model.log_probabilities(fit.theta, block)
    if block.ranks is None:
        losses = -_at_choice(log_p, block)
    else:
        losses = -fit.model.log_probabilities_of_outcomes(fit.theta, block)
    is_likeliest = log_p >= log_p.max(axis=0) - _TIE
    likeliest = is_likeliest / is_likeliest.sum(axis=0)
    tallies = np.array(_tallies([np.exp(log_p), likeliest], block))
    hits = float(_at_choice(likeliest, block) @ block.weight)
    return Scores(losses, tallies, hits)


def _at_choice(values: Floats, data: ChoiceData) -> Floats:
    """Pick each case's value (N,) for its chosen alternative, from values (J, N)."""
    return values.take(data.choice * len(data) + np.arange(len(data)))


def _tallies(predictions: list[Floats], data: ChoiceData) -> list[Floats]:
    """Return a tally, as `Scores` describes it, for each array of probabilities (J, N)."""
    reported = data.reported_groups
    chosen = reported.at(data.choice)
    if data.groups is not None or 1 < len(reported) <= MANY_ALTERNATIVES:
        weight_by_choice = (chosen == np.arange(len(reported))[:, None]) * data.weight
        tables = (weight_by_choice @ reported.by_case(p).T for p in predictions)
        return [np.vstack([t.sum(axis=1), t.sum(axis=0), t.diagonal(), t]) for t in tables]
    observed = np.bincount(chosen, data.weight, len(reported))
    tallies = []
    for p in predictions:
        correct = np.bincount(chosen, data.weight * _at_choice(p, data), len(reported))
        tallies.append(np.array([observed, reported.sums(p, data.weight), correct]))
    return tallies


def panel_losses(fit: Fit, data: ChoiceData, losses: Floats) -> Floats:
    """Return minus each respondent's panel log-likelihood, shared among their cases (N,).

    Without a mixture a respondent's choices are independent, so the cases' `losses` serve.
    They do too where they are already conditional on the respondents' other choices.
    """
    if not fit.model.mixture or fit.model.mixture.is_posterior or data.respondent is None:
        return losses
    respondent = data.units()
    per_case = respondent_log_likelihoods(fit, data) / np.bincount(respondent, data.weight)
    return -per_case[respondent]


def null_log_likelihood(data: ChoiceData) -> float:
    """Return LL(0): equal shares for the available alternatives, at each stage of a ranking."""
    return -float(data.weight @ null_losses(data))


def null_losses(data: ChoiceData) -> Floats:
    """Return minus each case's log-probability (N,) under equal shares."""
    first, *later = data.stages()
    set_sizes = [first.offered.sum(axis=0)]
    for stage in later:
        has_stage = stage.taken.any(axis=0)
        set_sizes.append(np.where(has_stage, stage.offered.sum(axis=0), 1))
    return np.log(set_sizes).sum(axis=0)


def is_weighted(data: ChoiceData) -> bool:
    """Return whether the sampling weights differ between cases. Counts are not such weights."""
    return not np.allclose(data.weight, data.count)


def effective_sample_size(data: ChoiceData) -> float:
    """Return Kish's effective sample size under the sampling weights."""
    return design_effects.effective_sample_size(data.weight, data.count)


def parameter_count(fit: Fit) -> int:
    """Count the free parameters, and the estimates that the utility keeps outside theta."""
    return int(fit.model.free().sum()) + fit.model.utility.frozen_weight_count


def fit_statistics(
    log_likelihood: float, null: float, parameters: int | None, n: int, effective_n: float | None
) -> FitStatistics:
    """Return McFadden's rho-squared against the log-likelihood `null`, and the AIC and BIC.

    `parameters` is None where their number does not measure the model's flexibility. Under
    sampling weights a useless parameter gains n / `effective_n` times as much, so its penalty is
    that much greater. These are then the effective sample's criteria, on the scale of n cases.
    """
    rho2 = 1 - log_likelihood / null if null else None
    if parameters is None:
        return FitStatistics(rho2)
    sample_size = effective_n or n
    penalty = parameters * n / sample_size
    return FitStatistics(
        rho2,
        adjusted_rho2=1 - (log_likelihood - penalty) / null if null else None,
        aic=2 * penalty - 2 * log_likelihood,
        bic=penalty * math.log(sample_size) - 2 * log_likelihood,
    )


def _success_rows(tally: Floats, alternatives: tuple[str, ...]) -> list[SuccessRow]:
    total = float(tally[0].sum())
    rows = []
    for name, observed, predicted, correct in zip(alternatives, *tally[:3].tolist(), strict=True):
        proportion = correct / predicted if predicted else math.nan
        row = SuccessRow(
            name=name,
            observed_count=observed,
            observed_share=observed / total,
            predicted_count=predicted,
            predicted_share=predicted / total,
            share_error=(predicted - observed) / total,
            proportion=proportion,
            index=proportion - predicted / total,
        )
        rows.append(row)
    return rows


def success_table(tally: Floats, alternatives: tuple[str, ...], likeliest: bool = False) -> Success:
    """Return the table of one of `Scores.tallies`. Very many rows are computed lazily."""
    observed, predicted, correct = tally[:3]
    cells = tally[3:]
    total = observed.sum()
    proportion = correct.sum() / total
    make_rows = partial(_success_rows, tally, alternatives)
    return Success(
        proportion=proportion,
        index=proportion - ((predicted / total) ** 2).sum(),
        alternatives=make_rows() if len(cells) else Deferred(make_rows),
        cells=cells.tolist() or None,
        cells_are="counts of the likeliest choice" if likeliest else "sums of probabilities",
    )


def prediction(scores: Scores, data: ChoiceData, likeliest: bool) -> Prediction:
    """Summarise the scores. With `likeliest`, the success table counts the likeliest choice."""
    total = data.weight.sum()
    observed, predicted = scores.tallies[0, :2]
    success = success_table(scores.tallies[int(likeliest)], data.reported_groups.names, likeliest)
    share_error = np.abs(predicted - observed).max() / total
    if (
        len(data.reported_groups) == 1
    ):  # unlabelled alternatives have no shares, and chance is equal odds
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
