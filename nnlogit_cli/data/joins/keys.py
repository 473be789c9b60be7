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
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import to_numpy
from nnlogit_cli.reading.table import Ids, Table, id_keys
from nnlogit_cli.text import listing

_KEYS_SHOWN = 4  # the missing keys that a message names; each takes several words
_BYTES_PER_PAIR = 48  # of a key and an alternative: the search holds about six arrays of them
_DECIMAL = r"^(-?\d+)[.,](\d*[1-9])0*$"  # its groups leave out the mark and any final zeros


@dataclass(frozen=True)
class Key:
    """A column of the other file, and the ids that are looked up in it."""

    name: str
    sought: Ids  # for each row of the data or, if `of_alternatives`, each alternative
    of_alternatives: bool

    def in_words(self, row: int, alternative: int) -> str:
        """Describe the id that is sought for this row and alternative, as in `origin 3`."""
        code = self.sought.codes[alternative if self.of_alternatives else row]
        return f"a blank {self.name}" if code < 0 else f"{self.name} {self.sought.texts[code]}"


@dataclass(frozen=True)
class Link:
    """Another file, with the row of it that matches each of the K distinct keys in the data.

    A table of origins and destinations is thus stored once, however many cases have each origin.
    """

    table: Table
    rows: Ints  # (K, J), or (K, 1) where all alternatives have the same; -1 where there is none
    key_index: Ints  # for each row of the data, which of the K keys it has
    keys: Sequence[Key] = ()

    @property
    def by_alternative(self) -> bool:
        return self.rows.shape[1] > 1

    def matching_rows(self) -> Ints:
        """Return the file's row, or -1, for each row of the data. Not for a link by alternative."""
        return self.rows[self.key_index, 0]

    def column(self, name: str, verbatim: bool = False) -> Column:
        """Return a column's cells (K, J or 1), which are missing where the file has no row."""
        column = self.table.column(name)
        if verbatim:
            column = with_spelling(self.table, name, column)
        column = column[self.rows]
        absent = self.rows < 0
        if absent.any():
            column.numbers[absent] = np.nan
            if column.labels and column.codes is not None:
                column.codes[absent] = len(column.labels.texts) - 1  # the last label is the blank
        return column

    def ids(self, name: str) -> Ids:
        """Return a column's ids: for each alternative if they differ so, or else for each row."""
        ids = self.table.ids(name)
        rows = self.rows[0] if self.by_alternative else self.matching_rows()
        return replace(ids, codes=np.append(ids.codes, -1)[rows])

    def joined_lines(self, data_lines: Ints) -> JoinedLines:
        """Return the same link in line numbers, given the line of each row of the data."""
        key_of_line = np.zeros(data_lines.max(initial=0) + 1, dtype=np.int32)
        key_of_line[data_lines] = self.key_index
        lines = np.append(self.table.lines, 0).astype(np.int32)[self.rows]
        return JoinedLines(self.table.name, self.table.unit, lines, key_of_line)

    def describe_missing(self, rows: Ints, alternatives: Ints) -> str:
        """Say what these pairs seek: `skims.csv has no row for origin 3 with destination 7`."""
        shown: list[str] = []
        for row, alternative in zip(rows.tolist(), alternatives.tolist(), strict=True):
            words = " with ".join(key.in_words(row, alternative) for key in self.keys)
            if words in shown:
                continue
            if len(shown) == _KEYS_SHOWN:
                shown.append("more")
                break
            shown.append(words)
        return f"{self.table.name} has no row for {listing(shown)}"


def link_by_keys(table: Table, keys: Sequence[Key], row_count: int) -> Link:
    """Link another file to the `row_count` rows of the data, by a sorted search on its keys.

    The keys that come from the data's rows are numbered together, and so are those that come from
    the alternatives. The two numbers make one, both in the file and for each pair that is sought.
    """
    names = [key.name for key in keys]
    file_ids = _key_ids(table, names)
    case_keys: list[tuple[Ids, Ids]] = []
    alternative_keys: list[tuple[Ids, Ids]] = []
    for ids, key in zip(file_ids, keys, strict=True):
        side = alternative_keys if key.of_alternatives else case_keys
        side.append((ids, key.sought))
    file_case, sought_case = _number_keys(case_keys, len(table.lines), row_count)
    file_alternative, sought_alternative = _number_keys(alternative_keys, len(table.lines), 1)

    width = np.int64(max(file_alternative.max(), sought_alternative.max()) + 1)
    is_empty_row = file_ids[0].codes < 0
    file_numbers = np.where(is_empty_row, -1, file_case * width + file_alternative)
    order = _sort_by_key(table, file_numbers, file_ids, names)

    key_index = dense_ranks(sought_case)
    distinct = np.zeros(key_index.max(initial=0) + 1, dtype=np.int64)
    distinct[key_index] = sought_case
    needed = _BYTES_PER_PAIR * len(distinct) * len(sought_alternative)
    remedy = "Give the data a row for each case and alternative, with layout: long."
    limits.require_memory(needed, table.name, remedy)
    sought = distinct[:, None] * width + sought_alternative
    nearest = order[np.searchsorted(file_numbers[order], sought).clip(max=len(order) - 1)]
    rows = np.where(file_numbers[nearest] == sought, nearest, -1).astype(np.int32)
    return Link(table, rows, key_index, keys)


