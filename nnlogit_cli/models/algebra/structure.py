"""A whole model: its classes with their utilities, and its tree of nests or its cuts."""

from collections.abc import Iterator
from dataclasses import dataclass

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.expressions.writing import constant
from nnlogit_cli.models.algebra.utility_terms import (
    UtilityTerm,
    has_utility_terms,
    label_constants,
    leaf,
    utility_terms,
)
from nnlogit_cli.models.kernels.cross_nested import CrossNested
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.kernels.nested import Nested
from nnlogit_cli.models.kernels.ordered import Ordered
from nnlogit_cli.models.mixtures.class_names import class_name
from nnlogit_cli.models.mixtures.latent_classes import LatentClasses
from nnlogit_cli.models.model import Model


@dataclass(frozen=True)
class Branch:
    """An alternative or a nest, in its nest."""

    member: int | str
    nest: str | None  # None: the root
    value: float | None  # a nest's lambda, or a cross-nested alternative's alpha


@dataclass(frozen=True)
class Taste:
    """A latent class, or everyone."""

    name: str | None
    utilities: dict[int, list[UtilityTerm]]  # an ordered model has only the highest level's
    membership: list[UtilityTerm]
    constants: dict[str, UtilityTerm]  # of the alternatives that have no row of their own


@dataclass(frozen=True)
class ModelStructure:
    tastes: list[Taste]
    branches: list[Branch]  # each nest comes after all that is in it
    is_scaled: bool  # the utilities in a nest are divided by its lambda
    cuts: dict[str, float]
    inputs: str | None  # the entry of the spec whose inputs it reads


def obstacle(model: Model) -> str | None:
    """Why the model has no outline, if it has none."""
    if model.mixture and not isinstance(model.mixture, LatentClasses):
        return "its probabilities are an integral over people's tastes"
    if not model.utility.counts_parameters:
        return "its network has too many weights to write out"
    if not has_utility_terms(model.utility):
        return f"the utility {model.utility.kind} has no written form"
    if type(model.kernel) not in (Logit, Nested, CrossNested, Ordered):
        return f"the kernel {model.kernel.kind} has no written form"
    return None


def model_structure(model: Model, theta: Floats, data: ChoiceData) -> ModelStructure:
    kernel, named = model.kernel, model.kernel.describe(theta[model.kernel_part])
    nested = kernel.nested if isinstance(kernel, CrossNested) else kernel
    branches = [Branch(j, None, None) for j in range(len(data.alternatives))]
    if isinstance(kernel, Nested | CrossNested):
        branches = list(_branches(kernel, named))
    return ModelStructure(
        tastes=list(_tastes(model, theta, data)),
        branches=branches,
        is_scaled=nested.shift_invariant,
        cuts=named if kernel.is_ordered else {},
        inputs=model.utility.input_key or None,
    )


def _branches(kernel: Nested | CrossNested, named: dict[str, float]) -> Iterator[Branch]:
    nested = kernel.nested if isinstance(kernel, CrossNested) else kernel

    def link(k: int, nest: str | None) -> Branch:
        if isinstance(kernel, Nested):
            return Branch(k, nest, None)
        return Branch(kernel.owners[k], nest, named.get(kernel.alphas[k] or ""))

    def inside(nest: str | None) -> Iterator[Branch]:
        members = nested.tree[-1].members if nest is None else nested.nests[nest]
        yield from (link(k, nest) for k in members)
        for child in (name for name in nested.nests if nested.parents.get(name) == nest):
            yield from inside(child)
            yield Branch(child, nest, named[nested.lambda_name(child)])

    return inside(None)


def _tastes(model: Model, theta: Floats, data: ChoiceData) -> Iterator[Taste]:
    table, classes, count = model.parameters, model.mixture, len(data.alternatives)
    names = [row.name for row in table.rows for _ in range(row.size)]

    def taste(name: str | None, slots: list[int], membership: list[UtilityTerm]) -> Taste:
        own = [names[p] for p in slots]
        rows = [count - 1] if model.kernel.is_ordered else range(count)
        utilities = {j: utility_terms(model.utility, theta[slots], own, data, j) for j in rows}
        return Taste(name, utilities, membership, label_constants(model.utility, theta[slots], own))

    if not isinstance(classes, LatentClasses):
        yield taste(None, list(range(model.utility.size)), [])
        return
    trees = [constant(1), *(leaf("characteristic", row) for row in classes.characteristics)]
    of_membership: list[list[int]] = [[], *classes.membership_slots(model.size).tolist()]
    for c, slots in enumerate(classes.slots(model.size)[:, : model.utility.size].tolist()):
        pairs = zip(of_membership[c], trees, strict=False)
        membership = [UtilityTerm(names[p], float(theta[p]), tree) for p, tree in pairs]
        yield taste(class_name(c), slots, membership)
