"""Gives each row of long data its row on the alternatives' axis.

An alternative either has a row of its own, the same in every case, or is put in a slot: an
anonymous row that any alternative can fill. Slots keep the arrays small where each case offers a
few of very many alternatives, and they are all that unlabelled data have.

Throughout, `names` are the alternatives in the file. For each of the file's rows, `label` is its
index into `names`, and `case` is the number of its case.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks import unlabelled
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import OPT_OUT, Spec
from nnlogit_cli.text import listing

# Cases times alternatives. Up to this, a row for each alternative with a constant costs little.
FEW_CELLS = 2_000_000


@dataclass(frozen=True)
class AlternativeAxis:
    """Decides which alternatives have a row of their own, and how many slots there are."""

    spec: Spec
    models: Sequence[ModelSettings]
    fitted: Sequence[str] | None = None  # a saved fit's axis, which can only gain slots

    @property
    def known_alternatives(self) -> list[str]:
        """The alternatives that the spec or the saved fit names, whatever the file holds."""
        if self.spec.alternatives:
            return list(self.spec.alternatives)
        return [name for name in self.fitted or () if not unlabelled.is_slot(name)]

    def provisional_spec(self) -> Spec:
        """Return a spec that reads the same columns as the one that the rows will settle."""
        spec = self.spec
        if self.fitted:
            return spec.with_alternatives(self.fitted)
        if spec.alternatives and (
            spec.data.layout == "wide"
            or len(spec.alternatives) <= MANY_ALTERNATIVES
            or self._needs_every_name
        ):
            return spec
        has_formula_for_each = any(
            isinstance(getattr(model, "utilities", None), dict) for model in self.models
        )
        slots = [] if has_formula_for_each else unlabelled.slot_names(0, 1)
        return spec.with_alternatives([*slots, *unlabelled.singled_out(spec)])

    def row_names(self, names: Sequence[str], label: Ints, case: Ints) -> list[str]:
        """Return the axis: the alternatives with their own rows, and enough slots for any case."""
        named_rows = list(self.fitted or self._alternatives_with_own_rows(names, label, case))
        has_row = set(named_rows)
        needs_slot = np.array([name not in has_row for name in names] or [True])
        slots_needed = 0
        if needs_slot.any():
            slots_needed = int(np.bincount(case[needs_slot[label]]).max(initial=0))
        if not self.fitted:
            slots_needed = max(slots_needed, 2 - len(named_rows))  # a choice needs two rows
            return [*unlabelled.slot_names(0, slots_needed), *named_rows]
        fitted_slots = sum(map(unlabelled.is_slot, named_rows))
        if (
            slots_needed
            and not fitted_slots
            and (self._needs_every_name or self._has_term_for_each)
        ):
            new_names = [name for name in names if name not in has_row]
            raise InputError(
                f"{self.spec.origin.name} has a term for each of its alternatives "
                f"({listing(named_rows)}), and none for {listing(new_names)}. "
                "Correct the names, add a scenario with `like`, or fit with constants: false."
            )
        return [*named_rows, *unlabelled.slot_names(fitted_slots, slots_needed)]

    def memory_remedy(self, axis: Sequence[str], case: Ints) -> str:
        """Return the advice for arrays that are too large, which depends on why they are."""
        sizes = np.bincount(case)
        if len(axis) > 2 * sizes.max():
            return (
                f"Each of its {len(axis):,} alternatives has room in every case, since a model has "
                "a term for each. Give each model constants: false, and no characteristics."
            )
        if sizes.max() > 4 * sizes.mean():
            return (
                f"Every case has room for the {sizes.max():,} rows of the widest, though the mean "
                f"is {sizes.mean():,.0f}. Sample the rows of the widest cases, or leave those out."
            )
        return "Use fewer cases or alternatives."

    def slots_have_constants(self, names: Sequence[str], label: Ints, axis: Sequence[str]) -> bool:
        """Return whether the alternatives in slots have constants, which each row looks up."""
        has_slots = (
            any(map(unlabelled.is_slot, self.fitted or axis)) and not self.spec.is_unlabelled
        )
        return has_slots and self._can_look_up_constants and not self._are_item_ids(names, label)

    @property
    def _needs_every_name(self) -> bool:
        """Whether an expression or a model can work only if each alternative has its own row."""
        if unlabelled.fills_in_names(self.spec):
            return True
        return any(any(unlabelled.settings_that_need_labels(model)) for model in self.models)

    @property
    def _has_term_for_each(self) -> bool:
        return unlabelled.has_term_for_each(self.spec, self.models)

    @property
    def _can_look_up_constants(self) -> bool:
        return self._has_term_for_each and all(
            unlabelled.can_look_up(self.spec, model) for model in self.models
        )

    def _are_item_ids(self, names: Sequence[str], label: Ints) -> bool:
        """Return whether most names occur once. They then number items, which have no constants."""
        if self.spec.alternatives:
            return False
        occurring_once = int((np.bincount(label) == 1).sum())
        return 2 * occurring_once > len(names)

    def _alternatives_with_own_rows(
        self, names: Sequence[str], label: Ints, case: Ints
    ) -> Sequence[str]:
        """Return all the names, unless slots would save much: then only those that need a row."""
        if self.spec.data.opt_out:
            return [OPT_OUT]
        if self._needs_every_name or 0 < len(self.spec.alternatives) <= MANY_ALTERNATIVES:
            return names
        need_rows = set(unlabelled.singled_out(self.spec))
        sizes = np.bincount(case)
        if self._are_item_ids(names, label):
            if self._has_term_for_each:
                recurring = np.flatnonzero(np.bincount(label) > 1)
                need_rows |= {names[k] for k in recurring.tolist()}
                self._require_few_terms(len(need_rows))
        elif len(names) <= max(MANY_ALTERNATIVES, 2 * sizes.max()):
            return names
        elif self._has_term_for_each:
            self._require_few_terms(len(names))
            if len(names) * len(sizes) <= FEW_CELLS or not self._can_look_up_constants:
                return names
        return [name for name in names if name in need_rows]

    def _require_few_terms(self, count: int) -> None:
        if count > limits.PARAMETERS:
            raise InputError(
                f"{self.spec.where('models')}: a term for each of {count:,} alternatives is past "
                f"the limit of {limits.PARAMETERS:,} parameters. Give each model constants: "
                "false, and let characteristics enter through attributes (drop them from linear)."
            )


def arrange_rows(axis: Sequence[str], axis_row: Ints, case: Ints, keys: Sequence[Floats]) -> Ints:
    """Return the file's row that goes in each cell (J, N), or -1 for an empty cell.

    `axis_row` is each file row's own row of the axis, or -1 if it goes in a slot. A case's slots
    are filled in the order of `keys`, of which the last counts most.
    """
    rows = np.full((len(axis), case.max() + 1), -1)
    slotted = np.flatnonzero(axis_row < 0)
    if len(slotted):
        slotted = slotted[np.lexsort([key[slotted] for key in (*keys, case)])]
        sizes = np.bincount(case[slotted])
        case_starts = np.cumsum(sizes) - sizes
        position_in_case = np.arange(len(slotted)) - case_starts[case[slotted]]
        slots = np.flatnonzero([unlabelled.is_slot(name) for name in axis])
        axis_row = axis_row.copy()
        axis_row[slotted] = slots[position_in_case]
    rows[axis_row, case] = np.arange(len(case))
    return rows


def content_key(columns: Sequence[Column], row_count: int) -> Floats:
    """Return a sort key for each row that follows from its cells, and not from its position.

    The key is a fixed random combination of the columns, each divided by its largest magnitude.
    """
    key = np.zeros(row_count)
    multipliers = np.random.default_rng(0).random(len(columns))
    for column, multiplier in zip(columns, multipliers, strict=True):
        values = column.numbers
        if column.labels:
            _, label_ranks = np.unique(column.labels.keys, return_inverse=True)
            values = label_ranks[column.codes]
        is_finite = np.isfinite(values)
        largest = np.abs(values[is_finite]).max(initial=0)
        if largest:
            # A missing cell takes a value that no other has.
            key += np.where(is_finite, values, -2 * largest) * (multiplier / largest)
    return key
