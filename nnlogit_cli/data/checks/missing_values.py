"""Why formulas have no usable value in some cases: one message for each cause."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.text import listing

Need = tuple[Formula, Bools]  # a formula, and the cases (N,) that need its value, or True for all

_LARGEST = 1e100  # a larger value counts as infinite, since its square must stay finite too
_EXACT_DIGITS = 15  # the digits that double precision always keeps

_MESSAGES = {
    "missing": (
        "column {name} is missing in {location}. Fill it in, or leave those out with "
        "data.keep: not missing({name})."
    ),
    "no attribute": (
        "column {name} has no value for {owner} in any case: {location}. If {owner} has "
        "no attributes, list all under alternatives, and it with opt_out: true. If it lacks only "
        "this one, give an expression for each of the other alternatives."
    ),
    "blank row": (
        "column {name} is missing in {location}. Fill it in. If those rows are an opt-out, "
        "mark them with data.opt_out: missing({name}) or, if they name it, with opt_out: true."
    ),
    "blank flag": (
        "column {name} is missing in {location}. Fill it in or, if a blank means "
        "unavailable, write: not missing({name}) and {text}"
    ),
    "undecided": (
        "column {name} is missing in {location}, so the rule cannot decide. Fill it in, or "
        "start the rule with: not missing({name}) and"
    ),
    "text": (
        "column {name} holds text such as '{cell}' in {location}. Correct it, list it in "
        'data.missing, or use category({name}) or {name} == "text".'
    ),
    "digits": (
        "column {name} holds {cell} in {location}, which has too many digits for exact "
        'arithmetic. Compare it as text ({name} == "{cell}"), or use a column of shorter numbers.'
    ),
    "date": (
        "column {name} holds '{cell}' in {location}, which is not a date, or leaves the "
        "order of day, month and year open. Write dates as 2024-03-31."
    ),
    "unmapped": (
        "column {name} holds {cell} in {location}, for which map() has no entry. Add it, "
        "give the rest a number with default=, or leave those out with data.keep."
    ),
    "infinite": (
        "{text} is not a finite number in {location}, as after log(0) or a division by 0. "
        "Correct the data or the expression, or leave those out with data.keep."
    ),
    "varies": (
        "{text} differs between the rows of {location}. It must have one value a case; a "
        "variable that differs by alternative goes under attributes."
    ),
}


def formula_faults(cases: Cases, formula: Formula) -> list[str]:
    """Return a message for each reason why the formula lacks one finite value in every case."""
    return list(value_faults(cases, [(formula, True)]))


def value_faults(cases: Cases, needs: Iterable[Need]) -> Iterator[str]:
    """Yield a message for each cause of an unusable value in a case that needs one.

    A fault that several formulas meet is reported once, under the first.
    """
    needs = list(needs)
    # For each kind of fault and its subject: the first formula to meet it, and all its cells.
    faults: dict[tuple[str, str], tuple[Formula, Bools]] = {}
    for formula, needed in needs:
        for kind, subject, rows in _causes(cases, formula, needed):
            if not rows.any():
                continue
            if kind in ("missing", "text") and _lacks_attribute(cases, formula, subject, needs):
                kind = "no attribute"
            if (kind, subject) not in faults:
                faults[kind, subject] = formula, np.zeros(cases.lines.shape, dtype=bool)
            _, cells = faults[kind, subject]
            cells[cases.cells_read_by(formula)] |= rows
    for (kind, subject), (formula, cells) in faults.items():
        yield _message(cases, formula, kind, subject, cells)


def has_no_value(formula: Formula, value: Column) -> Bools:
    """Return where a formula's value is unusable: a missing level, or no finite number."""
    if formula.expression.is_category:
        return value.missing
    return ~(np.abs(value.numbers) < _LARGEST)  # NaN fails the comparison too


