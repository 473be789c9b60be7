"""A model as tables from which another program can work out its probabilities."""

import ast
from collections.abc import Iterator, Sequence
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
from nnlogit_cli.expressions.writing import filled, written
from nnlogit_cli.models.algebra.structure import ModelStructure
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, source_of
from nnlogit_cli.records import Hidden, Key, Omitted, record

# Where a number stands in the tables: a model, and what the live formulas know the number by.
Source = tuple[str, str]


@record
class TermRow:
    model: str
    latent_class: Omitted[str] = None
    alternative: Omitted[str] = None  # none in the utility of belonging to a class
    term: str
    expression: str  # on the file's columns
    coefficient: float
    parameter: str
    source: Hidden[Source]


@record
class NestMember:
    model: str
    nest: str | None  # None: the root
    member: str  # an alternative, or a nest
    scale: Annotated[float | None, Key("lambda")]  # of a member that is a nest
    alpha: float | None
    normalisation: str
    source: Hidden[Source]


@record
class Cut:
    model: str
    name: str
    cut: float
    source: Hidden[Source]


@record
class Availability:
    alternative: str
    code: str | None
    expression: str


def listed_row(data: ChoiceData, j: int) -> int:
    """Places are all alike, so the first stands for the rest."""
    return int(data.is_slot.argmax()) if data.is_slot[j] else j


def row_name(data: ChoiceData, j: int) -> str:
    if not data.is_slot[j]:
        return data.alternatives[j]
    return "(any)" if data.is_slot.all() else "(any other)"


def term_key(taste: int, j: int | None, place: int) -> str:
    return f"coefficient {taste} {j} {place}"


def constant_key(taste: int, label: str) -> str:
    return f"constant {taste} {label}"


def term_name(addend: UtilityTerm, known: Definitions, j: int | None) -> str:
    if addend.term or number_of(addend.tree) == 1:
        return addend.term or "constant"
    leaves = Expression("", addend.tree).columns
    names: dict[str, ast.expr] = {
        name: ast.Name(known.name(*source_of(name), j)) for name in leaves
    }
    return written(filled(addend.tree, names), is_exact=False)


def terms(
    model: str, outline: ModelStructure, known: Definitions, membership: bool
) -> Iterator[TermRow]:
    """Of the alternatives' utilities, or of the classes'."""
    data = known.data
    for c, taste in enumerate(outline.tastes):
        rows: list[tuple[int | None, list[UtilityTerm]]] = [(None, taste.membership)]
        if not membership:
            rows = [(j, own) for j, own in taste.utilities.items() if listed_row(data, j) == j]
        for j, own in rows:
            name = None if j is None else "(all levels)" if outline.cuts else row_name(data, j)
            for place, addend in enumerate(own):
                leaves = Expression("", addend.tree).columns
                trees = {leaf: known.tree(*source_of(leaf), j) for leaf in leaves}
                yield TermRow(
                    model=model,
                    latent_class=taste.name,
                    alternative=name,
                    term=term_name(addend, known, j),
                    expression=written(filled(addend.tree, trees), True, known.text_columns),
                    coefficient=addend.coefficient,
                    parameter=addend.parameter,
                    source=(model, term_key(c, j, place)),
                )
        for label, addend in () if membership else taste.constants.items():
            yield TermRow(
                model=model,
                latent_class=taste.name,
                alternative=label,
                term="constant",
                expression=written(addend.tree),
                coefficient=addend.coefficient,
                parameter=addend.parameter,
                source=(model, constant_key(c, label)),
            )


def nests(model: str, outline: ModelStructure, data: ChoiceData) -> Iterator[NestMember]:
    if not any(branch.nest for branch in outline.branches):
        return
    for place, branch in enumerate(outline.branches):
        member = branch.member
        if isinstance(member, str) or listed_row(data, member) == member:
            yield NestMember(
                model=model,
                nest=branch.nest,
                member=member if isinstance(member, str) else row_name(data, member),
                scale=branch.value if isinstance(member, str) else None,
                alpha=None if isinstance(member, str) else branch.value,
                normalisation="rum" if outline.is_scaled else "unscaled",
                source=(model, f"branch {place}"),
            )


def cuts(model: str, outline: ModelStructure) -> Iterator[Cut]:
    for name, value in outline.cuts.items():
        yield Cut(model=model, name=name, cut=value, source=(model, name))


def availability(dataset: Dataset) -> Iterator[Availability]:
    data, rules = dataset.data, {f.alternative: f for f in dataset.formulas.availability}
    for j, code in enumerate(dataset.spec.codes):
        if listed_row(data, j) == j:
            yield Availability(
                alternative=row_name(data, j),
                code=None if data.is_slot[j] else code,
                expression=written(rules[j].expression.tree) if j in rules else "1",
            )


def covariance(fit: Fit, names: Sequence[str]) -> Floats:
    """Of these coefficients as they are reported, such as cuts and not the widths between them."""
    assert fit.covariance is not None
    positions = fit.model.positions
    if all(name in positions for name in names):
        own = [positions[name] for name in names]
        return fit.covariance[np.ix_(own, own)]

    def values(thetas: Floats) -> Floats:
        return np.array([[each[n] for n in names] for each in map(fit.model.describe, thetas)])

    slopes = delta_method.jacobian(values, fit.theta, delta_method.steps(fit.covariance))
    return slopes @ fit.covariance @ slopes.T
