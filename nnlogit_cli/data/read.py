"""Reads the data that a spec names, and checks the two together."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from nnlogit_cli.data.assembly import assemble
from nnlogit_cli.data.checks.post_choice_columns import for_forecast, leaks
from nnlogit_cli.data.checks.unknown_columns import absent_columns, unknown_genuine, unmatched_texts
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.joins import cases_to_check as screening
from nnlogit_cli.data.joins.cross_product import CrossProduct, crossed_columns
from nnlogit_cli.data.joins.joined_files import (
    read_columns,
    read_joined,
    with_table_of_alternatives,
)
from nnlogit_cli.data.layout.arrangement import Layout
from nnlogit_cli.data.layout.choice_sets import Axis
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


def data_source(spec: Spec, source: Source = None) -> Source:
    if source is not None:
        return source
    if not spec.data.path:
        raise InputError(f"{spec.where('data', 'path')}: name the data file here, or with --data.")
    return spec.data_file or STDIN


def read_dataset(stated: Spec, reading: ReadOptions) -> Dataset:
    """Raises an `InputError` that lists every problem found."""
    refuse([f for r in reading.requests for f in unlabelled_faults(stated, r.key, r.settings)])
    models = [*stated.models.values(), *(request.settings for request in reading.requests)]
    listed = with_table_of_alternatives(stated, reading.axis)
    axis = Axis(listed, models, None if stated.data.alternatives else reading.axis)
    spec = _sketch(axis, reading.source)
    formulas = compile_formulas(spec, reading.models, reading.by_name)
    roles, ranked = _roles(spec), ranking_columns(spec)
    ranked |= {spec.data.counts: spec.where("data", "counts")} if spec.data.counts else {}
    source, wanted = data_source(spec, reading.source), _columns(formulas, reading)
    table = read_joined(
        spec, source, wanted, [*roles, *ranked, *reading.verbatim], reading.forecast
    )
    if not reading.for_saved_fit and (by_name := _variables_named(spec, formulas, table)):
        formulas = compile_formulas(spec, reading.models, by_name)
    if reading.forecast:
        formulas = for_forecast(spec, formulas, table, reading.all_rows)
        needed = ("case", "alternative") if spec.data.layout == "long" else ()
        roles = {column: key for column, key in roles.items() if key in needed}
        ranked = {
            c: at for c, at in ranked.items() if c == spec.data.counts and _has_counts(table, c)
        }
    columns = ranked | _columns(formulas, reading)
    asked = {column: spec.where("data", key) for column, key in roles.items()} | columns
    problems = list(absent_columns(asked, table, formulas))
    # The other variables can still be checked, unless it is unknown which rows they are needed in.
    absent = asked.keys() - table.cells.keys()
    formulas = formulas.without(absent)
    if absent & {*roles, *ranked, *columns_of(formulas.all())}:
        refuse(problems)
    with_choice = bool(spec.data.choice) and not reading.forecast
    crossed = crossed_columns(table, formulas, columns, reading.verbatim)
    layout = Layout(axis, table, [c for c in columns if c not in {*absent, *crossed}], with_choice)
    for name in layout.rows.columns.keys() & {*reading.verbatim}:
        layout.rows.columns[name] = table.column(name, verbatim=True)
    problems += leaks(spec, formulas, table)
    if not reading.forecast:
        problems += unmatched_texts(formulas, layout.rows.with_columns(crossed))
    if not reading.for_saved_fit:
        problems += unknown_genuine(spec, table)
    layout.problems += problems
    arranged = layout.arrange(formulas)
    problems = layout.problems
    row_counts = RowCounts.of(table.name, len(table.lines), arranged.left_out, len(arranged.cases))
    cross_product = (
        CrossProduct(arranged.cases, crossed, arranged.axis) if spec.data.alternatives else None
    )
    if cross_product and (
        gaps := [*screening.unmatched_pairs(table, cross_product, formulas.availability)]
    ):
        refuse(problems + gaps)
    del table, layout  # the file's text is not needed again, and it is large
    pa.default_memory_pool().release_unused()
    if not stated.alternatives and not stated.is_unlabelled:
        names = arranged.axis if arranged.labels is None else arranged.labels.names
        named = stated.with_alternatives(names).model_copy(update={"scenarios": {}})
        refuse((faults := list(naming_faults(named))) and problems + faults)
    if list(spec.alternatives) != arranged.axis:
        spec = stated.with_alternatives(arranged.axis)
        settled = compile_formulas(spec, reading.models, formulas.by_name)
        formulas = replace(settled, rules=formulas.rules).without(absent)
    if arranged.case_columns != stated.data.case_columns:
        data = stated.data.model_copy(update={"case": arranged.case_columns})
        stated = stated.model_copy(update={"data": data})
    parts = assemble(spec, formulas, arranged, reading, problems, cross_product)
    ids = arranged.respondent_ids
    return Dataset(
        spec, *parts, row_counts, stated, (ids.texts, ids.ranks) if ids else None, cross_product
    )


def _sketch(axis: Axis, source: Source) -> Spec:
    """Where {alt} stands for alternatives that only the file knows, their column is read first."""
    spec, name = axis.spec, axis.spec.data.alternative
    if spec.alternatives or axis.fitted or not name or not fills_in_names(spec):
        return axis.sketch()
    if isinstance(source := data_source(spec, source), str | Path) and str(source) == STDIN:
        raise InputError(
            f"{spec.where('alternatives')}: list them, since the spec has {{alt}} or {{code}}, and "
            "standard input can be read only once."
        )
    table = read_columns(spec, source, (), [name], spec.data.sheet)
    return spec.with_alternatives(table.column(name).levels()) if table.cells else axis.sketch()


def _roles(spec: Spec) -> dict[str, str]:
    """The columns of ids and codes, each with its key."""
    roles = {getattr(spec.data, key): key for key in ("choice", "respondent", "alternative")}
    roles |= dict.fromkeys(spec.data.case_columns, "case")
    return {column: key for column, key in roles.items() if column}


def _has_counts(table: Table, name: str) -> bool:
    return name in table.cells and bool((table.column(name).numbers > 0).any())


def _columns(formulas: Formulas, reading: ReadOptions) -> dict[str, str]:
    """The columns whose values are used, each with the first place that asks for it."""
    further = dict(reading.columns or {})
    return further | columns_of(formulas.all()) | further


def _variables_named(spec: Spec, formulas: Formulas, table: Table) -> list[str]:
    """A name in a variable is a column, or else a variable."""
    absent = columns_of(formulas.variables()).keys() - table.cells.keys()
    return [name for name in (*spec.characteristics, *spec.attributes) if name in absent]
