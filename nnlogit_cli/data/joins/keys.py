"""Which row of another file goes with each row of the data, each alternative, or each pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints, dense_ranks
from nnlogit_cli.data.cases import Cases, JoinedLines
from nnlogit_cli.data.passthrough import with_spelling
from nnlogit_cli.errors import refuse
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import to_numpy
from nnlogit_cli.reading.table import Ids, Table, id_keys
from nnlogit_cli.text import listing

_SHOWN = 4
_DECIMAL = r"^(-?\d+)[.,](\d*[1-9])0*$"  # its groups leave out the mark and any final zeros


@dataclass(frozen=True)
class Key:
    """A column of the other file, and the ids that are looked up in it."""

    name: str
    sought: Ids  # for each row of the data or, if `of_alternatives`, each alternative
    of_alternatives: bool

    def in_words(self, row: int, alternative: int) -> str:
        code = self.sought.codes[alternative if self.of_alternatives else row]
        return f"a blank {self.name}" if code < 0 else f"{self.name} {self.sought.texts[code]}"


@dataclass(frozen=True)
class Link:
    """The data's rows fall into K kinds, by their keys. A table of origins and destinations is
    therefore held once, however many cases start from each origin."""

    table: Table
    rows: Ints  # (K, J), or (K, 1) where all alternatives have the same; -1 where there is none
    kinds: Ints  # of each row of the data
    keys: Sequence[Key] = ()

    @property
    def by_alternative(self) -> bool:
        return self.rows.shape[1] > 1

    def column(self, name: str, verbatim: bool = False) -> Column:
        """(K, J or 1)"""
        column = self.table.column(name)
        column = (with_spelling(self.table, name, column) if verbatim else column)[self.rows]
        if (absent := self.rows < 0).any():
            column.numbers[absent] = np.nan
            if column.labels and column.codes is not None:
                column.codes[absent] = len(column.labels.texts) - 1
        return column

    def ids(self, name: str) -> Ids:
        """For each alternative, or else for each row of the data."""
        ids = self.table.ids(name)
        rows = self.rows[0] if self.by_alternative else self.rows[self.kinds, 0]
        return replace(ids, codes=np.append(ids.codes, -1)[rows])

    def joined_lines(self, lines: Ints) -> JoinedLines:
        """`lines` are those of the data's rows."""
        kinds = np.zeros(lines.max(initial=0) + 1, dtype=np.int32)
        kinds[lines] = self.kinds
        own = np.append(self.table.lines, 0).astype(np.int32)[self.rows]
        return JoinedLines(self.table.name, self.table.unit, own, kinds)

    def lacks(self, rows: Ints, alternatives: Ints) -> str:
        """`skims.csv has no row for origin 3 with destination 7`"""
        pairs = zip(rows.tolist(), alternatives.tolist(), strict=True)
        found: dict[str, None] = {}
        for pair in pairs:
            found[" with ".join(key.in_words(*pair) for key in self.keys)] = None
            if len(found) > _SHOWN:
                break
        shown = [*found][:_SHOWN] + ["more"] * (len(found) > _SHOWN)
        return f"{self.table.name} has no row for {listing(shown)}"


def linked(table: Table, keys: Sequence[Key], size: int) -> Link:
    """`size` is the number of the data's rows."""
    own = key_ids(table, [key.name for key in keys])
    sides = [
        _numbered(
            [
                (ids, key.sought)
                for ids, key in zip(own, keys, strict=True)
                if key.of_alternatives == side
            ],
            len(table.lines),
            count,
        )
        for side, count in ((False, size), (True, 1))
    ]
    (own_case, of_case), (own_alternative, of_alternative) = sides
    width = np.int64(max(own_alternative.max(), of_alternative.max()) + 1)
    held = np.where(own[0].codes < 0, -1, own_case * width + own_alternative)
    order = _sorted_rows(table, held, own, [key.name for key in keys])
    kinds = dense_ranks(of_case)
    distinct = np.zeros(kinds.max(initial=0) + 1, dtype=np.int64)
    distinct[kinds] = of_case
    remedy = "Give the data a row for each case and alternative, with layout: long."
    limits.require_memory(48 * len(distinct) * len(of_alternative), table.name, remedy)
    sought = distinct[:, None] * width + of_alternative
    rows = order[np.searchsorted(held[order], sought).clip(max=len(order) - 1)]
    return Link(table, np.where(held[rows] == sought, rows, -1).astype(np.int32), kinds, keys)


