"""One case's probabilities, worked out from its columns in steps that a spreadsheet can follow."""

import ast
from dataclasses import dataclass, field

import numpy as np

from nnlogit_cli.analysis.export.tables import constant_key, listed_row, term_key, term_name
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.definitions import Definitions
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.trees import call
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.expressions.writing import added, constant, filled, formed, multiplied
from nnlogit_cli.models.algebra.structure import ModelStructure
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, source_of
from nnlogit_cli.reading.column import Column

RESULTS, INPUTS, VARIABLES = "Results", "Data: change these", "Variables"
PROBABILITY = "probability"
ABSENT = -1e7  # the utility of what is not on offer
_TINY = 1e-12  # the model's own stand-in for an alpha of 0

Place = tuple[str, str, int | None]  # a section, a row's label, and an alternative or all


@dataclass
class WorkedCase:
    """Steps are named by their order, and the numbers from the tables by their keys."""

    alternatives: list[str]
    places: dict[Place, str] = field(default_factory=dict)
    trees: dict[str, ast.expr] = field(default_factory=dict)  # none for an input
    values: dict[str, Column] = field(default_factory=dict)
    dates: set[str] = field(default_factory=set)  # the inputs that are read as dates

    def given(self, place: Place, value: Column) -> ast.Name:
        name = self.places.setdefault(place, f"step {len(self.places)}")
        self.values[name] = value
        return ast.Name(name)

    def step(self, place: Place, tree: ast.expr) -> ast.expr:
        """A place that is taken by another tree gets a row of its own."""
        while place in self.places:
            if ast.dump(self.trees[self.places[place]]) == ast.dump(tree):
                return ast.Name(self.places[place])
            place = place[0], f"{place[1]} ", place[2]
        found = self.given(place, Expression("", tree).evaluate(self.values.__getitem__))
        self.trees[found.id] = tree
        return found

    def number(self, key: str, value: float) -> ast.expr:
        self.values[key] = Column(np.array(value))
        return ast.Name(key)

    def result(self, label: str, j: int | None) -> float:
        return self.values[self.places[RESULTS, label, j]].numbers.item()


class _Case:
    """The data's side: inputs, availability and variables."""

    def __init__(self, dataset: Dataset, case: int, known: Definitions) -> None:
        self.known, self.cases, self.data = known, dataset.cases[case : case + 1], dataset.data[:1]
        self.sheet = WorkedCase(_names(dataset, case))
        formulas, cases = dataset.formulas, dataset.cases
        self._dates = {name for f in formulas.model_inputs() for name in f.expression.date_columns}
        of_cases = columns_of(formulas.characteristics)
        self._shared = {name for name in of_cases if not cases.varies(cases.columns[name]).any()}
        rules = {f.alternative: f.expression.tree for f in formulas.availability}
        self.offered = [self._offered(j, rules.get(j)) for j in range(len(self.data.alternatives))]

    def _offered(self, j: int, rule: ast.expr | None) -> ast.expr | None:
        """None where it always is."""
        tree = rule and self._on_inputs(rule, j)
        if self.cases.is_long:
            flag = Column(self.cases.present[j].astype(float))
            row = self.sheet.given((INPUTS, "(has a row)", j), flag)
            tree = formed("b if a else 0", a=row, b=tree) if tree else row
        return tree and self.sheet.step((VARIABLES, "(available)", j), tree)

    def _on_inputs(self, tree: ast.expr, j: int | None) -> ast.expr:
        return filled(tree, {name: self._input(name, j) for name in Expression("", tree).columns})

    def _input(self, name: str, j: int | None) -> ast.expr:
        column = self.cases.columns[name]
        if not self.cases.is_long or name in self._shared:
            found = self.sheet.given((INPUTS, name, None), self.cases.by_case(column))
        else:
            j = int(self.cases.present.argmax()) if j is None else j
            own = column[j] if self.cases.present[j] else Column(np.array([np.nan]))
            found = self.sheet.given((INPUTS, name, j), own)
        self.sheet.dates.update([found.id] * (name in self._dates))
        return found

    def if_offered(self, j: int | None, tree: ast.expr, other: float = 0) -> ast.expr:
        flag = None if j is None else self.offered[j]
        return formed("a if flag else b", a=tree, flag=flag, b=other) if flag else tree

    def _variable(self, leaf: str, j: int | None) -> ast.expr:
        source, row = source_of(leaf)
        j = None if source == "characteristic" else j
        tree = self.if_offered(j, self._on_inputs(self.known.tree(source, row, j), j))
        return self.sheet.step((VARIABLES, self.known.name(source, row, j), j), tree)

    def total(
        self, section: str, taste: int, j: int | None, addends: list[UtilityTerm]
    ) -> ast.expr:
        """The sum of each coefficient times its expression."""
        parts, listed = [], j if j is None else listed_row(self.data, j)
        for place, addend in enumerate(addends):
            leaves = {leaf: self._variable(leaf, j) for leaf in Expression("", addend.tree).columns}
            factor = self.sheet.number(term_key(taste, listed, place), addend.coefficient)
            tree = self.if_offered(j, multiplied([factor, filled(addend.tree, leaves)]))
            parts.append(self.sheet.step((section, term_name(addend, self.known, j), j), tree))
        return added(parts)


def _names(dataset: Dataset, case: int) -> list[str]:
    data = dataset.data
    names = list(data.alternatives)
    if data.labels is not None and data.labels.index is not None:
        for j in np.flatnonzero(data.is_slot & dataset.cases.present[:, case]):
            names[j] = data.labels.names[data.labels.index[j, case]]
    return names


