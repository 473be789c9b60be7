"""Puts new cases to known respondents: each to the one that it names, or else to all of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli import limits
from nnlogit_cli.arrays import Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.checks.values import read_weights
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.rankings import ranking_columns
from nnlogit_cli.data.passthrough import as_array
from nnlogit_cli.data.supplied_columns import EVERYONE
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import id_keys
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class Respondents:
    """The people whose choices are known."""

    dataset: Dataset

    @cached_property
    def numbers(self) -> Ints:
        """Their numbers in `ChoiceData.respondent`, in rising order."""
        assert self.dataset.data.respondent is not None
        return np.unique(self.dataset.data.respondent)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that have one value for each of them (G,), such as their age."""
        cases, settings = self.dataset.cases, self.dataset.spec.data
        _, first_cases, person = np.unique(
            self.dataset.data.units(), return_index=True, return_inverse=True
        )
        outcomes = {settings.choice, settings.counts, *ranking_columns(self.dataset.spec)}
        columns = {}
        for name, column in cases.columns.items():
            by_person = cases.by_case(column)[first_cases]
            agrees = column.agrees_with(by_person[person]) | ~cases.present
            if name not in outcomes and agrees.all():
                columns[name] = by_person
        return columns

    def examples(self) -> dict[str, pa.Array]:
        """Return a value of each of those columns, with which a file that lacks it can be read."""
        return {name: as_array(column[:1]) for name, column in self.columns.items()}

    def facing(self, new: Dataset) -> tuple[Dataset, Ints]:
        """Return a case for each pair of a new case and a respondent who faces it.

        Also return the index of each one's new case. The columns that were supplied to `new` get
        that respondent's own values.
        """
        named = self._named_in(new)
        copies = np.where(named < 0, len(self.numbers), 1)
        data = new.data
        values_a_case = (len(new.cases.columns) + len(data.attributes)) * len(data.alternatives)
        subject = f"Putting the cases of {new.cases.source} to each respondent"
        remedy = f"Give fewer cases, or name each one's respondent in {new.spec.data.respondent}."
        limits.require_memory(16 * values_a_case * int(copies.sum()), subject, remedy)

        origins = np.repeat(np.arange(len(new)), copies)
        in_turn = np.arange(len(origins)) - (np.cumsum(copies) - copies)[origins]
        person = np.where(named[origins] < 0, in_turn, named[origins])
        pairs = new[origins]
        cells = np.broadcast_to(person, pairs.cases.lines.shape)
        cases = pairs.cases.with_columns(
            {name: self.columns[name][cells] for name in new.supplied_columns}
        )
        problems: list[str] = []
        rules, count = new.formulas.rules, len(data.alternatives)
        available = variables.availability(new.formulas, cases, count, problems)
        problems += variables.faults(new.formulas, cases, available, new.levels)
        counts = pairs.data.count
        if "count" in rules:
            counts = read_weights(rules["count"], cases, problems)
        weights = read_weights(rules.get("weight"), cases, problems)
        refuse(problems)
        data = replace(
            pairs.data,
            respondent=self.numbers[person],
            available=available,
            count=counts,
            weight=weights * counts,
            case=np.arange(len(origins)),
        )
        data = variables.fill(data.rescaled(), new.formulas, cases)
        ids = self.dataset.respondent_ids
        return replace(pairs, cases=cases, data=data, respondent_ids=ids), origins

    def _named_in(self, new: Dataset) -> Ints:
        """Return the index of the respondent that each new case names, or -1 if it names none."""
        known_ids = pa.array(self.dataset.respondents).take(self.numbers)
        ids = pa.array(new.respondents).take(new.data.respondent)
        found = pc.index_in(id_keys(ids), id_keys(known_ids))
        is_unknown = pc.and_(found.is_null(), pc.not_equal(ids, EVERYONE))
        if unknown := ids.filter(is_unknown).unique().to_pylist():
            raise InputError(
                f"{new.cases.source}: {self.dataset.cases.source} has no choices by "
                f"{new.spec.data.respondent} {listing(unknown)}. Give a file of their choices with "
                "--choices, or leave the id blank for the mean over all respondents."
            )
        return found.fill_null(-1).to_numpy().astype(int)
