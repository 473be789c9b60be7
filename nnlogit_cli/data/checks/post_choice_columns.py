"""Columns that are known only after the choice: no model may read them, and no forecast can."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.data.joins.joined_files import JoinedTable
from nnlogit_cli.data.layout.rankings import ranking_columns
from nnlogit_cli.expressions.variables import Formulas
from nnlogit_cli.reading.table import locate
from nnlogit_cli.spec.settings import Spec

_FORECAST_RULES = ("weight", "count", "group")  # the rules that apply to new data, beside `keep`


def formulas_for_forecast(
    spec: Spec, formulas: Formulas, table: JoinedTable, all_rows: bool
) -> Formulas:
    """Drop the rules that new data cannot answer: those on the choice, or on a column they lack.

    `data.keep` retains the clauses that can be answered, or is dropped whole with `all_rows`.
    """
    known = table.cells.keys() - _post_choice_columns(spec, table)
    rules = {
        key: formula
        for key, formula in formulas.rules.items()
        if key == "opt_out"  # no forecast can do without it
        or (key in _FORECAST_RULES and known.issuperset(formula.expression.columns))
    }
    keep = formulas.rules.get("keep")
    if keep and not all_rows:
        clauses = [part for part in keep.expression.clauses() if known.issuperset(part.columns)]
        if clauses:
            rules["keep"] = replace(keep, expression=clauses[0].joined(clauses[1:]))
    return replace(formulas, rules=rules)


def leakage_faults(spec: Spec, formulas: Formulas, table: JoinedTable) -> Iterator[str]:
    """Yield a message for each variable or availability that is computed from the outcome."""
    post_choice = _post_choice_columns(spec, table)
    opt_out = formulas.rules.get("opt_out")
    for formula in filter(None, [*formulas.model_inputs(), opt_out]):
        if leaked := post_choice.intersection(formula.expression.columns):
            column = min(leaked)
            source = f"the choice column {column}"
            if column in table.after_choice:
                source = f"{column}, which is joined by the choice"
            yield (
                f"{formula.where}: it is computed from {source}, so "
                "the model would be told the answer. Use only what was known before the choice."
            )


def _post_choice_columns(spec: Spec, table: JoinedTable) -> set[str]:
    """Return the outcome's columns, in every spelling that the spec uses, and any joined by it."""
    positions = locate(table.name, table.header, table.cells)
    outcomes = (spec.data.choice, spec.data.counts, *ranking_columns(spec))
    outcome_positions = {positions.get(name or "") for name in outcomes}
    spellings = {name for name, position in positions.items() if position in outcome_positions}
    # A name that the choice shares with the alternatives' code means that code in an expression.
    return (spellings - table.by_alternative.keys()) | table.after_choice
