"""Each variable as a plain expression on the file's columns."""

import ast

from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.trees import call
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.expressions.writing import constant, formed


class Definitions:
    def __init__(self, dataset: Dataset, model: str | None) -> None:
        """`model` is the formula model whose own inputs are wanted too."""
        self.data, self.model, formulas = dataset.data, model, dataset.formulas
        self.text_columns = dataset.cases.text_columns
        listed = (*formulas.attributes, *formulas.characteristics)
        self._variables = {(f.variable, f.stretch, f.level, f.alternative): f for f in listed}
        self._inputs: dict[int | None, list[Formula]] = {}
        for formula in formulas.inputs.get(model or "", ()):
            self._inputs.setdefault(formula.alternative, []).append(formula)

    def name(self, source: str, row: int, j: int | None) -> str:
        if source == "input":
            return self.data.written[str(self.model)].inputs[j or 0][row]
        return self._feature(source, row).name

    def tree(self, source: str, row: int, j: int | None) -> ast.expr:
        """Of an attribute or an input of alternative j, or of a characteristic."""
        if source == "input":
            return self._inputs[j][row].expression.tree
        feature, owner = self._feature(source, row), j if source == "attribute" else None
        level = feature.level if feature.is_product else None
        if not (formula := self._variables.get((feature.variable, feature.stretch, level, owner))):
            return constant(0)
        tree = formula.expression.tree
        if feature.level is None or feature.is_product:
            return tree
        flag = call("is_level", tree, feature.level)
        if feature.is_effects_coded and not feature.is_base:
            return formed("a - b", a=flag, b=call("is_level", tree, str(feature.base)))
        return flag

    def _feature(self, source: str, row: int) -> Feature:
        return (self.data.attributes if source == "attribute" else self.data.characteristics)[row]
