"""A utility whose random coefficients have means that depend on characteristics.

A coefficient gains the sum of its shifts times their characteristics or, if it is lognormal, is
multiplied by the exponential of that sum.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import columns_in_use
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models import registry
from nnlogit_cli.models.mixtures.distributions import LARGEST_LOG
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.protocols.transform import Transform, TransformPullback
from nnlogit_cli.models.variables import require_constant_within_respondents
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest

_PROBED_CASES = 200  # on which V is tested for being affine in the coefficients


@dataclass(frozen=True)
class Shift:
    """The effect of one characteristic on the mean of one random coefficient."""

    name: str
    position: int  # of the coefficient
    row: int  # of the characteristic, in data.z
    is_log: bool  # the coefficient is lognormal


@dataclass(frozen=True)
class VaryingMeans(Utility):
    """Its parameters are the inner utility's, then the shifts. Its last input is their data."""

    inner: Utility
    shifts: tuple[Shift, ...]
    centres: tuple[float, ...] = ()  # subtracted from the shifts' data, during estimation only
    kind: ClassVar[str] = "varying means"

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> Self:
        raise NotImplementedError("`with_varying_means` builds it around another utility")

    def with_more_slots(self, data: ChoiceData) -> Self | None:
        inner = self.inner.with_more_slots(data)
        return type(self)(inner, self.shifts) if inner else None

    def state(self) -> dict[str, Any]:
        return {"inner": {self.inner.kind: self.inner.state()}, "shifts": self.shifts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        [(kind, inner_state)] = state["inner"].items()
        shifts = tuple(Shift(**shift) for shift in state["shifts"])
        return cls(registry.part_class("utility", kind).from_state(inner_state), shifts)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.inner.parameters, *(Parameter(shift.name) for shift in self.shifts))

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.inner.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        rows = [shift.row for shift in self.shifts]
        return tuple(dict.fromkeys([*self.inner.characteristics, *rows]))

    @property
    def reads_rivals(self) -> bool | None:
        return self.inner.reads_rivals

    @property
    def input_key(self) -> str:
        return self.inner.input_key

    @property
    def reads_inputs(self) -> bool:
        return self.inner.reads_inputs

    @property
    def width(self) -> int:
        return self.inner.width * (1 + len(self.shifted))

    @cached_property
    def shifted(self) -> list[int]:
        """The positions of the K coefficients that have a shift."""
        return list(dict.fromkeys(shift.position for shift in self.shifts))

    @cached_property
    def incidence(self) -> Floats:
        """(K, shifts): 1 where the shift belongs to that coefficient, and else 0."""
        return np.equal.outer(self.shifted, [shift.position for shift in self.shifts]).astype(float)

    @cached_property
    def is_lognormal(self) -> Bools:
        """(K, 1): which of the shifted coefficients are lognormal."""
        return (self.incidence @ [shift.is_log for shift in self.shifts])[:, None] > 0

    def regressors(self, data: ChoiceData) -> Floats:
        """Return what each shift multiplies (shifts, N)."""
        z = data.z[[shift.row for shift in self.shifts]]
        return z - np.array(self.centres)[:, None] if self.centres else z

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        return (*self.inner.inputs(data, dtype), self.regressors(data).astype(dtype))

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        return (*self.inner.centred(inputs[:-1], choice), inputs[-1])

    def with_centres(self, centres: Floats) -> tuple["VaryingMeans", list[tuple[int, Shift]]]:
        """Subtract `centres[position, row]` from the data of each shift, here and inside.

        Returns that utility, and every shift with the index of its parameter.
        """
        inner = self.inner
        shifts: list[tuple[int, Shift]] = []
        if isinstance(inner, VaryingMeans):
            inner, shifts = inner.with_centres(centres)
        shifts += enumerate(self.shifts, start=inner.size)
        subtracted = tuple(centres[shift.position, shift.row] for shift in self.shifts)
        return replace(self, inner=inner, centres=subtracted), shifts

    def factors_and_addends(self, theta: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Return what multiplies each shifted coefficient, and what is then added: (..., K, n)."""
        sums = (self.incidence * theta[..., None, self.inner.size :]) @ z
        factors = np.exp(np.minimum(np.where(self.is_lognormal, sums, 0), LARGEST_LOG))
        return factors, np.where(self.is_lognormal, 0, sums)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Here the coefficients differ by case, which the inner utility cannot take.

        But V is affine in them. So the inner utility gives V with all of them at 0, and with each
        in turn at 1, and every case combines those.
        """
        z, size, count = inputs[-1], self.inner.size, len(self.shifted)
        sets = np.repeat(theta[:, None, :size], 1 + count, axis=1)
        sets[..., self.shifted] = np.eye(1 + count, count, -1)
        inner_v, inner_pullback = self.inner.forward(sets.reshape(-1, size), inputs[:-1])
        inner_v = inner_v.reshape(len(theta), 1 + count, *inner_v.shape[1:])
        v_at_zero = inner_v[:, 0]
        columns = inner_v[:, 1:] - inner_v[:, :1]  # (S, K, J, n)
        has_same_shifts = (theta[:, size:] == theta[:1, size:]).all()  # as a mixture's sets have
        factors, addends = self.factors_and_addends(theta[:1] if has_same_shifts else theta, z)
        unshifted = theta[:, self.shifted, None]
        coefficients = unshifted * factors + addends  # (S, K, n)

        def pullback(dv: Floats) -> Floats:
            share_at_zero = 1 - coefficients.sum(axis=1, keepdims=True)
            shares = np.concatenate([share_at_zero, coefficients], axis=1)
            inner_dv = (dv[:, None] * shares[:, :, None]).reshape(-1, *dv.shape[1:])
            gradient = inner_pullback(inner_dv).reshape(sets.shape).sum(axis=1)
            d_coefficients = np.einsum("skjn,sjn->skn", columns, dv)
            gradient[:, self.shifted] = np.vecdot(d_coefficients, factors)
            d_sums = d_coefficients * np.where(self.is_lognormal, unshifted * factors, 1)
            d_shifts = np.tensordot(d_sums, self.incidence[:, None] * z.T, 2)
            return np.hstack([gradient, d_shifts])

        return v_at_zero + np.einsum("skjn,skn->sjn", columns, coefficients), pullback

    def transformed(
        self, inputs: Inputs, people: int, positions: list[int]
    ) -> tuple[Utility, Inputs, Transform]:
        *inner_inputs, z = inputs
        first_cases = z[:, :: z.shape[-1] // people]
        return self.inner, tuple(inner_inputs), _ShiftOfMeans(self, first_cases, positions)

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return self.inner.names_of(position, data) if position < self.inner.size else ()

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.inner.shared_effects(data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return self.inner.written_out(data)


@dataclass
class _ShiftOfMeans(Transform):
    """Moves each respondent's values by their characteristics `z` (shifts, G)."""

    utility: VaryingMeans
    z: Floats
    inner_positions: list[int]
    changes_units = False

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Floats, TransformPullback]:
        utility, z = self.utility, self.z
        rows = [self.inner_positions.index(position) for position in utility.shifted]
        factors, addends = (part.T[..., None] for part in utility.factors_and_addends(theta, z))
        shifted = np.array(np.broadcast_to(values, (z.shape[-1], *values.shape[1:])))
        factors, addends = factors.astype(values.dtype), addends.astype(values.dtype)
        shifted[:, rows] = shifted[:, rows] * factors + addends

        def pullback(d_shifted: Floats, scores: Floats) -> tuple[Floats, Floats]:
            d_rows = d_shifted[:, rows]
            d_sums = np.vecdot(d_rows, np.where(utility.is_lognormal, shifted[:, rows], 1))
            d_shifted[:, rows] = d_rows * factors
            return d_shifted, np.hstack([scores, (d_sums @ utility.incidence) * z.T])

        return theta[: utility.inner.size], shifted, pullback


def shift_regressors(utility: Utility, data: ChoiceData) -> Iterator[tuple[int, int, Floats]]:
    """Yield each shift's index, the position of its coefficient, and what it multiplies (N,)."""
    while isinstance(utility, VaryingMeans):
        pairs = zip(utility.shifts, utility.regressors(data), strict=True)
        for index, (shift, values) in enumerate(pairs, start=utility.inner.size):
            yield index, shift.position, values
        utility = utility.inner


def with_varying_means(
    utility: Utility, is_lognormal: Mapping[int, bool], request: ModelRequest, data: ChoiceData
) -> Utility:
    """Return the utility with the shifts that `means` asks for, if it asks for any.

    `is_lognormal` has an entry for the position of each random coefficient.
    """
    means, where = request.settings.means, f"{request.where}.means"
    aliases = utility.aliases(data)
    known = [name for position in is_lognormal for name in aliases[position]]
    refuse(list(unknown(where, means, "random coefficient", known)))
    shifts = []
    for position, is_log in is_lognormal.items():
        variables = [variable for name in aliases[position] for variable in means.get(name, ())]
        _, rows = columns_in_use(data, variables)
        for row in rows:
            name = f"mean[{aliases[position][0]},{data.characteristics[row].name}]"
            shifts.append(Shift(name, position, row, is_log))
    advice = "a taste does not. Multiply the attribute by it instead."
    for row in {shift.row for shift in shifts}:
        require_constant_within_respondents(data, row, where, advice)
    for group in _affine_groups(utility, [shift.position for shift in shifts], data, where):
        utility = VaryingMeans(utility, tuple(shift for shift in shifts if shift.position in group))
    return utility


def _affine_groups(
    utility: Utility, positions: list[int], data: ChoiceData, where: str
) -> list[list[int]]:
    """Divide these parameters into groups, in each of which V is affine.

    In WTP space, for instance, the money coefficient is one group, and all the others another.
    """
    inputs = utility.inputs(thinned(data, _PROBED_CASES))

    def is_affine(group: list[int]) -> bool:
        """Whether V's second difference is 0, along an arbitrary direction in these parameters."""
        sets = np.full((3, utility.size), 0.7)
        sets[:, group] += np.outer([0, 0.3, 0.6], np.sqrt(2 + np.arange(len(group))))
        (low, middle, high), _ = utility.forward(sets, inputs)
        return bool(np.abs(low - 2 * middle + high).max() <= 1e-9 * np.abs(high).max())

    groups: list[list[int]] = []
    for position in dict.fromkeys(positions):
        if group := next((group for group in groups if is_affine([*group, position])), None):
            group.append(position)
        elif is_affine([position]):
            groups.append([position])
        else:
            raise InputError(
                f"{where}: the utility is not linear in {utility.parameters[position].name}. Write "
                "the characteristic's effect on it into the formula."
            )
    return groups
