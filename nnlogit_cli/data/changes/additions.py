"""An alternative that a scenario adds: its own availability, and its partner in a nest.

A "row" is a position on the axis of the J alternatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.variables import Compiler, Formula, columns_of
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class Partner:
    """The existing alternative that a new one is nested with, or else the one that it is like."""

    name: str
    row: int  # its own or, if it stands in slots, the first of them
    rows: Ints  # (N,): its row in each case, or -1 where it has none

    @classmethod
    def named(cls, dataset: Dataset, name: str, where: str) -> "Partner":
        data = dataset.data
        labels = data.alternative_of_cell
        refuse(list(unknown(where, [name], "alternative", labels.names)))
        if name in data.alternatives:
            row = data.alternatives.index(name)
            return cls(name, row, np.broadcast_to(row, len(data)))
        cells = labels.rows(labels.names.index(name)) & dataset.cases.present
        rows = np.where(cells.any(axis=0), cells.argmax(axis=0), -1)
        return cls(name, int(data.is_slot.argmax()), rows)

    def is_offered(self, data: ChoiceData) -> Bools:
        """Return a mask (N,) of the cases in which it is available."""
        return data.available[self.rows, np.arange(len(data))] & (self.rows >= 0)


@dataclass(frozen=True)
class AddedAlternative:
    """A new alternative, which is a copy of an existing one with some columns changed."""

    name: str
    row: int  # of the alternative that it copies
    data: ChoiceData  # in which the new alternative stands in that row
    constant: float  # is added to its V
    partner: Partner
    lambda_: float | None  # of its nest with the partner, if it has one; 0 for a perfect substitute

    def __getitem__(self, cases: Any) -> "AddedAlternative":
        partner = replace(self.partner, rows=self.partner.rows[cases])
        return replace(self, data=self.data[cases], partner=partner)

    @property
    def available(self) -> Bools:
        """A mask (N,) of the cases that are offered it."""
        return self.data.available[self.row]


def own_availability(spec: Spec, scenario: str, name: str, row_name: str) -> list[Formula]:
    """Compile an added alternative's `available`, if it has one, for the row that it copies."""
    compiler = Compiler(spec)
    text = spec.scenarios[scenario].add[name].available
    key = "scenarios", scenario, "add", name, "available"
    formulas = compiler.one(text, *key, alternative=row_name)
    refuse(compiler.problems)
    return formulas


def placeholder_faults(
    original: Dataset, cases: Cases, new: AddedAlternative, where: str
) -> Iterator[str]:
    """Yield a fault if the new alternative reads zeros that only mean that there is no original.

    Wide data often hold 0 for the time and cost of an alternative that a case is not offered. A
    copy that is offered there would seem to be instant and free.
    """
    was_offered = original.data.available[new.row]
    is_extra = new.available & ~was_offered
    if not (is_extra.any() and was_offered.any()):
        return
    formulas = original.formulas.model_inputs()
    columns = columns_of(formula for formula in formulas if formula.alternative == new.row)
    before, after = original.cases.lookup(new.row), cases.lookup(new.row)
    zeros = [
        name
        for name in columns
        if after(name).numbers[was_offered].all()
        and before(name).numbers[was_offered].all()
        and not after(name).numbers[is_extra].any()
    ]
    if zeros:
        yield (
            f"{where}: {new.name} is offered in {cases.name(is_extra, new.row)} without the "
            f"alternative that it copies, where {cases.source} has only 0 for {listing(zeros)}. "
            "Give values in `set`, or leave those cases out of `available`."
        )
