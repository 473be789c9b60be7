"""Columns and texts that the spec names and the file does not have."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping

from nnlogit_cli.data.cases import Cases
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import MISSING_WORDS
from nnlogit_cli.reading.table import Table
from nnlogit_cli.spec.checks.unlabelled import has_placeholder
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import fold, header_key, listing, suggest


def absent_columns(asked: Mapping[str, str], table: Table, formulas: Formulas) -> Iterator[str]:
    """`asked` gives the key that asks for each column. A key gets one message."""
    header = [" ".join(title.split())[:60] for title in table.header if title.strip()]
    if len(asked) > 1 and not table.cells:
        yield (
            f"{table.name} has none of the spec's columns ({listing(asked)}). Its header reads as "
            f"{listing(header)}. Check that it is the right file, and that it has a header."
        )
        return
    absent: dict[str, list[str]] = {}
    for column, where in asked.items():
        if column not in table.cells:
            absent.setdefault(where, []).append(column)
    compared = {name for formula in formulas.all() for name in formula.expression.compared_with}
    parameters = {
        formula.where: [parameter.name for parameter in written.parameters]
        for key, written in formulas.written.items()
        for formula in formulas.inputs.get(key, ())
    }
    variables = {f.variable for f in formulas.variables() if f.where not in parameters}
    keys = {formula.where for formula in formulas.variables()}
    for where, [first, *others] in absent.items():
        if where in parameters:
            advice = suggest(first, [*parameters[where], *sorted(variables), *header])
            advice += f' Put a text in quotes: "{first}".' if first in compared else ""
            yield (
                f"{where}: {listing([first, *others])} {'are' if others else 'is'} not among the "
                f"model's parameters, the variables, or the columns of {table.title}. {advice}"
            )
            continue
        advice = suggest(
            first, [*header, *sorted(variables - {first})] if where in keys else header
        )
        if has_placeholder(first):
            advice = "Only an attribute or an availability fills in {alt} and {code}."
        elif first in variables and where not in keys:
            advice += f" Only a later variable can use the variable {first}."
        elif owner := _without_attributes(formulas, table, first):
            advice += f" If {owner} has no attributes, write it with opt_out: true."
        elif first in compared:
            advice += f' If it is a text, put it in quotes: "{first}".'
        noun = "columns" if others else "column"
        yield f"{where}: {table.title} has no {noun} {listing([first, *others])}. {advice}"


def _without_attributes(formulas: Formulas, table: Table, column: str) -> str:
    """The alternative that reads this column, if it alone has none of its own columns."""
    read: dict[str, set[str]] = {}
    for formula in formulas.attributes:
        read.setdefault(formula.owner, set()).update(formula.expression.columns)
    shared = set.intersection(*read.values()) if read else set()
    lacking = [name for name, own in read.items() if (own - shared).isdisjoint(table.cells)]
    return lacking[0] if len(lacking) == 1 and column in read[lacking[0]] - shared else ""


def hidden_variables(formulas: Formulas) -> Iterator[str]:
    """A column hides a variable of its name. That matters where the variable is something else."""
    recoded: set[str] = set()
    readers: dict[str, dict[str, None]] = {}
    for formula in (*formulas.characteristics, *formulas.attributes):
        name, tree = formula.variable, formula.expression.tree
        for column in formula.expression.amounts:
            if column in recoded and column != name:
                readers.setdefault(column, {})[name] = None
        if not (isinstance(tree, ast.Name) and tree.id == name) or formula.coding:
            recoded.add(name)
    for column, names in readers.items():
        yield (
            f"In {listing(names)}, {column} is the file's column, not the variable {column}. To "
            "use the variable, give it another name."
        )


def unknown_genuine(spec: Spec, table: Table) -> Iterator[str]:
    known = set(map(header_key, table.header))
    for name in spec.data.genuine:
        if header_key(name) not in known:
            where = spec.where("data", "genuine")
            yield f"{where}: {table.title} has no column {name}. {suggest(name, table.header)}"


def unmatched_texts(formulas: Formulas, rows: Cases) -> Iterator[str]:
    """A comparison with a text that no row holds is a slip, and would be false without a sign.

    Where each alternative has a column of its own, it is enough that one of them holds the text.
    """
    for group in _by_variable(formulas):
        compared = [(f, name, text) for f in group for name, text in _compared_texts(f)]
        held = {
            (name, text): bool(rows.columns[name].holds(text).any())
            for name, text in {(name, text) for _, name, text in compared}
        }
        holders: dict[str, set[str]] = {}  # for each text as the spec has it, the columns with it
        for formula, name, text in compared:
            if held[name, text]:
                holders.setdefault(_as_written(formula, text), set()).add(name)
        slips = {}
        for formula, name, text in compared:
            found = holders.get(written := _as_written(formula, text), set())
            is_excused = name in found or not found.issubset(formula.expression.columns)
            if not is_excused:
                slips[name, written] = formula.where
        for (name, text), where in slips.items():
            if levels := rows.columns[name].levels():
                yield (
                    f'{where}: column {name} of {rows.source_of(name)} never holds "{text}". '
                    f"{suggest(text, (level[:60] for level in levels[:1000]))}"
                )


def _by_variable(formulas: Formulas) -> Iterable[list[Formula]]:
    """The formulas of each variable or rule, and all the inputs of each model."""
    models = {id(f): model for model, listed in formulas.inputs.items() for f in listed}
    groups: dict[tuple[str | None, str], list[Formula]] = {}
    for formula in formulas.all():
        model = models.get(id(formula))
        groups.setdefault((model, "" if model else formula.variable), []).append(formula)
    return groups.values()


def _compared_texts(formula: Formula) -> Iterator[tuple[str, str]]:
    """Each column with a text that it is compared to, but for dates and words for no value."""
    for name, text in formula.expression.texts:
        if name not in formula.expression.date_columns and fold(text) not in MISSING_WORDS:
            yield name, text


def _as_written(formula: Formula, text: str) -> str:
    """The text, or {alt} if it was filled in for that."""
    is_typed = re.search(rf"(?<![\w{{]){re.escape(text)}(?!\w)", formula.expression.text)
    return text if is_typed else "{alt}"
