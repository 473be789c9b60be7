"""A spec and its data, read and checked together."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli.arrays import Bools, Ints, dense_ranks, run_starts
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks import values as checks
from nnlogit_cli.data.checks.outliers import FarCells
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.joins import cases_to_check as screening
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.expressions.variables import Formulas, columns_of
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Dataset:
    spec: Spec  # its alternatives are those of `data`
    formulas: Formulas
    levels: Levels
    cases: Cases  # the file's columns
    data: ChoiceData  # the variables made of them
    row_counts: RowCounts
    stated: Spec  # as it was written, with any columns that turned out to name a case
    respondent_ids: tuple[pa.Array, Ints] | None = None  # and each one's place in sorted order
    cross_product: CrossProduct | None = (
        None  # all the cases as read, beside a table of alternatives
    )

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "Dataset":
        return replace(self, cases=self.cases[cases], data=self.data[cases])

    def sample(self, rows: Bools) -> "Dataset":
        if rows.all():
            return self
        return replace(self, cases=self.cases[rows], data=self.data.sample(rows))

    def subsample(self, most: int) -> "Dataset":
        """At most so many cases: those of `ChoiceData.subsample_rows`."""
        return self if len(self) <= most else self[self.data.subsample_rows(most)]

    def whole_sample(self) -> "Dataset":
        """With whole arrays: all the cases, or a few where arrays are made on demand."""
        if self.data.is_whole or not self.cross_product:
            return self
        part = self.subsample(screening.most_cases(self.cross_product))
        cases = self.cross_product.long(self.cross_product.places_of(part.cases))
        inputs = {model: np.asarray(own) for model, own in part.data.inputs.items()}
        data = replace(part.data, x=np.asarray(part.data.x), inputs=inputs)
        return replace(self, cases=cases, data=data)

    def first_alternatives(self, count: int) -> "Dataset":
        """For reading the columns of these alone, from a table of alternatives."""
        if not self.cross_product:
            return self
        cases = self.cross_product.first(count).long(self.cross_product.places_of(self.cases))
        names, available = self.data.alternatives[:count], self.data.available[:count]
        data = replace(self.data, alternatives=names, available=available)
        return replace(self, cases=cases, data=data)

    def one_of_each(self) -> "Dataset":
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
        cells = self.cross_product or self.cases
        return checks.far_cells(self.spec, self.formulas, cells, self.data.available)

    def looked_up_in(self, column: str) -> str | None:
        """The file in which this column is a key, if the models may read what it looks up. A change
        to such a column would leave those columns behind, so its effect cannot be worked out."""
        reads_joined = self.cross_product or self.cases.joined.keys() & self.formulas.input_columns
        return self.spec.data.file_keyed_by(column) if reads_joined else None

    def digest(self, column: str) -> bytes:
        return (self.cross_product or self.cases).digest(column)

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
        if self.cross_product:
            digest.update(repr(data.alternatives).encode())
        present = (self.cross_product.cases if self.cross_product else self.cases).present
        for array in (present, choice, *ids, *others):
            digest.update(array.astype("<i8").tobytes())
        formulas = replace(self.formulas, inputs={}).all()
        for name in sorted(columns_of(formulas)):
            digest.update(self.digest(name))
        return digest.hexdigest()