def rows_by_code(table: Table, name: str) -> tuple[list[str], Ints]:
    """Return the codes in a table of alternatives, sorted, and the row of each."""
    [ids] = _key_ids(table, [name])
    rows = _sort_by_key(table, np.append(ids.ranks, -1)[ids.codes], [ids], [name])
    texts = ids.texts.to_pylist()
    return [texts[code] for code in ids.codes[rows]], rows


def _key_ids(table: Table, names: Sequence[str]) -> list[Ids]:
    """Return the ids in a file's key columns. Only an empty row may lack one."""
    columns = [table.ids(name) for name in names]
    nonempty = ~table.blank_rows()
    if not nonempty.any():
        raise InputError(f"{table.name} has only a header. Check the file.")
    problems = []
    for name, ids in zip(names, columns, strict=True):
        blank = nonempty & (ids.codes < 0)
        if blank.any():
            problems.append(
                f"{table.name}: the key {name} is missing in {_describe_rows(table, blank)}. Fill "
                "it in, or remove a row that holds notes or totals."
            )
    refuse(problems)
    return columns


def _number_keys(
    keys: list[tuple[Ids, Ids]], file_size: int, sought_size: int
) -> tuple[Ints, Ints]:
    """Give each combination of these keys a number: in the file's rows, and where it is sought.

    Each key is a pair of the file's ids and the sought ids. With no keys, every number is 0.
    """
    in_file = np.zeros(file_size, dtype=np.int64)
    sought = np.zeros(sought_size, dtype=np.int64)
    for k, (file_ids, sought_ids) in enumerate(keys):
        unknown = len(file_ids.texts)  # the code of an id that is blank or not in the file
        code_in_file = to_numpy(pc.index_in(*_comparable(sought_ids, file_ids)), blank=unknown)
        sought_codes = np.append(code_in_file.astype(np.int64), unknown)[sought_ids.codes]
        in_file = in_file * (unknown + 1) + file_ids.codes.clip(0)
        sought = sought * (unknown + 1) + sought_codes
        if k > 0:  # renumber from 0, so that more keys cannot overflow
            _, both = np.unique(np.concatenate([in_file, sought]), return_inverse=True)
            in_file, sought = both[:file_size], both[file_size:]
    return in_file, sought


def _comparable(first: Ids, second: Ids) -> tuple[pa.Array, pa.Array]:
    """Return the texts that two files' keys are compared by.

    A workbook stores the key 101.10 as 101.1, and a file may spell it 101,10. So decimals are
    compared by value, unless that would make two of one file's keys the same.
    """
    exact = id_keys(first.texts), id_keys(second.texts)
    by_value = tuple(pc.replace_substring_regex(keys, _DECIMAL, r"\1.\2") for keys in exact)
    are_distinct = all(len(keys.unique()) == len(keys) for keys in by_value)
    return by_value if are_distinct else exact


def _sort_by_key(table: Table, numbers: Ints, ids: list[Ids], names: list[str]) -> Ints:
    """Return the rows that have a key, in the order of its number. Refuse a key that repeats."""
    keyless_count = np.count_nonzero(numbers < 0)
    order = np.argsort(numbers, kind="stable")[keyless_count:]
    repeats = order[1:][np.diff(numbers[order]) == 0]
    if not len(repeats):
        return order
    keys = [Key(name, column, False) for name, column in zip(names, ids, strict=True)]
    first_key = " with ".join(key.in_words(repeats[0], 0) for key in keys)
    its_rows = _describe_rows(table, numbers == numbers[repeats[0]])
    other_count = len(np.unique(numbers[repeats])) - 1
    others = f", and {other_count:,} more keys are repeated" if other_count else ""
    raise InputError(
        f"{table.name}: {first_key} is in {its_rows}{others}. Remove the extra rows or, in a join, "
        "add the column that tells them apart to `by`."
    )


def _describe_rows(table: Table, rows: Bools) -> str:
    return Cases(table.name, table.unit, {}, table.lines, None).name(rows)
