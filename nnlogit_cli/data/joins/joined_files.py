"""The data file with the columns of the files that are joined to it, as one table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.cases import JoinedLines
from nnlogit_cli.data.joins.keys import Key, Link, linked, rows_by_code
from nnlogit_cli.data.passthrough import with_spelling
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.sources import Source, read_table
from nnlogit_cli.reading.table import Ids, Table
from nnlogit_cli.spec.checks.unlabelled import has_term_for_each
from nnlogit_cli.spec.other_files import Join, OtherFile
from nnlogit_cli.spec.settings import Alternative, Spec
from nnlogit_cli.text import header_key, listing, suggest


@dataclass(frozen=True)
class Joined(Table):
    """`cells` lists every column that was found, and `homes` the files of those from elsewhere."""

    main: Table = field(kw_only=True)
    links: tuple[Link, ...] = ()
    homes: Mapping[str, tuple[Link, str]] = field(default_factory=dict)  # and the name there
    after_choice: frozenset[str] = frozenset()  # the columns that were looked up by the choice

    @classmethod
    def of(cls, table: Table) -> "Joined":
        return cls(table.name, table.header, table.cells, table.lines, table.unit, main=table)

    @property
    def title(self) -> str:
        others = dict.fromkeys(link.table.name for link in self.links)
        return f"{self.name} (with {listing(others)})" if others else self.name

    @property
    def by_alternative(self) -> dict[str, tuple[Link, str]]:
        return {name: home for name, home in self.homes.items() if home[0].by_alternative}

    def blank_rows(self) -> Bools:
        return self.main.blank_rows()

    def column(self, name: str, verbatim: bool = False) -> Column:
        if name in self.main.cells:
            column = self.main.column(name)
            return with_spelling(self.main, name, column) if verbatim else column
        link, own = self.homes[name]
        return link.column(own, verbatim)[link.kinds, 0]

    def ids(self, name: str) -> Ids:
        if name in self.main.cells:
            return self.main.ids(name)
        link, own = self.homes[name]
        return link.ids(own)

    def joined_lines(self) -> dict[str, JoinedLines]:
        found = {id(link): link.joined_lines(self.lines) for link in self.links}
        return {name: found[id(link)] for name, (link, _) in self.homes.items()}

    def column_from(self, link: Link) -> str:
        """One that is missing where the file has no row, for a message."""
        used = (name for name, (home, _) in self.homes.items() if home is link)
        return quoted(next(used, "COLUMN"))

    def unmatched(self) -> Iterator[tuple[Link, Bools]]:
        """The rows for which each file has none."""
        for link in self.links:
            if not link.by_alternative:
                yield link, link.rows[link.kinds, 0] < 0


def with_table_of_alternatives(spec: Spec, fitted: Sequence[str] | None = None) -> Spec:
    """With the alternatives that `data.alternatives` holds: first those of a saved fit."""
    if not (entry := spec.data.alternatives):
        return spec
    table = _read_other(spec, entry, ("alternatives",), [entry.code], (), ())
    names = rows_by_code(table, entry.code)[0]
    if not 2 <= len(names) <= limits.ALTERNATIVES:
        raise InputError(
            f"{table.name} has {len(names):,} alternatives. Give from 2 to the limit of "
            f"{limits.ALTERNATIVES:,}."
        )
    if fitted:
        refuse(list(_changes_since_fit(spec, table.name, fitted, names)))
        names = [*fitted, *names]
    each = Alternative(available=entry.available)
    return spec.model_copy(update={"alternatives": dict.fromkeys(names, each)})


def _changes_since_fit(
    spec: Spec, source: str, fitted: Sequence[str], names: Sequence[str]
) -> Iterator[str]:
    before, now, fit = set(fitted), set(names), spec.origin.name
    if lost := [name for name in fitted if name not in now]:
        yield (
            f"{source} has no row for {listing(lost)}, which {fit} was fitted to. Put the rows "
            "back: a scenario can remove alternatives."
        )
    elif (new := [n for n in names if n not in before]) and has_term_for_each(
        spec, spec.models.values()
    ):
        yield (
            f"{fit} has a term for each of its alternatives, and none for {listing(new)} of "
            f"{source}. Add a scenario with `like`, or fit with constants: false."
        )


def read_joined(
    spec: Spec, source: Source, columns: Collection[str], roles: Collection[str], is_new: bool
) -> Joined:
    """`roles` are the columns of ids and codes. New cases need no join whose key they lack."""
    data = spec.data
    roles = {*roles, *(name for join in data.join or () for name in join.by)}
    table = Joined.of(read_columns(spec, source, columns, roles, data.sheet))
    if entry := data.alternatives:
        other = _read_other(spec, entry, ("alternatives",), [entry.code], columns, roles)
        row_of = dict(zip(*rows_by_code(other, entry.code), strict=True))
        rows = np.array([[row_of[name] for name in spec.alternatives]])
        link = Link(other, rows, np.zeros(len(table.lines), dtype=int))
        table = _with_link(spec, table, link, entry, {*columns, *roles})
    for k, join in enumerate(data.join or ()):
        if absent := [name for name in join.by if name not in table.cells]:
            if is_new:
                continue
            raise InputError(
                f"{spec.where('data', 'join', k, 'by')}: {table.title} has no column {absent[0]}. "
                f"{suggest(absent[0], table.header)} A file that has the key must be joined first."
            )
        other = _read_other(spec, join, ("join", k), list(join.by.values()), columns, roles)
        keys = [_key(spec, table, k, *pair) for pair in join.by.items()]
        link = linked(other, keys, len(table.lines))
        table = _with_link(spec, table, link, join, {*columns, *roles})
    return table


def read_columns(
    spec: Spec, source: Source, columns: Collection[str], roles: Collection[str], sheet: str | None
) -> Table:
    data = spec.data
    numeric = set() if data.decimal else set(columns) - set(roles)
    table = read_table(source, sorted({*columns, *roles}), sheet, data.encoding, numeric)
    pa.default_memory_pool().release_unused()
    return replace(table, decimal=data.decimal, missing=data.missing)


def _read_other(
    spec: Spec,
    entry: OtherFile,
    key: tuple[str | int, ...],
    keys: list[str],
    columns: Collection[str],
    roles: Collection[str],
) -> Table:
    where, path = spec.where("data", *key), spec.file_at(entry.path, "data", *key, "path")
    if not path.is_file():
        raise InputError(
            f"{where}: there is no file {path}. Its path is relative to {spec.origin.name}."
        )
    wanted, ids = ([*_own_names(entry, names).values()] for names in (columns, roles))
    table = read_columns(spec, path, wanted, [*ids, *keys], entry.sheet)
    refuse(
        [
            f"{where}: {table.name} has no column {name}. {suggest(name, table.header)}"
            for name in keys
            if name not in table.cells
        ]
    )
    return table


def _own_names(entry: OtherFile, names: Collection[str]) -> dict[str, str]:
    """What the file would call each of these columns."""
    size = len(prefix := entry.prefix or "")
    return {n: n[size:] for n in names if n[size:] and n[:size].lower() == prefix.lower()}


def _key(spec: Spec, table: Joined, k: int, sought: str, name: str) -> Key:
    if sought not in table.by_alternative:
        return Key(name, table.ids(sought), False)
    link, own = table.homes[sought]
    if not all(key.of_alternatives for key in link.keys):
        raise InputError(
            f"{spec.where('data', 'join', k, 'by')}: {sought} differs by both case and "
            f"alternative, so it cannot be a key. Put the columns into {link.table.name}."
        )
    return Key(name, link.ids(own), True)


def _with_link(
    spec: Spec, table: Joined, link: Link, entry: OtherFile, wanted: Collection[str]
) -> Joined:
    """A join's own keys add nothing, and are left behind."""
    other, keys = link.table, {header_key(key.name) for key in link.keys}
    names = _own_names(entry, sorted(wanted))
    names = {
        n: own for n, own in names.items() if own in other.cells and header_key(own) not in keys
    }
    # The choice may have the name of the alternatives' code, which is what an expression means.
    code = None if isinstance(entry, Join) else spec.data.choice
    twice = [n for n in names if n in table.cells and not (n == code and _is_code(spec, names[n]))]
    refuse([fault for name in twice for fault in _differences(table, name, link, names[name])])
    homes = {name: (link, own) for name, own in names.items() if name not in twice}
    known = set(map(header_key, table.header))
    titles = ((entry.prefix or "") + t for t in other.header if header_key(t) not in keys)
    told = table.after_choice | {spec.data.choice} - table.by_alternative.keys()
    is_told = isinstance(entry, Join) and {*map(header_key, entry.by)} & {
        header_key(name) for name in told if name
    }
    return replace(
        table,
        header=(*table.header, *(title for title in titles if header_key(title) not in known)),
        cells={name: other.cells[own] for name, (_, own) in homes.items()} | table.cells,
        links=(*table.links, link),
        homes={**table.homes, **homes},
        after_choice=table.after_choice.union(homes if is_told else ()),
    )


