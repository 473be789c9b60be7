"""A utility whose random coefficients have means that depend on characteristics.

A coefficient gains the sum of its shifts times their characteristics or, if it is lognormal, is
multiplied by the exponential of that sum.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import columns_in_use
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models import registry
from nnlogit_cli.models.mixtures.per_respondent import PersonalUtility, Pullback
from nnlogit_cli.models.mixtures.random_coefficients import LARGEST_LOG, Taste
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import require_one_a_person
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest

_INSTEAD = "a taste does not. Multiply the attribute by it instead."


@dataclass(frozen=True)
class Shift:
    name: str
    position: int  # of the coefficient
    row: int  # of the characteristic
    is_log: bool


@dataclass(frozen=True)
class VaryingMeans(Utility):
    """Its parameters are the inner utility's, then the shifts. Its last input is their data."""

    inner: Utility
    shifts: tuple[Shift, ...]
    centres: tuple[float, ...] = ()  # taken from the shifts' data, during estimation only
    kind: ClassVar[str] = "varying means"

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self:
        raise NotImplementedError("it is built `around` another")

    @classmethod
    def around(
        cls, inner: Utility, tastes: tuple[Taste, ...], request: ModelRequest, data: ChoiceData
    ) -> Utility:
        where, means = f"{request.where}.means", request.settings.means
        names = {taste: (taste.name, *inner.names_of(taste.position, data)) for taste in tastes}
        known = [name for own in names.values() for name in own]
        refuse(list(unknown(where, means, "random coefficient", known)))
        shifts = [
            Shift(f"mean[{t.name},{data.characteristics[c].name}]", t.position, c, bool(t.log_sign))
            for t, own in names.items()
            for c in columns_in_use(data, [v for name in own for v in means.get(name, ())])[1]
        ]
        for row in {shift.row for shift in shifts}:
            require_one_a_person(data, row, where, _INSTEAD)
        for group in _affine_groups(inner, [shift.position for shift in shifts], data, where):
            inner = cls(inner, tuple(shift for shift in shifts if shift.position in group))
        return inner

    def widened(self, data: ChoiceData) -> Self | None:
        inner = self.inner.widened(data)
        return type(self)(inner, self.shifts) if inner else None

    def state(self) -> dict[str, Any]:
        return {"inner": {self.inner.kind: self.inner.state()}, "shifts": self.shifts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        [(kind, own)] = state["inner"].items()
        shifts = tuple(Shift(**shift) for shift in state["shifts"])
        return cls(registry.part_class("utility", kind).from_state(own), shifts)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.inner.parameters, *(Parameter(shift.name) for shift in self.shifts))

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.inner.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys([*self.inner.characteristics, *(s.row for s in self.shifts)]))

    @property
    def reads_rivals(self) -> bool | None:
        return self.inner.reads_rivals

    @property
    def input_key(self) -> str:
        return self.inner.input_key

    @property
    def own_inputs(self) -> bool:
        return self.inner.own_inputs

    @property
    def width(self) -> int:
        return self.inner.width * (1 + len(self._positions))

    @cached_property
    def _positions(self) -> list[int]:
        return list(dict.fromkeys(shift.position for shift in self.shifts))

    @cached_property
    def _owners(self) -> Floats:
        """(K, shifts): 1 where the shift is of that coefficient."""
        return np.equal.outer(self._positions, [shift.position for shift in self.shifts]) * 1.0

    @cached_property
    def _is_log(self) -> Bools:
        """(K, 1)"""
        return (self._owners @ [shift.is_log for shift in self.shifts])[:, None] > 0

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        z = data.z[[shift.row for shift in self.shifts]] - np.array(self.centres or [0])[:, None]
        return (*self.inner.inputs(data, dtype), z.astype(dtype))

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        return (*self.inner.centred(inputs[:-1], choice), inputs[-1])

    def _moves(self, theta: Floats, z: Floats) -> tuple[Floats, Floats]:
        """(..., K, n) each: what multiplies each coefficient, and what is then added to it."""
        sums = (self._owners * theta[..., None, self.inner.size :]) @ z
        return np.exp(np.minimum(sums * self._is_log, LARGEST_LOG)), sums * ~self._is_log

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """V is affine in these coefficients: its value at 0, plus each times a unit step's."""
        z, size, count = inputs[-1], self.inner.size, len(self._positions)
        sets = np.repeat(theta[:, None, :size], 1 + count, axis=1)
        sets[..., self._positions] = np.eye(1 + count, count, -1)
        each, inner_pullback = self.inner.forward(sets.reshape(-1, size), inputs[:-1])
        each = each.reshape(len(theta), 1 + count, *each.shape[1:])
        steps, (factor, added) = each[:, 1:] - each[:, :1], self._moves(theta, z)
        common = theta[:, self._positions, None]
        values = common * factor + added  # (S, K, n)

        def pullback(dv: Floats) -> Floats:
            parts = np.concatenate([1 - values.sum(axis=1, keepdims=True), values], axis=1)
            spread = (dv[:, None] * parts[:, :, None]).reshape(-1, *dv.shape[1:])
            slope = inner_pullback(spread).reshape(sets.shape).sum(axis=1)
            d_values = (steps * dv[:, None]).sum(axis=2)
            slope[:, self._positions] = np.vecdot(d_values, factor)
            d_sums = d_values * np.where(self._is_log, common * factor, 1)
            return np.hstack([slope, ((d_sums @ z.T) * self._owners).sum(axis=1)])

        return each[:, 0] + (steps * values[:, :, None]).sum(axis=1), pullback

    def of_people(
        self, theta: Floats, inputs: Inputs, positions: list[int], values: Floats
    ) -> Floats:
        rows, (factor, added) = self._rows(positions), self._moves(theta, inputs[-1])
        values = np.array(np.broadcast_to(values, (inputs[-1].shape[-1], *values.shape[1:])))
        values[:, rows] = values[:, rows] * factor.T[..., None] + added.T[..., None]
        return self.inner.of_people(theta[: self.inner.size], inputs[:-1], positions, values)

    def _rows(self, positions: list[int]) -> list[int]:
        return [positions.index(position) for position in self._positions]

    def personal(
        self, inputs: Inputs, people: int, positions: list[int], theta: Floats
    ) -> PersonalUtility:
        size, rows = self.inner.size, self._rows(positions)
        inner = self.inner.personal(inputs[:-1], people, positions, theta[:size])
        z = inputs[-1][:, :: inputs[-1].shape[-1] // people]

        def shifted(theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
            factor, added = (part.T[..., None] for part in self._moves(theta, z))
            values = np.array(np.broadcast_to(values, (people, *values.shape[1:])))
            values[:, rows] = values[:, rows] * factor + added
            v, inner_pullback = inner(theta[:size], values)

            def pullback(dv: Floats, share: Floats) -> tuple[Floats, Floats]:
                slopes, scores = inner_pullback(dv, share)
                d_sums = np.matvec(
                    slopes[:, rows] * np.where(self._is_log, values[:, rows], 1), share
                )
                slopes = slopes.copy()
                slopes[:, rows] *= factor
                return slopes, np.hstack([scores, (d_sums @ self._owners) * z.T])

            return v, pullback

        return shifted

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return self.inner.names_of(position, data) if position < self.inner.size else ()

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.inner.shared_effects(data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return self.inner.written_out(data)


def _affine_groups(
    utility: Utility, positions: list[int], data: ChoiceData, where: str
) -> list[list[int]]:
    """Sets of these parameters in each of which V is affine, as it is in those of WTP space with
    the money coefficient held, and in that one alone."""
    inputs = utility.inputs(thinned(data, 200))

    def is_affine(group: list[int]) -> bool:
        sets = np.full((3, utility.size), 0.7)
        sets[:, group] += np.outer([0, 0.3, 0.6], np.sqrt(2 + np.arange(len(group))))
        low, middle, high = utility.forward(sets, inputs)[0]
        return bool(np.abs(low - 2 * middle + high).max() <= 1e-9 * np.abs(high).max())

    groups: list[list[int]] = []
    for position in dict.fromkeys(positions):
        if home := next((group for group in groups if is_affine([*group, position])), None):
            home.append(position)
        elif is_affine([position]):
            groups.append([position])
        else:
            raise InputError(
                f"{where}: the utility is not linear in {utility.parameters[position].name}. Write "
                "the characteristic's effect on it into the formula."
            )
    return groups