def worked_case(
    outline: ModelStructure, dataset: Dataset, case: int, known: Definitions
) -> WorkedCase:
    own = _Case(dataset, case, known)
    sheet, count = own.sheet, len(dataset.data.alternatives)
    by_taste = [_choices(own, outline, c) for c in range(len(outline.tastes))]
    shares = _class_shares(own, outline) if len(by_taste) > 1 else [constant(1)]

    def result(label: str, j: int | None, parts: list[ast.expr]) -> None:
        tree = added(multiplied(pair) for pair in zip(shares, parts, strict=True))
        sheet.step((RESULTS, label, j), tree)

    for j in range(count):
        result(PROBABILITY, j, [p[j] for p, _ in by_taste])
    if logsums := [logsum for _, logsum in by_taste if logsum]:
        result("logsum", None, logsums)
    return sheet


def _class_shares(case: _Case, outline: ModelStructure) -> list[ast.expr]:
    utilities, section = [], "Class shares"
    for c, taste in enumerate(outline.tastes):
        tree = case.total(f"Membership of {taste.name}: terms", c, None, taste.membership)
        utilities.append(case.sheet.step((section, f"utility of {taste.name}", None), tree))
    logsum = _logsum(case.sheet, section, utilities)
    return [
        case.sheet.step(
            (section, f"share of {taste.name}", None), formed("exp(v - s)", v=v, s=logsum)
        )
        for taste, v in zip(outline.tastes, utilities, strict=True)
    ]


def _choices(
    case: _Case, outline: ModelStructure, c: int
) -> tuple[list[ast.expr], ast.expr | None]:
    """The probabilities and the logsum of one class."""
    taste, sheet = outline.tastes[c], case.sheet
    of_class = f", {taste.name}" if taste.name else ""
    terms, section = f"Terms of utility{of_class}", f"From utility to probability{of_class}"
    sums = {j: case.total(terms, c, j, own) for j, own in taste.utilities.items()}
    for j, label in enumerate(sheet.alternatives):
        if label in taste.constants:
            number = sheet.number(constant_key(c, label), taste.constants[label].coefficient)
            sums[j] = added([sheet.step((terms, "constant", j), number), sums[j]])
    if outline.cuts:
        [v] = sums.values()
        return _ordered(sheet, section, sheet.step((section, "utility", None), v), outline), None
    utilities = [
        sheet.step((section, "utility", j), case.if_offered(j, v, ABSENT)) for j, v in sums.items()
    ]
    return _nested(sheet, section, utilities, outline)


def _ordered(
    sheet: WorkedCase, section: str, v: ast.expr, outline: ModelStructure
) -> list[ast.expr]:
    cuts = (sheet.number(name, value) for name, value in outline.cuts.items())
    trees = [*(formed("1 / (1 + exp(v - cut))", v=v, cut=cut) for cut in cuts), constant(1)]
    below = [sheet.step((section, "at most this level", j), tree) for j, tree in enumerate(trees)]
    exactly = [formed("a - b", a=a, b=b) for a, b in zip(below[1:], below, strict=False)]
    return [sheet.step((section, PROBABILITY, j), p) for j, p in enumerate([below[0], *exactly])]


def _logsum(sheet: WorkedCase, section: str, parts: list[ast.expr], name: str = "") -> ast.expr:
    """The greatest is taken out first, so that nothing overflows."""
    top = sheet.step((section, f"greatest{name}", None), call("max", *parts))
    total = added(formed("exp(u - top)", u=u, top=top) for u in parts)
    return sheet.step((section, f"logsum{name}", None), formed("t + log(s)", t=top, s=total))


def _nested(
    sheet: WorkedCase, section: str, utilities: list[ast.expr], outline: ModelStructure
) -> tuple[list[ast.expr], ast.expr]:
    """Up the tree for each nest's utility, and down it again for the probabilities."""
    numbers = {
        branch: sheet.number(f"branch {place}", branch.value)
        for place, branch in enumerate(outline.branches)
        if branch.value is not None
    }
    scales: dict[int | str | None, ast.expr] = {branch.member: n for branch, n in numbers.items()}
    inside: dict[str | None, list[ast.expr]] = {}
    logsums: dict[str | None, ast.expr] = {}

    def close(nest: str | None) -> ast.expr:
        logsums[nest] = _logsum(sheet, section, inside[nest], f" in {nest}" if nest else "")
        return logsums[nest]

    steps = []
    for branch in outline.branches:
        member, nest = branch.member, branch.nest
        place: tuple[str, int | None]
        if isinstance(member, str):
            tree = multiplied([numbers[branch], close(member)])
            place = f"utility of {member}", None
        else:
            tree, place = utilities[member], ("utility", member)
            if branch in numbers:
                tree = formed("v + log(a + tiny)", v=tree, a=numbers[branch], tiny=_TINY)
        if nest and outline.is_scaled:
            tree = formed("v / scale", v=tree, scale=scales[nest])
        if not isinstance(tree, ast.Name):
            tree = sheet.step((section, place[0] + (f" in {nest}" if nest else ""), place[1]), tree)
        inside.setdefault(nest, []).append(tree)
        steps.append(tree)
    root, reached = close(None), dict[str | None, ast.expr]({None: constant(1)})
    links: list[list[ast.expr]] = [[] for _ in utilities]
    for branch, u in reversed(list(zip(outline.branches, steps, strict=True))):
        p = multiplied([reached[branch.nest], formed("exp(u - s)", u=u, s=logsums[branch.nest])])
        if isinstance(branch.member, str):
            reached[branch.member] = sheet.step(
                (section, f"probability of {branch.member}", None), p
            )
        else:
            links[branch.member].append(p)
    return [sheet.step((section, PROBABILITY, j), added(own)) for j, own in enumerate(links)], root