def key_ids(table: Table, names: Sequence[str]) -> list[Ids]:
    """Only an empty row may lack one."""
    found, filled = [table.ids(name) for name in names], ~table.blank_rows()
    refuse([] if filled.any() else [f"{table.name} has only a header. Check the file."])
    refuse(
        [
            f"{table.name}: the key {name} is missing in {_named(table, blank)}. Fill it in, or "
            "remove a row that holds notes or totals."
            for name, ids in zip(names, found, strict=True)
            if (blank := filled & (ids.codes < 0)).any()
        ]
    )
    return found


def rows_by_code(table: Table, name: str) -> tuple[list[str], Ints]:
    """The codes in a table of alternatives, sorted, and the row of each."""
    [ids] = key_ids(table, [name])
    rows = _sorted_rows(table, np.append(ids.ranks, -1)[ids.codes], [ids], [name])
    texts = ids.texts.to_pylist()
    return [texts[code] for code in ids.codes[rows]], rows


def _numbered(pairs: list[tuple[Ids, Ids]], own_size: int, size: int) -> tuple[Ints, Ints]:
    """One number for these keys together: in the other file's rows, and where they are sought."""
    numbers = np.zeros(own_size, dtype=np.int64), np.zeros(size, dtype=np.int64)
    for turn, (own, sought) in enumerate(pairs):
        unknown = len(own.texts)
        places = to_numpy(pc.index_in(*_comparable(sought, own)), blank=unknown)
        codes = own.codes.clip(0), np.append(places.astype(np.int64), unknown)[sought.codes]
        numbers = numbers[0] * (unknown + 1) + codes[0], numbers[1] * (unknown + 1) + codes[1]
        if turn:
            both = np.unique(np.concatenate(numbers), return_inverse=True)[1]
            numbers = both[:own_size], both[own_size:]
    return numbers


def _comparable(sought: Ids, own: Ids) -> tuple[pa.Array, pa.Array]:
    """The texts that two files' keys are compared by.

    A workbook stores the key 101.10 as 101.1, and a file may spell it 101,10. So decimals are
    compared by value, unless that would make two of one file's keys the same.
    """
    exact = id_keys(sought.texts), id_keys(own.texts)
    first, second = (pc.replace_substring_regex(keys, _DECIMAL, r"\1.\2") for keys in exact)
    are_distinct = all(len(keys.unique()) == len(keys) for keys in (first, second))
    return (first, second) if are_distinct else exact


def _sorted_rows(table: Table, numbers: Ints, ids: list[Ids], names: list[str]) -> Ints:
    """The rows with a key, in the order of its number. A key that two rows have is refused."""
    order = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :]
    if len(twice := order[1:][np.diff(numbers[order]) == 0]):
        keys = [Key(name, own, False) for name, own in zip(names, ids, strict=True)]
        first = " with ".join(key.in_words(twice[0], 0) for key in keys)
        others = len(np.unique(numbers[twice])) - 1
        refuse(
            [
                f"{table.name}: {first} is in {_named(table, numbers == numbers[twice[0]])}"
                f"{f', and {others:,} more keys are repeated' * (others > 0)}. Remove the extra "
                "rows or, in a join, add the column that tells them apart to `by`."
            ]
        )
    return order


def _named(table: Table, rows: Bools) -> str:
    return Cases(table.name, table.unit, {}, table.lines, None).name(rows)
