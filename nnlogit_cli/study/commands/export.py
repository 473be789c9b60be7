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
from nnlogit_cli.expressions.writing import written
from nnlogit_cli.models.algebra.structure import ModelStructure, model_structure, why_not_exportable
from nnlogit_cli.records import Hidden, Inlined, record
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.study import Study

_MOST_ALTERNATIVES = 200  # a spreadsheet's functions take 255 values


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
    errors: str | None  # their kind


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
    case: str
    is_long: Hidden[bool]
    workings: Hidden[dict[str, WorkedCase]]


@dataclass(frozen=True)
class _Written:
    name: str
    fit: Fit
    outline: ModelStructure
    known: Definitions


def export_models(study: Study, case: str | None = None) -> ExportResult:
    """`case` is named as `predict` names it. Default: the first."""
    dataset = study.as_read
    at, label = _find_case(dataset, case)
    _require_decimal_rounding(dataset)
    fits, problems = study.pooled_fits()
    models = _written(study, fits)
    estimates = {m.name: _estimates(m, bool(dataset.spec.data.weight)) for m in models}
    steps = _workings(study, models, at)
    return ExportResult(
        header=header_of(study, "export", problems),
        utilities=[t for m in models for t in tables.utility_rows(m.name, m.outline, m.known)],
        membership=[t for m in models for t in tables.membership_rows(m.name, m.outline, m.known)],
        nests=[row for m in models for row in tables.nest_rows(m.name, m.outline, dataset.data)],
        cuts=[row for m in models for row in tables.cut_rows(m.name, m.outline)],
        availability=list(tables.availability_rows(dataset)),
        coefficients=[row for own in estimates.values() for row in own],
        covariance=_covariances(fits, estimates),
        case=label,
        is_long=dataset.cases.is_long,
        workings=steps,
    )


def _find_case(dataset: Dataset, case: str | None) -> tuple[int, str]:
    labels = dataset.cases.labels().cast(pa.string())
    at = 0 if case is None else labels.index(str(case)).as_py()
    if at < 0:
        raise InputError(
            f"--case: {dataset.cases.source} has no case {case} among those that are kept. "
            "Name one "
            f"as `predict` does, such as {labels[0]}."
        )
    return at, str(labels[at])


def _require_decimal_rounding(dataset: Dataset) -> None:
    """A spreadsheet cannot round as an old saved fit does, which matters if its data show it."""
    if not dataset.spec.origin.rounds_in_binary:
        return
    for formula in dataset.formulas.model_inputs():
        if not formula.expression.columns:
            continue
        text = written(formula.expression.tree)
        exported = replace(formula, expression=parse(text, formula.where))
        before, after = (dataset.cases.by_row(own).numbers for own in (formula, exported))
        if not np.allclose(before, after, equal_nan=True):
            raise InputError(
                f"{formula.where}: this fit was saved by a release in which 1.0 // 0.2 was 4, so "
                f"an exported {text} would differ from it in some cases. Fit the spec again."
            )


def _written(study: Study, fits: Mapping[str, Fit]) -> list[_Written]:
    dataset, found, reasons = study.as_read, [], []
    for name, fit in fits.items():
        if reason := why_not_exportable(fit.model):
            reasons.append(f"A sheet cannot hold {name}: {reason}. Use it with `predict`.")
            continue
        own = model_structure(fit.model, fit.theta, dataset.data)
        found.append(_Written(name, fit, own, Definitions(dataset, own.inputs)))
        if fit.not_estimable:
            study.note(
                f"{name}: the data give {', '.join(fit.not_estimable)} no finite estimate. The "
                "utilities hold the value that `predict` uses."
            )
    if not found:
        raise InputError(*reasons)
    study.notes.extend(reasons)
    return found


def _workings(study: Study, models: list[_Written], at: int) -> dict[str, WorkedCase]:
    dataset, found = study.as_read, {}
    if (count := len(dataset.data.alternatives)) > _MOST_ALTERNATIVES:
        study.note(
            f"There are no live formulas: a case has up to {count:,} alternatives, which is past "
            f"the limit of {_MOST_ALTERNATIVES}. Use the tables, or `predict`."
        )
        return {}
    for model in models:
        found[model.name] = own = worked_case(model.outline, dataset, at, model.known)
        expected = model.fit.model.probabilities(model.fit.theta, dataset.data[at : at + 1])[:, 0]
        if not np.allclose([own.result(PROBABILITY, j) for j in range(count)], expected, atol=1e-7):
            raise InputError(
                f"{model.name}: written out, it does not give the probabilities of `predict`. "
                "Choose other models with --models, and report this."
            )
    return found


def _estimates(model: _Written, weighted: bool) -> list[Estimate]:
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
        for c in coefficients(model.fit, weighted)
    ]


def _covariances(fits: Mapping[str, Fit], estimates: Mapping[str, list[Estimate]]) -> pa.Table:
    """A row for each model's coefficient that has an error, and a column for each name."""
    listed = {model: [row.name for row in rows if row.se] for model, rows in estimates.items()}
    keys = [(model, name) for model, own in listed.items() for name in own]
    places = {name: k for k, name in enumerate(dict.fromkeys(name for _, name in keys))}
    cells, start = np.full((len(keys), len(places)), np.nan), 0
    for model, own in listed.items():
        if own:
            columns = [places[name] for name in own]
            cells[start : start + len(own), columns] = tables.reported_covariance(fits[model], own)
        start += len(own)
    names = [pa.array([key[k] for key in keys], pa.string()) for k in (0, 1)]
    numbers = [pa.array(column, from_pandas=True) for column in cells.T]
    return pa.table([*names, *numbers], ["model", "coefficient", *places])
