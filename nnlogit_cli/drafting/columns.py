"""What a column's values look like. Each fact is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import Table, header_key

MOST_LEVELS = 2000
MOST_CONSTANTS = 50  # with more alternatives, a first model has none
RARE = 0.05  # the share of rows below which an odd code or a contradiction is a slip
_GLIMPSE = 5000  # rows that show what kind of column it is


@dataclass(eq=False)
class Profile:
    table: Table
    title: str
    rows: Ints | slice  # those that are not blank

    @cached_property
    def name(self) -> str:
        """As a spec names it: on one line, unless that would match another column too."""
        twins = sum(header_key(title) == header_key(self.title) for title in self.table.header)
        return self.title if twins > 1 else " ".join(self.title.split())

    @cached_property
    def words(self) -> vocabulary.Words:
        return vocabulary.words(self.title)

    def says(self, meaning: frozenset[str]) -> bool:
        return not meaning.isdisjoint(self.words)

    @cached_property
    def _read(self) -> Column | None:
        try:
            return self.table.column(self.title)[self.rows]
        except InputError:
            return None

    @property
    def is_ambiguous(self) -> bool:
        """It holds numbers such as 1,234, and nothing shows which mark is the decimal."""
        return self._read is None

    @cached_property
    def column(self) -> Column:
        return self._read or Column(np.full(len(self.table.lines), np.nan)[self.rows])

    @cached_property
    def missing(self) -> Bools:
        return self.column.missing

    @cached_property
    def _glimpse(self) -> Column:
        cells = {self.title: self.table.cells[self.title][:_GLIMPSE]}
        try:
            return replace(self.table, cells=cells).column(self.title)
        except InputError:
            return self.column[:_GLIMPSE]

    @cached_property
    def is_varied(self) -> bool:
        return len(self._glimpse.levels()) > MOST_LEVELS

    @cached_property
    def levels(self) -> list[str]:
        """The distinct values, or none if there are very many."""
        found = [] if self.is_varied else self.column.levels()
        return found if len(found) <= MOST_LEVELS else []

    @cached_property
    def text_share(self) -> float:
        """Of the cells that hold something, those that are not numbers."""
        if self.is_varied and np.isnan(self._glimpse.numbers).all():
            return 1.0
        filled = ~self.missing
        return float((np.isnan(self.column.numbers) & filled).sum() / max(filled.sum(), 1))

    @cached_property
    def is_discrete(self) -> bool:
        """Whole numbers or text."""
        numbers = (self.column if self.levels else self._glimpse).numbers
        return not (numbers > np.floor(numbers)).any()

    @cached_property
    def is_flag(self) -> bool:
        """Only 1 and 0, true and false, or yes and no."""
        numbers = self.column.numbers if 1 <= len(self.levels) <= 2 else None
        return numbers is not None and bool(((numbers == 0) | (numbers == 1) | self.missing).all())

    @cached_property
    def is_counter(self) -> bool:
        """It numbers the rows."""
        numbers = self._glimpse.numbers
        steps = np.diff(np.where(np.abs(numbers) < 1e100, numbers, np.nan))
        return len(steps) > 5 and bool((steps == 1).mean() > 0.9 and (steps > 0).all())

    @cached_property
    def distinct(self) -> int:
        return int(pc.count_distinct(self.table.cells[self.title]).as_py())

    @cached_property
    def ids(self) -> Ints:
        """Each row's value, numbered from 0; -1 where it is missing."""
        try:
            return self.table.ids(self.title).codes[self.rows]
        except InputError:  # `check` says why, if the column is used
            return self.column.distinct()[1]


def profiles(table: Table) -> list[Profile]:
    blank = table.blank_rows()
    rows = np.flatnonzero(~blank) if blank.any() else slice(None)
    if blank.all():
        raise InputError(f"{table.name} has no rows of data under a header. Give the data file.")
    return [Profile(table, title, rows) for title in table.cells]


def missing_codes(table: Table) -> tuple[str, ...]:
    """The codes such as -999 that stand in a column with no other negative number."""
    found = set()
    for profile in profiles(table):
        cells = table.cells[profile.title].cast("string")
        if pc.any(pc.starts_with(cells, "-99")).as_py():
            numbers = profile.column.numbers
            negative = set(np.unique(numbers[numbers < 0]))
            found |= negative if negative <= {-99, -999, -9999, -99999} else set()
    return tuple(f"{code:.0f}" for code in sorted(found))
