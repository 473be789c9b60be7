"""How well a model fits or predicts: likelihood statistics and the prediction-success table."""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit


@dataclass(frozen=True)
class Scores:
    losses: Floats  # (N,): minus the log-probability of each case's choice
    cells: Floats  # (J, J): observed by predicted, as sums of probabilities
    likeliest: Floats  # (J, J): the same as counts of the likeliest choice; ties are shared


def score(fit: Fit, data: ChoiceData) -> Scores:
    count = len(data.alternatives)
    losses, cells = np.empty(len(data)), np.zeros((2, count, count))
    for cases in blocks(len(data), fit.model.width):
        block = data[cases]
        log_p, chosen = fit.model.log_probabilities(fit.theta, block), block.chosen()
        losses[cases] = -np.einsum("jn,jn->n", log_p, chosen)
        top, weights = log_p >= log_p.max(axis=0) - 1e-9, chosen * block.weight
        cells[0] += weights @ np.exp(log_p).T
        cells[1] += weights @ (top / top.sum(axis=0)).T
    return Scores(losses, *cells)


def null_log_likelihood(data: ChoiceData) -> float:
    """Of equal shares for each case's available alternatives."""
    return -float(data.weight @ np.log(data.available.sum(axis=0)))


def fit_statistics(log_likelihood: float, null: float, parameters: int | None, n: int) -> Record:
    """`parameters` is None for a model whose count of them says nothing of its freedom."""
    record: Record = {"null_log_likelihood": null, "log_likelihood": log_likelihood}
    record["rho2"] = 1 - log_likelihood / null if null else None
    if parameters is None:
        return record | dict.fromkeys(("adjusted_rho2", "aic", "bic"))
    return record | {
        "adjusted_rho2": 1 - (log_likelihood - parameters) / null if null else None,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": parameters * math.log(n) - 2 * log_likelihood,
    }


def success_table(cells: Floats, alternatives: tuple[str, ...]) -> Record:
    """Hensher & Ton's Appendix A."""
    total, observed, predicted = cells.sum(), cells.sum(axis=1), cells.sum(axis=0)
    with np.errstate(invalid="ignore"):
        proportions = np.diag(cells) / predicted
    return {
        "proportion": np.trace(cells) / total,
        "index": np.trace(cells) / total - ((predicted / total) ** 2).sum(),
        "alternatives": [
            {
                "name": name,
                "observed_count": observed[j],
                "observed_share": observed[j] / total,
                "predicted_count": predicted[j],
                "predicted_share": predicted[j] / total,
                "share_error": (predicted[j] - observed[j]) / total,
                "proportion": proportions[j],
                "index": proportions[j] - predicted[j] / total,
            }
            for j, name in enumerate(alternatives)
        ],
        "cells": cells.tolist(),
    }


def prediction(scores: Scores, data: ChoiceData, likeliest: bool) -> Record:
    """The figures that apply to any rows. `likeliest` fills the success table with counts."""
    total, cells = data.weight.sum(), scores.cells
    return {
        "n": data.n,
        "log_loss": float(data.weight @ scores.losses / total),
        "hit_ratio": np.trace(scores.likeliest) / total,
        "share_error": np.abs(cells.sum(axis=0) - cells.sum(axis=1)).max() / total,
        "success": success_table(scores.likeliest if likeliest else cells, data.alternatives)
        | {"cells_are": "counts of the likeliest choice" if likeliest else "sums of probabilities"},
    }
