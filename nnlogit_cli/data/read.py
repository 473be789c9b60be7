"""Reads the data that a spec names, and checks the two together.

Problems are gathered in one list for as long as checking can go on, and are raised together.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from nnlogit_cli.data.assembly import assemble
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.post_choice_columns import formulas_for_forecast, leakage_faults
from nnlogit_cli.data.checks.unknown_columns import absent_columns, unknown_genuine, unmatched_texts
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.joins.cases_to_check import unmatched_pairs
from nnlogit_cli.data.joins.cross_product import CrossProduct, crossed_columns
from nnlogit_cli.data.joins.joined_files import (
    JoinedTable,
    read_columns,
    read_joined,
    with_table_of_alternatives,
)
from nnlogit_cli.data.layout.arrangement import Arrangement, Layout
from nnlogit_cli.data.layout.choice_sets import AlternativeAxis
from nnlogit_cli.data.layout.rankings import ranking_columns
from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formulas, columns_of, compile_formulas
from nnlogit_cli.paths import STDIN
from nnlogit_cli.reading.sources import Source
from nnlogit_cli.reading.table import Table
from nnlogit_cli.spec.checks.consistency import naming_faults
from nnlogit_cli.spec.checks.unlabelled import fills_in_names, unlabelled_faults
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class _FileContents:
    """What is kept of the data file once its rows are arranged into cases."""

    arranged: Arrangement
    cross_product: CrossProduct | None
    row_counts: RowCounts
    formulas: Formulas  # those that the file has the columns for
    absent: set[str]  # the columns that were asked for and not found
    supplied: frozenset[str]


def data_source(spec: Spec, source: Source = None) -> Source:
    """Return `source` if there is one, and otherwise the spec's data file or standard input."""
    if source is not None:
        return source
    if not spec.data.path:
        raise InputError(f"{spec.where('data', 'path')}: name the data file here, or with --data.")
    return spec.data_file or STDIN


def read_dataset(stated: Spec, options: ReadOptions) -> Dataset:
    """Read and check a spec's data. Raise an `InputError` that lists every problem found."""
    problems: list[str] = []
    axis = _axis(stated, options)
    spec = _provisional_spec(axis, options.source)
    contents = _read_file(spec, axis, options, problems)
    pa.default_memory_pool().release_unused()  # the file's text is not needed again, and is large
    arranged = contents.arranged
    _check_names_found(stated, arranged, problems)

    formulas = contents.formulas
    if list(spec.alternatives) != arranged.axis:  # the rows have settled other alternatives
        spec = stated.with_alternatives(arranged.axis)
        recompiled = compile_formulas(spec, options.models, formulas.by_name)
        formulas = replace(recompiled, rules=formulas.rules).without(contents.absent)

    formulas, levels, cases, data = assemble(
        spec, formulas, arranged, options, problems, contents.cross_product
    )
    respondents = arranged.respondent_ids
    return Dataset(
        spec=spec,
        formulas=formulas,
        levels=levels,
        cases=cases,
        data=data,
        row_counts=contents.row_counts,
        stated_spec=_with_case_columns(stated, arranged.case_columns),
        respondent_ids=(respondents.texts, respondents.ranks) if respondents else None,
        cross_product=contents.cross_product,
        supplied_columns=contents.supplied,
    )


def _axis(stated: Spec, options: ReadOptions) -> AlternativeAxis:
    """Return what will decide the alternatives' axis, if the models suit the kind of rows."""
    faults: list[str] = []
    for request in options.requests:
        faults += unlabelled_faults(stated, request.key, request.settings)
    refuse(faults)
    models = [*stated.models.values(), *(request.settings for request in options.requests)]
    if stated.data.alternatives:
        return AlternativeAxis(with_table_of_alternatives(stated, options.axis), models)
    return AlternativeAxis(stated, models, options.axis)


def _provisional_spec(axis: AlternativeAxis, source: Source) -> Spec:
    """Return a spec that asks for the right columns, though its alternatives may yet change.

    Where {alt} stands for alternatives that only the file knows, their column is read first.
    """
    spec = axis.spec
    column = spec.data.alternative
    if spec.alternatives or axis.fitted or not column or not fills_in_names(spec):
        return axis.provisional_spec()
    source = data_source(spec, source)
    if isinstance(source, str | Path) and str(source) == STDIN:
        raise InputError(
            f"{spec.where('alternatives')}: list them, since the spec has {{alt}} or {{code}}, and "
            "standard input can be read only once."
        )
    table = read_columns(spec, source, (), [column], spec.data.sheet)
    if not table.cells:
        return axis.provisional_spec()
    return spec.with_alternatives(table.column(column).levels())


def _read_file(
    spec: Spec, axis: AlternativeAxis, options: ReadOptions, problems: list[str]
) -> _FileContents:
    """Read the data and its joined files, and arrange the rows into cases."""
    table, formulas = _read_table(spec, options)
    formulas, columns, absent = _find_columns(spec, formulas, table, options, problems)
    crossed = crossed_columns(table, formulas, columns, options.verbatim)
    row_columns = [name for name in columns if name not in absent and name not in crossed]
    with_choice = bool(spec.data.choice) and not options.forecast
    layout = Layout(axis, table, row_columns, with_choice, problems)
    for name in layout.rows.columns.keys() & set(options.verbatim):
        layout.rows.columns[name] = table.column(name, verbatim=True)
    problems += _column_faults(spec, formulas, table, layout.rows.with_columns(crossed), options)
    arranged = layout.arrange(formulas)

    cross_product = None
    if spec.data.alternatives:
        cross_product = CrossProduct(arranged.cases, crossed, arranged.axis)
        if gaps := list(unmatched_pairs(table, cross_product, formulas.availability)):
            refuse(problems + gaps)
    row_counts = RowCounts.of(table.name, len(table.lines), arranged.left_out, len(arranged.cases))
    return _FileContents(arranged, cross_product, row_counts, formulas, absent, table.main.supplied)


