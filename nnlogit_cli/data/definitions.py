"""Each variable as a plain expression on the file's columns, for export."""

import ast

from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.trees import call
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.expressions.writing import constant, from_pattern


class Definitions:
    """Gives the name and the expression of each row of the arrays that a model reads.

    In the methods, `source` is "attribute" for a row of `data.x`, "characteristic" for one of
    `data.z`, or "input" for one of a formula model's own inputs. `j` is the alternative.
    """

    def __init__(self, dataset: Dataset, model: str | None) -> None:
        """`model` names the formula model whose own inputs are wanted too."""
        self.data = dataset.data
        self.model = model
        self.text_columns = dataset.cases.text_columns
        formulas = dataset.formulas
        self._variables = {
            (formula.variable, formula.stretch, formula.level, formula.alternative): formula
            for formula in (*formulas.attributes, *formulas.characteristics)
        }
        self._inputs: dict[int | None, list[Formula]] = {}  # by alternative
        for formula in formulas.inputs.get(model or "", ()):
            self._inputs.setdefault(formula.alternative, []).append(formula)

    def name(self, source: str, row: int, j: int | None) -> str:
        """Return the row's name."""
        if source == "input":
            return self.data.compiled_utilities[str(self.model)].inputs[j or 0][row]
        return self._feature(source, row).name

    def tree(self, source: str, row: int, j: int | None) -> ast.expr:
        """Return the row's expression, which is 0 for an attribute that alternative j lacks."""
        if source == "input":
            return self._inputs[j][row].expression.tree
        feature = self._feature(source, row)
        alternative = j if source == "attribute" else None
        level = feature.level if feature.is_product else None
        formula = self._variables.get((feature.variable, feature.stretch, level, alternative))
        if not formula:
            return constant(0)
        tree = formula.expression.tree
        if feature.level is None or feature.is_product:
            return tree
        dummy = call("is_level", tree, feature.level)
        if feature.is_effects_coded and not feature.is_base:
            return from_pattern("a - b", a=dummy, b=call("is_level", tree, str(feature.base)))
        return dummy

    def _feature(self, source: str, row: int) -> Feature:
        features = self.data.attributes if source == "attribute" else self.data.characteristics
        return features[row]
