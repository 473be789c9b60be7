"""`predict`: each case's probability of each alternative."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.analysis.forecasts.consistency import inconsistency
from nnlogit_cli.analysis.ranges import outside_ranges
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.groups import Grouping
from nnlogit_cli.data.passthrough import as_array
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.study.conditional import Conditioning, open_conditional
from nnlogit_cli.study.opening import PREDICT
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.other_cases import open_on_cases
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.sources import Source
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import plural

_PEAK_BYTES_PER_ROW = 50  # of memory, while the table of predictions is built

_Figures = Iterator[tuple[str, str, Floats]]


@record
class PredictResult:
    header: Inlined[Header]
    predictions: pa.Table  # not records, since it may have millions of rows


@dataclass(frozen=True)
class Extras:
    """What to give beside the probabilities."""

    utilities: bool
    logsums: bool
    columns: tuple[str, ...]  # of the data, to copy unchanged


def predict_cases(source: Source, options: Options, extras: Extras) -> PredictResult:
    """Predict the cases of `options.data`, or else those of the spec's file."""
    purpose = replace(PREDICT, copied_columns=extras.columns, in_blocks=not extras.columns)
    if options.is_conditional:
        conditioning = open_conditional(source, options, purpose)
        study, problems = conditioning.study, conditioning.problems
    elif options.by:
        raise InputError("--by groups the respondents, so it goes with --conditional. Add that.")
    else:
        study, problems = open_on_cases(source, options, purpose)
    _require_memory(study)
    fits, further_problems = study.pooled_fits()
    problems += further_problems

    dataset = study.as_read.distinct_cases()
    data = dataset.data
    if options.is_conditional:
        fits = {name: conditioning.applied_to(name, fit) for name, fit in fits.items()}
        predictions = _conditional_table(conditioning, fits, extras)
        data = conditioning.new_cases.data
    else:
        predictions = _prediction_table(dataset, _figures(dataset, fits, extras), extras)
    if count := int(outside_ranges(ScenarioData("", data), study.trained_ranges).sum()):
        study.note(
            f"Outside the range of the training rows: {plural(count, 'case')} of {len(data):,}."
        )
    if extras.logsums:
        for name, fit in fits.items():
            if reason := _why_no_logsum(fit, dataset):
                study.note(f"{name} gives no logsum: {reason}.")
    header = header_of(study, "predict", problems)
    return PredictResult(header=header, predictions=predictions)


def _require_memory(study: Study) -> None:
    """Refuse a table that would not fit in memory, for data that are read in blocks."""
    data = study.as_read.data
    if not data.is_in_memory:
        rows = data.available.size * len(study.requests)
        subject = f"A table of {rows:,} probabilities"
        remedy = "Give fewer cases at a time, with --data."
        limits.require_memory(_PEAK_BYTES_PER_ROW * rows, subject, remedy)


def _why_no_logsum(fit: Fit, dataset: Dataset) -> str | None:
    if fit.model.choices(fit.theta, dataset.data[:1]).logsum is None:
        return f"the {fit.model.kernel.kind} kernel has none"
    if reason := inconsistency(fit, dataset):
        return f"it is not consistent with utility maximisation ({reason})"
    return None


def _logsums(fit: Fit, dataset: Dataset) -> Floats:
    """Return the logsums (N,), averaged over any mixture, or NaN if the model has none."""
    if _why_no_logsum(fit, dataset):
        return np.full(len(dataset.data), np.nan)
    model = fit.for_unbounded_means().model

    def of_block(block: ChoiceData) -> Floats:
        logsum = model.choices(fit.theta, block).logsum
        assert logsum is not None
        return model.average(logsum, fit.theta, block)[0]

    return model.by_block(of_block, dataset.data)


def _utilities(fit: Fit, data: ChoiceData) -> Floats:
    """Return V (J, N), averaged over any mixture, and NaN where an alternative is unavailable."""
    model = fit.for_unbounded_means().model

    def of_block(block: ChoiceData) -> Floats:
        return model.average(model.utilities(fit.theta, block), fit.theta, block)

    v = model.by_block(of_block, data)
    if model.kernel.is_ordered:  # its levels share one V
        v = v[-1]
    return np.where(data.available, v, np.nan)


