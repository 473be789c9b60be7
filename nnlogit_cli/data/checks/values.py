"""What is asked of the cases' values before any variable is made of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks import outliers as far_values
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.checks.outliers import FarCells
from nnlogit_cli.data.joins import cases_to_check as screening
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.layout.arrangement import Arrangement
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import header_key


def checked(
    spec: Spec,
    formulas: Formulas,
    arranged: Arrangement,
    available: Bools,
    known: Levels | None,
    problems: list[str],
) -> Levels:
    problems += _availability_faults(spec, formulas, arranged, available)
    levels = known or variables.find_levels(formulas, arranged.cases, available)
    problems += variables.faults(formulas, arranged.cases, available, levels)
    return levels


def screened(
    spec: Spec,
    formulas: Formulas,
    cross_product: CrossProduct,
    arranged: Arrangement,
    available: Bools,
    known: Levels | None,
    problems: list[str],
) -> Levels:
    """As `checked`, which sees only the cases that have something to show."""
    rows, rest = screening.witnesses(cross_product, formulas, available, arranged.choice)
    if not len(rows):
        return known or {}
    few = replace(arranged, cases=cross_product.long(rows), choice=arranged.choice[rows])
    offered = variables.availability(formulas, few.cases, len(available), problems)
    levels = checked(spec, formulas, few, offered, known, problems)
    problems += rest
    return levels


def far_cells(
    spec: Spec, formulas: Formulas, cases: Cases | CrossProduct, available: Bools
) -> list[FarCells]:
    if isinstance(cases, CrossProduct):
        return _unlisted(spec, screening.far_cells(cases, formulas))
    weights = [(formula, True) for formula in formulas.weights()]
    return unlisted_far_cells(spec, cases, [*variables.needs(formulas, available), *weights])


def unlisted_far_cells(
    spec: Spec, cases: Cases, needs: list[tuple[Formula, Any]]
) -> list[FarCells]:
    """Of the cells that these formulas read, in columns that `data.genuine` does not list."""
    return _unlisted(spec, far_values.far_cells(cases, needs))


def _unlisted(spec: Spec, found: Iterator[FarCells]) -> list[FarCells]:
    genuine = set(map(header_key, spec.data.genuine))
    return [far for far in found if header_key(far.column) not in genuine]


def _availability_faults(
    spec: Spec, formulas: Formulas, arranged: Arrangement, available: Bools
) -> Iterator[str]:
    cases, names = arranged.cases, list(spec.alternatives)
    empty = ~available.any(axis=0) & (arranged.choice < 0)
    for formula in formulas.availability:
        j = formula.alternative or 0
        withheld = cases.evaluate(formula).numbers == 0
        empty &= withheld | ~np.broadcast_to(cases.present, available.shape)[j]
        if (faulty := (arranged.choice == j) & withheld).any():
            yield (
                f"{cases.source}: {cases.name(faulty, j)} chose {names[j]} where it is "
                f"unavailable. Correct {formula.expression.text}, or leave them out with data.keep."
            )
    if empty.any():
        yield (
            f"{cases.source}: no alternative is available in {cases.name(empty)}. Correct the "
            "availability, or remove them."
        )


def read_weights(formula: Formula | None, cases: Cases, problems: list[str]) -> Floats:
    if formula is None:
        return np.ones(len(cases))
    problems += formula_faults(cases, formula)
    values = np.nan_to_num(cases.evaluate(formula).numbers, posinf=0, neginf=0)
    whole = formula.variable == "count"
    if (bad := (values < 0) | (whole & (np.abs(values - np.round(values)) > 1e-9))).any():
        wanted = "a whole number, 0 or more (data.weight takes fractions)" if whole else "0 or more"
        problems.append(
            f"{formula.where}: {formula.expression.text} is {values[bad][0]:g} in "
            f"{cases.name(bad)} of {cases.source}. A {formula.variable} must be {wanted}."
        )
    return values
