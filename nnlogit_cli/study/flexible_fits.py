"""Fits the flexible logits from which `answers` and some models take their intervals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.spec.model_settings import FlexibleSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.attempts import Key
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing

# Larger data are sampled, which only widens the intervals.
_MOST_CASES = 30_000
_MOST_CELLS = 500_000  # cases times alternatives
_COPIED_KEYS = (
    *("use", "drop"),
    *("nests", "cross_nested", "normalisation", "shared_lambda", "ordered", "kernel"),
)


def with_flexible_fits(study: Study, fits: Mapping[Key, Fit]) -> dict[Key, Fit]:
    """Return the fits, with a flexible logit beside each whose form the data chose."""
    return {key: _with_flexible_fit(study, key, fit) for key, fit in fits.items()}


def _with_flexible_fit(study: Study, key: Key, fit: Fit) -> Fit:
    if fit.flexible or not fit.model.utility.is_chosen_by_data:
        return fit
    flexible = flexible_fit(study, key, fit)
    if isinstance(flexible, Fit):
        # Only the covariance that is reported is kept, since each adds much to a saved fit.
        covariances = {str(flexible.error_kind): flexible.covariances[str(flexible.error_kind)]}
        return replace(fit, flexible=replace(flexible, covariances=covariances))
    study.note(f"{key[0]} has no intervals that allow for its form, since {flexible}.")
    return fit


def flexible_fit(study: Study, key: Key, fit: Fit) -> Fit | str:
    """Return the flexible logit of this fit's cases, variables and nests, or why there is none."""
    if fit.flexible:
        return fit.flexible
    if study.is_new_data:
        return "its saved fit holds no flexible logit. Fit it again to get them"
    name, segment = key
    [request] = [request for request in study.requests if request.name == name]
    if unread := _columns_of_no_variable(request, study.dataset):
        return (
            f"{name} reads {listing(unread, 3)}, which a flexible logit would not. To let it, make "
            "them attributes or characteristics"
        )
    settings = _flexible_settings(study, request, fit)
    rows = study.training
    if segment is not None and not study.saved:
        rows = rows & study.segment_rows()[segment]
    is_for_rivals = bool(fit.model.utility.reads_rivals)
    cache_key = settings.model_dump_json(), is_for_rivals, rows.tobytes()
    if cache_key not in study.flexible_fits:
        # It is lenient, since its penalties turn what the data cannot tell into wide intervals.
        flexible = replace(
            request,
            name="flexible",
            settings=settings,
            nodes=None,
            start=None,
            is_lenient=True,
            is_for_intervals=True,
            is_for_rivals=is_for_rivals,
        )
        [attempt] = study.run({0: Task(flexible, _affordable(study, rows))}).values()
        study.flexible_fits[cache_key] = attempt
    attempt = study.flexible_fits[cache_key]
    if isinstance(attempt, Fit) and not attempt.problem:
        return attempt
    return "the flexible logit could not be estimated"


def _columns_of_no_variable(request: ModelRequest, dataset: Dataset) -> list[str]:
    """Return the columns that a formula or an ANN reads, but no variable of the spec does."""
    formulas = dataset.formulas
    of_variables = set(columns_of([*formulas.attributes, *formulas.characteristics]))
    inputs = formulas.inputs.get(request.key, ())
    return [column for column in columns_of(inputs) if column not in of_variables]


def _flexible_settings(study: Study, request: ModelRequest, fit: Fit) -> FlexibleSettings:
    """Return the settings of a flexible logit that generalises this model."""
    stated = request.start or request.settings
    keys: dict[str, Any] = {key: getattr(stated, key) for key in _COPIED_KEYS}
    kernel_names = {parameter.name for parameter in fit.model.kernel.parameters}
    keys["fixed"] = {name: value for name, value in fit.model.fixed.items() if name in kernel_names}
    # A utility with no such key takes the constants of the spec's first model that has it.
    all_settings = [stated, *study.dataset.spec.models.values()]
    constants = [each.constants for each in all_settings if hasattr(each, "constants")]
    keys["constants"] = constants[0] if constants else True
    return FlexibleSettings.model_construct(utility="flexible", **keys)


def _affordable(study: Study, rows: Bools) -> Bools:
    """Return these rows or, with a note, a sample of them."""
    data = study.dataset.data
    most = min(_MOST_CASES, max(_MOST_CELLS // len(data.alternatives), 1))
    cases = np.flatnonzero(rows)
    if len(cases) <= most:
        return rows
    study.note(
        f"Intervals that allow for the form of the utility rest on a sample of {most:,} cases, and "
        "are wider for it."
    )
    sample = np.zeros_like(rows)
    sample[cases[data.sample(rows).subsample_rows(most)]] = True
    return sample
