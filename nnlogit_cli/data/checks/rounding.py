"""Makes exactly constant what varies only by rounding, so that no coefficient is fitted to that."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions.variables import Formula, Formulas

_RELATIVE_ERROR = 2e-14  # of a value's magnitude: a little over the 15 digits of a spreadsheet
_SAMPLE_CASES = 200  # are looked at first, which is enough to clear nearly every variable

# The axes of a variable's values (J, N).
_ALTERNATIVES = 0
_CASES = 1


def remove_rounding(data: ChoiceData, formulas: Formulas, cases: Cases) -> None:
    """Flatten the variables that differ only by rounding error, in `data.x` and `data.z` itself."""
    everyone = np.ones((1, len(data)), dtype=bool)
    for features, arrays, available, sources in (
        (data.attributes, data.x, data.available, formulas.attributes),
        (data.characteristics, data.z[:, None], everyone, formulas.characteristics),
    ):
        by_feature: dict[Feature, list[Formula]] = {}  # the levels of a category match no key
        for formula in sources:
            feature = Feature(formula.variable, None, formula.stretch)
            by_feature.setdefault(feature, []).append(formula)
        for feature, values in zip(features, arrays, strict=True):
            if feature in by_feature and _may_be_flat(
                values, available, by_feature[feature], cases
            ):
                _flatten(values, available, by_feature[feature], cases)


def _may_be_flat(
    values: Floats, available: Bools, formulas: Sequence[Formula], cases: Cases
) -> bool:
    """Return whether `_flatten` would find anything in a sample, apart from stated numbers."""
    sampled = slice(None, None, len(cases) // _SAMPLE_CASES + 1)
    values = values[:, sampled]
    available = available[:, sampled]
    errors = _error_bounds(formulas, cases[sampled], len(values))
    computed_rows = [formula.alternative or 0 for formula in formulas if formula.expression.columns]
    _, is_constant = _common_value(values, available, errors, _CASES)
    if is_constant[computed_rows].any():
        return True
    if len(values) == 1:
        return False
    _, is_constant = _common_value(values, available, errors, _ALTERNATIVES)
    return bool(is_constant.all())


def _flatten(values: Floats, available: Bools, formulas: Sequence[Formula], cases: Cases) -> None:
    """Remove the rounding error from one variable (J or 1, N), in place.

    An alternative whose values agree over the cases gets a single value. Then, if the alternatives
    agree within every case, each case gets a single value.
    """
    errors = _error_bounds(formulas, cases, len(values))
    common, is_constant = _common_value(values, available, errors, _CASES)
    np.copyto(values, common, where=available & is_constant)
    if len(values) > 1:
        common, is_constant = _common_value(values, available, errors, _ALTERNATIVES)
        np.copyto(values, common, where=available & is_constant.all())


def _error_bounds(formulas: Sequence[Formula], cases: Cases, row_count: int) -> Floats:
    """Return how far rounding may have moved each value (J or 1, N)."""
    errors = np.zeros((row_count, len(cases)))
    for formula in formulas:
        size = formula.expression.magnitude(cases.lookup(formula.alternative))
        if size.ndim == 2:
            size = size.max(axis=0, where=cases.present, initial=0)
        errors[formula.alternative or 0] = np.where(np.isfinite(size), _RELATIVE_ERROR * size, 0)
    return errors


def _common_value(
    values: Floats, available: Bools, errors: Floats, axis: int
) -> tuple[Floats, Bools]:
    """Return one value to stand for those along an axis, and whether they all agree with it.

    They agree if their error intervals overlap. The value is 0 if the overlap includes 0, and
    otherwise the largest.
    """

    def largest(numbers: Floats) -> Floats:
        return numbers.max(axis, keepdims=True, where=available, initial=-np.inf)

    low = largest(values - errors)
    high = -largest(-values - errors)
    return np.where((low <= 0) & (high >= 0), 0.0, largest(values)), low <= high
