"""Which features a model reads, and which level of each category is left out as its reference."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, thinned
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.joins.lazy_arrays import HELD_CELLS

Rows = tuple[tuple[int, ...], tuple[int, ...]]  # of data.x, and of data.z
_CELLS = 3_000  # of the sample on which a main effect is looked for
_MOST_OWN_TERMS = 400


@dataclass(frozen=True)
class Reference:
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
    """The features of these variables, less unseen levels and each category's reference.

    The reference is the stated base, or else the most frequent level. A product with no stated
    base needs one only beside its main effect: otherwise each level keeps a coefficient.
    `constants` are the alternatives that have one; None stands for all.
    """
    features = data.attributes + data.characteristics
    wanted = [i for i, f in enumerate(features) if use is None or f.variable in use]
    seen = {i: _frequency(data, i) for i in wanted if features[i].level is not None}
    rows = [i for i in wanted if seen.get(i, 1)]
    groups = [] if every_level else _groups(features, rows)
    undecided = {i for group in groups for i in group if features[i].is_product}
    for group in sorted(groups, key=lambda group: features[group[0]].is_product):
        first = features[group[0]]
        settled = [i for i in rows if i not in undecided]
        if first.base is not None:
            rows = [i for i in rows if i not in group or not features[i].is_base]
        elif not first.is_product or _is_absorbed(data, group, settled, constants):
            rows.remove(max(group, key=seen.__getitem__))
        undecided -= set(group)
    count = len(data.attributes)
    return tuple(i for i in rows if i < count), tuple(i - count for i in rows if i >= count)


def references(
    data: ChoiceData, used: Rows, constants: Collection[int] | None = None
) -> list[Reference]:
    """The reference levels of a model that reads these rows: all those that it has no term for."""
    features = data.attributes + data.characteristics
    rows = [*used[0], *(c + len(data.attributes) for c in used[1])]
    found = {}
    for group in _groups(features, range(len(features))):
        unused = [
            i for i in group if i not in rows and (features[i].is_base or _frequency(data, i))
        ]
        if 0 < len(unused) < len(group):
            commonest = max(group, key=lambda i: _frequency(data, i))
            is_absorbed = _is_absorbed(data, group, [i for i in rows if i not in group], constants)
            for left in (features[i] for i in unused):
                is_default = left.base is None and unused == [commonest]
                found[left.variable, left.level] = Reference(
                    left.variable, str(left.level), is_default, left.is_effects_coded, is_absorbed
                )
    return list(found.values())


def _groups(features: Sequence[Feature], rows: Collection[int]) -> list[list[int]]:
    """The levels of each category, or of each stretch that is multiplied by one."""
    groups: dict[tuple[str, str | None], list[int]] = {}
    for i in rows:
        if features[i].level is not None:
            groups.setdefault((features[i].variable, features[i].stretch), []).append(i)
    return list(groups.values())


def _values(data: ChoiceData, row: int) -> Floats:
    count = len(data.attributes)
    return data.x[row] if row < count else data.z[row - count]


def _frequency(data: ChoiceData, row: int) -> float:
    return sum(_cases_with(run, row) for run in data.runs())


def _cases_with(data: ChoiceData, row: int) -> float:
    values, feature = _values(data, row), (data.attributes + data.characteristics)[row]
    if feature.is_product or feature.is_effects_coded:
        values = values != 0 if feature.is_product else values > 0
    return float((values @ data.count).sum())


def _is_absorbed(
    data: ChoiceData, group: list[int], others: list[int], constants: Collection[int] | None
) -> bool:
    """Whether the constants and the other features can stand in for the sum of a group's levels."""
    data = data if data.is_whole else data[:: data.available.size // HELD_CELLS + 1]
    features = data.attributes + data.characteristics
    # Under effects coding every other level is -1 at the base, which this makes up for.
    bases = [i for i in group if features[i].is_effects_coded and features[i].is_base]
    total = sum(_values(data, i) for i in group + bases * (len(group) - 1))
    size = max(_CELLS // len(data.alternatives), 50)
    nonzero = np.flatnonzero(np.atleast_2d(total).any(axis=0))
    cases = np.r_[thinned(nonzero, size), 0 : len(data) : len(data) // size + 1]
    sample = data[cases]
    target = np.asarray(total)[..., cases]
    if target.ndim == 1:  # a characteristic, as it enters the last alternative
        target = target * (np.arange(len(data.alternatives)) == len(data.alternatives) - 1)[:, None]
    # The constants alone are quicker to try, and are nearly always enough.
    return any(_spans([*_terms(sample, rows, constants)], target, sample) for rows in ([], others))


def _spans(terms: list[Floats], target: Floats, data: ChoiceData) -> bool:
    columns = _centred(np.array([target, *terms]), data)
    sizes = np.abs(columns).max(axis=1, keepdims=True)
    wanted, *rest = columns / np.where(sizes, sizes, 1)
    design = np.array(rest).reshape(len(terms), len(wanted)).T
    return bool(np.abs(wanted - design @ np.linalg.lstsq(design, wanted)[0]).max() < 1e-8)


def _terms(
    data: ChoiceData, rows: list[int], constants: Collection[int] | None
) -> Iterator[Floats]:
    """The columns (J, N) of a linear utility on these rows."""
    values, count = [_values(data, i) for i in rows], len(data.alternatives)
    yield from (value for value in values if value.ndim == 2)
    own = [(j, np.ones(len(data))) for j in (range(count) if constants is None else constants)]
    own += [(j, value) for value in values if value.ndim == 1 for j in range(count)]
    for j, value in own[-_MOST_OWN_TERMS:]:
        yield (np.arange(count) == j)[:, None] * value


def _centred(terms: Floats, data: ChoiceData) -> Floats:
    """(T, J, N) as differences from each case's first available alternative: (T, cells)."""
    first = terms[:, data.available.argmax(axis=0), np.arange(len(data))]
    return (terms - first[:, None])[:, data.available]
