"""Gives each row of long data its row on the alternatives' axis: one of its own, or a place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks import unlabelled as places
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

FEW_CELLS = 2_000_000  # cases times alternatives; up to this, each constant can have its own row


@dataclass(frozen=True)
class Axis:
    """Decides which alternatives have a row of their own."""

    spec: Spec
    models: Sequence[ModelSettings]
    fitted: Sequence[str] | None = None  # a saved fit's axis, which can only grow

    @property
    def known(self) -> list[str]:
        """The alternatives that there are, whatever the file holds."""
        own = (name for name in self.fitted or () if not places.is_slot(name))
        return list(self.spec.alternatives or own)

    @property
    def _needs_every_name(self) -> bool:
        keys = (key for model in self.models for key in places.needs_of_names(model))
        return places.fills_in_names(self.spec) or any(keys)

    def sketch(self) -> Spec:
        """A spec that reads the same columns as the one that the rows will settle."""
        spec = self.spec
        if self.fitted:
            return spec.with_alternatives(self.fitted)
        if spec.alternatives and (
            spec.data.layout == "wide" or len(spec.alternatives) <= MANY or self._needs_every_name
        ):
            return spec
        has_own_formulas = any(isinstance(getattr(m, "utilities", 0), dict) for m in self.models)
        others = [] if has_own_formulas else places.place_names(0, 1)
        return spec.with_alternatives([*others, *places.singled_out(spec)])

    def rows(self, names: Sequence[str], label: Ints, case: Ints) -> list[str]:
        """The axis, for rows of the file that have these labels and belong to these cases."""
        own = list(self.fitted or self._with_own_rows(names, label, case))
        kept = set(own)
        is_placed = np.array([name not in kept for name in names] or [True])
        width = int(np.bincount(case[is_placed[label]]).max(initial=0)) if is_placed.any() else 0
        if not self.fitted:
            return [*places.place_names(0, max(width, 2 - len(own))), *own]
        room = sum(map(places.is_slot, own))
        if width and not room and (self._needs_every_name or self._has_term_for_each):
            raise InputError(
                f"{self.spec.origin.name} has a term for each of its alternatives "
                f"({listing(own)}), and none for {listing(n for n in names if n not in kept)}. "
                "Correct the names, add a scenario with `like`, or fit with constants: false."
            )
        return [*own, *places.place_names(room, width)]

    def remedy(self, axis: Sequence[str], case: Ints) -> str:
        """For arrays that are too large."""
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

    @property
    def _has_term_for_each(self) -> bool:
        return places.has_term_for_each(self.spec, self.models)

    def has_placed_constants(self, names: Sequence[str], label: Ints, axis: Sequence[str]) -> bool:
        """Whether the alternatives in places have constants, which the rows then look up."""
        has_places = any(map(places.is_slot, self.fitted or axis))
        return has_places and self._can_look_up and not self._are_ids(names, label)

    @property
    def _can_look_up(self) -> bool:
        return self._has_term_for_each and all(
            places.can_look_up(self.spec, m) for m in self.models
        )

    def _are_ids(self, names: Sequence[str], label: Ints) -> bool:
        """Most occur once, so they number items, and have no constants."""
        return not self.spec.alternatives and 2 * int((np.bincount(label) == 1).sum()) > len(names)

    def _with_own_rows(self, names: Sequence[str], label: Ints, case: Ints) -> Sequence[str]:
        if self._needs_every_name or 0 < len(self.spec.alternatives) <= MANY:
            return names
        wanted, sizes = {*places.singled_out(self.spec)}, np.bincount(case)
        if self._are_ids(names, label):
            if self._has_term_for_each:
                wanted |= {names[k] for k in np.flatnonzero(np.bincount(label) > 1).tolist()}
                self._require_few_terms(len(wanted))
        elif len(names) <= max(MANY, 2 * sizes.max()):
            return names
        elif self._has_term_for_each:
            self._require_few_terms(len(names))
            if len(names) * len(sizes) <= FEW_CELLS or not self._can_look_up:
                return names
        return [name for name in names if name in wanted]

    def _require_few_terms(self, count: int) -> None:
        if count > limits.PARAMETERS:
            raise InputError(
                f"{self.spec.where('models')}: a term for each of {count:,} alternatives is past "
                f"the limit of {limits.PARAMETERS:,} parameters. Give each model constants: "
                "false, and let characteristics enter through attributes (drop them from linear)."
            )


def arranged_rows(axis: Sequence[str], own: Ints, case: Ints, keys: Sequence[Floats]) -> Ints:
    """(J, N): which of the file's rows stands in each cell, or -1.

    `own` is each row's own row of the axis, or -1. Those others fill a case's places in the order
    of `keys`, of which the last counts most.
    """
    rows = np.full((len(axis), case.max() + 1), -1)
    if len(placed := np.flatnonzero(own < 0)):
        placed = placed[np.lexsort([key[placed] for key in (*keys, case)])]
        sizes = np.bincount(case[placed])
        turn = np.arange(len(placed)) - (np.cumsum(sizes) - sizes)[case[placed]]
        own = own.copy()
        own[placed] = np.flatnonzero([*map(places.is_slot, axis)])[turn]
    rows[own, case] = np.arange(len(case))
    return rows


def content_key(columns: Sequence[Column], size: int) -> Floats:
    """A number for each row that follows from its cells, and not from where it stands."""
    key = np.zeros(size)
    for column, mixer in zip(columns, np.random.default_rng(0).random(len(columns)), strict=True):
        values = column.numbers
        if column.labels:
            values = np.unique(column.labels.keys, return_inverse=True)[1][column.codes]
        finite = np.isfinite(values)
        if size := np.abs(values[finite]).max(initial=0):
            key += np.where(finite, values, -2 * size) * (mixer / size)
    return key
