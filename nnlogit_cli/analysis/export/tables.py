"""A model as tables from which another program can compute its probabilities."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.definitions import Definitions
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.trees import number_of
from nnlogit_cli.expressions.writing import spec_text, with_names_replaced
from nnlogit_cli.models.algebra.structure import ModelStructure
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, source_of
from nnlogit_cli.records import Hidden, Key, Omitted, record

# Identifies a number in the tables: its model, and the key by which the live formulas refer to it.
Source = tuple[str, str]


@record
class TermRow:
    """One term of a utility: a coefficient times an expression."""

    model: str
    latent_class: Omitted[str] = None
    alternative: Omitted[str] = None  # None in a class membership utility
    term: str
    expression: str  # on the file's columns
    coefficient: float
    parameter: str
    source: Hidden[Source]


@record
class NestMember:
    """An alternative or a nest, with the nest that it is in."""

    model: str
    nest: str | None  # None: the root
    member: str  # an alternative, or a nest
    scale: Annotated[float | None, Key("lambda")]  # of a member that is a nest
    alpha: float | None  # the allocation of an alternative, in a cross-nested logit
    normalisation: str
    source: Hidden[Source]


@record
class Cut:
    """A threshold between two levels of an ordered model."""

    model: str
    name: str
    cut: float
    source: Hidden[Source]


@record
class Availability:
    """The rule that says when an alternative is available."""

    alternative: str
    code: str | None
    expression: str


def listed_row(data: ChoiceData, j: int) -> int:
    """Return the row that the tables list for row j. Slots are all alike, so the first serves."""
    return int(data.is_slot.argmax()) if data.is_slot[j] else j


def _row_name(data: ChoiceData, j: int) -> str:
    if not data.is_slot[j]:
        return data.alternatives[j]
    return "(any)" if data.is_slot.all() else "(any other)"


# The keys by which the worked case's formulas refer to the numbers in the tables.


def term_key(class_index: int, j: int | None, term_index: int) -> str:
    return f"coefficient {class_index} {j} {term_index}"


def constant_key(class_index: int, label: str) -> str:
    return f"constant {class_index} {label}"


def branch_key(branch_index: int) -> str:
    return f"branch {branch_index}"


def term_name(term: UtilityTerm, definitions: Definitions, j: int | None) -> str:
    """Return a term's name for people: its description, or its expression in the variables."""
    if term.description:
        return term.description
    if number_of(term.tree) == 1:
        return "constant"
    names: dict[str, ast.expr] = {
        leaf: ast.Name(definitions.name(*source_of(leaf), j)) for leaf in leaves_of(term.tree)
    }
    return spec_text(with_names_replaced(term.tree, names), is_exact=False)


def leaves_of(tree: ast.expr) -> Sequence[str]:
    """Return the names that a tree reads."""
    return Expression("", tree).columns


def utility_rows(
    model: str, structure: ModelStructure, definitions: Definitions
) -> Iterator[TermRow]:
    """Yield the terms of each alternative's utility, in each class."""
    data = definitions.data
    for c, latent_class in enumerate(structure.classes):
        term_row = partial(_term_row, model, latent_class.name, definitions)
        for j, terms in latent_class.utilities.items():
            if listed_row(data, j) != j:
                continue
            alternative = "(all levels)" if structure.cuts else _row_name(data, j)
            for k, term in enumerate(terms):
                yield term_row(term, term_key(c, j, k), j, alternative)
        for label, term in latent_class.constants.items():
            yield term_row(term, constant_key(c, label), alternative=label)


def membership_rows(
    model: str, structure: ModelStructure, definitions: Definitions
) -> Iterator[TermRow]:
    """Yield the terms of each class's membership utility."""
    for c, latent_class in enumerate(structure.classes):
        for k, term in enumerate(latent_class.membership):
            yield _term_row(model, latent_class.name, definitions, term, term_key(c, None, k))


def _term_row(
    model: str,
    class_name: str | None,
    definitions: Definitions,
    term: UtilityTerm,
    key: str,
    j: int | None = None,
    alternative: str | None = None,
) -> TermRow:
    on_columns = {leaf: definitions.tree(*source_of(leaf), j) for leaf in leaves_of(term.tree)}
    return TermRow(
        model=model,
        latent_class=class_name,
        alternative=alternative,
        term=term_name(term, definitions, j),
        expression=spec_text(
            with_names_replaced(term.tree, on_columns), text_columns=definitions.text_columns
        ),
        coefficient=term.coefficient,
        parameter=term.parameter,
        source=(model, key),
    )


def nest_rows(model: str, structure: ModelStructure, data: ChoiceData) -> Iterator[NestMember]:
    """Yield each branch of the nesting tree. A model with no nests has no rows."""
    if not any(branch.nest for branch in structure.branches):
        return
    for index, branch in enumerate(structure.branches):
        if isinstance(branch.member, str):
            member = branch.member
        elif listed_row(data, branch.member) == branch.member:
            member = _row_name(data, branch.member)
        else:
            continue
        is_nest = isinstance(branch.member, str)
        yield NestMember(
            model=model,
            nest=branch.nest,
            member=member,
            scale=branch.value if is_nest else None,
            alpha=None if is_nest else branch.value,
            normalisation="rum" if structure.is_scaled else "unscaled",
            source=(model, branch_key(index)),
        )


def cut_rows(model: str, structure: ModelStructure) -> Iterator[Cut]:
    for name, value in structure.cuts.items():
        yield Cut(model=model, name=name, cut=value, source=(model, name))


def availability_rows(dataset: Dataset) -> Iterator[Availability]:
    data = dataset.data
    rules = {formula.alternative: formula for formula in dataset.formulas.availability}
    for j, code in enumerate(dataset.spec.codes):
        if listed_row(data, j) == j:
            yield Availability(
                alternative=_row_name(data, j),
                code=None if data.is_slot[j] else code,
                expression=spec_text(rules[j].expression.tree) if j in rules else "1",
            )


def reported_covariance(fit: Fit, names: Sequence[str]) -> Floats:
    """Return the covariance of these coefficients as they are reported.

    Those that are not parameters, such as an ordered model's cuts, take the delta method.
    """
    assert fit.covariance is not None
    if all(name in fit.model.positions for name in names):
        positions = [fit.model.positions[name] for name in names]
        return fit.covariance[np.ix_(positions, positions)]

    def coefficients_at(thetas: Floats) -> Floats:
        described = map(fit.model.describe, thetas)
        return np.array([[values[name] for name in names] for values in described])

    jacobian = delta_method.jacobian(coefficients_at, fit.theta, delta_method.steps(fit.covariance))
    return jacobian @ fit.covariance @ jacobian.T
