"""`export`: fitted models as tables, and as the steps to one case's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from nnlogit_cli.analysis.coefficients import coefficients
from nnlogit_cli.analysis.export import tables
from nnlogit_cli.analysis.export.tables import Availability, Cut, NestMember, TermRow
from nnlogit_cli.analysis.export.worked_case import PROBABILITY, WorkedCase, worked_case
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.definitions import Definitions
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.writing import spec_text
from nnlogit_cli.models.algebra.structure import ModelStructure, model_structure, why_not_exportable
from nnlogit_cli.records import Hidden, Inlined, record
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.study import Study

_MAX_ALTERNATIVES = 200  # in a worked case, since a spreadsheet's functions take 255 values


@record
class Estimate:
    model: str
    name: str
    estimate: float | None
    se: float | None
    t: float | None
    p_value: float | None
    low: float | None
    high: float | None
    fixed: bool
    errors: str | None  # the kind of standard error: robust or clustered


@record
class ExportResult:
    header: Inlined[Header]
    utilities: list[TermRow]
    membership: list[TermRow]
    nests: list[NestMember]
    cuts: list[Cut]
    availability: list[Availability]
    coefficients: list[Estimate]
    covariance: pa.Table
    case: str  # the label of the worked case
    is_long: Hidden[bool]  # the data have the long layout
    workings: Hidden[dict[str, WorkedCase]]  # each model's steps to that case's probabilities


@dataclass(frozen=True)
class _ExportedModel:
    name: str
    fit: Fit
    structure: ModelStructure
    definitions: Definitions  # of its variables, in the data's columns


def export_models(study: Study, case: str | None = None) -> ExportResult:
    """Write out the fitted models as tables, and work through one case.

    `case` is a label as `predict` gives it. The default is the first case.
    """
    dataset = study.as_read
    case_index, case_label = _find_case(dataset, case)
    _require_decimal_rounding(dataset)
    fits, problems = study.pooled_fits()
    models = _exportable_models(study, fits)
    is_weighted = bool(dataset.spec.data.weight)
    estimates = {model.name: _estimates(model, is_weighted) for model in models}
    worked_cases = _worked_cases(study, models, case_index)

    utilities: list[TermRow] = []
    membership: list[TermRow] = []
    nests: list[NestMember] = []
    cuts: list[Cut] = []
    for model in models:
        utilities += tables.utility_rows(model.name, model.structure, model.definitions)
        membership += tables.membership_rows(model.name, model.structure, model.definitions)
        nests += tables.nest_rows(model.name, model.structure, dataset.data)
        cuts += tables.cut_rows(model.name, model.structure)
    return ExportResult(
        header=header_of(study, "export", problems),
        utilities=utilities,
        membership=membership,
        nests=nests,
        cuts=cuts,
        availability=list(tables.availability_rows(dataset)),
        coefficients=[row for rows in estimates.values() for row in rows],
        covariance=_covariance_table(fits, estimates),
        case=case_label,
        is_long=dataset.cases.is_long,
        workings=worked_cases,
    )


def _find_case(dataset: Dataset, case: str | None) -> tuple[int, str]:
    """Return the index and the label of the named case, or of the first."""
    labels = dataset.cases.labels().cast(pa.string())
    index = 0 if case is None else labels.index(str(case)).as_py()
    if index < 0:
        raise InputError(
            f"--case: {dataset.cases.source} has no case {case} among those that are kept. "
            f"Name one as `predict` does, such as {labels[0]}."
        )
    return index, str(labels[index])


def _require_decimal_rounding(dataset: Dataset) -> None:
    """Refuse an old saved fit whose binary rounding, which a spreadsheet lacks, changes a value."""
    if not dataset.spec.origin.rounds_in_binary:
        return
    for formula in dataset.formulas.model_inputs():
        if not formula.expression.columns:
            continue
        text = spec_text(formula.expression.tree)
        exported = replace(formula, expression=parse(text, formula.where))
        fitted_values = dataset.cases.by_row(formula).numbers
        exported_values = dataset.cases.by_row(exported).numbers
        if not np.allclose(fitted_values, exported_values, equal_nan=True):
            raise InputError(
                f"{formula.where}: this fit was saved by a release in which 1.0 // 0.2 was 4, so "
                f"an exported {text} would differ from it in some cases. Fit the spec again."
            )


def _exportable_models(study: Study, fits: Mapping[str, Fit]) -> list[_ExportedModel]:
    """Return the models that can be written out, and note why any others cannot."""
    dataset = study.as_read
    models = []
    refusals = []
    for name, fit in fits.items():
        if reason := why_not_exportable(fit.model):
            refusals.append(f"A sheet cannot hold {name}: {reason}. Use it with `predict`.")
            continue
        structure = model_structure(fit.model, fit.theta, dataset.data)
        models.append(_ExportedModel(name, fit, structure, Definitions(dataset, structure.inputs)))
        if fit.not_estimable:
            study.note(
                f"{name}: the data give {', '.join(fit.not_estimable)} no finite estimate. The "
                "utilities hold the value that `predict` uses."
            )
    if not models:
        raise InputError(*refusals)
    study.notes.extend(refusals)
    return models


def _worked_cases(study: Study, models: list[_ExportedModel], index: int) -> dict[str, WorkedCase]:
    """Return each model's steps for one case, once they are seen to give its probabilities."""
    dataset = study.as_read
    count = len(dataset.data.alternatives)
    if count > _MAX_ALTERNATIVES:
        study.note(
            f"There are no live formulas: a case has up to {count:,} alternatives, which is past "
            f"the limit of {_MAX_ALTERNATIVES}. Use the tables, or `predict`."
        )
        return {}
    case = dataset.data[index : index + 1]
    worked_cases = {}
    for model in models:
        steps = worked_case(model.structure, dataset, index, model.definitions)
        probabilities = [steps.result(PROBABILITY, j) for j in range(count)]
        expected = model.fit.model.probabilities(model.fit.theta, case)[:, 0]
        if not np.allclose(probabilities, expected, atol=1e-7):
            raise InputError(
                f"{model.name}: written out, it does not give the probabilities of `predict`. "
                "Choose other models with --models, and report this."
            )
        worked_cases[model.name] = steps
    return worked_cases


