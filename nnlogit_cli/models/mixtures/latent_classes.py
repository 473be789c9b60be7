"""Latent classes: each person belongs to one of C classes, which have their own coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import columns_in_use
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.linear.linear import CONSTANT
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, in_class
from nnlogit_cli.models.parameters import Parameter, ParameterTable
from nnlogit_cli.models.protocols import Mixture, Utility
from nnlogit_cli.models.variables import require_constant_within_respondents
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ClassCoefficient:
    """A coefficient that differs between the classes."""

    name: str
    position: int  # among the utility's parameters
    lower: float
    upper: float


@dataclass(frozen=True)
class LatentClasses(Mixture):
    """The utility's own parameters are those of the first class.

    The mixture's parameters are the differing coefficients of each further class, and then each
    further class's coefficients in a logit of membership.
    """

    count: int
    differing: tuple[ClassCoefficient, ...]
    membership: tuple[tuple[str, int], ...]  # each characteristic's name, and its row of data.z
    # In an ordered model the classes share the cuts, and a constant moves each class along them.
    # That constant is the utility's last parameter.
    has_constant: bool = False
    kind: ClassVar[str] = "classes"
    family: ClassVar[str] = "classes"
    complexity: ClassVar[float] = 20
    method: ClassVar[str] = "classes"
    has_classes: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> "LatentClasses":
        settings = request.settings
        assert isinstance(settings.classes, int)
        _, rows = columns_in_use(data, settings.membership)
        advice = "a class does not. Use it in the utility instead."
        for row in rows:
            require_constant_within_respondents(data, row, f"{request.where}.membership", advice)
        membership = tuple((data.characteristics[row].name, row) for row in rows)
        extended = _with_ordered_constant(utility, request)
        differing = _differing_coefficients(request, extended, data)
        return cls(settings.classes, differing, membership, has_constant=extended is not utility)

    def extend_utility(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
        return _with_ordered_constant(utility, request)

    @property
    def fixed(self) -> dict[str, float]:
        return {in_class(CONSTANT, 0): 0.0} if self.has_constant else {}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        parameters = []
        for c in range(1, self.count):
            for row in self.differing:
                start = np.clip(0, row.lower, row.upper)
                parameters.append(Parameter(in_class(row.name, c), start, row.lower, row.upper))
        membership_names = [MEMBERSHIP, *(f"{MEMBERSHIP}[{name}]" for name, _ in self.membership)]
        for c in range(1, self.count):
            parameters += [Parameter(in_class(name, c)) for name in membership_names]
        return tuple(parameters)

    def renamed(self, name: str) -> str:
        differs = any(row.name == name for row in self.differing)
        return in_class(name, 0) if differs else name

    @cached_property
    def positions(self) -> list[int]:
        return [row.position for row in self.differing]

    @property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(row for _, row in self.membership)

    @property
    def set_count(self) -> int:
        return self.count

    @property
    def _membership_start(self) -> int:
        """The index among the mixture's parameters at which those of membership begin."""
        return (self.count - 1) * len(self.differing)

    def population(self, beta: Floats, theta: Floats) -> Floats:
        sets = np.tile(beta, (self.count, 1))
        sets[1:, self.positions] = theta[: self._membership_start].reshape(self.count - 1, -1)
        return sets

    def membership_coefficients(self, theta: Floats) -> Floats:
        """Return the coefficients (C - 1, M) of the logit of membership, the constant first."""
        return theta[self._membership_start :].reshape(self.count - 1, -1)

    def regressors(self, data: ChoiceData) -> Floats:
        """Return the regressors (M, n) of the logit of membership, with a row of ones first."""
        return np.vstack([np.ones(len(data)), data.z[list(self.characteristics)]])

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats:
        regressors = self.regressors(data if self.membership else data[:1])
        return membership_logit(self.membership_coefficients(theta), regressors).p[:, None]

    def share_jacobian(self, theta: Floats, data: ChoiceData, weight: Floats) -> Floats:
        regressors = self.regressors(data)
        prior = membership_logit(self.membership_coefficients(theta), regressors)
        jacobian = np.zeros((self.count, len(theta)))
        for c, indicator in enumerate(np.eye(self.count)[..., None]):
            d_logits = prior.response(indicator * weight)  # a logit's Jacobian is symmetric
            jacobian[c, self._membership_start :] = (d_logits[1:] @ regressors.T).ravel()
        return jacobian


def membership_logit(coefficients: Floats, regressors: Floats) -> LogitChoices:
    """Return the probabilities of the classes (..., C, n). The first class is the base."""
    *leading, further_classes, _ = coefficients.shape
    v = np.zeros((*leading, further_classes + 1, regressors.shape[-1]))
    v[..., 1:, :] = coefficients @ regressors
    return LogitChoices(v, None)


def _with_ordered_constant(utility: Utility, request: ModelRequest) -> Utility:
    settings = request.settings
    if settings.ordered and CONSTANT not in settings.shared:
        return utility.with_ordered_constant()
    return utility


def _differing_coefficients(
    request: ModelRequest, utility: Utility, data: ChoiceData
) -> tuple[ClassCoefficient, ...]:
    """Return the coefficients that are neither shared, nor fixed with no class named."""
    settings = request.settings
    aliases = utility.aliases(data)
    known = list(dict.fromkeys(name for names in aliases.values() for name in names))
    if settings.ordered:
        known.append(CONSTANT)
    where = f"{request.where}.shared"
    refuse(list(unknown(where, settings.shared, "variable or coefficient", known)))
    table = ParameterTable(utility.parameters)
    differing = []
    for position, names in aliases.items():
        is_free = table.free[position] and names[0] not in settings.fixed
        if is_free and set(names).isdisjoint(settings.shared):
            lower, upper = float(table.lower[position]), float(table.upper[position])
            differing.append(ClassCoefficient(names[0], position, lower, upper))
    if not differing:
        raise InputError(
            f"{request.where}.classes: every coefficient is shared or fixed, so the classes cannot "
            "differ. Free one."
        )
    return tuple(differing)
