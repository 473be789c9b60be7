"""The nested logit, to any depth. An alternative or a nest that is in no nest stands at the root.

Under `rum`, lambdas are relative to the root. Under `unscaled`, each is the coefficient of its
nest's inclusive value.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations, product
from typing import ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.kernels.nested_probabilities import Nest, NestedChoices
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Kernel, Restrictions
from nnlogit_cli.spec.selection import ModelRequest

_TOLERANCE = 1e-9  # lambdas that differ by less are equal but for rounding
_NORMALISATION_NOTES = {
    "rum": "Normalisation rum: utilities in a nest are divided by its lambda.",
    "unscaled": "Normalisation unscaled: utilities in a nest are not divided by its lambda.",
}
_INNER_NEST_NOTES = {
    "rum": "Lambdas are relative to the root: an inner nest adds nothing at its parent's lambda.",
    "unscaled": "Each lambda is relative to the nest above: a nest adds nothing at 1.",
}


@dataclass(frozen=True)
class Nested(Kernel):
    alternatives: int  # their number
    nests: dict[str, tuple[int, ...]]  # the alternatives that stand directly in each
    normalisation: Literal["rum", "unscaled"]
    shared_lambda: bool
    parents: dict[str, str] = field(default_factory=dict)  # of the nests that are inside another
    kind: ClassVar[str] = "nested"
    family: ClassVar[str] = "nested"
    has_hessian: ClassVar[bool] = True
    starts_from_logit: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Nested":
        settings = request.settings
        index = {name: j for j, name in enumerate(data.alternatives)}
        nests = {}
        parents: dict[str, str] = {}
        for nest, members in settings.nests.items():
            nests[nest] = tuple(sorted(index[member] for member in members if member in index))
            parents |= {member: nest for member in members if member not in index}
        return cls(len(index), nests, settings.normalisation, settings.shared_lambda, parents)

    def lambda_name(self, nest: str) -> str:
        return "lambda" if self.shared_lambda else f"lambda[{nest}]"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the distinct lambdas."""
        return tuple(dict.fromkeys(map(self.lambda_name, self.nests)))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(Parameter.scale, self.names))

    @property
    def shift_invariant(self) -> bool:
        return self.normalisation == "rum"

    def _position(self, nest: str) -> int:
        """Return the position of a nest's lambda in theta."""
        return self.names.index(self.lambda_name(nest))

    def _ancestors(self, nest: str) -> list[str]:
        """Return the nests that hold this one, from its parent upwards."""
        parent = self.parents.get(nest)
        return [] if parent is None else [parent, *self._ancestors(parent)]

    @cached_property
    def _branches(self) -> dict[str, list[list[int]]]:
        """The alternatives under each branch of each nest, the deepest nests first."""
        deepest_first = sorted(self.nests, key=lambda nest: -len(self._ancestors(nest)))
        branches = {nest: [[j] for j in self.nests[nest]] for nest in deepest_first}
        for nest in deepest_first:
            if nest in self.parents:
                branches[self.parents[nest]].append(list(chain(*branches[nest])))
        return branches

    def _under(self, nest: str) -> list[int]:
        """Return the alternatives in a nest, at any depth."""
        return sorted(chain(*self._branches[nest]))

    @cached_property
    def tree(self) -> list[Nest]:
        """The nests, the deepest first, and then the root."""
        names = list(self._branches)

        def children(parent: str | None) -> tuple[int, ...]:
            return tuple(m for m, name in enumerate(names) if self.parents.get(name) == parent)

        nests = [
            Nest(self.nests[name], children(name), self._position(name), self.shift_invariant)
            for name in names
        ]
        in_no_nest = sorted(set(range(self.alternatives)).difference(*self.nests.values()))
        root = Nest(tuple(in_no_nest), children(None), position=None, is_scaled=False)
        return [*nests, root]

    def forward(self, v: Floats, mask: Floats | None, lambdas: Floats) -> NestedChoices:
        return NestedChoices(self.tree, v, mask, lambdas)

    def branch_lambdas(self, lambdas: Floats) -> Floats:
        if self.shift_invariant:
            return np.ones(1)
        products = np.ones(self.alternatives)
        for nest in self.nests:
            products[self._under(nest)] *= lambdas[self._position(nest)]
        return products

    def least_lambda(self, lambdas: Floats, alternative: int) -> float:
        dividing = [
            float(lambdas[self._position(nest)])
            for nest, branches in self._branches.items()
            if self.shift_invariant and len(branches) > 1 and alternative in self._under(nest)
        ]
        return min(dividing, default=1.0)

    def with_copies(self, copied: list[int]) -> "Nested":
        """Put each copy in the nest of its original."""
        copies = list(enumerate(copied, self.alternatives))
        nests = {
            nest: (*members, *(copy for copy, original in copies if original in members))
            for nest, members in self.nests.items()
        }
        return replace(self, alternatives=self.alternatives + len(copied), nests=nests)

    def with_more_slots(self, data: ChoiceData) -> "Nested | None":
        """Put the new slots outside the nests, where the slots that it has are."""
        has_slots = data.is_slot[: self.alternatives].any()
        return replace(self, alternatives=len(data.alternatives)) if has_slots else None

    def outside_nests(self, fixed: Mapping[str, float]) -> set[int]:
        """Return the alternatives of a scaled tree that are in no nest with an effect.

        A nest has none if it has one branch, or if its lambda is fixed at 1.
        """
        in_nests = (
            self._under(nest)
            for nest, branches in self._branches.items()
            if len(branches) > 1 and fixed.get(self.lambda_name(nest)) != 1
        )
        return set(range(self.alternatives)).difference(*in_nests)

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        return self.faults_among(data.available, fixed)

    def faults_among(self, available: Bools, fixed: Mapping[str, float]) -> Iterator[str]:
        """Yield the reasons why free lambdas are not identified with this availability (J, N)."""
        set_sizes = available.sum(axis=0)
        # A coefficient that is fixed at a value other than 0 sets the scale of V.
        is_scale_fixed = any(value for name, value in fixed.items() if name not in self.names)
        for name in self.names:
            if name in fixed:
                continue
            nests = [nest for nest in self.nests if self.lambda_name(nest) == name]
            inside = np.array([available[self._under(nest)].sum(axis=0) for nest in nests])
            divides_a_set = ((inside > 0) & (inside < set_sizes)).any()
            available_branches = [
                sum(available[branch].any(axis=0) for branch in self._branches[nest])
                for nest in nests
            ]
            if self.shift_invariant and np.max(available_branches) < 2:
                is_parent = any(nest in self.parents.values() for nest in nests)
                yield (
                    f"{name} is not identified: no case has two available "
                    f"{'branches' if is_parent else 'alternatives'} in its nest, so it cancels. "
                    "Remove the nest, or fix its lambda."
                )
            elif not divides_a_set and not (is_scale_fixed and self.shift_invariant):
                yield (
                    f"{name} is not identified: no case has available alternatives both inside "
                    "and outside its nest. Take an alternative out of the nest, or fix its lambda."
                )

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        values = dict(zip(self.names, theta, strict=True))
        # The lambda of a scaled nest with one branch cancels.
        effective = [
            nest for nest in self.nests if len(self._branches[nest]) > 1 or not self.shift_invariant
        ]
        for nest in effective:
            name = self.lambda_name(nest)
            if values[name] > 1 + _TOLERANCE:
                return f"{name} is {values[name]:.3f}, outside (0, 1]"
            above = [ancestor for ancestor in self._ancestors(nest) if ancestor in effective]
            if above and self.shift_invariant:
                parent = self.lambda_name(above[0])
                if values[name] > values[parent] + _TOLERANCE:
                    return (
                        f"{name} is {values[name]:.3f}, above {parent} ({values[parent]:.3f}), "
                        "whose nest holds it"
                    )
        products = self.branch_lambdas(theta)
        if len(products) > 1 and any(np.ptp(products[j]) > _TOLERANCE for j in shared_effects):
            return "its unscaled lambdas are unequal, and nests share coefficients"
        return None

    def restrictions(self) -> Restrictions:
        """Describe a scaled tree by the lambda of the lowest nest that holds each pair."""
        if not self.shift_invariant:
            return {("unscaled", *self._under(n)): (self.lambda_name(n), 1) for n in self.nests}
        return {
            ("rum", *sorted(pair)): (self.lambda_name(nest), 1)
            for nest, branches in self._branches.items()
            for first, second in combinations(branches, 2)
            for pair in product(first, second)
        }

    def notes(self) -> list[str]:
        notes = [_NORMALISATION_NOTES[self.normalisation]]
        if self.parents:
            notes.append(_INNER_NEST_NOTES[self.normalisation])
        return notes
