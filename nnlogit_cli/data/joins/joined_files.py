"""The data file with the columns of the files that are joined to it, as one table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.cases import JoinedLines
from nnlogit_cli.data.joins.keys import Key, Link, link_by_keys, rows_by_code
from nnlogit_cli.data.passthrough import with_spelling
from nnlogit_cli.data.supplied_columns import with_supplied_columns
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.sources import Source, read_table
from nnlogit_cli.reading.table import Ids, Table
from nnlogit_cli.spec.checks.unlabelled import has_term_for_each
from nnlogit_cli.spec.other_files import Join, OtherFile
from nnlogit_cli.spec.settings import Alternative, Spec
from nnlogit_cli.text import header_key, listing, suggest


class Origin(NamedTuple):
    """Where a joined column comes from."""

    link: Link
    name: str  # the column's name in that file, which has no prefix


@dataclass(frozen=True)
class JoinedTable(Table):
    """The main table and its joined files. `cells` lists the columns found in any of them."""

    main: Table = field(kw_only=True)
    links: tuple[Link, ...] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict)  # of the joined columns
    after_choice: frozenset[str] = frozenset()  # the columns that were looked up by the choice

    @classmethod
    def of(cls, table: Table) -> "JoinedTable":
        """Wrap a table to which nothing is joined yet."""
        return cls(table.name, table.header, table.cells, table.lines, table.unit, main=table)

    @property
    def title(self) -> str:
        others = dict.fromkeys(link.table.name for link in self.links)
        return f"{self.name} (with {listing(others)})" if others else self.name

    @property
    def by_alternative(self) -> dict[str, Origin]:
        """The joined columns that differ by alternative, each with its origin."""
        return {name: origin for name, origin in self.origins.items() if origin.link.by_alternative}

    def blank_rows(self) -> Bools:
        return self.main.blank_rows()

    def column(self, name: str, verbatim: bool = False) -> Column:
        """Return a cell for each row of the data. With `verbatim`, codes keep their spelling."""
        if name in self.main.cells:
            column = self.main.column(name)
            return with_spelling(self.main, name, column) if verbatim else column
        link, name_there = self.origins[name]
        return link.column(name_there, verbatim)[link.key_index, 0]

    def ids(self, name: str) -> Ids:
        if name in self.main.cells:
            return self.main.ids(name)
        link, name_there = self.origins[name]
        return link.ids(name_there)

    def joined_lines(self) -> dict[str, JoinedLines]:
        """Return the lines that each joined column comes from. A file's columns share an object."""
        by_link = {id(link): link.joined_lines(self.lines) for link in self.links}
        return {name: by_link[id(origin.link)] for name, origin in self.origins.items()}

    def example_column(self, link: Link) -> str:
        """Name one of a joined file's columns, for advice on how to test for a missing row."""
        names = (name for name, origin in self.origins.items() if origin.link is link)
        return quoted(next(names, "COLUMN"))

    def unmatched(self) -> Iterator[tuple[Link, Bools]]:
        """Yield each file that is joined row by row, with a mask of the rows that it lacks."""
        for link in self.links:
            if not link.by_alternative:
                yield link, link.matching_rows() < 0


def with_table_of_alternatives(spec: Spec, fitted: Sequence[str] | None = None) -> Spec:
    """Return the spec with the alternatives of `data.alternatives`, those of a saved fit first."""
    entry = spec.data.alternatives
    if not entry:
        return spec
    table = _read_other_file(spec, entry, ("alternatives",), [entry.code], (), ())
    names, _ = rows_by_code(table, entry.code)
    if not 2 <= len(names) <= limits.ALTERNATIVES:
        raise InputError(
            f"{table.name} has {len(names):,} alternatives. Give from 2 to the limit of "
            f"{limits.ALTERNATIVES:,}."
        )
    if fitted:
        _check_against_fit(spec, table.name, fitted, names)
        names = [*fitted, *names]
    alternative = Alternative(available=entry.available)
    return spec.model_copy(update={"alternatives": dict.fromkeys(names, alternative)})


