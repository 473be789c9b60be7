"""What each level, attribute and constant is worth: the numerators of `wtp`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.analysis.marginal_utility.effects import Effect, TotalDerivative, blank_case
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities, is_network
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.reference_levels import columns_in_use, references
from nnlogit_cli.models.model import Model


@dataclass(frozen=True)
class _AgainstAlternative(FiniteDifference):
    """Each V less that of one alternative, in the data `after`."""

    other: int = 0

    def utility_change(self, model: Model, coefficients: Floats, v: Floats | None = None) -> Floats:
        after = model.utility.forward(coefficients, model.utility.inputs(self.after))[0]
        return after - after[:, [self.other]]

    def gradient(self, model: Model, coefficients: Floats, weights: Floats) -> Floats:
        dv = weights.copy()
        dv[:, self.other] -= weights.sum(axis=1)
        return model.utility.forward(coefficients, model.utility.inputs(self.after))[1](dv)


@dataclass(frozen=True, eq=False)
class Constant:
    """What an alternative is worth beside one with no constant, with every category at its
    reference level and every other variable at 0. That is the same under either coding."""

    alternatives: Bools
    other: int
    is_uniform: bool = True

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        data = blank_case(dataset.data)
        for features, values in ((data.attributes, data.x), (data.characteristics, data.z)):
            for row, feature in enumerate(features):
                values[row] = _at_reference(feature) * (not feature.is_product)
        data.x[~data.defined] = 0
        yield _AgainstAlternative(data, data, other=self.other)


@dataclass(frozen=True, eq=False)
class Term:
    """The effect of one coefficient's term by itself. A level's is against the reference level."""

    alternatives: Bools
    source: Literal["attribute", "characteristic"]
    row: int
    is_uniform: bool = True

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        low, high = blank_case(dataset.data), blank_case(dataset.data)
        is_attribute = self.source == "attribute"
        features = low.attributes if is_attribute else low.characteristics
        before, after = (low.x, high.x) if is_attribute else (low.z, high.z)
        own, after[self.row] = features[self.row], 1
        for row, feature in enumerate(features):
            if (feature.variable, feature.stretch) == (own.variable, own.stretch):
                before[row] = _at_reference(feature)
        yield FiniteDifference(low, high)


def _at_reference(feature: Feature) -> float:
    """Its value where its category is at the reference level, as far as a model reads it."""
    if not feature.is_effects_coded:
        return 0.0
    return 1.0 if feature.is_base else -1.0


def priced_effects(
    slopes: MarginalUtilities, cost: TotalDerivative
) -> Iterator[tuple[str, Effect]]:
    """Each attribute and level in the spec's order, then constants and characteristics.

    An attribute has its whole effect. One that follows another, such as an interaction, has its own
    coefficient's. The cost and all that follows it have none.
    """
    data, model = slopes.dataset.data, slopes.fit.model
    leaders = leading_attributes(slopes)
    paid = {dependent.formula.variable for dependent in cost.perturbation.dependents}
    plain = form.utility if (form := model.utility.linear_form) else model.utility
    named = [] if is_network(slopes.fit) else [row.name for row in plain.parameters]
    for a, feature in enumerate(data.attributes):
        name, effect = feature.name, leaders.get(feature.variable)
        if feature.variable in paid:
            continue
        if effect and feature.level is None and feature.stretch is None:
            yield name, effect
        elif effect and is_category(feature):
            base = reference_level(slopes, feature.variable)
            if feature.level != base and (data.x[a] > 0).any():
                yield name, replace(effect, levels=(base, str(feature.level)))
        elif any(known == name or known.startswith(f"{name}[") for known in named):
            yield name, Term(data.defined[a], "attribute", a)
    lacking = [j for j, name in enumerate(data.alternatives) if f"asc[{name}]" not in named]
    base_row = slopes.dataset.spec.base_row
    other = base_row if base_row in lacking else min(lacking, default=base_row)
    for j, alternative in enumerate(data.alternatives):
        if (name := f"asc[{alternative}]") in named:
            yield name, Constant(_only(j, data), other)
    for c, feature in enumerate(data.characteristics):
        for j, alternative in enumerate(data.alternatives):
            if (name := f"{feature.name}[{alternative}]") in named:
                yield name, Term(_only(j, data), "characteristic", c)


def _only(j: int, data: ChoiceData) -> Bools:
    return np.arange(len(data.alternatives)) == j


def is_category(feature: Feature) -> bool:
    return feature.level is not None and not feature.is_product


def leading_attributes(slopes: MarginalUtilities) -> dict[str, TotalDerivative]:
    """The attributes that have an effect and follow no other: time, and not its square."""
    spec, data = slopes.dataset.spec, slopes.dataset.data
    stated = {*spec.signs, *(n for r in spec.ratios.values() for n in (r.of, r.per))}
    split = {f.variable for f in data.attributes if f.stretch or f.is_product}
    reads = {f.variable: len(f.expression.columns) for f in slopes.dataset.formulas.attributes}
    found, followers = dict[str, TotalDerivative](), set[str]()
    ranks = {n: (n != spec.cost(), n not in stated, n in split, reads[n]) for n in reads}
    for name in sorted(ranks, key=ranks.__getitem__):
        effect = slopes.effect(name)
        if name in split and all(source.column for source in effect.perturbation.sources):
            effect = replace(effect, perturbation=effect.perturbation.in_column_units())
        elif name in split:
            continue
        if name not in followers and effect.is_read:
            found[name] = effect
            followers |= {formula.variable for _, formula, _ in effect.perturbation.dependents}
    return {name: found[name] for name in reads if name in found}


def reference_level(slopes: MarginalUtilities, variable: str) -> str:
    """The model's own reference level or, if it has none, the one that a linear logit takes."""
    data, utility = slopes.dataset.data, slopes.fit.model.utility
    own = [a for a, feature in enumerate(data.attributes) if feature.variable == variable]
    found = references(data, (tuple(a for a in own if a in utility.attributes), ()))
    found = found or references(data, columns_in_use(data, [variable]))
    return found[0].level if found else slopes.dataset.levels[variable][0]
