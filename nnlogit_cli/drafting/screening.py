"""Decides which variables go into the first model, and says why the others stay out."""

from copy import copy
from itertools import compress, product

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, stream
from nnlogit_cli.data.checks.outliers import usual_range
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.draft import Draft, Variable
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.text import listing, plural

_SAMPLE = 100_000  # rows of the design; a variable that is identified on these is so on all
_CASES_A_COEFFICIENT = 10
_MOST_COEFFICIENTS = 80  # beside the constants
_MOST_CATEGORIES = 12
_LEAST_OWN_VARIANCE = 0.01  # a variance inflation factor of 100


def screen(draft: Draft) -> None:
    """Sets each variable's objection. Attributes come first, and then the file's order."""
    design = _Design(draft)
    for variable in sorted(draft.variables, key=lambda variable: not variable.is_attribute):
        _read_as_levels(variable, draft)
        variable.objection = (
            variable.objection
            or _by_name(variable)
            or _overlap(variable, draft.variables)
            or _by_values(variable, draft)
            or design.admit(variable)
        )


def _read_as_levels(variable: Variable, draft: Draft) -> None:
    """A design's attribute runs 1, 2, 3, evenly. As a category it is right even if an amount."""
    if not (variable.shared and all(0 < len(c.levels) < 20 for c in variable.profiles)):
        return
    offered = {j: draft.rows[j, draft.available[j]] for j in variable.columns}
    own = {j: variable.columns[j].column.numbers[rows] for j, rows in offered.items()}
    own = {j: values for j, values in own.items() if values.any()}  # not an opt-out's zeros
    levels, counts = np.unique(np.concatenate([[], *own.values()]), return_counts=True)
    if 2 < len(levels) <= _MOST_CATEGORIES and levels[0] in (0, 1) and (np.diff(levels) == 1).all():
        is_even = bool(counts.max() < 2 * counts.min())
        variable.is_coded = is_even or not vocabulary.is_amount(variable.words)
        if variable.is_coded and draft.is_listed:
            variable.columns = {j: variable.columns[j] for j in own}


def _by_name(variable: Variable) -> str:
    if not variable.is_attribute and variable.words in (("n",), ("count",)):
        return "if it says how many cases a row stands for, give it as data.count"
    is_id = any(c.is_counter for c in variable.profiles) or vocabulary.is_id(variable.words)
    if is_id and not (variable.is_attribute and len(variable.profiles) > 1):
        return "it looks like an id"
    if vocabulary.CHOICE.intersection(variable.words):
        return "its name suggests that it records the choice"
    if not variable.is_attribute and variable.words and variable.words[-1] in vocabulary.DATE:
        return "it looks like a date"
    return ""


def _overlap(variable: Variable, variables: list[Variable]) -> str:
    """What repeats both a time and a cost leaves neither a coefficient that can be read."""
    others = {word for v in variables if v.is_attribute and v is not variable for word in v.words}
    if not (others & vocabulary.TIME and others & vocabulary.COST):
        return ""
    if vocabulary.GENERALISED.intersection(variable.words):
        return "a generalised cost repeats the time and the cost"
    if not variable.is_attribute and vocabulary.DISTANCE.intersection(variable.words):
        return "the time and the cost already grow with distance"
    return ""


def _by_values(variable: Variable, draft: Draft) -> str:
    may_be_codes = _may_be_codes(variable)
    for column in variable.profiles:
        if column.text_share > 0.5 and not 0 < len(column.levels) <= _MOST_CATEGORIES:
            return "it is text with many values"
        if not column.readable:
            return "its decimal mark is unclear: set data.decimal"
        own = [j for j, other in variable.columns.items() if other is column]
        read = draft.rows[own][draft.available[own]] if variable.is_attribute else draft.rows
        rows = np.flatnonzero(np.bincount(read[read >= 0]))
        if fault := _fault(column, rows, variable.is_category):
            return fault
        if not (variable.is_category or may_be_codes) and usual_range(column.column.numbers[rows]):
            return f"a few values of {column.name} are far from the rest; if real, see data.genuine"
    variable.is_coded |= may_be_codes
    return "codes or amounts? For amounts, drop category()" if may_be_codes else ""


def _fault(column: Profile, rows: Ints, is_category: bool) -> str:
    if blank := column.missing[rows].sum():
        rule = f"not missing({quoted(column.name)})"
        return f"no value in {plural(blank, 'row')}; to use it, add to data.keep: {rule}"
    if is_category or not len(rows):
        return ""
    numbers = column.column.numbers[rows]
    if (odd := ~(np.abs(numbers) < 1e100)).any():
        return f"{column.name} holds {column.column.text(rows[odd.argmax()])[:20]} among numbers"
    top, rest = numbers.max(), numbers[numbers != -1]
    if top in (99, 999, 9999, 99999, 999999) and 0 < rest[rest < top].max(initial=0) < top / 4:
        return f"{top:.0f} in {column.name} may mean no value"
    if 0 < len(rest) < len(numbers) and rest.min() >= 0 and top > 1:
        return f"-1 in {column.name} may mean no value"
    return ""


