"""Trains the ANN, for the epochs given or until rows set aside stop improving."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.networks.canonical_order import as_given, in_name_order
from nnlogit_cli.estimation.networks.lambda_tests import with_scale_tests
from nnlogit_cli.estimation.optimisers.adam import train
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.ann import Ann
from nnlogit_cli.models.outcomes import SquaredChoice, outcome_of
from nnlogit_cli.spec.model_settings import AnnSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import plural

_ASIDE = 5  # one respondent in this many decides when to stop
_MOST_EPOCHS = 2000
_PATIENCE_STEPS, _PATIENCE_EPOCHS = 600, 8


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_ann, request)


def fit_ann(data: ChoiceData, request: ModelRequest) -> Fit:
    fit = as_given(_fit(in_name_order(data, request), request), data, request)
    return with_scale_tests(data, request, fit, fit.model.utility.as_kind(Ann).preparation)


def _fit(data: ChoiceData, request: ModelRequest) -> Fit:
    settings, random = request.settings_as(AnnSettings), stream(request.seed, "ann")
    model = Model.build(request, data)
    require_information(request, model, data)
    network = model.utility.as_kind(Ann)
    theta = model.parameters.start.astype(np.float32)[None]
    theta[0, model.utility_part] = network.start(random)
    size = settings.batch or min(max(len(data) // 100, 64), 1024)
    outcome = SquaredChoice.of if settings.loss == "squared" else outcome_of

    def on(rows: ChoiceData, penalty: Floats | None = None) -> Likelihood:
        return Likelihood(model, rows, dtype=np.float32, penalty=penalty, outcome=outcome)

    aside = data.folds(_ASIDE, random) == 1
    if settings.epochs or not aside.any():
        epochs = settings.epochs or _PATIENCE_STEPS
        scores = train(on(data), theta, size, settings.rate, random)
        errors = {"training": [-float(value[0]) for value in islice(scores, epochs)]}
    else:
        scores = train(on(data.sample(~aside)), theta, size, settings.rate, random)
        patience = max(math.ceil(_PATIENCE_STEPS * size / len(data)), _PATIENCE_EPOCHS)
        errors = _stop_early(scores, theta, on(data.sample(aside), np.zeros(1)), patience)
        epochs = int(np.argmin(errors["set_aside"])) + 1
    nodes, inputs, early = network.nodes, len(network.scaling.means), len(errors) > 1
    used = {"nodes": nodes, "inputs": inputs, "epochs": epochs, "batch": size}
    loss = "squared error" if settings.loss == "squared" else "the log-likelihood"
    stop = ", where it did best on rows set aside from training" if early else ""
    return Fit(
        model,
        model.parameters.with_fixed_values(theta[0]),
        None if np.isfinite(theta).all() else "training diverged. Lower `rate`.",
        settings=used | {"stopped_early": early},
        method=f"A {inputs}-{nodes}-{len(data.alternatives)} network, trained on {loss} for "
        f"{plural(epochs, 'epoch')}{stop}.",
        error_by_epoch=errors,
    )


def _stop_early(
    scores: Iterator[Floats], theta: Floats, aside: Likelihood, patience: int
) -> dict[str, list[float]]:
    """Leaves theta at the epoch that did best on the rows set aside."""
    errors: dict[str, list[float]] = {"training": [], "set_aside": []}
    best, lowest, since = theta.copy(), np.inf, 0
    for value in islice(scores, _MOST_EPOCHS):
        error = -float(aside(theta.astype(float))[0][0] / aside.total_weight)
        errors["training"].append(-float(value[0]))
        errors["set_aside"].append(error)
        since = 0 if error < lowest - 1e-5 else since + 1
        if error < lowest:
            best, lowest = theta.copy(), error
        if since >= patience:
            break
    theta[:] = best
    return errors
