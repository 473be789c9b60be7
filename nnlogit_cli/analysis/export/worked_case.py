"""One case's probabilities, worked out from its columns in steps that a spreadsheet can follow."""

import ast
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nnlogit_cli.analysis.export.tables import (
    branch_key,
    constant_key,
    leaves_of,
    listed_row,
    term_key,
    term_name,
)
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.definitions import Definitions
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.trees import call
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.expressions.writing import (
    added,
    constant,
    from_pattern,
    multiplied,
    with_names_replaced,
)
from nnlogit_cli.models.algebra.structure import Branch, ModelStructure
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, source_of
from nnlogit_cli.reading.column import Column

# The headings of the sections that every sheet has.
RESULTS = "Results"
INPUTS = "Data: change these"
VARIABLES = "Variables"

PROBABILITY = "probability"  # the label of a row
UNAVAILABLE_UTILITY = -1e7  # the utility of an alternative that is not available
_TINY_ALPHA = 1e-12  # added to an alpha before its log is taken, as the cross-nested logit does

Cell = tuple[str, str, int | None]  # a section, a row's label, and an alternative or None for all


@dataclass
class WorkedCase:
    """A sheet of steps, each of which is an input or an expression on earlier ones.

    Steps are named by their order, and the numbers from the tables by their keys.
    """

    alternatives: list[str]
    cells: dict[Cell, str] = field(default_factory=dict)  # the name of the step in each cell
    trees: dict[str, ast.expr] = field(default_factory=dict)  # of the steps that are not inputs
    values: dict[str, Column] = field(default_factory=dict)
    dates: set[str] = field(default_factory=set)  # the inputs that are read as dates

    def put(self, cell: Cell, value: Column) -> ast.Name:
        """Put a value in a cell, and return a reference to it."""
        name = self.cells.setdefault(cell, f"step {len(self.cells)}")
        self.values[name] = value
        return ast.Name(name)

    def step(self, cell: Cell, tree: ast.expr) -> ast.expr:
        """Put a formula in a cell, and return a reference to it.

        If the cell has another formula, this one gets a new row, whose label ends in a space.
        """
        while cell in self.cells:
            name = self.cells[cell]
            if ast.dump(self.trees[name]) == ast.dump(tree):
                return ast.Name(name)
            section, label, j = cell
            cell = section, f"{label} ", j
        reference = self.put(cell, Expression("", tree).evaluate(self.values.__getitem__))
        self.trees[reference.id] = tree
        return reference

    def number(self, key: str, value: float) -> ast.expr:
        """Return a reference to a number that stands in the tables under this key."""
        self.values[key] = Column(np.array(value))
        return ast.Name(key)

    def result(self, label: str, j: int | None) -> float:
        """Return the number in a cell of the results section."""
        return self.values[self.cells[RESULTS, label, j]].numbers.item()


def worked_case(
    structure: ModelStructure, dataset: Dataset, case: int, definitions: Definitions
) -> WorkedCase:
    """Work out the probabilities and the logsum of the case at this index."""
    writer = _CaseWriter(dataset, case, definitions)
    by_class = [_class_choices(writer, structure, c) for c in range(len(structure.classes))]
    shares = _class_shares(writer, structure) if len(by_class) > 1 else [constant(1)]

    def write_mean(label: str, j: int | None, class_values: list[ast.expr]) -> None:
        mean = added(multiplied(pair) for pair in zip(shares, class_values, strict=True))
        writer.sheet.step((RESULTS, label, j), mean)

    for j in range(len(dataset.data.alternatives)):
        write_mean(PROBABILITY, j, [probabilities[j] for probabilities, _ in by_class])
    logsums = [logsum for _, logsum in by_class if logsum]
    if logsums:
        write_mean("logsum", None, logsums)
    return writer.sheet


