"""Latent classes: each person belongs to one of C classes, which have their own coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import columns_in_use
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.linear.linear import CONSTANT, Linear
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, in_class
from nnlogit_cli.models.parameters import Parameter, ParameterTable
from nnlogit_cli.models.protocols import Mixture, Utility
from nnlogit_cli.models.variables import require_one_a_person, with_ones
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ClassCoefficient:
    name: str
    position: int  # among the utility's parameters
    lower: float
    upper: float


@dataclass(frozen=True)
class LatentClasses(Mixture):
    """The utility's own parameters are the first class's. The mixture's are those of each further
    class, and then each further class's coefficients in a logit of membership."""

    count: int
    differing: tuple[ClassCoefficient, ...]
    membership: tuple[tuple[str, int], ...]  # each characteristic's name and row
    # In an ordered model the cuts are shared, and a constant moves a class along them. It is the
    # utility's last parameter, and so stands just before the first cut.
    has_constant: bool = False
    kind: ClassVar[str] = "classes"
    family: ClassVar[str] = "classes"
    complexity: ClassVar[float] = 20
    method: ClassVar[str] = "classes"
    has_classes: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> "LatentClasses":
        settings, where = request.settings, request.where
        assert isinstance(settings.classes, int)
        rows = columns_in_use(data, settings.membership)[1]
        for row in rows:
            require_one_a_person(
                data, row, f"{where}.membership", "a class does not. Use it in the utility instead."
            )
        membership = tuple((data.characteristics[row].name, row) for row in rows)
        extended = _with_constant(utility, request)
        differing = _differing(request, extended, data)
        return cls(settings.classes, differing, membership, extended is not utility)

    def around(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
        return _with_constant(utility, request)

    @property
    def fixed(self) -> dict[str, float]:
        return {in_class(CONSTANT, 0): 0.0} if self.has_constant else {}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        further = range(1, self.count)
        terms = [MEMBERSHIP, *(f"{MEMBERSHIP}[{name}]" for name, _ in self.membership)]
        own = (
            Parameter(in_class(row.name, c), np.clip(0, row.lower, row.upper), row.lower, row.upper)
            for c in further
            for row in self.differing
        )
        return (*own, *(Parameter(in_class(term, c)) for c in further for term in terms))

    def renamed(self, name: str) -> str:
        return in_class(name, 0) if any(row.name == name for row in self.differing) else name

    @cached_property
    def positions(self) -> list[int]:
        return [row.position for row in self.differing]

    @property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(row for _, row in self.membership)

    @property
    def set_count(self) -> int:
        return self.count

    def population(self, beta: Floats, theta: Floats) -> Floats:
        sets, shape = np.tile(beta, (self.count, 1)), (self.count - 1, len(self.differing))
        sets[1:, self.positions] = theta[: shape[0] * shape[1]].reshape(shape)
        return sets

    def slots(self, size: int) -> Ints:
        """(C, U): where each class has its utility's and its kernel's parameters, in a model of
        this size."""
        return self.population(*np.split(np.arange(size), [size - self.size]))

    def membership_slots(self, size: int) -> Ints:
        """(C - 1, M): likewise for membership, with the constant first."""
        count = (self.count - 1) * (len(self.membership) + 1)
        return np.arange(size - count, size).reshape(self.count - 1, -1)

    def regressors(self, data: ChoiceData) -> Floats:
        """(M, n): of membership."""
        return np.roll(with_ones(data.z[list(self.characteristics)]), 1, axis=0)

    def prior(self, theta: Floats, regressors: Floats) -> LogitChoices:
        """The chance of each class (..., C, n), from thetas that end with the mixture's."""
        v = np.zeros((*theta.shape[:-1], self.count, regressors.shape[-1]))
        v[..., 1:, :] = theta[..., self.membership_slots(theta.shape[-1])] @ regressors
        return LogitChoices(v, None)

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats:
        return self.prior(theta, self.regressors(data if self.membership else data[:1])).p[:, None]

    def reordered(self, theta: Floats, order: Ints) -> Floats:
        """The model's theta, with class `order[c]` in the place of class c."""
        slots, of_membership = self.slots(len(theta)), self.membership_slots(len(theta))
        logits = np.pad(theta[of_membership], ((1, 0), (0, 0)))[order]
        moved = theta.copy()
        moved[slots], moved[of_membership] = theta[slots[order]], logits[1:] - logits[0]
        return self.anchored(moved)

    def anchored(self, theta: Floats) -> Floats:
        """The same model, with the first class's constant moved into the others and the cuts."""
        moved = theta.copy()
        if self.has_constant:
            constants = self.slots(len(theta))[:, self.positions[-1]]
            moved[[*constants, constants[0] + 1]] -= moved[constants[0]]
        return moved


def _with_constant(utility: Utility, request: ModelRequest) -> Utility:
    settings = request.settings
    if not (settings.ordered and isinstance(utility, Linear)) or CONSTANT in settings.shared:
        return utility
    return utility.with_ordered_constant()


def _differing(
    request: ModelRequest, utility: Utility, data: ChoiceData
) -> tuple[ClassCoefficient, ...]:
    """One that is fixed with no class named is fixed in all."""
    settings, table = request.settings, ParameterTable(utility.parameters)
    aliases = utility.aliases(data)
    known = list(dict.fromkeys(name for names in aliases.values() for name in names))
    if settings.ordered:
        known.append(CONSTANT)
    refuse(
        list(unknown(f"{request.where}.shared", settings.shared, "variable or coefficient", known))
    )
    differing = tuple(
        ClassCoefficient(names[0], p, float(table.lower[p]), float(table.upper[p]))
        for p, names in aliases.items()
        if table.free[p] and names[0] not in settings.fixed and not {*names} & {*settings.shared}
    )
    if not differing:
        raise InputError(
            f"{request.where}.classes: every coefficient is shared or fixed, so the classes cannot "
            "differ. Free one."
        )
    return differing
