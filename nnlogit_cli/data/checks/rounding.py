"""Makes exactly constant what varies only by rounding, so that no coefficient is fitted to that."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions.variables import Formula, Formulas

_ROUNDING = 2e-14  # of a value's magnitude: a little over the 15 digits that spreadsheets keep
_GLIMPSE = 200  # cases that are looked at first, which is enough for nearly every variable


def remove_rounding(data: ChoiceData, formulas: Formulas, cases: Cases) -> None:
    """Changes `data.x` and `data.z` in place."""
    everyone = np.ones((1, len(data)), dtype=bool)
    for features, values, available, sources in (
        (data.attributes, data.x, data.available, formulas.attributes),
        (data.characteristics, data.z[:, None], everyone, formulas.characteristics),
    ):
        readers: dict[Feature, list[Formula]] = {}
        for formula in sources:
            readers.setdefault(Feature(formula.variable, None, formula.stretch), []).append(formula)
        for feature, own in zip(features, values, strict=True):
            if feature in readers:
                _flatten(own, available, readers[feature], cases)


def _flatten(values: Floats, available: Bools, formulas: Sequence[Formula], cases: Cases) -> None:
    """`values` is (J, N), or (1, N) for a characteristic."""
    some = slice(None, None, len(cases) // _GLIMPSE + 1)
    few = values[:, some], available[:, some], _errors(formulas, cases[some], len(values))
    has_rivals = len(values) > 1
    rows = [f.alternative or 0 for f in formulas if f.expression.columns]
    if not (_common(*few, 1)[1][rows].any() or (has_rivals and _common(*few, 0)[1].all())):
        return
    errors = _errors(formulas, cases, len(values))
    common, is_constant = _common(values, available, errors, axis=1)
    np.copyto(values, common, where=available & is_constant)
    if has_rivals:
        common, is_constant = _common(values, available, errors, axis=0)
        np.copyto(values, common, where=available & is_constant.all())


def _errors(formulas: Sequence[Formula], cases: Cases, rows: int) -> Floats:
    """How far rounding may have moved each value."""
    errors = np.zeros((rows, len(cases)))
    for formula in formulas:
        size = formula.expression.magnitude(cases.lookup(formula.alternative))
        size = size.max(axis=0, where=cases.present, initial=0) if size.ndim == 2 else size
        errors[formula.alternative or 0] = np.where(np.isfinite(size), _ROUNDING * size, 0)
    return errors


def _common(values: Floats, available: Bools, errors: Floats, axis: int) -> tuple[Floats, Bools]:
    """One value for each row or case, and whether all of its values are that but for rounding."""

    def largest(numbers: Floats) -> Floats:
        return numbers.max(axis, keepdims=True, where=available, initial=-np.inf)

    low, high = largest(values - errors), -largest(-values - errors)
    return np.where((low <= 0) & (high >= 0), 0.0, largest(values)), low <= high
