"""A spec and its data, read and checked together."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli.arrays import Bools, Ints, dense_ranks, run_starts, thinned
from nnlogit_cli.data.assembly import assemble
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks import values as checks
from nnlogit_cli.data.checks.outliers import FarCells
from nnlogit_cli.data.checks.post_choice_columns import for_forecast, leaks
from nnlogit_cli.data.checks.unknown_columns import absent_columns, unknown_genuine, unmatched_texts
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.joins import cases_to_check as screening
from nnlogit_cli.data.joins.cross_product import Crossing, crossed_columns
from nnlogit_cli.data.joins.joined_files import (
    read_columns,
    read_joined,
    with_table_of_alternatives,
)
from nnlogit_cli.data.layout.arrangement import Layout
from nnlogit_cli.data.layout.choice_sets import Axis
from nnlogit_cli.data.layout.rankings import ranking_columns
from nnlogit_cli.data.layout.row_filter import Ledger
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formulas, columns_of, compile_formulas
from nnlogit_cli.paths import STDIN
from nnlogit_cli.reading.sources import Source
from nnlogit_cli.reading.table import Table
from nnlogit_cli.spec.checks.consistency import naming_faults
from nnlogit_cli.spec.checks.unlabelled import fills_in_names, unlabelled_faults
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Survey:
    spec: Spec  # its alternatives are those of `data`
    formulas: Formulas
    levels: Levels
    cases: Cases  # the file's columns
    data: ChoiceData  # the variables made of them
    ledger: Ledger
    stated: Spec  # as it was written, with any columns that turned out to name a case
    respondent_ids: tuple[pa.Array, Ints] | None = None  # and each one's place in sorted order
    crossing: Crossing | None = None  # all the cases as read, beside a table of alternatives

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "Survey":
        return replace(self, cases=self.cases[cases], data=self.data[cases])

    def sample(self, rows: Bools) -> "Survey":
        if rows.all():
            return self
        return replace(self, cases=self.cases[rows], data=self.data.sample(rows))

    def whole_sample(self) -> "Survey":
        """With whole arrays: all the cases, or a few where arrays are made on demand."""
        if self.data.is_whole or not self.crossing:
            return self
        few = thinned(self.data.content_order(), screening.most_cases(self.crossing))
        part = self[np.sort(few)]
        cases = self.crossing.long(self.crossing.places_of(part.cases))
        inputs = {model: np.asarray(own) for model, own in part.data.inputs.items()}
        data = replace(part.data, x=np.asarray(part.data.x), inputs=inputs)
        return replace(self, cases=cases, data=data)

    def first_alternatives(self, count: int) -> "Survey":
        """For reading the columns of these alone, from a table of alternatives."""
        if not self.crossing:
            return self
        cases = self.crossing.first(count).long(self.crossing.places_of(self.cases))
        names, available = self.data.alternatives[:count], self.data.available[:count]
        data = replace(self.data, alternatives=names, available=available)
        return replace(self, cases=cases, data=data)

    def one_of_each(self) -> "Survey":
        """Each of the file's cases once, where data.counts has made several of it."""
        if not (self.spec.data.counts and self.cases.ids):
            return self
        return self[run_starts(self.cases.ids[1])]

    @cached_property
    def respondents(self) -> list[str] | None:
        """The ids in sorted order, which `data.respondent` points into."""
        if self.respondent_ids is None:
            return None
        texts, ranks = self.respondent_ids
        return np.array(texts.to_pylist(), dtype=object)[np.argsort(ranks)].tolist()

    def far_cells(self) -> list[FarCells]:
        """The cells that stand far from the rest of a column that `data.genuine` does not list."""
        cells = self.crossing or self.cases
        return checks.far_cells(self.spec, self.formulas, cells, self.data.available)

    def looked_up_in(self, column: str) -> str | None:
        """The file in which this column is a key, if the models may read what it looks up. A change
        to such a column would leave those columns behind, so its effect cannot be worked out."""
        reads_joined = self.crossing or self.cases.joined.keys() & self.formulas.input_columns
        return self.spec.data.file_keyed_by(column) if reads_joined else None

    def digest(self, column: str) -> bytes:
        return (self.crossing or self.cases).digest(column)

    def source_hash(self) -> str:
        """A SHA-256 of the kept cases' cells, choices and order of ids.

        It covers nothing computed, and no column that only a model or a command asks for, so it is
        the same on every processor and for every command.
        """
        data, digest = self.data, hashlib.sha256()
        ids = [dense_ranks(ids) for ids in (data.case, data.respondent) if ids is not None]
        choice, filed = data.choice, self.cases.filed
        if self.cases.is_sorted:
            choice = data.chosen()[filed].argmax(axis=0)
        others = [] if data.ranks is None else [data.ranks[filed]]
        if data.labels is not None and data.labels.index is not None:
            others.append(data.labels.index)
            digest.update(repr(sorted(data.labels.names)).encode())
        if self.spec.data.counts:
            others.append(data.count)
        if self.crossing:
            digest.update(repr(data.alternatives).encode())
        present = (self.crossing.cases if self.crossing else self.cases).present
        for array in (present, choice, *ids, *others):
            digest.update(array.astype("<i8").tobytes())
        formulas = replace(self.formulas, inputs={}).all()
        for name in sorted(columns_of(formulas)):
            digest.update(self.digest(name))
        return digest.hexdigest()


@dataclass(frozen=True)
class Reading:
    """What to read, beyond what the spec says."""

    source: Source = None  # in place of data.path
    models: Collection[str] = ()  # the spec's entries that will be used
    columns: Mapping[str, str] | None = None  # further columns, each with who asks for it
    verbatim: Collection[str] = ()  # those of them whose codes must keep their spelling
    levels: Levels | None = None  # a saved fit's category levels
    by_name: Collection[str] = ()  # and the names that it read as variables, not as columns
    forecast: bool = False  # the choice is not read, and rules apply only where they can
    all_rows: bool = False  # data.keep is not applied
    requests: Sequence[Request] = ()  # the models that will be used, which may not be the spec's
    axis: Sequence[str] | None = None  # a saved fit's alternatives and places
    in_blocks: bool = False  # a large cross product with a table of alternatives is not made

    @property
    def for_saved_fit(self) -> bool:
        return self.levels is not None


def data_source(spec: Spec, source: Source = None) -> Source:
    if source is not None:
        return source
    if not spec.data.path:
        raise InputError(f"{spec.where('data', 'path')}: name the data file here, or with --data.")
    return spec.data_file or STDIN


def read_survey(stated: Spec, reading: Reading) -> Survey:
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
    ledger = Ledger.of(table.name, len(table.lines), arranged.left_out, len(arranged.cases))
    crossing = Crossing(arranged.cases, crossed, arranged.axis) if spec.data.alternatives else None
    if crossing and (gaps := [*screening.unmatched_pairs(table, crossing, formulas.availability)]):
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
    parts = assemble(spec, formulas, arranged, reading, problems, crossing)
    ids = arranged.respondent_ids
    return Survey(spec, *parts, ledger, stated, (ids.texts, ids.ranks) if ids else None, crossing)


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


def _columns(formulas: Formulas, reading: Reading) -> dict[str, str]:
    """The columns whose values are used, each with the first place that asks for it."""
    further = dict(reading.columns or {})
    return further | columns_of(formulas.all()) | further


def _variables_named(spec: Spec, formulas: Formulas, table: Table) -> list[str]:
    """A name in a variable is a column, or else a variable."""
    absent = columns_of(formulas.variables()).keys() - table.cells.keys()
    return [name for name in (*spec.characteristics, *spec.attributes) if name in absent]
