"""`predict`: each case's probability of each alternative."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.data.changes import World
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.attempts import converged_fits, fit_problems
from nnlogit_cli.study.header import Header, header_of
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.stored import as_saved
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import plural


@record
class PredictResult:
    header: Inlined[Header]
    predictions: pa.Table  # not records, since it may have millions of rows


def predict_cases(source: Source, options: Options) -> PredictResult:
    opened = open_source(source)
    elsewhere = isinstance(opened, Spec) and options.data is not None
    study = open_study(opened, replace(options, data=None) if elsewhere else options)
    attempts = study.fits({None: study.training})
    fits = {name: fit for (name, _), fit in converged_fits(attempts).items()}
    problems = fit_problems(attempts, study.requests)
    if not fits:
        raise EstimationError(*problems)
    if elsewhere:
        chosen = replace(options, models=(), seed=None, folds=None, refit=False)
        study = open_study(as_saved(study, fits, {}), chosen)
    data = study.as_read.data
    if beyond := int(outside(World("", data), study.trained_ranges).sum()):
        study.note(
            f"Outside the range of the training rows: {plural(beyond, 'case')} of {len(data):,}."
        )
    return PredictResult(
        header=header_of(study, "predict", problems), predictions=_table(study, fits)
    )


def _table(study: Study, fits: dict[str, Fit]) -> pa.Table:
    data, cases = study.as_read.data, study.as_read.cases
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
    return pa.table(columns)