def _check_against_fit(
    spec: Spec, source: str, fitted: Sequence[str], names: Sequence[str]
) -> None:
    """Refuse a table that has lost alternatives since the fit, or gained some that need a term."""
    fit = spec.origin.name
    in_table = set(names)
    if lost := [name for name in fitted if name not in in_table]:
        raise InputError(
            f"{source} has no row for {listing(lost)}, which {fit} was fitted to. Put the rows "
            "back: a scenario can remove alternatives."
        )
    in_fit = set(fitted)
    new = [name for name in names if name not in in_fit]
    if new and has_term_for_each(spec, spec.models.values()):
        raise InputError(
            f"{fit} has a term for each of its alternatives, and none for {listing(new)} of "
            f"{source}. Add a scenario with `like`, or fit with constants: false."
        )


def read_joined(
    spec: Spec,
    source: Source,
    columns: Collection[str],
    text_columns: Collection[str],
    forecast: bool,
    supplied: Mapping[str, pa.Array] | None = None,
) -> JoinedTable:
    """Read the data, the table of alternatives, and each file of `data.join` in turn.

    `text_columns` hold ids and codes. The data of a forecast need no join whose key they lack.
    A `supplied` column stands in for one that they still lack after the joins.
    """
    joins = spec.data.join or ()
    text_columns = {*text_columns, *(name for join in joins for name in join.by)}
    wanted = {*columns, *text_columns}
    table = JoinedTable.of(read_columns(spec, source, columns, text_columns, spec.data.sheet))
    if entry := spec.data.alternatives:
        other = _read_other_file(
            spec, entry, ("alternatives",), [entry.code], columns, text_columns
        )
        row_of = dict(zip(*rows_by_code(other, entry.code), strict=True))
        rows = np.array([[row_of[name] for name in spec.alternatives]])
        link = Link(other, rows, key_index=np.zeros(len(table.lines), dtype=int))
        table = _add_link(spec, table, link, entry, wanted)
    for k, join in enumerate(joins):
        if supplied is not None and set(join.by) == {spec.data.respondent}:
            continue  # its columns are the respondents' own
        if absent := [name for name in join.by if name not in table.cells]:
            if forecast:
                continue
            raise InputError(
                f"{spec.where('data', 'join', k, 'by')}: {table.title} has no column {absent[0]}. "
                f"{suggest(absent[0], table.header)} A file that has the key must be joined first."
            )
        key_names = list(join.by.values())
        other = _read_other_file(spec, join, ("join", k), key_names, columns, text_columns)
        keys = [_join_key(spec, table, k, here, there) for here, there in join.by.items()]
        link = link_by_keys(other, keys, len(table.lines))
        table = _add_link(spec, table, link, join, wanted)
    if supplied is None:
        return table
    lacking = {name: supplied[name] for name in (supplied.keys() & columns) - table.cells.keys()}
    main = with_supplied_columns(table.main, lacking, spec.data.respondent)
    return replace(table, main=main, cells=table.cells | main.cells)


def read_columns(
    spec: Spec,
    source: Source,
    columns: Collection[str],
    text_columns: Collection[str],
    sheet: str | None,
) -> Table:
    """Read these columns of one file, with the spec's encoding, decimal mark and missing codes."""
    data = spec.data
    numeric = set() if data.decimal else set(columns) - set(text_columns)
    table = read_table(source, sorted({*columns, *text_columns}), sheet, data.encoding, numeric)
    pa.default_memory_pool().release_unused()
    return replace(table, decimal=data.decimal, missing=data.missing)


def _read_other_file(
    spec: Spec,
    entry: OtherFile,
    spec_key: tuple[str | int, ...],
    key_names: list[str],
    columns: Collection[str],
    text_columns: Collection[str],
) -> Table:
    """Read a further file's keys, which it must have, and whichever of the columns it has."""
    where = spec.where("data", *spec_key)
    path = spec.file_at(entry.path, "data", *spec_key, "path")
    if not path.is_file():
        raise InputError(
            f"{where}: there is no file {path}. Its path is relative to {spec.origin.name}."
        )
    columns = list(_unprefixed(entry, columns).values())
    text_columns = [*_unprefixed(entry, text_columns).values(), *key_names]
    table = read_columns(spec, path, columns, text_columns, entry.sheet)
    refuse(
        [
            f"{where}: {table.name} has no column {name}. {suggest(name, table.header)}"
            for name in key_names
            if name not in table.cells
        ]
    )
    return table


