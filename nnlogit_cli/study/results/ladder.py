"""Searches again with other limits on the coefficients, to show what each size gains."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from nnlogit_cli.analysis.improvement.results import Size
from nnlogit_cli.arrays import Bools
from nnlogit_cli.estimation.restrictions import log_likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.limits import PARAMETERS
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.attempts import converged_fits
from nnlogit_cli.study.commands.fit import Fitted, held_out_scores
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.study import Study

_MULTIPLES = (0.5, 0.75, 1.5)  # of the improved model's size


def ladder(fitted: Fitted, search: ModelRequest, start: str) -> list[Size]:
    """Return the improved model and those of other sizes, the smallest first.

    Each is searched for anew in every fold, as `--terms` would.
    """
    study = fitted.study
    models = {model.name: model for model in fitted.result.models}
    improved = models[search.name]
    start_value = models[start].log_likelihood
    assert improved.parameters and improved.log_likelihood is not None and start_value is not None
    chosen = Size(
        terms=search.settings_as(ImprovedSettings).terms,
        parameters=improved.parameters,
        gain=improved.log_likelihood - start_value,
        held_out_log_loss=improved.held_out.log_loss if improved.held_out else None,
        is_written=True,
    )
    wanted = {min(round(multiple * chosen.parameters), PARAMETERS) for multiple in _MULTIPLES}
    limits = sorted(wanted - {0, chosen.parameters})
    held_out = study.split.held_out
    training = [study.training, *(~rows for rows in held_out)]
    lenient = replace(search, is_lenient=True)
    tasks = {  # a test split's one fold has the training rows, and is fitted once
        (limit, rows.tobytes()): Task(lenient.with_settings(terms=limit), rows)
        for limit, rows in product(limits, training)
    }
    fits = converged_fits(study.run(tasks))

    sizes = {chosen.parameters: chosen}
    for limit in limits:
        if any((limit, rows.tobytes()) not in fits for rows in training):
            continue
        fit, *fold_fits = (fits[limit, rows.tobytes()] for rows in training)
        parameters = int(fit.model.free().sum())
        gain = log_likelihood(fit, study.dataset.data.sample(study.training)) - start_value
        loss = _log_loss(study, fold_fits, held_out) if held_out else None
        # A limit may be too low for the constants and signed attributes, or give no more terms.
        if parameters <= limit and (parameters > chosen.parameters) == (limit > chosen.parameters):
            size = Size(terms=limit, parameters=parameters, gain=gain, held_out_log_loss=loss)
            sizes.setdefault(parameters, size)
    return [sizes[parameters] for parameters in sorted(sizes)]


def _log_loss(study: Study, fits: list[Fit], held_out: Sequence[Bools]) -> float:
    scores, _, cases = held_out_scores(list(zip(held_out, fits, strict=True)), study.dataset.data)
    return float(np.average(scores.losses, weights=cases.weight))
