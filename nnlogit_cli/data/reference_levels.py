"""Which features a model reads, and which level of each category is left out as its reference.

Within this module a feature is an index into the attributes followed by the characteristics.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, thinned
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.joins.lazy_arrays import IN_MEMORY_CELLS

Rows = tuple[tuple[int, ...], tuple[int, ...]]  # the rows of data.x, and those of data.z

# Collinearity is tested by least squares, which these keep small.
_SAMPLE_CELLS = 3_000  # cases times alternatives
_FEWEST_SAMPLE_CASES = 50  # however many the alternatives are
_MOST_SPECIFIC_TERMS = 400  # alternative-specific columns

_COLLINEAR_RESIDUAL = 1e-8  # of a column's largest value: a smaller residual is rounding error


@dataclass(frozen=True)
class Reference:
    """A level of a category that has no term in a model."""

    variable: str
    level: str
    is_default: bool  # the most frequent level, since the spec settles none
    is_effects_coded: bool
    is_absorbed: bool  # the model's other terms make up for it: any level gives one linear utility


def columns_in_use(
    data: ChoiceData,
    use: Collection[str] | None,
    every_level: bool = False,
    constants: Collection[int] | None = None,
) -> Rows:
    """Return the rows of the variables in `use`, less unseen levels and each category's reference.

    The reference is the stated base, or else the most frequent level. A product with no stated
    base needs one only beside its main effect: otherwise each level keeps a coefficient.
    `constants` are the alternatives that have one. For it and for `use`, None stands for all.
    """
    features = data.attributes + data.characteristics
    wanted = [i for i, feature in enumerate(features) if use is None or feature.variable in use]
    frequency = {i: _frequency(data, i) for i in wanted if features[i].level is not None}
    rows = [i for i in wanted if i not in frequency or frequency[i] != 0]
    categories = [] if every_level else _categories(features, rows)
    # Plain categories come first. Each product is then tested against what is settled so far.
    undecided = {i for levels in categories for i in levels if features[i].is_product}
    for levels in sorted(categories, key=lambda levels: features[levels[0]].is_product):
        first = features[levels[0]]
        settled = [i for i in rows if i not in undecided]
        if first.base is not None:
            rows = [i for i in rows if not (i in levels and features[i].is_base)]
        elif not first.is_product or _is_absorbed(data, levels, settled, constants):
            rows.remove(max(levels, key=lambda i: frequency[i]))
        undecided -= set(levels)
    attribute_count = len(data.attributes)
    x_rows = tuple(i for i in rows if i < attribute_count)
    z_rows = tuple(i - attribute_count for i in rows if i >= attribute_count)
    return x_rows, z_rows


def references(
    data: ChoiceData, used: Rows, constants: Collection[int] | None = None
) -> list[Reference]:
    """Return the reference levels of a model that reads these rows: those it has no term for."""
    features = data.attributes + data.characteristics
    x_rows, z_rows = used
    rows = [*x_rows, *(row + len(data.attributes) for row in z_rows)]
    by_level = {}  # the stretches of a piecewise product share a level, which is listed once
    for levels in _categories(features, range(len(features))):
        omitted = [
            i for i in levels if i not in rows and (features[i].is_base or _frequency(data, i))
        ]
        if not 0 < len(omitted) < len(levels):
            continue
        commonest = max(levels, key=lambda i: _frequency(data, i))
        is_absorbed = _is_absorbed(data, levels, [i for i in rows if i not in levels], constants)
        for i in omitted:
            feature = features[i]
            by_level[feature.variable, feature.level] = Reference(
                variable=feature.variable,
                level=str(feature.level),
                is_default=feature.base is None and omitted == [commonest],
                is_effects_coded=feature.is_effects_coded,
                is_absorbed=is_absorbed,
            )
    return list(by_level.values())


def _categories(features: Sequence[Feature], rows: Collection[int]) -> list[list[int]]:
    """Group these rows into the levels of each category, or of each stretch multiplied by one."""
    categories: dict[tuple[str, str | None], list[int]] = {}
    for i in rows:
        if features[i].level is not None:
            categories.setdefault((features[i].variable, features[i].stretch), []).append(i)
    return list(categories.values())


def _values(data: ChoiceData, row: int) -> Floats:
    """Return a feature's values: (J, N) for an attribute, and (N,) for a characteristic."""
    attribute_count = len(data.attributes)
    return data.x[row] if row < attribute_count else data.z[row - attribute_count]


