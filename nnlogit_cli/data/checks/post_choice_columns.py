"""What is known only after the choice: no model may read it, and no forecast can."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.data.joins.joined_files import Joined
from nnlogit_cli.data.layout.rankings import ranking_columns
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.table import locate
from nnlogit_cli.spec.settings import Spec

_OF_FORECASTS = ("weight", "count", "group")  # the rules that apply to new data, beside `keep`


def for_forecast(spec: Spec, formulas: Formulas, table: Joined, all_rows: bool) -> Formulas:
    """Only the rules that new data can answer: none on the choice, or on a column they lack."""
    known = table.cells.keys() - _choice_columns(spec, table)

    def answerable(formula: Formula) -> bool:
        return known.issuperset(formula.expression.columns)

    rules = {k: f for k, f in formulas.rules.items() if k in _OF_FORECASTS and answerable(f)}
    if (keep := formulas.rules.get("keep")) and not all_rows:
        clauses = [c for c in keep.expression.clauses() if known.issuperset(c.columns)]
        if clauses:
            rules["keep"] = replace(keep, expression=clauses[0].joined(clauses[1:]))
    return replace(formulas, rules=rules)


def _choice_columns(spec: Spec, table: Joined) -> set[str]:
    """The columns of the outcome, under every spelling that the spec uses."""
    positions = locate(table.name, table.header, table.cells)
    names = (spec.data.choice, spec.data.counts, *ranking_columns(spec))
    own = {positions.get(name or "") for name in names}
    found = {name for name, at in positions.items() if at in own}
    return found - table.by_alternative.keys() | table.after_choice


def leaks(spec: Spec, formulas: Formulas, table: Joined) -> Iterator[str]:
    choice = _choice_columns(spec, table)
    for formula in formulas.model_inputs():
        if read := choice.intersection(formula.expression.columns):
            column = min(read)
            source = f"the choice column {column}"
            if column in table.after_choice:
                source = f"{column}, which is joined by the choice"
            yield (
                f"{formula.where}: it is computed from {source}, so "
                "the model would be told the answer. Use only what was known before the choice."
            )
