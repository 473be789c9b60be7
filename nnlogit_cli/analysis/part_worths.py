"""What each level, attribute and constant is worth: the tops of `wtp`, and importance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.shifts import Effect, Shift, WholeEffect, blank
from nnlogit_cli.analysis.slopes import Slopes, is_network, slopes_of, some_cases
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.references import columns_in_use, references
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import Omitted, record

_CASES = 500  # that a part-worth is averaged over, where cases differ
_MOST_VALUES, _GRID = 12, 13  # with more values than the first, an attribute gets even steps


@record
class PartWorth:
    level: Omitted[str] = None  # of a category
    value: Omitted[float] = None  # of any other attribute
    utility: float  # against the reference level, or the least value


@record
class Importance:
    name: str
    range: float  # of its part-worths
    share: float  # of the sum of all attributes' ranges
    part_worths: list[PartWorth]


class _Level(Shift):
    """V itself at `high`, and no change in it."""

    def gain(self, model: Model, coefficients: Floats, before: Floats | None = None) -> Floats:
        return model.utility.forward(coefficients, model.utility.inputs(self.high))[0]

    def gradient(self, model: Model, coefficients: Floats, weights: Floats) -> Floats:
        return model.utility.forward(coefficients, model.utility.inputs(self.high))[1](weights)


@dataclass(frozen=True, eq=False)
class Term:
    """The effect of one coefficient's term by itself. With no row, that of a constant."""

    alternatives: Bools
    attribute: int | None = None
    characteristic: int | None = None
    is_uniform: bool = True

    def shifts(self, survey: Survey) -> Iterator[Shift]:
        low, high = blank(survey.data), blank(survey.data)
        if self.attribute is not None:
            high.x[self.attribute] = 1
        if self.characteristic is not None:
            high.z[self.characteristic] = 1
        yield Shift(low, high) if high.x.any() or high.z.any() else _Level(low, high)


def priced_effects(slopes: Slopes, cost: WholeEffect) -> Iterator[tuple[str, Effect]]:
    """Each attribute and level in the spec's order, then constants and characteristics.

    An attribute has its whole effect. One that follows another, such as an interaction, has its own
    coefficient's. The cost and all that follows it have none.
    """
    data, model = slopes.survey.data, slopes.fit.model
    leaders, paid = _leaders(slopes), {f.variable for _, f, _ in cost.lever.followers}
    plain = form.utility if (form := model.utility.linear_form) else model.utility
    named = [] if is_network(slopes.fit) else [row.name for row in plain.parameters]
    for a, feature in enumerate(data.attributes):
        name, effect = feature.name, leaders.get(feature.variable)
        if feature.variable in paid:
            continue
        if effect and feature.level is None and feature.stretch is None:
            yield name, effect
        elif effect and _is_category(feature):
            base = _reference(slopes, feature.variable)
            if feature.level != base and (data.x[a] > 0).any():
                yield name, replace(effect, levels=(base, str(feature.level)))
        elif any(known == name or known.startswith(f"{name}[") for known in named):
            yield name, Term(data.defined[a], attribute=a)
    others = [("asc", None), *((f.name, c) for c, f in enumerate(data.characteristics))]
    for stem, c in others:
        for j, alternative in enumerate(data.alternatives):
            if (name := f"{stem}[{alternative}]") in named:
                yield name, Term(np.arange(len(data.alternatives)) == j, characteristic=c)


def _is_category(feature: Feature) -> bool:
    return feature.level is not None and not feature.is_product


def _leaders(slopes: Slopes) -> dict[str, WholeEffect]:
    """The attributes that have an effect and follow no other: time, and not its square."""
    spec, data = slopes.survey.spec, slopes.survey.data
    stated = {*spec.signs, *(n for r in spec.ratios.values() for n in (r.of, r.per))}
    split = {f.variable for f in data.attributes if f.stretch or f.is_product}
    reads = {f.variable: len(f.expression.columns) for f in slopes.survey.formulas.attributes}
    found, followers = dict[str, WholeEffect](), set[str]()
    ranks = {n: (n != spec.cost(), n not in stated, n in split, reads[n]) for n in reads}
    for name in sorted(ranks, key=ranks.__getitem__):
        effect = slopes.effect(name)
        if name in split and all(handle.column for handle in effect.lever.handles):
            effect = replace(effect, lever=effect.lever.by_column())
        elif name in split:
            continue
        if name not in followers and effect.followers:
            found[name] = effect
            followers |= {formula.variable for _, formula, _ in effect.lever.followers}
    return {name: found[name] for name in reads if name in found}


def _reference(slopes: Slopes, variable: str) -> str:
    """The model's own reference level or, if it has none, the one that a linear logit takes."""
    data, utility = slopes.survey.data, slopes.fit.model.utility
    own = [a for a, feature in enumerate(data.attributes) if feature.variable == variable]
    found = references(data, (tuple(a for a in own if a in utility.attributes), ()))
    found = found or references(data, columns_in_use(data, [variable]))
    return found[0].level if found else slopes.survey.levels[variable][0]


def importance(slopes: Slopes) -> list[Importance]:
    """With `wtp`: the range of each attribute's part-worths, over the values that the data have."""
    if not slopes.survey.spec.wtp:
        return []
    sample = some_cases(slopes.survey, _CASES)
    worths = {n: list(_part_worths(slopes, e, sample)) for n, e in _leaders(slopes).items()}
    ranges = {name: float(np.ptp([w.utility for w in own])) for name, own in worths.items()}
    total = sum(ranges.values())
    return [
        Importance(name=name, range=size, share=size / total, part_worths=worths[name])
        for name, size in ranges.items()
        if total > 0
    ]


def _part_worths(slopes: Slopes, effect: WholeEffect, sample: Survey) -> Iterator[PartWorth]:
    """The mean gain in an alternative's utility when its attribute goes to each value."""
    data, name = slopes.survey.data, effect.lever.name
    own = [(f, x) for f, x in zip(data.attributes, data.x, strict=True) if f.variable == name]

    def worth(first: str | float, level: str | float) -> float:
        step = replace(effect, levels=(first, level))
        return _mean(
            slopes, slopes_of(slopes.fit, slopes.coefficients, step, sample), step, sample.data
        )

    if _is_category(own[0][0]):
        base = _reference(slopes, name)
        seen = [str(f.level) for f, x in own if f.level == base or (x > 0).any()]
        yield from (PartWorth(level=level, utility=worth(base, level)) for level in seen)
        return
    values = np.unique(effect.lever.observed)
    if len(values) > _MOST_VALUES:
        values = np.linspace(values[0], values[-1], _GRID)
    for value in values.tolist():
        yield PartWorth(value=value, utility=worth(float(values[0]), value))


def _mean(slopes: Slopes, gains: Floats, effect: Effect, data: ChoiceData) -> float:
    """Over tastes, and over the alternatives on offer that have the attribute."""
    gains = np.broadcast_to(gains, (len(gains), *data.available.shape))
    gains = slopes.fit.model.average(gains, slopes.fit.theta, data)
    weights = data.available * effect.alternatives[:, None] * data.weight * np.isfinite(gains)
    return float(np.average(np.where(weights, gains, 0), weights=weights)) if weights.any() else 0.0