def _frequency(data: ChoiceData, row: int) -> float:
    """Return how often a level occurs, counts included."""
    feature = (data.attributes + data.characteristics)[row]

    def count_in(block: ChoiceData) -> float:
        occurs = _values(block, row)
        if feature.is_product:
            occurs = occurs != 0
        elif feature.is_effects_coded:
            occurs = occurs > 0
        return float((occurs @ block.count).sum())

    return sum(map(count_in, data.in_memory_pieces()))


def _is_absorbed(
    data: ChoiceData, levels: list[int], others: list[int], constants: Collection[int] | None
) -> bool:
    """Return whether the sum of these levels is collinear with the constants and other features."""
    if not data.is_in_memory:
        data = data[:: data.available.size // IN_MEMORY_CELLS + 1]
    features = data.attributes + data.characteristics
    # Under effects coding every other level is -1 at the base, so the base is added once for each.
    bases = [i for i in levels if features[i].is_effects_coded and features[i].is_base]
    total = sum(_values(data, i) for i in levels + bases * (len(levels) - 1))

    # The sample has cases where the sum is not 0, which may be rare, and cases from all over.
    alternative_count = len(data.alternatives)
    size = max(_SAMPLE_CELLS // alternative_count, _FEWEST_SAMPLE_CASES)
    nonzero = np.flatnonzero(np.atleast_2d(total).any(axis=0))
    spread = np.arange(0, len(data), len(data) // size + 1)
    cases = np.concatenate([thinned(nonzero, size), spread])
    sample = data[cases]
    target = np.asarray(total)[..., cases]
    if target.ndim == 1:  # a characteristic, as it enters the last alternative
        target = target * (np.arange(alternative_count) == alternative_count - 1)[:, None]

    def is_spanned_with(rows: list[int]) -> bool:
        return _is_spanned(target, list(_design_columns(sample, rows, constants)), sample)

    # The constants alone are quicker to try, and are nearly always enough.
    return is_spanned_with([]) or is_spanned_with(others)


def _is_spanned(target: Floats, terms: list[Floats], data: ChoiceData) -> bool:
    """Return whether the target (J, N) is a linear combination of the terms, within each case."""
    columns = _differences(np.array([target, *terms]), data)
    sizes = np.abs(columns).max(axis=1, keepdims=True)
    response, *regressors = columns / np.where(sizes, sizes, 1)
    design = np.array(regressors).reshape(len(terms), len(response)).T
    residuals = response - design @ np.linalg.lstsq(design, response)[0]
    return bool(np.abs(residuals).max() < _COLLINEAR_RESIDUAL)


def _design_columns(
    data: ChoiceData, rows: list[int], constants: Collection[int] | None
) -> Iterator[Floats]:
    """Yield the columns (J, N) of a linear utility with these features and constants."""
    features = [_values(data, i) for i in rows]
    yield from (values for values in features if values.ndim == 2)
    alternatives = range(len(data.alternatives))
    specific = [(j, np.ones(len(data))) for j in (alternatives if constants is None else constants)]
    specific += [(j, values) for values in features if values.ndim == 1 for j in alternatives]
    for j, values in specific[-_MOST_SPECIFIC_TERMS:]:
        yield (np.arange(len(alternatives)) == j)[:, None] * values


def _differences(terms: Floats, data: ChoiceData) -> Floats:
    """Subtract each case's first available alternative from (T, J, N): (T, available cells)."""
    first = terms[:, data.available.argmax(axis=0), np.arange(len(data))]
    return (terms - first[:, None])[:, data.available]
