"""Trains the ANN, for the epochs given or with early stopping on validation cases."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.networks.canonical_order import in_canonical_order, in_given_order
from nnlogit_cli.estimation.networks.lambda_tests import with_lambda_tests
from nnlogit_cli.estimation.optimisers.adam import train
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.ann import Ann
from nnlogit_cli.models.outcomes import SquaredChoice, outcome_of
from nnlogit_cli.spec.model_settings import AnnSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import plural

_VALIDATION_FOLDS = 5  # one respondent in this many is set aside to decide when to stop
_MOST_EPOCHS = 2000
_EPOCHS_WITHOUT_VALIDATION = 600  # where the respondents are too few to set any aside
# Training stops once the validation error has not fallen for so many steps, and so many epochs.
_PATIENCE_STEPS = 600
_PATIENCE_EPOCHS = 8
_LEAST_IMPROVEMENT = 1e-5  # a smaller fall in the mean error does not count


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    return single(fit_ann, request)


def fit_ann(data: ChoiceData, request: ModelRequest) -> Fit:
    fit = in_given_order(_train(in_canonical_order(data, request), request), data, request)
    return with_lambda_tests(data, request, fit, fit.model.utility.as_kind(Ann).preparation)


def _train(data: ChoiceData, request: ModelRequest) -> Fit:
    settings = request.settings_as(AnnSettings)
    random = stream(request.seed, "ann")
    model = Model.build(request, data)
    require_information(request, model, data)
    network = model.utility.as_kind(Ann)
    theta = model.parameters.start.astype(np.float32)[None]
    theta[0, model.utility_part] = network.start(random)
    batch = settings.batch or min(max(len(data) // 100, 64), 1024)
    outcome = SquaredChoice.of if settings.loss == "squared" else outcome_of
    objective = partial(Likelihood, model, dtype=np.float32, outcome=outcome)

    is_validation = data.folds(_VALIDATION_FOLDS, random) == 1
    stops_early = not settings.epochs and bool(is_validation.any())
    training = data.sample(~is_validation) if stops_early else data
    epoch_values = train(objective(training), theta, batch, settings.rate, random)
    if stops_early:
        validation = objective(data.sample(is_validation), penalty=np.zeros(1))
        patience = max(math.ceil(_PATIENCE_STEPS * batch / len(data)), _PATIENCE_EPOCHS)
        errors = _stop_early(epoch_values, theta, validation, patience)
        epochs = int(np.argmin(errors["set_aside"])) + 1
    else:
        epochs = settings.epochs or _EPOCHS_WITHOUT_VALIDATION
        errors = {"training": [-float(value[0]) for value in islice(epoch_values, epochs)]}

    layers = f"{network.input_count}-{network.nodes}-{network.alternatives}"
    loss = "squared error" if settings.loss == "squared" else "the log-likelihood"
    ending = ", where it did best on rows set aside from training" if stops_early else ""
    return Fit(
        model,
        model.parameters.with_fixed_values(theta[0]),
        problem=None if np.isfinite(theta).all() else "training diverged. Lower `rate`.",
        settings={
            "nodes": network.nodes,
            "inputs": network.input_count,
            "epochs": epochs,
            "batch": batch,
            "stopped_early": stops_early,
        },
        method=f"A {layers} network, trained on {loss} for {plural(epochs, 'epoch')}{ending}.",
        error_by_epoch=errors,
    )


def _stop_early(
    epoch_values: Iterator[Floats], theta: Floats, validation: Likelihood, patience: int
) -> dict[str, list[float]]:
    """Run epochs until the validation error stops falling, and return each epoch's errors.

    The epochs move `theta` in place. It is left as it was after the best of them.
    """
    errors: dict[str, list[float]] = {"training": [], "set_aside": []}
    best_theta = theta.copy()
    best_error = np.inf
    idle_epochs = 0
    for value in islice(epoch_values, _MOST_EPOCHS):
        error = -float(validation(theta.astype(float))[0][0] / validation.total_weight)
        errors["training"].append(-float(value[0]))
        errors["set_aside"].append(error)
        idle_epochs = 0 if error < best_error - _LEAST_IMPROVEMENT else idle_epochs + 1
        if error < best_error:
            best_theta = theta.copy()
            best_error = error
        if idle_epochs >= patience:
            break
    theta[:] = best_theta
    return errors