def _figures(dataset: Dataset, fits: dict[str, Fit], extras: Extras) -> _Figures:
    """Yield each column's heading and each model's name, with its values (J, N) or (1, N)."""
    for name, fit in fits.items():
        yield "probability", name, fit.model.probabilities(fit.theta, dataset.data)
        if extras.utilities:
            yield "utility", name, _utilities(fit, dataset.data)
        if extras.logsums:
            yield "logsum", name, _logsums(fit, dataset)[None]


def _conditional_table(
    conditioning: Conditioning, fits: dict[str, Fit], extras: Extras
) -> pa.Table:
    """Return each case's mean over the respondents who face it: all, and those of each segment."""
    study, origins = conditioning.study, conditioning.origins
    figures = list(_figures(study.as_read, fits, extras))

    def means(weight: Floats, cases: Ints) -> _Figures:
        totals = np.bincount(origins, weight)[cases]
        for heading, model, values in figures:
            sums = np.array([np.bincount(origins, row * weight)[cases] for row in values])
            yield heading, model, sums / totals

    tables = []
    for segment, rows in study.segment_rows().items():
        cases = np.unique(origins[rows])
        of_segment = means(rows * study.as_read.data.weight, cases)
        table = _prediction_table(conditioning.new_cases[cases], of_segment, extras)
        if segment:
            table = table.add_column(1, "segment", pa.repeat(segment, len(table)))
        tables.append(table)
    return pa.concat_tables(tables[-1:] + tables[:-1])


def _prediction_table(dataset: Dataset, figures: _Figures, extras: Extras) -> pa.Table:
    """Return a row for each model, case and alternative."""
    j, case = _cells_to_predict(dataset)
    shape = dataset.data.available.shape
    by_heading: dict[str, dict[str, Floats]] = {}
    for heading, model, values in figures:
        by_heading.setdefault(heading, {})[model] = np.broadcast_to(values, shape)[j, case]
    models = list(by_heading["probability"])
    columns = _label_columns(dataset, models, j, case)
    for heading, by_model in by_heading.items():
        columns[heading] = pa.array(np.concatenate([*by_model.values()]), from_pandas=True)
    for name in dict.fromkeys(extras.columns):
        values = _copied_column(dataset.cases, name, j, case)
        heading = f"data.{name}" if name in columns else name
        columns[heading] = pa.concat_arrays([values] * len(models))
    return pa.table(columns)


def _cells_to_predict(dataset: Dataset) -> tuple[Ints, Ints]:
    """Return the alternative and the case of each of one model's rows.

    Where some alternatives are unlabelled, there are only the rows that the file has.
    """
    data, cases = dataset.data, dataset.cases
    is_listed = cases.present if data.is_slot.any() else np.ones_like(data.available)
    case, j = (index.astype(np.int32) for index in np.nonzero(is_listed.T))
    if cases.is_sorted:  # put each case's rows back in the file's order
        j = j[np.lexsort((cases.lines[j, case], case))]
    return j, case


def _label_columns(dataset: Dataset, models: list[str], j: Ints, case: Ints) -> dict[str, Any]:
    """Return the columns that name each row's model, case, alternative and group."""
    data, cases = dataset.data, dataset.cases

    def for_each_model(indices: Ints, labels: Any) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.tile(indices, len(models)), labels)

    def names_in(grouping: Grouping) -> pa.Array:
        indices = j if grouping.index is None else grouping.index[j, case]
        return for_each_model(indices, list(grouping.names))

    model = np.arange(len(models), dtype=np.int32).repeat(len(case))
    columns = {
        "model": pa.DictionaryArray.from_arrays(model, pa.array(models, pa.string())),
        "case": for_each_model(case, cases.labels()),
    }
    if dataset.spec.is_unlabelled:
        columns["row"] = np.tile(cases.lines[j, case] - cases.header_line, len(models))
    else:
        columns["alternative"] = names_in(data.alternative_of_cell)
    if data.groups is not None:
        columns["group"] = names_in(data.groups)
    return columns


def _copied_column(cases: Cases, name: str, j: Ints, case: Ints) -> pa.Array:
    """Return a column of the data at these cells.

    An alternative with no row in long data gets a value only if the column never varies in a case.
    """
    column = cases.columns[name]
    if not cases.is_long or not cases.varies(column).any():
        return as_array(cases.by_case(column)[case])
    rows = pa.array(np.arange(len(case)), mask=~cases.present[j, case])
    return as_array(column[j, case]).take(rows)
