"""`predict`: each case's probability of each alternative."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.analysis.forecasts.consistency import inconsistency
from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.groups import Grouping
from nnlogit_cli.data.passthrough import as_array
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.opening import PREDICT, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.saved.results import as_saved
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import plural

_ROW_BYTES = 50  # at the peak, for each row of the predictions


@record
class PredictResult:
    header: Inlined[Header]
    predictions: pa.Table  # not records, since it may have millions of rows


@dataclass(frozen=True)
class Extras:
    """What to give beside the probabilities."""

    utilities: bool
    logsums: bool
    columns: tuple[str, ...]


def predict_cases(source: Source, options: Options, extras: Extras) -> PredictResult:
    opened = open_source(source)
    elsewhere = isinstance(opened, Spec) and options.data is not None
    purpose = replace(PREDICT, passed=extras.columns, in_blocks=not extras.columns)
    first = (replace(options, data=None), PREDICT) if elsewhere else (options, purpose)
    study = open_study(opened, *first)
    if not elsewhere:
        _require_room(study)
    fits, problems = study.pooled_fits()
    if elsewhere:
        chosen = replace(options, models=(), seed=None, folds=None, refit=False)
        study = open_study(as_saved(study, fits, {}), chosen, purpose)
        fits = study.saved.fits if study.saved else fits  # widened, for larger sets
        _require_room(study)
    dataset = study.as_read.one_of_each()
    data = dataset.data
    if beyond := int(outside(ScenarioData("", data), study.trained_ranges).sum()):
        study.note(
            f"Outside the range of the training rows: {plural(beyond, 'case')} of {len(data):,}."
        )
    for name, fit in fits.items() if extras.logsums else ():
        if reason := _no_logsum(fit, dataset):
            study.note(f"{name} gives no logsum: {reason}.")
    return PredictResult(
        header=header_of(study, "predict", problems), predictions=_table(dataset, fits, extras)
    )


def _no_logsum(fit: Fit, dataset: Dataset) -> str | None:
    if fit.model.choices(fit.theta, dataset.data[:1]).logsum is None:
        return f"the {fit.model.kernel.kind} kernel has none"
    reason = inconsistency(fit, dataset)
    return reason and f"it is not consistent with utility maximisation ({reason})"


def _logsums(fit: Fit, dataset: Dataset) -> Floats:
    """(N,), averaged over tastes."""
    model, data = fit.for_unbounded_means().model, dataset.data

    def of_block(block: ChoiceData) -> Floats:
        logsum = model.choices(fit.theta, block).logsum
        assert logsum is not None
        return model.average(logsum, fit.theta, block)[0]

    return (
        np.full(len(data), np.nan) if _no_logsum(fit, dataset) else model.by_block(of_block, data)
    )


def _utilities(fit: Fit, data: ChoiceData) -> Floats:
    """(J, N), averaged over tastes. The levels of an ordered model share its one V."""
    model = fit.for_unbounded_means().model
    v = model.by_block(lambda b: model.average(model.utilities(fit.theta, b), fit.theta, b), data)
    return np.where(data.available, v[-1] if model.kernel.is_ordered else v, np.nan)


def _require_room(study: Study) -> None:
    if not (data := study.as_read.data).is_whole:
        rows = data.available.size * len(study.requests)
        remedy = "Give fewer cases at a time, with --data."
        limits.require_memory(_ROW_BYTES * rows, f"A table of {rows:,} probabilities", remedy)


def _table(dataset: Dataset, fits: dict[str, Fit], extras: Extras) -> pa.Table:
    """A row for each case and alternative or, with places, for each of the file's rows."""
    data, cases = dataset.data, dataset.cases
    listed = cases.present if data.is_slot.any() else np.ones_like(data.available)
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
    if dataset.spec.is_unlabelled:
        columns["row"] = np.tile(cases.lines[j, case] - cases.header_line, len(fits))
    else:
        columns["alternative"] = named(data.named)
    if data.groups is not None:
        columns["group"] = named(data.groups)
    figures = {
        "probability": [f.model.probabilities(f.theta, data)[j, case] for f in fits.values()]
    }
    if extras.utilities:
        figures["utility"] = [_utilities(fit, data)[j, case] for fit in fits.values()]
    if extras.logsums:
        figures["logsum"] = [_logsums(fit, dataset)[case] for fit in fits.values()]
    columns |= {
        key: pa.array(np.concatenate(own), from_pandas=True) for key, own in figures.items()
    }
    for name in dict.fromkeys(extras.columns):
        cells = pa.concat_arrays([_passed(cases, name, j, case)] * len(fits))
        columns[f"data.{name}" if name in columns else name] = cells
    return pa.table(columns)


def _passed(cases: Cases, name: str, j: Ints, case: Ints) -> pa.Array:
    """An alternative with no row in long data has only what is the same throughout its case."""
    column = cases.columns[name]
    if not cases.is_long or not cases.varies(column).any():
        return as_array(cases.by_case(column)[case])
    rows = pa.array(np.arange(len(case)), mask=~cases.present[j, case])
    return as_array(column[j, case]).take(rows)
