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

_LARGEST = 1e100  # squares must stay finite too

_MESSAGES = {
    "missing": "column {name} is missing in {place}. Fill it in, or leave those out with "
    "data.keep: not missing({name}).",
    "no attribute": "column {name} has no value for {owner} in any case: {place}. If {owner} has "
    "no attributes, list all under alternatives, and it with opt_out: true. If it lacks only this "
    "one, give an expression for each of the other alternatives.",
    "blank row": "column {name} is missing in {place}. Fill it in. If those rows are an opt-out, "
    "write 0 if missing({name}) else {text}, and add the attribute opt_out: missing({name}).",
    "blank flag": "column {name} is missing in {place}. Fill it in or, if a blank means "
    "unavailable, write: not missing({name}) and {text}",
    "undecided": "column {name} is missing in {place}, so the rule cannot decide. Fill it in, or "
    "start the rule with: not missing({name}) and",
    "text": "column {name} holds text such as '{cell}' in {place}. Correct it, list it in "
    'data.missing, or use category({name}) or {name} == "text".',
    "digits": "column {name} holds {cell} in {place}, which has too many digits for exact "
    'arithmetic. Compare it as text ({name} == "{cell}"), or use a column of shorter numbers.',
    "date": "column {name} holds '{cell}' in {place}, which is not a date, or leaves the "
    "order of day, month and year open. Write dates as 2024-03-31.",
    "unmapped": "column {name} holds {cell} in {place}, for which map() has no entry. Add it, "
    "give the rest a number with default=, or leave those out with data.keep.",
    "infinite": "{text} is not a finite number in {place}, as after log(0) or a division by 0. "
    "Correct the data or the expression, or leave those out with data.keep.",
    "varies": "{text} differs between the rows of {place}. It must have one value a case; a "
    "variable that differs by alternative goes under attributes.",
}


def formula_faults(cases: Cases, formula: Formula) -> list[str]:
    """Why the formula has no single, finite value in every case."""
    return list(value_faults(cases, [(formula, True)]))


def value_faults(cases: Cases, needs: Iterable[tuple[Formula, Bools]]) -> Iterator[str]:
    """`needs` pairs each formula with the cases that need its value.

    A fault that several formulas meet is reported once, under the first.
    """
    found: dict[tuple[str, str], tuple[Formula, Bools]] = {}
    needs = list(needs)
    for formula, needed in needs:
        for kind, subject, rows in _causes(cases, formula, needed):
            if rows.any():
                if kind in ("missing", "text") and _alone_lacks(cases, formula, subject, needs):
                    kind = "no attribute"
                if (kind, subject) not in found:
                    found[kind, subject] = formula, np.zeros(cases.lines.shape, dtype=bool)
                found[kind, subject][1][cases.place_of(formula)] |= rows
    for (kind, subject), (formula, rows) in found.items():
        column = cases.columns.get(subject)
        cell = column.text(np.unravel_index(rows.argmax(), rows.shape)) if column else ""
        if column and kind == "unmapped":
            cell = listing(column[rows].levels(), 4)
        read = [subject] if column else _to_blame(cases, formula, rows)
        message = _MESSAGES[_narrowed(kind, formula, cell)].format(
            name=quoted(subject),
            text=formula.expression.text,
            cell=cell[:40],
            owner=formula.owner,
            place=cases.place(rows, *read),
        )
        if any(cases.joined[name].by_alternative for name in read if name in cases.joined):
            message = message.replace("data.keep", "data.alternatives.available")
        yield f"{formula.where}: {message}"


def _to_blame(cases: Cases, formula: Formula, rows: Bools) -> Sequence[str]:
    """The formula's columns or, if some are themselves infinite there, those."""
    read = formula.expression.columns
    return [name for name in read if np.isinf(cases.columns[name].numbers[rows]).any()] or read


def _alone_lacks(
    cases: Cases, formula: Formula, name: str, needs: list[tuple[Formula, Bools]]
) -> bool:
    """Whether an attribute's column is empty for this alternative, and others have their values."""

    def is_empty(reader: Formula, column: str, needed: Bools) -> bool:
        cells = cases.lookup(reader.alternative)(column)[needed]
        return bool(np.isnan(cells.numbers).all()) and len(cells.levels()) < 2  # blank, or all -

    if formula.alternative is None or formula.variable == "available" or is_slot(formula.owner):
        return False
    if name in cases.joined and cases.joined[name].by_alternative:
        return False
    needed = next(needed for reader, needed in needs if reader is formula)
    return (
        needed.sum() > 1
        and is_empty(formula, name, needed)
        and any(
            not any(is_empty(other, column, rows) for column in other.expression.columns)
            for other, rows in needs
            if (other.variable, other.expression.is_category)
            == (formula.variable, formula.expression.is_category)
        )
    )


def _narrowed(kind: str, formula: Formula, cell: str) -> str:
    if kind == "missing" and is_slot(formula.owner):
        return "blank row"
    if kind == "missing":
        return {"available": "blank flag", "keep": "undecided"}.get(formula.variable, kind)
    if kind == "text" and cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "infinite"
    return "digits" if kind == "text" and cell.isdecimal() and len(cell) > 15 else kind


def has_no_value(formula: Formula, value: Column) -> Bools:
    return value.missing if formula.expression.is_category else ~(np.abs(value.numbers) < _LARGEST)


def _causes(cases: Cases, formula: Formula, needed: Bools) -> Iterator[tuple[str, str, Bools]]:
    """The kind of each fault, the column or key that has it, and its rows."""
    expression, j = formula.expression, formula.alternative
    value = cases.by_row(formula)
    bad = has_no_value(formula, value) & (cases.present if j is None else needed)
    if j is None:
        varies = cases.varies(value) & ~np.atleast_2d(bad).any(axis=0)
        yield "varies", formula.where, varies & cases.present
    if not bad.any():
        return
    unexplained = bad
    for name in expression.columns:
        for kind, rows in _unusable(formula, name, cases.lookup(j)(name)):
            yield kind, name, bad & rows
            unexplained = unexplained & ~rows
    for mapped, key in expression.maps:
        rows = mapped.evaluate(cases.lookup(j)).missing & ~key.evaluate(cases.lookup(j)).missing
        for name in key.columns[:1]:
            yield "unmapped", name, unexplained & rows
            unexplained = unexplained & ~rows
    yield "infinite", formula.where, unexplained


def _unusable(formula: Formula, name: str, column: Column) -> Iterator[tuple[str, Bools]]:
    yield "missing", column.missing
    if name in formula.expression.date_columns:
        yield "date", np.isnan(column.days) & ~column.missing
    if name in formula.expression.number_columns:
        yield "text", np.isnan(column.numbers) & ~column.missing
