"""`predict`: each case's probability of each alternative."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.data.changes import World
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.fitting import fit_models
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.setup import Source, open_source, open_study
from nnlogit_cli.text import plural


def predict_cases(source: Source, options: Options) -> Record:
    """`predictions` is an Arrow table, since it may have millions of rows."""
    opened, problems = open_source(source), []
    if isinstance(opened, Spec) and options.data is not None:
        fitted = fit_models(open_study(opened, replace(options, data=None)))
        opened, problems = fitted.saved(), fitted.record["problems"]
        options = replace(options, models=(), seed=None, refit=False)
    study = open_study(opened, options)
    data, cases = study.survey.data, study.survey.cases
    attempts = study.fits({None: study.training})
    fits = {name: fit for (name, _), fit in study.sound(attempts).items()}
    if beyond := int(outside(World("", data), study.trained_ranges).sum()):
        study.notes.append(
            f"{plural(beyond, 'case')} of {len(data):,} lie outside the range of the training rows."
        )
    shape = (len(fits), len(data), len(data.alternatives))
    model, case, alternative = (
        np.broadcast_to(i, shape).ravel() for i in np.indices(shape, np.int32, sparse=True)
    )
    p = np.array([fit.model.probabilities(fit.theta, data).T for fit in fits.values()])
    columns = {
        "model": pa.DictionaryArray.from_arrays(model, pa.array(list(fits), pa.string())),
        "case": pa.DictionaryArray.from_arrays(case, cases.labels()),
        "alternative": pa.DictionaryArray.from_arrays(alternative, list(data.alternatives)),
        "probability": p.ravel(),
    }
    return study.header("predict") | {
        "predictions": pa.table(columns),
        "problems": problems + study.problems(attempts),
    }
