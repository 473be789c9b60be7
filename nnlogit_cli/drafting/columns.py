"""What a column's values look like. Each fact is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.syntax import literal, quoted
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import Table
from nnlogit_cli.text import header_key

MOST_LEVELS = 2000
MOST_CONSTANTS = 50  # with more alternatives, a first model has none
RARE = 0.05  # the share of rows below which an odd code or a contradiction is a slip
_GLIMPSE = 5000  # rows that show what kind of column it is


@dataclass(eq=False)
class Profile:
    table: Table
    title: str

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

    def other_than(self, level: str) -> str:
        """A rule for `keep`. Among words, a number must be compared as text."""
        is_bare = (value := literal(level)) == level and self.text_share > 0
        return f"{quoted(self.name)} != {repr(value) if is_bare else value}"

    @cached_property
    def readable(self) -> Column | None:
        """None for numbers such as 1,234, where nothing shows which mark is the decimal."""
        try:
            return self.table.column(self.title)
        except InputError:
            return None

    @cached_property
    def column(self) -> Column:
        return self.readable or Column(np.full(len(self.table.lines), np.nan))

    @cached_property
    def missing(self) -> Bools:
        return self.column.missing

    @cached_property
    def _glimpse(self) -> Column:
        top = replace(self.table, cells={self.title: self.table.cells[self.title][:_GLIMPSE]})
        return Profile(top, self.title).readable or self.column[:_GLIMPSE]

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

    @property
    def says_available(self) -> bool:
        return self.says(vocabulary.AVAILABLE) and self.is_flag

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
            return self.table.ids(self.title).codes
        except InputError:  # `check` says why, if the column is used
            return self.column.distinct()[1]


def prepared(table: Table) -> Table:
    """Without blank rows. A code such as -999 is missing if its column has no other negative."""
    if (blank := table.blank_rows()).all():
        raise InputError(f"{table.name} has no rows of data under a header. Give the data file.")
    if blank.any():
        cells = {title: own.filter(~blank) for title, own in table.cells.items()}
        table = replace(table, cells=cells, lines=table.lines[~blank])
    codes = set()
    for title, own in table.cells.items():
        if pc.any(pc.starts_with(own.cast("string"), "-99")).as_py():
            numbers = Profile(table, title).column.numbers
            negative = set(np.unique(numbers[numbers < 0]))
            codes |= negative if negative <= {-99, -999, -9999, -99999} else set()
    return replace(table, missing=tuple(f"{code:.0f}" for code in sorted(codes)))