def _estimates(model: _ExportedModel, is_weighted: bool) -> list[Estimate]:
    return [
        Estimate(
            model=model.name,
            name=c.name,
            estimate=c.estimate,
            se=c.se,
            t=c.t,
            p_value=c.p_value,
            low=c.low,
            high=c.high,
            fixed=c.fixed,
            errors=model.fit.error_kind if c.se else None,
        )
        for c in coefficients(model.fit, is_weighted)
    ]


def _covariance_table(fits: Mapping[str, Fit], estimates: Mapping[str, list[Estimate]]) -> pa.Table:
    """Stack the models' covariance matrices, with one column for each name of a coefficient.

    Coefficients with no standard error are left out.
    """
    names_by_model = {
        model: [row.name for row in rows if row.se] for model, rows in estimates.items()
    }
    row_models = [model for model, names in names_by_model.items() for _ in names]
    row_names = [name for names in names_by_model.values() for name in names]
    column_of = {name: index for index, name in enumerate(dict.fromkeys(row_names))}
    cells = np.full((len(row_names), len(column_of)), np.nan)
    first_row = 0
    for model, names in names_by_model.items():
        if names:
            rows = slice(first_row, first_row + len(names))
            columns = [column_of[name] for name in names]
            cells[rows, columns] = tables.reported_covariance(fits[model], names)
        first_row += len(names)
    labels = [pa.array(row_models, pa.string()), pa.array(row_names, pa.string())]
    numbers = [pa.array(column, from_pandas=True) for column in cells.T]
    return pa.table([*labels, *numbers], ["model", "coefficient", *column_of])