def _causes(cases: Cases, formula: Formula, needed: Bools) -> Iterator[tuple[str, str, Bools]]:
    """Yield each possible kind of fault, its subject (a column or a spec key), and its rows."""
    j = formula.alternative
    value = cases.by_row(formula)
    unusable = has_no_value(formula, value) & (cases.present if j is None else needed)
    if j is None:
        varies = cases.varies(value) & ~np.atleast_2d(unusable).any(axis=0)
        yield "varies", formula.where, varies & cases.present
    if not unusable.any():
        return
    lookup = cases.lookup(j)
    unexplained = unusable
    for name in formula.expression.columns:
        for kind, rows in _unusable_cells(formula, name, lookup(name)):
            yield kind, name, unusable & rows
            unexplained = unexplained & ~rows
    for mapped, key in formula.expression.maps:
        rows = mapped.evaluate(lookup).missing & ~key.evaluate(lookup).missing
        if key.columns:
            yield "unmapped", key.columns[0], unexplained & rows
            unexplained = unexplained & ~rows
    yield "infinite", formula.where, unexplained


def _unusable_cells(formula: Formula, name: str, column: Column) -> Iterator[tuple[str, Bools]]:
    """Yield each kind of cell that the formula cannot use in this column, with its rows."""
    yield "missing", column.missing
    if name in formula.expression.date_columns:
        yield "date", np.isnan(column.days) & ~column.missing
    if name in formula.expression.number_columns:
        yield "text", np.isnan(column.numbers) & ~column.missing


def _lacks_attribute(cases: Cases, formula: Formula, name: str, needs: list[Need]) -> bool:
    """Return whether an attribute's column is empty for this alternative, but not for all."""

    def is_empty(reader: Formula, column: str, needed: Bools) -> bool:
        cells = cases.lookup(reader.alternative)(column)[needed]
        return bool(np.isnan(cells.numbers).all()) and len(cells.levels()) < 2  # blank, or all "-"

    def has_values(reader: Formula, needed: Bools) -> bool:
        return not any(is_empty(reader, column, needed) for column in reader.expression.columns)

    if formula.alternative is None or formula.variable == "available" or is_slot(formula.owner):
        return False
    if _differs_by_alternative(cases, name):
        return False
    needed = next(needed for reader, needed in needs if reader is formula)
    if needed.sum() <= 1 or not is_empty(formula, name, needed):
        return False
    return any(
        has_values(other, other_needed)
        for other, other_needed in needs
        if other.variable == formula.variable
        and other.expression.is_category == formula.expression.is_category
    )


def _message(cases: Cases, formula: Formula, kind: str, subject: str, cells: Bools) -> str:
    column = cases.columns.get(subject)
    if not column:
        example = ""
    elif kind == "unmapped":
        example = listing(column[cells].levels(), 4)
    else:
        example = column.text(np.unravel_index(cells.argmax(), cells.shape))
    blamed = [subject] if column else _columns_to_blame(cases, formula, cells)
    message = _MESSAGES[_specific_kind(kind, formula, example)].format(
        name=quoted(subject),
        text=formula.expression.text,
        cell=example[:40],
        owner=formula.owner,
        location=cases.location(cells, *blamed),
    )
    if any(_differs_by_alternative(cases, name) for name in blamed):
        message = message.replace("data.keep", "data.alternatives.available")
    return f"{formula.where}: {message}"


def _specific_kind(kind: str, formula: Formula, example: str) -> str:
    """Return the kind of message that best suits this formula and this example of a faulty cell."""
    if kind == "missing":
        if is_slot(formula.owner):
            return "blank row"
        return {"available": "blank flag", "keep": "undecided"}.get(formula.variable, kind)
    if kind == "text":
        if example.lower().lstrip("+-") in ("inf", "infinity"):
            return "infinite"
        if example.isdecimal() and len(example) > _EXACT_DIGITS:
            return "digits"
    return kind


def _columns_to_blame(cases: Cases, formula: Formula, cells: Bools) -> Sequence[str]:
    """Return the formula's columns that are infinite in these cells, or else all of them."""
    names = formula.expression.columns
    infinite = [name for name in names if np.isinf(cases.columns[name].numbers[cells]).any()]
    return infinite or names


def _differs_by_alternative(cases: Cases, column: str) -> bool:
    """Return whether a column is joined by alternative, so that `data.keep` cannot read it."""
    return column in cases.joined and cases.joined[column].by_alternative