def _is_code(spec: Spec, name: str) -> bool:
    entry = spec.data.alternatives
    return bool(entry and header_key(name) == header_key(entry.code))


def _differences(table: Joined, name: str, link: Link, own: str) -> Iterator[str]:
    """A column may be in two files only if they agree wherever both have a row."""
    first = table.homes[name][0] if name in table.homes else None
    files = f"both {first.table.name if first else table.name} and {link.table.name}"
    remedy = f"Rename one, or give {link.table.name} a `prefix` for its columns."
    if link.by_alternative or (first and first.by_alternative):
        yield f"Column {name} is in {files}. {remedy}"
        return
    rows = link.rows[link.kinds, 0]
    mine, theirs = table.column(name), link.column(own)[link.kinds, 0]
    differs = ~mine.agrees_with(theirs) & (rows >= 0)
    if first:
        differs &= first.rows[first.kinds, 0] >= 0
    if differs.any():
        at = differs.argmax()
        yield (
            f"Column {name} is in {files}, and they differ: for {table.unit} {table.lines[at]} of "
            f"{table.name}, it is '{mine.text(at)[:40]}' in the first and '{theirs.text(at)[:40]}' "
            f"in {link.table.unit} {link.table.lines[rows[at]]} of the second. {remedy}"
        )
