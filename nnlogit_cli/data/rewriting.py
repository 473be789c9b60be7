"""Puts other outcomes into a data file, in the layout and the codes that its spec reads."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.choice_data import WORST
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.passthrough import as_array, with_spelling
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.reading.sources import Source, read_table
from nnlogit_cli.reading.table import Table, locate
from nnlogit_cli.spec.checks.outcomes import rank_columns
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class RewrittenFile:
    """The rows of a data file that make up its cases, with new columns of outcomes."""

    table: Table  # all the file's columns and rows
    rows: Ints  # those that are written, in the file's order
    outcomes: dict[str, pa.Array]  # by title, with a cell for each of `rows`

    @property
    def titles(self) -> list[str]:
        """The file's columns in their order, and then any of the outcomes that it lacks."""
        return list(dict.fromkeys([*self.table.cells, *self.outcomes]))

    def values(self) -> pa.Table:
        """Return the rows, with numbers in the columns that hold nothing else."""
        return pa.table({title: self._values(title) for title in self.titles})

    def texts(self) -> pa.Table:
        """Return the rows as text. The cells of a text file are spelt as they were."""
        return pa.table({title: self._texts(title) for title in self.titles})

    def _values(self, title: str) -> pa.Array:
        if title in self.outcomes:
            return self.outcomes[title]
        try:
            column = with_spelling(self.table, title, self.table.column(title))
        except InputError:  # the spec does not read this column, so its faults do no harm
            return self.table.cells[title].take(self.rows)
        return as_array(column[self.rows])

    def _texts(self, title: str) -> pa.Array:
        if self.table.separator and title not in self.outcomes:
            return self.table.cells[title].take(self.rows)
        values = self._values(title)
        texts = values.cast(pa.string())
        if pa.types.is_floating(values.type) and self.table.decimal == "comma":
            return pc.replace_substring(texts, ".", ",")
        return texts


def outcome_names(spec: Spec) -> list[str]:
    """Return the columns that hold what was chosen, ranked or counted."""
    data = spec.data
    return [name for name in (data.choice, data.worst, data.counts, *rank_columns(spec)) if name]


def with_outcomes(dataset: Dataset, source: Source, outcomes: Ints) -> RewrittenFile:
    """Read the whole of the dataset's file again, and give its cases these outcomes (J, N).

    They are counts where the spec has `data.counts`, and otherwise ranks as in `ChoiceData.ranks`.
    """
    table = _read_all_columns(dataset, source)
    is_long = dataset.spec.data.layout == "long"
    lines = dataset.cases.lines if is_long else np.atleast_2d(dataset.cases.lines)[0]
    has_row = lines > 0
    order = np.argsort(lines[has_row])
    columns = _long_columns if is_long else _wide_columns
    cells = columns(dataset.spec, outcomes[has_row] if is_long else outcomes)
    positions = locate(table.name, table.header, cells)
    titles = {name: table.header[position].strip() for name, position in positions.items()}
    return RewrittenFile(
        table,
        rows=np.searchsorted(table.lines, lines[has_row][order]),
        outcomes={titles.get(name, name): column.take(order) for name, column in cells.items()},
    )


def _long_columns(spec: Spec, outcomes: Ints) -> dict[str, pa.Array]:
    """Return the columns of long data, from the count or the rank of each row."""
    data = spec.data
    if data.counts:
        return {data.counts: pa.array(outcomes)}
    if data.ranks:
        return {str(data.ranks): _ranks_or_blanks(outcomes)}
    marks = {data.choice: outcomes == 1, data.worst: outcomes == WORST}
    return {name: pa.array(is_marked.astype(int)) for name, is_marked in marks.items() if name}


def _wide_columns(spec: Spec, ranks: Ints) -> dict[str, pa.Array]:
    """Return the columns of wide data, from the ranks (J, N)."""
    data = spec.data
    if data.ranks:
        return dict(zip(rank_columns(spec), map(_ranks_or_blanks, ranks), strict=True))
    marks = {data.choice: ranks == 1, data.worst: ranks == WORST}
    return {name: _codes_of_marked(spec, is_marked) for name, is_marked in marks.items() if name}


def _ranks_or_blanks(ranks: Ints) -> pa.Array:
    return pa.array(ranks.astype(int), mask=ranks == 0)


def _codes_of_marked(spec: Spec, is_marked: Bools) -> pa.Array:
    """Return the first code of the alternative that each case marks in (J, N), or a blank."""
    texts = [spec.codes_of(name)[0] for name in spec.alternatives]
    codes = pa.array(texts)
    if pc.all(pc.match_substring_regex(codes, r"^(0|-?[1-9]\d{0,14})$")).as_py():
        codes = codes.cast(pa.int64())
    return codes.take(pa.array(is_marked.argmax(axis=0), mask=~is_marked.any(axis=0)))


def _read_all_columns(dataset: Dataset, source: Source) -> Table:
    """Read every column whose title is its own, from the sheet and header that the spec finds."""
    spec = dataset.spec
    data = spec.data
    in_use = {*columns_of(dataset.formulas.all()), *data.case_columns, *outcome_names(spec)}
    in_use |= {name for name in (data.respondent, data.alternative) if name}
    in_use |= {name for join in data.join or () for name in join.by}
    found = read_table(source, sorted(in_use), data.sheet, data.encoding)
    titles = [title.strip() for title in found.header]
    unique = [title for title in titles if titles.count(title) == 1]
    wanted = unique if found.separator or found.is_workbook else list(filter(None, unique))
    table = read_table(source, wanted, data.sheet, data.encoding)
    labelled = locate(table.name, table.header, _read_by_label(dataset)).values()
    value_labels = {
        title: labels
        for title, labels in table.value_labels.items()
        if titles.index(title) in labelled
    }
    return replace(table, decimal=data.decimal, value_labels=value_labels)


def _read_by_label(dataset: Dataset) -> set[str]:
    """Return the columns whose values the spec gives as words.

    A Stata or SPSS file has both a number and a label in a cell, and text has room for only one.
    """
    spec = dataset.stated_spec
    names = {name for formula in dataset.formulas.all() for name, _ in formula.expression.texts}
    codes = [spec.codes_of(name)[0] for name in spec.alternatives]
    has_numeric_codes = bool(codes) and not np.isnan(list(map(literal_number, codes))).any()
    if spec.data.alternative and not has_numeric_codes:
        names.add(spec.data.alternative)
    return names
