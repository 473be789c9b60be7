"""`elasticities`: how each model's shares answer to the data's columns."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.columns import find_changes
from nnlogit_cli.analysis.elasticities import elasticities
from nnlogit_cli.errors import InputError
from nnlogit_cli.study.saved import plain
from nnlogit_cli.study.setup import Study


def model_elasticities(study: Study, columns: Sequence[str] = ()) -> Record:
    """With segments, a spec is fitted to each, and a saved fit is applied to each."""
    study.note_absent_weights()
    changes, groups = find_changes(study.survey, columns), study.segment_rows()
    if not changes:
        raise InputError(
            f"{study.survey.spec.where('attributes')}: no variable reads a column that could "
            "change."
        )
    attempts = study.fits(groups)
    fits = study.sound(attempts)
    draws, records = study.resampled(fits), []
    for (name, segment), fit in fits.items():
        survey = study.survey.sample(groups[segment] & study.training)
        found = elasticities(fit, survey, changes)
        again = [elasticities(draw, survey, changes) for draw in draws[name, segment]]
        for record, *resampled in zip(found, *again, strict=True):
            labels = {"model": name} | ({"segment": segment} if segment else {})
            records.append(labels | record | _intervals(resampled))
    added = {
        "elasticities": records,
        "bootstrap": study.options.bootstrap,
        "problems": study.problems(attempts),
    }
    return plain(study.header("elasticities") | added)


def _intervals(draws: list[Record]) -> Record:
    bounds = {}
    for key in ("elasticity", "marginal_effect") if draws else ():
        values = np.array([draw[key] for draw in draws], dtype=float)
        bounds[f"{key}_low"], bounds[f"{key}_high"] = np.quantile(values, [0.025, 0.975])
    return bounds
