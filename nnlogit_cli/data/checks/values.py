"""The checks on the cases' values that must pass before any variable is made of them."""

from collections.abc import Iterable, Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.checks.outliers import Outliers, find_outliers
from nnlogit_cli.data.joins.cases_to_check import crossed_outliers, select_cases_to_check
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.layout.counts import COUNT_TOLERANCE
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import header_key


def check_values(
    spec: Spec,
    formulas: Formulas,
    cases: Cases,
    choice: Ints,
    available: Bools,
    saved_levels: Levels | None,
    problems: list[str],
) -> Levels:
    """Add the faults of the choices and the variables to `problems`, and return the levels.

    Those are the levels of each category: a saved fit's if there are any, or else those found.
    """
    problems += _availability_faults(spec, formulas, cases, choice, available)
    levels = saved_levels or variables.find_levels(formulas, cases, available)
    problems += variables.faults(formulas, cases, available, levels)
    return levels


def check_crossed_values(
    spec: Spec,
    formulas: Formulas,
    cross_product: CrossProduct,
    choice: Ints,
    available: Bools,
    saved_levels: Levels | None,
    problems: list[str],
) -> Levels:
    """Run `check_values` on just the cases of a cross product that have a fault or a new level."""
    selected, notes = select_cases_to_check(cross_product, formulas, available, choice)
    if not len(selected):
        return saved_levels or {}
    cases = cross_product.long_cases(selected)
    offered = variables.availability(formulas, cases, len(available), problems)
    levels = check_values(spec, formulas, cases, choice[selected], offered, saved_levels, problems)
    problems += notes
    return levels


def _availability_faults(
    spec: Spec, formulas: Formulas, cases: Cases, choice: Ints, available: Bools
) -> Iterator[str]:
    """Yield messages for choices of unavailable alternatives, and for empty choice sets."""
    names = list(spec.alternatives)
    present = np.broadcast_to(cases.present, available.shape)
    is_empty = ~available.any(axis=0) & (choice < 0)
    for formula in formulas.availability:
        j = formula.alternative or 0
        unavailable = cases.evaluate(formula).numbers == 0
        is_empty &= unavailable | ~present[j]  # a faulty flag has been reported already
        faulty = (choice == j) & unavailable
        if faulty.any():
            yield (
                f"{cases.source}: {cases.name(faulty, j)} chose {names[j]} where it is "
                f"unavailable. Correct {formula.expression.text}, or leave them out with data.keep."
            )
    if is_empty.any():
        yield (
            f"{cases.source}: no alternative is available in {cases.name(is_empty)}. Correct the "
            "availability, or remove them."
        )


def unlisted_outliers(
    spec: Spec, formulas: Formulas, cases: Cases | CrossProduct, available: Bools
) -> list[Outliers]:
    """Return the outliers that the variables and weights read, less those of genuine columns."""
    if isinstance(cases, CrossProduct):
        return without_genuine(spec, crossed_outliers(cases, formulas))
    weights = [(formula, True) for formula in formulas.weights()]
    needs = [*variables.needs(formulas, available), *weights]
    return without_genuine(spec, find_outliers(cases, needs))


def without_genuine(spec: Spec, outliers: Iterable[Outliers]) -> list[Outliers]:
    """Return the outliers of the columns that `data.genuine` does not list."""
    genuine = set(map(header_key, spec.data.genuine))
    return [far for far in outliers if header_key(far.column) not in genuine]


def read_weights(formula: Formula | None, cases: Cases, problems: list[str]) -> Floats:
    """Return each case's weight or count (N,), or 1 with no formula. Faults go to `problems`."""
    if formula is None:
        return np.ones(len(cases))
    problems += formula_faults(cases, formula)
    values = np.nan_to_num(cases.evaluate(formula).numbers, posinf=0, neginf=0)
    invalid = values < 0
    requirement = "0 or more"
    if formula.variable == "count":
        invalid |= np.abs(values - np.round(values)) > COUNT_TOLERANCE
        requirement = "a whole number, 0 or more (data.weight takes fractions)"
    if invalid.any():
        problems.append(
            f"{formula.where}: {formula.expression.text} is {values[invalid][0]:g} in "
            f"{cases.name(invalid)} of {cases.source}. A {formula.variable} must be {requirement}."
        )
    return values