def _read_table(spec: Spec, options: ReadOptions) -> tuple[JoinedTable, Formulas]:
    """Read the columns that may be needed, and compile the formulas to suit those found."""
    formulas = compile_formulas(spec, options.models, options.by_name)
    source = data_source(spec, options.source)
    text_columns = [*_role_columns(spec), *_outcome_columns(spec), *options.verbatim]
    value_columns = _value_columns(formulas, options)
    table = read_joined(
        spec, source, value_columns, text_columns, options.forecast, options.supplied
    )
    if not options.for_saved_fit and (by_name := _variables_read_by_name(spec, formulas, table)):
        formulas = compile_formulas(spec, options.models, by_name)
    if options.forecast:
        formulas = formulas_for_forecast(spec, formulas, table, options.all_rows)
    return table, formulas


def _find_columns(
    spec: Spec, formulas: Formulas, table: Table, options: ReadOptions, problems: list[str]
) -> tuple[Formulas, list[str], set[str]]:
    """Report the needed columns that the table lacks.

    Return the formulas that can still be checked, the columns whose values are needed, and the
    absent columns.
    """
    roles = _role_columns(spec)
    outcomes = _outcome_columns(spec)
    if options.forecast:
        needed_roles = ("case", "alternative") if spec.data.layout == "long" else ()
        roles = {column: key for column, key in roles.items() if key in needed_roles}
        outcomes = {
            column: where
            for column, where in outcomes.items()
            if column == spec.data.counts and _has_counts(table, column)
        }
    columns = outcomes | _value_columns(formulas, options)
    for name in set(options.optional) - table.cells.keys() - columns_of(formulas.all()).keys():
        columns.pop(name, None)
    asked = {column: spec.where("data", key) for column, key in roles.items()} | columns
    problems += absent_columns(asked, table, formulas)
    absent = asked.keys() - table.cells.keys()
    formulas = formulas.without(absent)
    # The other variables can still be checked, unless it is unknown which rows they are needed in.
    if absent & {*roles, *outcomes, *columns_of(formulas.all())}:
        refuse(problems)
    return formulas, list(columns), absent


def _column_faults(
    spec: Spec, formulas: Formulas, table: JoinedTable, rows: Cases, options: ReadOptions
) -> list[str]:
    """Return the faults in how the spec uses the columns, which need no arranged cases."""
    faults = list(leakage_faults(spec, formulas, table))
    if not options.forecast:
        faults += unmatched_texts(formulas, rows)
    if not options.for_saved_fit:
        faults += unknown_genuine(spec, table)
    return faults


def _check_names_found(stated: Spec, arranged: Arrangement, problems: list[str]) -> None:
    """Where the alternatives come from the data, check the names that the spec gives them."""
    if stated.alternatives or stated.is_unlabelled:
        return
    names = arranged.axis if arranged.labels is None else arranged.labels.names
    named = stated.with_alternatives(names).model_copy(update={"scenarios": {}})
    if faults := list(naming_faults(named)):
        refuse(problems + faults)


def _with_case_columns(spec: Spec, columns: tuple[str, ...]) -> Spec:
    if columns == spec.data.case_columns:
        return spec
    return spec.model_copy(update={"data": spec.data.model_copy(update={"case": columns})})


def _role_columns(spec: Spec) -> dict[str, str]:
    """Return the columns of ids and codes, each with its key under `data`."""
    roles = dict.fromkeys(spec.data.market_columns, "market")
    roles |= {getattr(spec.data, key): key for key in ("choice", "respondent", "alternative")}
    roles |= dict.fromkeys(spec.data.case_columns, "case")
    return {column: key for column, key in roles.items() if column}


def _outcome_columns(spec: Spec) -> dict[str, str]:
    """Return the columns of ranks, worst choices and counts, each with where the spec names it."""
    columns = ranking_columns(spec)
    if spec.data.counts:
        columns[spec.data.counts] = spec.where("data", "counts")
    return columns


def _value_columns(formulas: Formulas, options: ReadOptions) -> dict[str, str]:
    """Return the columns whose values are used, each with the first thing that asks for it."""
    columns = dict(options.columns or {})
    for name, where in columns_of(formulas.all()).items():
        columns.setdefault(name, where)
    return columns


def _has_counts(table: Table, name: str) -> bool:
    return name in table.cells and bool((table.column(name).numbers > 0).any())


def _variables_read_by_name(spec: Spec, formulas: Formulas, table: Table) -> list[str]:
    """Return the variables that others read. A name means a variable only if no column has it."""
    absent = columns_of(formulas.variables()).keys() - table.cells.keys()
    return [name for name in (*spec.characteristics, *spec.attributes) if name in absent]