class _CaseWriter:
    """Writes the steps that read one case's data: inputs, availability, variables and terms."""

    def __init__(self, dataset: Dataset, case: int, definitions: Definitions) -> None:
        formulas, cases = dataset.formulas, dataset.cases
        self.sheet = WorkedCase(_alternative_names(dataset, case))
        self._definitions = definitions
        self._case = cases[case : case + 1]
        self._data = dataset.data[:1]
        self._date_columns = {
            name for formula in formulas.model_inputs() for name in formula.expression.date_columns
        }
        # In long data, these have one value for all of a case's rows.
        self._case_columns = {
            name
            for name in columns_of(formulas.characteristics)
            if not cases.varies(cases.columns[name]).any()
        }
        rules = {formula.alternative: formula.expression.tree for formula in formulas.availability}
        self._is_available = [
            self._availability(j, rules.get(j)) for j in range(len(self._data.alternatives))
        ]

    def _availability(self, j: int, rule: ast.expr | None) -> ast.expr | None:
        """Write whether alternative j is available. Return None if it always is."""
        tree = self._on_inputs(rule, j) if rule else None
        if self._case.is_long:
            is_present = Column(self._case.present[j].astype(float))
            has_row = self.sheet.put((INPUTS, "(has a row)", j), is_present)
            tree = from_pattern("b if a else 0", a=has_row, b=tree) if tree else has_row
        return self.sheet.step((VARIABLES, "(available)", j), tree) if tree else None

    def _on_inputs(self, tree: ast.expr, j: int | None) -> ast.expr:
        """Replace the columns that a tree reads by references to the sheet's inputs."""
        return with_names_replaced(tree, {name: self._input(name, j) for name in leaves_of(tree)})

    def _input(self, name: str, j: int | None) -> ast.expr:
        """Put a column's value for alternative j among the inputs, and return a reference."""
        column = self._case.columns[name]
        if not self._case.is_long or name in self._case_columns:
            reference = self.sheet.put((INPUTS, name, None), self._case.by_case(column))
        else:
            if j is None:
                j = int(self._case.present.argmax())
            value = column[j] if self._case.present[j] else Column(np.array([np.nan]))
            reference = self.sheet.put((INPUTS, name, j), value)
        if name in self._date_columns:
            self.sheet.dates.add(reference.id)
        return reference

    def if_available(self, j: int | None, tree: ast.expr, otherwise: float = 0) -> ast.expr:
        """Return a formula that gives `tree` where j is available, and else `otherwise`."""
        flag = None if j is None else self._is_available[j]
        return from_pattern("a if flag else b", a=tree, flag=flag, b=otherwise) if flag else tree

    def _variable(self, leaf: str, j: int | None) -> ast.expr:
        """Write the variable that a leaf of a term names, and return a reference to it."""
        source, row = source_of(leaf)
        if source == "characteristic":
            j = None
        tree = self.if_available(j, self._on_inputs(self._definitions.tree(source, row, j), j))
        return self.sheet.step((VARIABLES, self._definitions.name(source, row, j), j), tree)

    def sum_of_terms(
        self, section: str, class_index: int, j: int | None, terms: list[UtilityTerm]
    ) -> ast.expr:
        """Write each coefficient times its expression as a step, and return their sum."""
        table_row = None if j is None else listed_row(self._data, j)
        steps = []
        for k, term in enumerate(terms):
            variables = {leaf: self._variable(leaf, j) for leaf in leaves_of(term.tree)}
            coefficient = self.sheet.number(term_key(class_index, table_row, k), term.coefficient)
            tree = self.if_available(
                j, multiplied([coefficient, with_names_replaced(term.tree, variables)])
            )
            steps.append(self.sheet.step((section, term_name(term, self._definitions, j), j), tree))
        return added(steps)


def _alternative_names(dataset: Dataset, case: int) -> list[str]:
    """Return each row's name, which for a slot is that of the alternative in it in this case."""
    data = dataset.data
    names = list(data.alternatives)
    if data.labels is not None and data.labels.index is not None:
        for j in np.flatnonzero(data.is_slot & dataset.cases.present[:, case]):
            names[j] = data.labels.names[data.labels.index[j, case]]
    return names


def _class_shares(writer: _CaseWriter, structure: ModelStructure) -> list[ast.expr]:
    """Write the logit of class membership, and return each class's share."""
    sheet = writer.sheet
    section = "Class shares"
    utilities = []
    for c, latent_class in enumerate(structure.classes):
        name = latent_class.name
        tree = writer.sum_of_terms(f"Membership of {name}: terms", c, None, latent_class.membership)
        utilities.append(sheet.step((section, f"utility of {name}", None), tree))
    logsum = _logsum(sheet, section, utilities)
    shares = []
    for latent_class, v in zip(structure.classes, utilities, strict=True):
        share = from_pattern("exp(v - s)", v=v, s=logsum)
        shares.append(sheet.step((section, f"share of {latent_class.name}", None), share))
    return shares


def _class_choices(
    writer: _CaseWriter, structure: ModelStructure, c: int
) -> tuple[list[ast.expr], ast.expr | None]:
    """Write and return one class's probabilities, and its logsum unless the model is ordered."""
    sheet = writer.sheet
    latent_class = structure.classes[c]
    suffix = f", {latent_class.name}" if latent_class.name else ""
    terms_section = f"Terms of utility{suffix}"
    section = f"From utility to probability{suffix}"
    sums = {
        j: writer.sum_of_terms(terms_section, c, j, terms)
        for j, terms in latent_class.utilities.items()
    }
    for j, label in enumerate(sheet.alternatives):
        if label in latent_class.constants:
            number = sheet.number(constant_key(c, label), latent_class.constants[label].coefficient)
            sums[j] = added([sheet.step((terms_section, "constant", j), number), sums[j]])
    if structure.cuts:
        [total] = sums.values()
        v = sheet.step((section, "utility", None), total)
        return _ordered_probabilities(sheet, section, v, structure.cuts), None
    utilities = [
        sheet.step((section, "utility", j), writer.if_available(j, total, UNAVAILABLE_UTILITY))
        for j, total in sums.items()
    ]
    branch_utilities, logsums = _up_the_tree(sheet, section, utilities, structure)
    probabilities = _down_the_tree(sheet, section, structure.branches, branch_utilities, logsums)
    return probabilities, logsums[None]


