"""Whether a fitted model describes people who maximise utility, which a logsum and a surplus need.

It does not if one alternative's V depends on a rival's attributes, as in a model of regret, or if
its kernel rules it out, as a lambda above 1 does.
"""

import ast
from collections.abc import Iterable, Iterator

from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.trees import substituted
from nnlogit_cli.expressions.variables import Formula, columns_of


def inconsistency(fit: Fit, dataset: Dataset) -> str | None:
    """Return why the model is not consistent with utility maximisation, or None if it is."""
    model, data = fit.model, dataset.data
    if model.reads_rivals(fit.theta, data):
        return "each output reads the other alternatives' attributes"
    if reason := next(_rivals_columns(fit, dataset), None):
        return reason
    return model.kernel.inconsistency(
        fit.theta[model.kernel_part], model.utility.shared_effects(data)
    )


def reads_rivals(fit: Fit, dataset: Dataset) -> bool:
    """Return whether some V depends on a rival's attributes, by its form or by its columns."""
    return fit.model.reads_rivals(fit.theta, dataset.data) or any(_rivals_columns(fit, dataset))


def _rivals_columns(fit: Fit, dataset: Dataset) -> Iterator[str]:
    """Yield a sentence for each column of wide data that another alternative's utility reads.

    A column that a characteristic reads belongs to the case, and any utility may read it.
    """
    if dataset.cases.is_long or dataset.cross_product:
        return
    utility, formulas = fit.model.utility, dataset.formulas
    used = {dataset.data.attributes[a].variable for a in utility.attributes}
    readers = [formula for formula in formulas.attributes if formula.variable in used]
    defining = list(formulas.attributes)  # these show whose each column is
    if utility.input_key in formulas.compiled_utilities:
        inputs = formulas.inputs.get(utility.input_key, ())
        readers += inputs
        if isinstance(getattr(dataset.spec.models[utility.input_key], "utilities", None), str):
            defining += inputs  # one formula for all, whose columns differ only by {alt} or {code}
    owners = dict(_owners(defining))
    of_cases = columns_of(formulas.characteristics)
    for formula in readers:
        for column in formula.expression.columns:
            owner = owners.get(column, formula.owner)
            if owner != formula.owner and column not in of_cases:
                yield f"the utility of {formula.owner} reads {column}, an attribute of {owner}"


def _owners(formulas: Iterable[Formula]) -> Iterator[tuple[str, str]]:
    """Yield each column with the alternative that it belongs to.

    Where a variable has the same form for several alternatives, except that each has
    a different column, as in `time_{alt} / 60`, those columns are theirs.
    """
    forms: dict[tuple[str, str], dict[str, list[str]]] = {}
    for formula in formulas:
        form, columns = _form(formula.expression.tree)
        forms.setdefault((formula.variable, form), {})[formula.owner] = columns
    for by_owner in forms.values():
        for at_one_position in zip(*by_owner.values(), strict=True):
            if len(set(at_one_position)) == len(at_one_position) > 1:
                yield from zip(at_one_position, by_owner, strict=True)
                break


def _form(tree: ast.expr) -> tuple[str, list[str]]:
    """Return the expression without the names of its columns, and those names in order."""
    columns: list[str] = []

    def unnamed(node: ast.expr) -> ast.expr | None:
        if not isinstance(node, ast.Name):
            return None
        columns.append(node.id)
        return ast.Name("column")

    return ast.dump(substituted(tree, unnamed)), columns
