"""`predict`: each case's probability of each alternative."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.arrays import Ints
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.grouping import Grouping
from nnlogit_cli.data.survey import Survey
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
    survey = study.as_read.one_of_each()
    data = survey.data
    if beyond := int(outside(World("", data), study.trained_ranges).sum()):
        study.note(
            f"Outside the range of the training rows: {plural(beyond, 'case')} of {len(data):,}."
        )
    return PredictResult(
        header=header_of(study, "predict", problems), predictions=_table(survey, fits)
    )


def _table(survey: Survey, fits: dict[str, Fit]) -> pa.Table:
    """A row for each case and alternative or, with places, for each of the file's rows."""
    data, cases = survey.data, survey.cases
    listed = cases.present if data.is_place.any() else np.ones_like(data.available)
    case, j = (index.astype(np.int32) for index in np.nonzero(listed.T))
    if cases.is_sorted:
        j = j[np.lexsort((cases.lines[j, case], case))]

    def coded(index: Ints, values: Any) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.tile(index, len(fits)), values)

    def named(names: Grouping) -> pa.Array:
        return coded(j if names.index is None else names.index[j, case], list(names.names))

    model = np.arange(len(fits), dtype=np.int32).repeat(len(case))
    columns = {
        "model": pa.DictionaryArray.from_arrays(model, pa.array(list(fits), pa.string())),
        "case": coded(case, cases.labels()),
    }
    if survey.spec.is_unlabelled:
        columns["row"] = np.tile(cases.lines[j, case] - cases.header_line, len(fits))
    else:
        columns["alternative"] = named(data.named)
    if data.groups is not None:
        columns["group"] = named(data.groups)
    p = [fit.model.probabilities(fit.theta, data)[j, case] for fit in fits.values()]
    return pa.table(columns | {"probability": np.concatenate(p)})