def _unprefixed(entry: OtherFile, names: Collection[str]) -> dict[str, str]:
    """Map each name that has the file's prefix to what the file itself would call it."""
    prefix = entry.prefix or ""
    size = len(prefix)
    return {
        name: name[size:]
        for name in names
        if len(name) > size and name[:size].lower() == prefix.lower()
    }


def _join_key(spec: Spec, table: JoinedTable, k: int, name: str, name_there: str) -> Key:
    """Return the key of join `k` that looks up column `name` in the other file's `name_there`."""
    if name not in table.by_alternative:
        return Key(name_there, table.ids(name), of_alternatives=False)
    origin = table.origins[name]
    if not all(key.of_alternatives for key in origin.link.keys):
        raise InputError(
            f"{spec.where('data', 'join', k, 'by')}: {name} differs by both case and "
            f"alternative, so it cannot be a key. Put the columns into {origin.link.table.name}."
        )
    return Key(name_there, origin.link.ids(origin.name), of_alternatives=True)


def _add_link(
    spec: Spec, table: JoinedTable, link: Link, entry: OtherFile, wanted: Collection[str]
) -> JoinedTable:
    """Return the table with the wanted columns of a linked file, but for its keys."""
    other = link.table
    keys = {header_key(key.name) for key in link.keys}
    origins = {}
    conflicts: list[str] = []
    for name, name_there in _unprefixed(entry, sorted(wanted)).items():
        if name_there not in other.cells or header_key(name_there) in keys:
            continue
        origin = Origin(link, name_there)
        if name in table.cells and not _is_choice_named_as_code(spec, entry, name, name_there):
            conflicts += _conflicts(table, name, origin)
        else:
            origins[name] = origin
    refuse(conflicts)

    known = set(map(header_key, table.header))
    prefix = entry.prefix or ""
    titles = [prefix + title for title in other.header if header_key(title) not in keys]
    after_choice = table.after_choice
    if _is_joined_by_choice(spec, table, entry):
        after_choice = after_choice.union(origins)
    return replace(
        table,
        header=(*table.header, *(title for title in titles if header_key(title) not in known)),
        cells={name: other.cells[origin.name] for name, origin in origins.items()} | table.cells,
        links=(*table.links, link),
        origins={**table.origins, **origins},
        after_choice=after_choice,
    )


def _is_choice_named_as_code(spec: Spec, entry: OtherFile, name: str, name_there: str) -> bool:
    """Return whether this is the choice column, named like the code in a table of alternatives.

    That is no conflict: in an expression, the name means the alternatives' code.
    """
    alternatives = spec.data.alternatives
    if isinstance(entry, Join) or not alternatives or name != spec.data.choice:
        return False
    return header_key(name_there) == header_key(alternatives.code)


def _is_joined_by_choice(spec: Spec, table: JoinedTable, entry: OtherFile) -> bool:
    """Return whether a file is looked up by the choice, or by a column that was."""
    if not isinstance(entry, Join):
        return False
    post_choice = set(table.after_choice)
    if spec.data.choice and spec.data.choice not in table.by_alternative:
        post_choice.add(spec.data.choice)
    return not set(map(header_key, entry.by)).isdisjoint(map(header_key, post_choice))


def _conflicts(table: JoinedTable, name: str, second: Origin) -> Iterator[str]:
    """Yield a message unless a column that is in two files agrees wherever both have a row."""
    first_link = table.origins[name].link if name in table.origins else None
    link = second.link
    files = f"both {first_link.table.name if first_link else table.name} and {link.table.name}"
    remedy = f"Rename one, or give {link.table.name} a `prefix` for its columns."
    if link.by_alternative or (first_link and first_link.by_alternative):
        yield f"Column {name} is in {files}. {remedy}"
        return
    rows = link.matching_rows()
    first_cells = table.column(name)
    second_cells = link.column(second.name)[link.key_index, 0]
    differs = ~first_cells.agrees_with(second_cells) & (rows >= 0)
    if first_link:
        differs &= first_link.matching_rows() >= 0
    if differs.any():
        row = differs.argmax()
        yield (
            f"Column {name} is in {files}, and they differ: for {table.unit} {table.lines[row]} of "
            f"{table.name}, it is '{first_cells.text(row)[:40]}' in the first and "
            f"'{second_cells.text(row)[:40]}' in {link.table.unit} {link.table.lines[rows[row]]} "
            f"of the second. {remedy}"
        )
