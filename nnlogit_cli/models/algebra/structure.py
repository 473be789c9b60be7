"""A whole model as plain data: its classes with their utilities, and its nests or its cuts."""

from collections.abc import Iterator
from dataclasses import dataclass

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.expressions.writing import constant
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, leaf
from nnlogit_cli.models.kernels.cross_nested import CrossNested
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.kernels.nested import Nested
from nnlogit_cli.models.kernels.ordered import Ordered
from nnlogit_cli.models.mixtures.class_names import class_name
from nnlogit_cli.models.mixtures.class_parameters import ClassParameters
from nnlogit_cli.models.mixtures.latent_classes import LatentClasses
from nnlogit_cli.models.model import Model


@dataclass(frozen=True)
class Branch:
    """An edge of the nesting tree: an alternative or a nest, and the nest that it is in."""

    member: int | str  # an alternative's row, or a nest's name
    nest: str | None  # None: the root
    value: float | None  # a nest's lambda, or a cross-nested alternative's alpha


@dataclass(frozen=True)
class ClassUtilities:
    """The utilities of one latent class or, in a model with no classes, of everyone."""

    name: str | None
    utilities: dict[int, list[UtilityTerm]]  # by row. An ordered model has only the highest level's
    membership: list[UtilityTerm]  # the utility of belonging to the class
    constants: dict[str, UtilityTerm]  # of the alternatives that have no row of their own


@dataclass(frozen=True)
class ModelStructure:
    """All that another program needs to work out a fitted model's probabilities."""

    classes: list[ClassUtilities]
    branches: list[Branch]  # each nest comes after all that is in it
    is_scaled: bool  # the utilities in a nest are divided by its lambda
    cuts: dict[str, float]
    inputs: str | None  # the entry of the spec whose inputs it reads


def why_not_exportable(model: Model) -> str | None:
    """Return the reason why the model has no `ModelStructure`, or None if it has one."""
    if model.mixture and not model.mixture.is_finite:
        return "its probabilities are an integral over people's tastes"
    if model.mixture and not isinstance(model.mixture, LatentClasses):
        return f"the mixture {model.mixture.kind} has no written form"
    if not (model.utility.counts_parameters or model.utility.has_terms):
        return "its network has too many weights to write out"
    if not model.utility.has_terms:
        return f"the utility {model.utility.kind} has no written form"
    if type(model.kernel) not in (Logit, Nested, CrossNested, Ordered):
        return f"the kernel {model.kernel.kind} has no written form"
    return None


def model_structure(model: Model, theta: Floats, data: ChoiceData) -> ModelStructure:
    """Write out a model at its estimates. It must be exportable."""
    kernel = model.kernel
    kernel_estimates = kernel.describe(theta[model.kernel_part])
    if isinstance(kernel, Nested | CrossNested):
        branches = list(_branches(kernel, kernel_estimates))
    else:
        branches = [Branch(j, None, None) for j in range(len(data.alternatives))]
    nested = kernel.nested if isinstance(kernel, CrossNested) else kernel
    return ModelStructure(
        classes=list(_classes(model, theta, data)),
        branches=branches,
        is_scaled=nested.shift_invariant,
        cuts=kernel_estimates if kernel.is_ordered else {},
        inputs=model.utility.input_key or None,
    )


def _branches(kernel: Nested | CrossNested, estimates: dict[str, float]) -> Iterator[Branch]:
    nested = kernel.nested if isinstance(kernel, CrossNested) else kernel

    def to_alternative(member: int, nest: str | None) -> Branch:
        if isinstance(kernel, Nested):
            return Branch(member, nest, None)
        # A cross-nested logit's members are copies of the alternatives.
        return Branch(kernel.owners[member], nest, estimates.get(kernel.alphas[member] or ""))

    def below(nest: str | None) -> Iterator[Branch]:
        members = nested.tree[-1].members if nest is None else nested.nests[nest]
        for member in members:
            yield to_alternative(member, nest)
        for child in nested.nests:
            if nested.parents.get(child) == nest:
                yield from below(child)
                yield Branch(child, nest, estimates[nested.lambda_name(child)])

    return below(None)


def _classes(model: Model, theta: Floats, data: ChoiceData) -> Iterator[ClassUtilities]:
    utility, mixture = model.utility, model.mixture
    all_names = [row.name for row in model.parameters.rows for _ in range(row.size)]
    last = len(data.alternatives) - 1
    rows = [last] if model.kernel.is_ordered else range(last + 1)

    def one_class(
        name: str | None, positions: list[int], membership: list[UtilityTerm]
    ) -> ClassUtilities:
        beta = theta[positions]
        names = [all_names[p] for p in positions]
        utilities = {j: list(utility.utility_terms(beta, names, data, j)) for j in rows}
        return ClassUtilities(name, utilities, membership, utility.label_constants(beta, names))

    if not isinstance(mixture, LatentClasses):
        yield one_class(None, list(range(utility.size)), [])
        return
    classes = ClassParameters(model)
    regressors = [constant(1), *(leaf("characteristic", row) for row in mixture.characteristics)]
    # The first class is the base of the membership model, and has no terms.
    membership_positions: list[list[int]] = [[], *classes.membership.tolist()]
    for c, positions in enumerate(classes.of_class[:, : utility.size].tolist()):
        pairs = zip(membership_positions[c], regressors, strict=False)
        membership = [UtilityTerm(all_names[p], float(theta[p]), tree) for p, tree in pairs]
        yield one_class(class_name(c), positions, membership)