def _ordered_probabilities(
    sheet: WorkedCase, section: str, v: ast.expr, cuts: dict[str, float]
) -> list[ast.expr]:
    """Write and return the ordered logit's probabilities, as differences of cumulative ones."""
    numbers = [sheet.number(name, value) for name, value in cuts.items()]
    trees = [
        *(from_pattern("1 / (1 + exp(v - cut))", v=v, cut=cut) for cut in numbers),
        constant(1),
    ]
    at_most = [sheet.step((section, "at most this level", j), tree) for j, tree in enumerate(trees)]
    exactly = [
        at_most[0],
        *(from_pattern("a - b", a=high, b=low) for low, high in pairwise(at_most)),
    ]
    return [sheet.step((section, PROBABILITY, j), p) for j, p in enumerate(exactly)]


def _logsum(sheet: WorkedCase, section: str, parts: list[ast.expr], suffix: str = "") -> ast.expr:
    """Write the log of the sum of exponentials, with the greatest taken out against overflow."""
    greatest = sheet.step((section, f"greatest{suffix}", None), call("max", *parts))
    total = added(from_pattern("exp(u - greatest)", u=u, greatest=greatest) for u in parts)
    logsum = from_pattern("greatest + log(total)", greatest=greatest, total=total)
    return sheet.step((section, f"logsum{suffix}", None), logsum)


def _in_nest(nest: str | None) -> str:
    return f" in {nest}" if nest else ""


def _up_the_tree(
    sheet: WorkedCase, section: str, utilities: list[ast.expr], structure: ModelStructure
) -> tuple[list[ast.expr], dict[str | None, ast.expr]]:
    """Write and return each branch's utility within its nest, and each nest's logsum.

    The root's logsum has the key None. A multinomial logit has only the root.
    """
    numbers = {
        branch: sheet.number(branch_key(index), branch.value)
        for index, branch in enumerate(structure.branches)
        if branch.value is not None
    }
    lambdas = {branch.member: number for branch, number in numbers.items()}
    branch_utilities: list[ast.expr] = []
    by_nest: dict[str | None, list[ast.expr]] = {}
    logsums: dict[str | None, ast.expr] = {}
    for branch in structure.branches:
        member, nest = branch.member, branch.nest
        cell: Cell
        if isinstance(member, str):
            logsums[member] = _logsum(sheet, section, by_nest[member], _in_nest(member))
            tree = multiplied([lambdas[member], logsums[member]])
            cell = section, f"utility of {member}{_in_nest(nest)}", None
        else:
            tree = utilities[member]
            if branch in numbers:
                tree = from_pattern(
                    "v + log(a + tiny)", v=tree, a=numbers[branch], tiny=_TINY_ALPHA
                )
            cell = section, f"utility{_in_nest(nest)}", member
        if nest and structure.is_scaled:
            tree = from_pattern("v / scale", v=tree, scale=lambdas[nest])
        if not isinstance(tree, ast.Name):
            tree = sheet.step(cell, tree)
        by_nest.setdefault(nest, []).append(tree)
        branch_utilities.append(tree)
    logsums[None] = _logsum(sheet, section, by_nest[None])
    return branch_utilities, logsums


def _down_the_tree(
    sheet: WorkedCase,
    section: str,
    branches: list[Branch],
    branch_utilities: list[ast.expr],
    logsums: dict[str | None, ast.expr],
) -> list[ast.expr]:
    """Write and return each alternative's probability: the sum over its paths from the root."""
    nest_probabilities: dict[str | None, ast.expr] = {None: constant(1)}
    paths: list[list[ast.expr]] = [[] for _ in sheet.alternatives]
    for branch, u in zip(reversed(branches), reversed(branch_utilities), strict=True):
        conditional = from_pattern("exp(u - s)", u=u, s=logsums[branch.nest])
        p = multiplied([nest_probabilities[branch.nest], conditional])
        if isinstance(branch.member, str):
            cell = section, f"probability of {branch.member}", None
            nest_probabilities[branch.member] = sheet.step(cell, p)
        else:
            paths[branch.member].append(p)
    return [sheet.step((section, PROBABILITY, j), added(parts)) for j, parts in enumerate(paths)]
