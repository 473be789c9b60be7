"""Refits models on bootstrap samples of the respondents and markets."""

from collections.abc import Mapping
from dataclasses import replace

from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.attempts import Key, converged_fits
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.study import Study

_MIN_DRAWS = 40  # for one to lie beyond each end of a 95% interval


def bootstrap_fits(study: Study, fits: Mapping[Key, Fit]) -> dict[Key, list[Fit]]:
    """Refit each model on `--bootstrap` samples of its respondents, and keep the converged fits."""
    draws = range(study.options.bootstrap)
    if not draws:
        return {key: [] for key in fits}
    if study.is_new_data:
        raise InputError(
            "--bootstrap fits the models again, so it needs the data they were fitted to."
        )
    if len(draws) < _MIN_DRAWS:
        study.note(
            f"--bootstrap: {len(draws)} draws are too few for a 95% interval, which comes out "
            "too narrow. Use 200 or more."
        )
    requests = {request.name: request for request in study.requests}
    segment_rows = study.segment_rows() | {None: study.training}
    # A saved fit was fitted to the pool, so the segments that it is applied to share its refits.
    fitted_segments = {segment: None if study.saved else segment for _, segment in fits}
    tasks = {}
    for (name, segment), fit in fits.items():
        request = _refit_request(requests[name], fit)
        fitted_segment = fitted_segments[segment]
        rows = segment_rows[fitted_segment] & study.training
        for draw in draws:
            tasks[name, fitted_segment, draw] = Task(request, rows, draw)
    converged = converged_fits(study.run(tasks))

    refits = {}
    for name, segment in fits:
        task_keys = [(name, fitted_segments[segment], draw) for draw in draws]
        refits[name, segment] = [converged[key] for key in task_keys if key in converged]
        if failed := len(draws) - len(refits[name, segment]):
            study.note(f"{name}: {failed} of {len(draws)} bootstrap fits failed and are left out.")
    return refits


def _refit_request(request: ModelRequest, fit: Fit) -> ModelRequest:
    """Ask for a refit with the settings that `fit` tuned. Latent classes start at its estimates."""
    request = replace(request, is_lenient=True, tuned=fit.settings)
    if fit.model.has_classes:
        return replace(request, estimates=fit.estimates)
    return request