def _may_be_codes(variable: Variable) -> bool:
    column, is_amount = variable.profiles[0], vocabulary.is_amount(variable.words)
    if variable.is_attribute or variable.is_category or is_amount or not column.is_discrete:
        return False
    labelled = column.title in column.table.value_labels or column.says(vocabulary.PLACE)
    repeats = column.distinct <= max(len(column.missing) / 5, _MOST_CATEGORIES)
    return len(column.levels) not in (1, 2) and (labelled or repeats)


class _Design:
    """The terms admitted so far, as differences among each case's available alternatives."""

    def __init__(self, draft: Draft) -> None:
        count, cases = draft.rows.shape
        constants = count if draft.has_constants else 0
        self.room = min(max(cases // _CASES_A_COEFFICIENT - constants, 2), _MOST_COEFFICIENTS)
        self.draft = draft = copy(draft)
        draft.restrict(draft.available.sum(axis=0) > 1)
        share = _SAMPLE / max(draft.rows.size, 1)
        self.nearly = ", or nearly" if share < 1 else ""
        draft.restrict(stream(0, "draft").random(len(draft.choice)) < share)
        self.chosen = np.arange(count)[:, None] == draft.choice
        self.flags = np.eye(count, dtype=bool)[..., None]  # (J, J, 1): each alternative's row
        self.basis = np.empty((0, draft.rows.size))
        self.owners: list[str] = []  # of the last rows of the basis; the first are the constants'
        self.experienced: dict[str, Floats] = {}  # each attribute's value for the chosen
        for j in range(1, constants):
            self._add(self.flags[j])

    def admit(self, variable: Variable) -> str:
        """Adds the variable, or says why not."""
        if not (variable.is_attribute or self.draft.has_constants):
            return "with no constants it must enter through an attribute, as in price / income"
        values = self.draft.values(variable)
        rows = [True] if variable.is_attribute else self.flags[1:]  # with a coefficient each
        terms = len(values[variable.is_category :]) * len(rows)
        if not terms or not all(map(self._varies, values)):
            return f"it is constant{' within each case' * variable.is_attribute}{self.nearly}"
        if objection := self._leak(variable, values):
            return objection
        if terms > self.room:
            return "a first model on these cases has enough coefficients without it"
        before = self.basis, self.owners
        for value, row in product(values[variable.is_category :], rows):
            if causes := self._add(value * row, variable.name):
                self.basis, self.owners = before
                return f"it is collinear, or nearly, with {causes}"
        self.room -= terms
        if variable.is_attribute and not variable.is_category:
            self.experienced[variable.name] = (values[0] * self.chosen).sum(axis=0)
        return ""

    def _varies(self, value: Floats) -> bool:
        return bool(np.ptp(value) if value.ndim == 1 else self._shortfall(value).any())

    def _shortfall(self, value: Floats) -> Floats:
        """Each available alternative's value less the chosen one's."""
        return (value - (value * self.chosen).sum(axis=0)) * self.draft.available

    def _leak(self, variable: Variable, values: list[Floats]) -> str:
        available = self.draft.available
        for value in values:
            if value.ndim == 2 and ((gap := self._shortfall(value)).min() >= 0 or gap.max() <= 0):
                return "it gives the choice away: the chosen always has the most, or the least"
            for j, option in enumerate(self.draft.options if self.draft.has_constants else ()):
                own = value[j] if value.ndim == 2 else value
                if _separates(own[available[j]], self.chosen[j][available[j]]):
                    return f"some of its values settle whether {option.name} is chosen{self.nearly}"
        if not variable.is_attribute:
            for name, experienced in self.experienced.items():
                if np.allclose(values[0], experienced, atol=0):
                    return f"it gives the choice away: it is the chosen alternative's {name}"
            if np.array_equal(values[0], available.sum(axis=0)):
                return "it counts the available alternatives"
        return ""

    def _add(self, term: Floats, *owner: str) -> str:
        """Extends the orthonormal basis, or names what already spans the term."""
        available = self.draft.available
        term = term * available / (np.abs(term).max(initial=0) or 1)
        centred = ((term - term.sum(axis=0) / available.sum(axis=0)) * available).ravel()
        loads = self.basis @ centred
        rest = centred - loads @ self.basis
        own, explained = rest @ rest, loads[len(loads) - len(self.owners) :] ** 2
        if own <= 1e-14 * (centred @ centred) + _LEAST_OWN_VARIANCE * (own + explained.sum()):
            causes = dict.fromkeys(compress(self.owners, explained > 1e-14 + 0.02 * sum(explained)))
            return listing([name for name in causes if name not in owner] or ["the constants"], 4)
        self.basis = np.vstack([self.basis, rest / np.sqrt(own)])
        self.owners = [*self.owners, *owner]
        return ""


def _separates(values: Floats, chosen: Bools) -> bool:
    """A threshold has all who chose on one side, and all who did not on the other."""
    yes, no = values[chosen], values[~chosen]
    if not (len(yes) and len(no) and np.ptp(values)):
        return False
    return bool(yes.min() >= no.max() or yes.max() <= no.min())
