"""How well a model fits or predicts: likelihood statistics and the prediction-success table."""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.respondents import respondent_log_likelihoods
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import record


@dataclass(frozen=True)
class Scores:
    losses: Floats  # (N,): minus the log-probability of each case's choice, or whole ranking
    cells: Floats  # (J, J): observed by predicted, as sums of probabilities
    likeliest: Floats  # (J, J): the same as counts of the likeliest choice; ties are shared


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
    alternatives: list[SuccessRow]
    cells: list[list[float]]  # observed by predicted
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
    count = len(data.alternatives)
    losses, cells = np.empty(len(data)), np.zeros((2, count, count))
    for cases in blocks(len(data), fit.model.width):
        block = data[cases]
        log_p, chosen = fit.model.log_probabilities(fit.theta, block), block.chosen()
        if block.ranks is None:
            losses[cases] = -np.einsum("jn,jn->n", log_p, chosen)
        else:
            losses[cases] = -fit.model.log_probabilities_of_outcomes(fit.theta, block)
        top, weights = log_p >= log_p.max(axis=0) - 1e-9, chosen * block.weight
        cells[0] += weights @ np.exp(log_p).T
        cells[1] += weights @ (top / top.sum(axis=0)).T
    return Scores(losses, *cells)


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


def fit_statistics(
    log_likelihood: float, null: float, parameters: int | None, n: int
) -> FitStatistics:
    """`parameters` is None for a model whose count of them says nothing of its freedom."""
    rho2 = 1 - log_likelihood / null if null else None
    if parameters is None:
        return FitStatistics(rho2)
    return FitStatistics(
        rho2,
        adjusted_rho2=1 - (log_likelihood - parameters) / null if null else None,
        aic=2 * parameters - 2 * log_likelihood,
        bic=parameters * math.log(n) - 2 * log_likelihood,
    )


def success_table(cells: Floats, alternatives: tuple[str, ...], likeliest: bool = False) -> Success:
    total, observed, predicted = cells.sum(), cells.sum(axis=1), cells.sum(axis=0)
    with np.errstate(invalid="ignore"):
        proportions = np.diag(cells) / predicted
    return Success(
        proportion=np.trace(cells) / total,
        index=np.trace(cells) / total - ((predicted / total) ** 2).sum(),
        alternatives=[
            SuccessRow(
                name=name,
                observed_count=observed[j],
                observed_share=observed[j] / total,
                predicted_count=predicted[j],
                predicted_share=predicted[j] / total,
                share_error=(predicted[j] - observed[j]) / total,
                proportion=proportions[j],
                index=proportions[j] - predicted[j] / total,
            )
            for j, name in enumerate(alternatives)
        ],
        cells=cells.tolist(),
        cells_are="counts of the likeliest choice" if likeliest else "sums of probabilities",
    )


def prediction(scores: Scores, data: ChoiceData, likeliest: bool) -> Prediction:
    """`likeliest` fills the success table with counts."""
    total, cells = data.weight.sum(), scores.cells
    shown = scores.likeliest if likeliest else cells
    return Prediction(
        n=data.n,
        log_loss=float(data.weight @ scores.losses / total),
        hit_ratio=np.trace(scores.likeliest) / total,
        share_error=np.abs(cells.sum(axis=0) - cells.sum(axis=1)).max() / total,
        success=success_table(shown, data.alternatives, likeliest),
    )
