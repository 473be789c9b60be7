"""Trains the ANN, for the epochs given or until rows set aside stop improving."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.adam import train
from nnlogit_cli.estimation.objective import Batch, Objective
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.ann import Ann
from nnlogit_cli.spec.selection import Request

_ASIDE = 5  # one respondent in this many decides when to stop
_MOST_EPOCHS = 2000
_PATIENCE_STEPS, _PATIENCE_EPOCHS = 600, 8


def plan(request: Request, cases: int) -> Plan[Fit]:
    return single(fit_ann, request)


def fit_ann(data: ChoiceData, request: Request) -> Fit:
    settings, random = request.settings, stream(request.seed, "ann")
    data = data[data.content_order()]
    model = Model.build(request, data)
    assert isinstance(model.utility, Ann)
    identification.require_lambdas(request, model, data)
    theta, penalty = model.origin().astype(np.float32)[None], np.zeros(model.size)
    theta[0, : model.utility.size] = model.utility.start(random)
    penalty[: model.utility.size] = (settings.penalty or 0) * model.utility.penalised()
    size = settings.batch or min(max(len(data) // 100, 64), 1024)

    def objective(rows: ChoiceData, ridge: Floats | float) -> Objective:
        return Objective(
            model, Batch.of(model, rows, np.float32), ridge, settings.loss == "squared"
        )

    aside = data.folds(_ASIDE, random) == 1
    if settings.epochs or not aside.any():
        epochs = settings.epochs or _PATIENCE_STEPS
        scores = train(objective(data, penalty), theta, size, settings.rate, random)
        errors = {"training": [-float(value[0]) for value in islice(scores, epochs)]}
    else:
        scores = train(objective(data.sample(~aside), penalty), theta, size, settings.rate, random)
        patience = max(math.ceil(_PATIENCE_STEPS * size / len(data)), _PATIENCE_EPOCHS)
        errors = _stop_early(scores, theta, objective(data.sample(aside), 0.0), patience)
        epochs = int(np.argmin(errors["set_aside"])) + 1
    used = {"nodes": model.utility.nodes, "inputs": len(model.utility.scaling.means)}
    used |= {"epochs": epochs, "batch": size, "stopped_early": "set_aside" in errors}
    problem = None if np.isfinite(theta).all() else "training diverged. Lower `rate`."
    final = np.where(model.free(), theta[0], model.origin())
    return Fit(model, final, problem, settings=used, details={"error_by_epoch": errors})


def _stop_early(
    scores: Iterator[Floats], theta: Floats, aside: Objective, patience: int
) -> dict[str, list[float]]:
    """Leaves theta at the epoch that did best on the rows set aside."""
    errors: dict[str, list[float]] = {"training": [], "set_aside": []}
    best, lowest, since = theta.copy(), np.inf, 0
    for value in islice(scores, _MOST_EPOCHS):
        error = -float(aside(theta.astype(float))[0][0] / aside.batch.chosen.sum())
        errors["training"].append(-float(value[0]))
        errors["set_aside"].append(error)
        since = 0 if error < lowest - 1e-5 else since + 1
        if error < lowest:
            best, lowest = theta.copy(), error
        if since >= patience:
            break
    theta[:] = best
    return errors
