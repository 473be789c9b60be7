"""Refits on bootstrap draws of the respondents."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.attempts import Key, converged_fits
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.study import Study

_FEWEST_DRAWS = 40  # for one to lie beyond each end of a 95% interval


def bootstrap_fits(study: Study, fits: Mapping[Key, Fit]) -> dict[Key, list[Fit]]:
    """Each fit again on bootstrap draws of its respondents, with the settings that it chose."""
    draws = range(study.options.bootstrap)
    if not draws:
        return {key: [] for key in fits}
    if study.is_new_data:
        raise InputError(
            "--bootstrap fits the models again, so it needs the data they were fitted to."
        )
    if len(draws) < _FEWEST_DRAWS:
        study.note(
            f"--bootstrap: {len(draws)} draws are too few for a 95% interval, which comes out "
            "too narrow. Use 200 or more."
        )
    requests, tasks = {r.name: r for r in study.requests}, dict[Any, Task]()
    # A saved fit was fitted to the pool, whichever segment it is applied to.
    fitted = {(name, s): (name, None if study.saved else s) for name, s in fits}
    rows = study.segment_rows() | {None: study.training}
    for key, (name, segment) in fitted.items():
        request = replace(requests[name], is_lenient=True, tuned=fits[key].settings)
        if fits[key].model.has_classes:
            request = replace(request, estimates=fits[key].estimates)
        training = rows[segment] & study.training
        tasks |= {(name, segment, d): Task(request, training, d) for d in draws}
    done = converged_fits(study.run(tasks))
    found = {
        key: [done[*own, d] for d in draws if (*own, d) in done] for key, own in fitted.items()
    }
    for (name, _), kept in found.items():
        if lost := len(draws) - len(kept):
            study.note(f"{name}: {lost} of {len(draws)} bootstrap fits failed and are left out.")
    return found
