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
    """Yield one message for each spec key that asks for columns which the table lacks.

    `asked` gives the key that asks for each column.
    """
    header = [" ".join(title.split())[:60] for title in table.header if title.strip()]
    if len(asked) > 1 and not table.cells:
        yield (
            f"{table.name} has none of the spec's columns ({listing(asked)}). Its header reads as "
            f"{listing(header)}. Check that it is the right file, and that it has a header."
        )
        return
    absent_by_key: dict[str, list[str]] = {}
    for column, where in asked.items():
        if column not in table.cells:
            absent_by_key.setdefault(where, []).append(column)
    if absent_by_key:
        wording = _AbsentColumnWording(table, header, formulas)
        for where, names in absent_by_key.items():
            yield f"{where}: {wording.message(where, names)}"


class _AbsentColumnWording:
    """Words the message for absent columns, with a guess at what the first was meant to be."""

    def __init__(self, table: Table, header: list[str], formulas: Formulas) -> None:
        self.table = table
        self.header = header
        self.formulas = formulas
        # The names that are compared with something, and so may be texts without their quotes.
        self.compared = {
            name for formula in formulas.all() for name in formula.expression.compared_with
        }
        # The parameters that each written utility can use, by its spec key.
        self.parameters = {
            formula.where: [parameter.name for parameter in utilities.parameters]
            for model, utilities in formulas.compiled_utilities.items()
            for formula in formulas.inputs.get(model, ())
        }
        self.variables = {
            formula.variable
            for formula in formulas.variables()
            if formula.where not in self.parameters
        }
        self.variable_keys = {formula.where for formula in formulas.variables()}

    def message(self, where: str, names: list[str]) -> str:
        title = self.table.title
        if where in self.parameters:
            verb = "are" if len(names) > 1 else "is"
            return (
                f"{listing(names)} {verb} not among the model's parameters, the variables, or the "
                f"columns of {title}. {self._advice_for_utility(where, names[0])}"
            )
        noun = "columns" if len(names) > 1 else "column"
        return f"{title} has no {noun} {listing(names)}. {self._advice(where, names[0])}"

    def _advice_for_utility(self, where: str, name: str) -> str:
        advice = suggest(name, [*self.parameters[where], *sorted(self.variables), *self.header])
        if name in self.compared:
            advice += f' Put a text in quotes: "{name}".'
        return advice

    def _advice(self, where: str, name: str) -> str:
        if has_placeholder(name):
            return "Only an attribute or an availability fills in {alt} and {code}."
        can_read_variables = where in self.variable_keys
        other_variables = sorted(self.variables - {name}) if can_read_variables else []
        advice = suggest(name, [*self.header, *other_variables])
        if name in self.variables and not can_read_variables:
            advice += f" Only a later variable can use the variable {name}."
        elif alternative := _likely_opt_out(self.formulas, self.table, name):
            advice += f" If {alternative} has no attributes, write it with opt_out: true."
        elif name in self.compared:
            advice += f' If it is a text, put it in quotes: "{name}".'
        return advice


def _likely_opt_out(formulas: Formulas, table: Table, column: str) -> str | None:
    """Return the alternative that reads this column, if it alone has none of its own columns."""
    columns_read: dict[str, set[str]] = {}
    for formula in formulas.attributes:
        columns_read.setdefault(formula.owner, set()).update(formula.expression.columns)
    shared = set.intersection(*columns_read.values()) if columns_read else set()
    specific = {alternative: names - shared for alternative, names in columns_read.items()}
    lacking = [name for name in specific if specific[name].isdisjoint(table.cells)]
    if len(lacking) == 1 and column in specific[lacking[0]]:
        return lacking[0]
    return None


def hidden_variables(formulas: Formulas) -> Iterator[str]:
    """Yield a note for each column that is read where an earlier variable has the same name.

    The column wins, which matters only if the variable is more than a copy of it.
    """
    recoded: set[str] = set()
    readers: dict[str, list[str]] = {}
    for formula in (*formulas.characteristics, *formulas.attributes):
        name = formula.variable
        for column in formula.expression.amounts:
            if column in recoded and column != name:
                readers.setdefault(column, []).append(name)
        tree = formula.expression.tree
        is_copy = isinstance(tree, ast.Name) and tree.id == name and not formula.coding
        if not is_copy:
            recoded.add(name)
    for column, names in readers.items():
        yield (
            f"In {listing(dict.fromkeys(names))}, {column} is the file's column, not the variable "
            f"{column}. To use the variable, give it another name."
        )


def unknown_genuine(spec: Spec, table: Table) -> Iterator[str]:
    """Yield a message for each name under `data.genuine` that is not a column."""
    known = set(map(header_key, table.header))
    for name in spec.data.genuine:
        if header_key(name) not in known:
            where = spec.where("data", "genuine")
            yield f"{where}: {table.title} has no column {name}. {suggest(name, table.header)}"


def unmatched_texts(formulas: Formulas, rows: Cases) -> Iterator[str]:
    """Yield a message for each comparison with a text that no row holds.

    Such a text is a slip, and the comparison would silently be false everywhere.
    """
    for group in _group_by_variable(formulas):
        for (name, text), where in _texts_never_held(group, rows).items():
            if levels := rows.columns[name].levels():
                yield (
                    f'{where}: column {name} of {rows.source_of(name)} never holds "{text}". '
                    f"{suggest(text, (level[:60] for level in levels[:1000]))}"
                )


def _texts_never_held(formulas: list[Formula], rows: Cases) -> dict[tuple[str, str], str]:
    """Return each column and text that one variable compares in vain, with the key that does so.

    Where each alternative has a column of its own, it is enough that one of them holds the text.
    """
    comparisons = [
        (formula, name, text) for formula in formulas for name, text in _compared_texts(formula)
    ]
    distinct = {(name, text) for _, name, text in comparisons}
    occurring = {(name, text) for name, text in distinct if rows.columns[name].equals(text).any()}
    columns_by_text: dict[str, set[str]] = {}  # for each text as written, the columns that hold it
    for formula, name, text in comparisons:
        if (name, text) in occurring:
            columns_by_text.setdefault(_as_written(formula, text), set()).add(name)
    unmatched = {}
    for formula, name, text in comparisons:
        written = _as_written(formula, text)
        holders = columns_by_text.get(written, set())
        occurs_for_another = not holders.issubset(formula.expression.columns)
        if name not in holders and not occurs_for_another:
            unmatched[name, written] = formula.where
    return unmatched


def _group_by_variable(formulas: Formulas) -> Iterable[list[Formula]]:
    """Group the formulas by variable or rule. All the inputs of a model are one group."""
    model_of = {
        id(formula): model for model, inputs in formulas.inputs.items() for formula in inputs
    }
    groups: dict[tuple[str, str], list[Formula]] = {}
    for formula in formulas.all():
        model = model_of.get(id(formula))
        key = ("model", model) if model else ("variable", formula.variable)
        groups.setdefault(key, []).append(formula)
    return groups.values()


def _compared_texts(formula: Formula) -> Iterator[tuple[str, str]]:
    """Yield each column with a text that it is compared to, except dates and words for no value."""
    for name, text in formula.expression.texts:
        if name not in formula.expression.date_columns and fold(text) not in MISSING_WORDS:
            yield name, text


def _as_written(formula: Formula, text: str) -> str:
    """Return the text as the spec has it: itself, or {alt} if it was filled in for that."""
    is_typed = re.search(rf"(?<![\w{{]){re.escape(text)}(?!\w)", formula.expression.text)
    return text if is_typed else "{alt}"
