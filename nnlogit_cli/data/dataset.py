"""A spec and its data, read and checked together."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli.arrays import Bools, Ints, dense_ranks, run_starts
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.outliers import Outliers
from nnlogit_cli.data.checks.values import unlisted_outliers
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.joins.cases_to_check import most_long_cases
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.expressions.variables import Formulas, columns_of
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Dataset:
    """The file's columns, the spec's formulas, and the arrays that those make of the columns."""

    spec: Spec  # its alternatives are those of `data`
    formulas: Formulas
    levels: Levels
    cases: Cases  # the file's columns
    data: ChoiceData  # the variables made of them
    row_counts: RowCounts
    stated_spec: Spec  # as it was written, with any columns that turned out to name a case
    respondent_ids: tuple[pa.Array, Ints] | None = None  # the ids, and their ranks in sorted order
    # With a table of alternatives: all the cases as read. Selecting cases leaves it whole.
    cross_product: CrossProduct | None = None
    supplied_columns: frozenset[str] = frozenset()  # the file lacks them: see `ReadOptions`

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "Dataset":
        return replace(self, cases=self.cases[cases], data=self.data[cases])

    def sample(self, rows: Bools) -> "Dataset":
        """Select cases as a sample of their own, with its sampling weights rescaled to mean 1."""
        if rows.all():
            return self
        return replace(self, cases=self.cases[rows], data=self.data.sample(rows))

    def subsample(self, most: int) -> "Dataset":
        """Return at most `most` cases: those of `ChoiceData.subsample_rows`."""
        return self if len(self) <= most else self[self.data.subsample_rows(most)]

    def whole_sample(self) -> "Dataset":
        """Return a dataset with its arrays in memory: this one or, if it is lazy, a subsample."""
        cross_product = self.cross_product
        if self.data.is_in_memory or not cross_product:
            return self
        sample = self.subsample(most_long_cases(cross_product))
        cases = cross_product.long_cases(cross_product.indices_of(sample.cases))
        inputs = {model: np.asarray(lazy) for model, lazy in sample.data.inputs.items()}
        data = replace(sample.data, x=np.asarray(sample.data.x), inputs=inputs)
        return replace(self, cases=cases, data=data)

    def first_alternatives(self, count: int) -> "Dataset":
        """Cut a table of alternatives to its first `count`, so that their columns can be read.

        Only the columns, names and availability are cut, so the result is not for a model.
        """
        if not self.cross_product:
            return self
        indices = self.cross_product.indices_of(self.cases)
        cases = self.cross_product.first_alternatives(count).long_cases(indices)
        data = replace(
            self.data,
            alternatives=self.data.alternatives[:count],
            available=self.data.available[:count],
        )
        return replace(self, cases=cases, data=data)

    def distinct_cases(self) -> "Dataset":
        """Return each of the file's cases once, where `data.counts` has split it into several."""
        if not (self.spec.data.counts and self.cases.ids):
            return self
        _, id_index = self.cases.ids
        return self[run_starts(id_index)]

    @cached_property
    def respondents(self) -> list[str] | None:
        """The respondents' ids in sorted order, which `data.respondent` points into."""
        if self.respondent_ids is None:
            return None
        texts, ranks = self.respondent_ids
        return np.array(texts.to_pylist(), dtype=object)[np.argsort(ranks)].tolist()

    def outliers(self) -> list[Outliers]:
        """Return the outliers of each column that `data.genuine` does not list."""
        cases = self.cross_product or self.cases
        return unlisted_outliers(self.spec, self.formulas, cases, self.data.available)

    def looked_up_in(self, column: str) -> str | None:
        """Return the joined file that has this column as a key, if the models may read joined data.

        A change to such a column would not change the columns that it looks up, so its effect
        cannot be worked out.
        """
        joined_inputs = self.cases.joined.keys() & self.formulas.input_columns
        if self.cross_product or joined_inputs:
            return self.spec.data.file_keyed_by(column)
        return None

    def digest(self, column: str) -> bytes:
        """Return a SHA-256 of a column's cells, the same however the file spelt or stored them."""
        return (self.cross_product or self.cases).digest(column)

    def source_hash(self) -> str:
        """Return a SHA-256 of the kept cases' cells, choices and order of ids.

        It covers nothing computed, and no column that only a model or a command asks for, so it is
        the same on every processor and for every command. Saved fits hold it: do not change it.
        """
        data = self.data
        digest = hashlib.sha256()
        if data.labels is not None and data.labels.index is not None:
            digest.update(repr(sorted(data.labels.names)).encode())
        if self.cross_product:
            digest.update(repr(data.alternatives).encode())
        for array in self._hashed_arrays():
            digest.update(array.astype("<i8").tobytes())
        common_formulas = replace(self.formulas, inputs={}).all()
        for name in sorted(columns_of(common_formulas)):
            digest.update(self.digest(name))
        return digest.hexdigest()

    def _hashed_arrays(self) -> list[Ints]:
        """Return the rows present and the choices, then any ids, ranks, labels and counts."""
        data = self.data
        file_order = self.cases.file_order
        present = (self.cross_product.cases if self.cross_product else self.cases).present
        choice = data.chosen()[file_order].argmax(axis=0) if self.cases.is_sorted else data.choice
        arrays = [present, choice]
        all_ids = (data.case, data.respondent, data.named_market)
        arrays += [dense_ranks(ids) for ids in all_ids if ids is not None]
        if data.ranks is not None:
            arrays.append(data.ranks[file_order])
        if data.labels is not None and data.labels.index is not None:
            arrays.append(data.labels.index)
        if self.spec.data.counts:
            arrays.append(data.count)
        return arrays
