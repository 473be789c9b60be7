"""The nested logit, to any depth. An alternative or a nest that is in no nest stands at the root.

Under `rum`, lambdas are relative to the root. Under `unscaled`, each is the coefficient of its
nest's inclusive value.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.kernels.nested_probabilities import Nest, NestedChoices
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Kernel, Restrictions
from nnlogit_cli.spec.selection import ModelRequest

_CONVENTIONS = {
    "rum": "Normalisation rum: utilities in a nest are divided by its lambda.",
    "unscaled": "Normalisation unscaled: utilities in a nest are not divided by its lambda.",
}
_DEPTHS = {
    "rum": "Lambdas are relative to the root: an inner nest adds nothing at its parent's lambda.",
    "unscaled": "Each lambda is relative to the nest above: a nest adds nothing at 1.",
}


@dataclass(frozen=True)
class Nested(Kernel):
    alternatives: int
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
        settings, places = request.settings, {name: j for j, name in enumerate(data.alternatives)}
        listed = settings.nests.items()
        nests = {n: tuple(sorted(places[m] for m in own if m in places)) for n, own in listed}
        parents = {m: n for n, own in listed for m in own if m not in places}
        return cls(len(places), nests, settings.normalisation, settings.shared_lambda, parents)

    def lambda_name(self, nest: str) -> str:
        return "lambda" if self.shared_lambda else f"lambda[{nest}]"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.lambda_name, self.nests)))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(Parameter.scale, self.names))

    @property
    def shift_invariant(self) -> bool:
        return self.normalisation == "rum"

    def _lineage(self, nest: str | None) -> Iterator[str]:
        """The nest, and those above it."""
        while nest is not None:
            yield nest
            nest = self.parents.get(nest)

    @cached_property
    def _branches(self) -> dict[str, list[list[int]]]:
        """The alternatives under each branch of each nest, the deepest nests first."""
        upwards = sorted(self.nests, key=lambda nest: -len([*self._lineage(nest)]))
        found = {nest: [[j] for j in self.nests[nest]] for nest in upwards}
        for nest in filter(self.parents.__contains__, upwards):
            found[self.parents[nest]].append([j for branch in found[nest] for j in branch])
        return found

    def _under(self, nest: str) -> list[int]:
        return sorted(j for branch in self._branches[nest] for j in branch)

    @cached_property
    def tree(self) -> list[Nest]:
        def inside(parent: str | None) -> tuple[int, ...]:
            return tuple(m for m, n in enumerate(self._branches) if self.parents.get(n) == parent)

        nests = [
            Nest(
                self.nests[n],
                inside(n),
                self.names.index(self.lambda_name(n)),
                self.shift_invariant,
            )
            for n in self._branches
        ]
        alone = sorted(set(range(self.alternatives)).difference(*self.nests.values()))
        return [*nests, Nest(tuple(alone), inside(None), None, False)]

    def forward(self, v: Floats, mask: Floats | None, lambdas: Floats) -> NestedChoices:
        return NestedChoices(self.tree, v, mask, lambdas)

    def branch_lambdas(self, lambdas: Floats) -> Floats:
        if self.shift_invariant:
            return np.ones(1)
        each = np.ones(self.alternatives)
        for nest in self.nests:
            each[self._under(nest)] *= lambdas[self.names.index(self.lambda_name(nest))]
        return each

    def with_copies(self, copied: list[int]) -> "Nested":
        """With a further alternative beside each of these, in its nest."""
        new = dict(enumerate(copied, self.alternatives))
        nests = {n: (*m, *(k for k, j in new.items() if j in m)) for n, m in self.nests.items()}
        return replace(self, alternatives=self.alternatives + len(copied), nests=nests)

    def widened(self, data: ChoiceData) -> "Nested | None":
        """New rows stand outside the nests, as those in places do."""
        has_places = data.is_slot[: self.alternatives].any()
        return replace(self, alternatives=len(data.alternatives)) if has_places else None

    def outside_nests(self, fixed: Mapping[str, float]) -> set[int]:
        """The alternatives that every nest of a scaled tree leaves as in the logit."""
        real = [n for n, own in self._branches.items() if len(own) > 1]
        held = (self._under(nest) for nest in real if fixed.get(self.lambda_name(nest)) != 1)
        return set(range(self.alternatives)).difference(*held)

    def faults(self, data: ChoiceData, fixed: Mapping[str, float]) -> Iterator[str]:
        return self.faults_among(data.available, fixed)

    def faults_among(self, available: Bools, fixed: Mapping[str, float]) -> Iterator[str]:
        offered = available.sum(axis=0)
        has_scale = any(value for name, value in fixed.items() if name not in self.names)
        for name in (name for name in self.names if name not in fixed):
            nests = [nest for nest in self.nests if self.lambda_name(nest) == name]
            inside = np.array([available[self._under(nest)].sum(axis=0) for nest in nests])
            divided = ((inside > 0) & (inside < offered)).any()
            rivals = [sum(available[b].any(axis=0) for b in self._branches[n]) for n in nests]
            if self.shift_invariant and np.max(rivals) < 2:
                is_parent = any(nest in self.parents.values() for nest in nests)
                yield (
                    f"{name} is not identified: no case has two available "
                    f"{'branches' if is_parent else 'alternatives'} in its nest, so it cancels. "
                    "Remove the nest, or fix its lambda."
                )
            elif not divided and not (has_scale and self.shift_invariant):
                yield (
                    f"{name} is not identified: no case has available alternatives both inside "
                    "and outside its nest. Take an alternative out of the nest, or fix its lambda."
                )

    def inconsistency(self, theta: Floats, shared_effects: list[Bools]) -> str | None:
        values = dict(zip(self.names, theta, strict=True))
        # The lambda of a scaled nest with one branch cancels.
        real = [n for n in self.nests if len(self._branches[n]) > 1 or not self.shift_invariant]
        for nest in real:
            name, above = self.lambda_name(nest), [n for n in self._lineage(nest) if n in real][1:]
            if values[name] > 1 + 1e-9:
                return f"{name} is {values[name]:.3f}, outside (0, 1]"
            parent = self.lambda_name(above[0]) if above and self.shift_invariant else name
            if values[name] > values[parent] + 1e-9:
                return (
                    f"{name} is {values[name]:.3f}, above {parent} ({values[parent]:.3f}), whose "
                    "nest holds it"
                )
        each = self.branch_lambdas(theta)
        if any(np.ptp(each[sharing]) > 1e-9 for sharing in shared_effects if len(each) > 1):
            return "its unscaled lambdas are unequal, and nests share coefficients"
        return None

    def restrictions(self) -> Restrictions:
        """A scaled tree is the lambda at which each pair of alternatives parts."""
        if not self.shift_invariant:
            return {("unscaled", *self._under(n)): (self.lambda_name(n), 1) for n in self.nests}
        return {
            ("rum", *sorted(pair)): (self.lambda_name(nest), 1)
            for nest, branches in self._branches.items()
            for first, second in combinations(branches, 2)
            for pair in product(first, second)
        }

    def notes(self) -> list[str]:
        depth = [_DEPTHS[self.normalisation]] if self.parents else []
        return [_CONVENTIONS[self.normalisation], *depth]
