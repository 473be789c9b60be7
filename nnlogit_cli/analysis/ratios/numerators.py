"""What each level, attribute and constant is worth: the numerators of `wtp`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.analysis.marginal_utility.effects import Effect, TotalDerivative, blank_case
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities, is_network
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.reference_levels import columns_in_use, references
from nnlogit_cli.models.model import Model


@dataclass(frozen=True)
class _AgainstAlternative(FiniteDifference):
    """Each alternative's V less that of the `base` alternative, both in the data `after`."""

    base: int = 0

    def utility_change(self, model: Model, coefficients: Floats, v: Floats | None = None) -> Floats:
        after, _ = model.utility.forward(coefficients, model.utility.inputs(self.after))
        return after - after[:, [self.base]]

    def gradient(self, model: Model, coefficients: Floats, weights: Floats) -> Floats:
        dv = weights.copy()
        dv[:, self.base] -= weights.sum(axis=1)
        _, pullback = model.utility.forward(coefficients, model.utility.inputs(self.after))
        return pullback(dv)


@dataclass(frozen=True, eq=False)
class _ConstantEffect:
    """What an alternative is worth beside the `base` alternative, which has no constant.

    Every category is at its reference level and every other variable at 0, so the worth is the same
    under dummy coding and effects coding.
    """

    alternatives: Bools
    base: int
    is_uniform: bool = True

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        data = blank_case(dataset.data)
        for features, values in ((data.attributes, data.x), (data.characteristics, data.z)):
            for row, feature in enumerate(features):
                values[row] = 0 if feature.is_product else _at_reference(feature)
        data.x[~data.defined] = 0
        yield _AgainstAlternative(data, data, base=self.base)


@dataclass(frozen=True, eq=False)
class _FeatureEffect:
    """The effect of one row of x or z by itself. A level's is against the reference level."""

    alternatives: Bools
    source: Literal["attribute", "characteristic"]
    row: int
    is_uniform: bool = True

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        low, high = blank_case(dataset.data), blank_case(dataset.data)
        is_attribute = self.source == "attribute"
        features = low.attributes if is_attribute else low.characteristics
        before, after = (low.x, high.x) if is_attribute else (low.z, high.z)
        after[self.row] = 1
        changed = features[self.row]
        for row, feature in enumerate(features):
            if (feature.variable, feature.stretch) == (changed.variable, changed.stretch):
                before[row] = _at_reference(feature)
        yield FiniteDifference(low, high)


def _at_reference(feature: Feature) -> float:
    """Return the value that a model reads where the category is at its reference level."""
    if not feature.is_effects_coded:
        return 0.0
    return 1.0 if feature.is_base else -1.0


def priced_effects(
    marginals: MarginalUtilities, cost: TotalDerivative
) -> Iterator[tuple[str, Effect]]:
    """Yield each attribute and level in the spec's order, then constants and characteristics."""
    utility = marginals.fit.model.utility
    plain = utility.linear_form.utility if utility.linear_form else utility
    coefficients = [] if is_network(marginals.fit) else [row.name for row in plain.parameters]
    yield from _attribute_effects(marginals, cost, coefficients)
    yield from _alternative_specific_effects(marginals.dataset, coefficients)


def _attribute_effects(
    marginals: MarginalUtilities, cost: TotalDerivative, coefficients: list[str]
) -> Iterator[tuple[str, Effect]]:
    """Yield the total effect of each primary attribute or level.

    An attribute that depends on another, such as an interaction, has only its own coefficient's
    effect. The cost, and all that depends on it, is left out.
    """
    data = marginals.dataset.data
    primary = primary_attributes(marginals)
    of_cost = {dependent.formula.variable for dependent in cost.perturbation.dependents}
    for a, feature in enumerate(data.attributes):
        if feature.variable in of_cost:
            continue
        name = feature.name
        effect = primary.get(feature.variable)
        if effect and feature.level is None and feature.stretch is None:
            yield name, effect
        elif effect and is_category(feature):
            reference = reference_level(marginals, feature.variable)
            if feature.level != reference and (data.x[a] > 0).any():
                yield name, replace(effect, levels=(reference, str(feature.level)))
        elif any(known == name or known.startswith(f"{name}[") for known in coefficients):
            yield name, _FeatureEffect(data.defined[a], "attribute", a)


def _alternative_specific_effects(
    dataset: Dataset, coefficients: list[str]
) -> Iterator[tuple[str, Effect]]:
    """Yield the effect of each constant, and of each characteristic on each alternative."""
    alternatives = dataset.data.alternatives
    rows = np.arange(len(alternatives))
    constants = [f"asc[{alternative}]" for alternative in alternatives]
    without_constant = [j for j, name in enumerate(constants) if name not in coefficients]
    base = dataset.spec.base_row
    if without_constant and base not in without_constant:
        base = without_constant[0]
    for j, name in enumerate(constants):
        if name in coefficients:
            yield name, _ConstantEffect(rows == j, base)
    for c, feature in enumerate(dataset.data.characteristics):
        for j, alternative in enumerate(alternatives):
            name = f"{feature.name}[{alternative}]"
            if name in coefficients:
                yield name, _FeatureEffect(rows == j, "characteristic", c)


def is_category(feature: Feature) -> bool:
    return feature.level is not None and not feature.is_product


def primary_attributes(marginals: MarginalUtilities) -> dict[str, TotalDerivative]:
    """Return the attributes that the model reads and that depend on no other: time, not its square.

    Of two that are made from one column, the primary one is the cost, or else one that the spec's
    `signs` or `ratios` name, or else the simpler.
    """
    dataset, spec = marginals.dataset, marginals.dataset.spec
    named = {*spec.signs, *(name for r in spec.ratios.values() for name in (r.variable, r.per))}
    # These have several coefficients for one amount, as a piecewise linear attribute has.
    in_pieces = {f.variable for f in dataset.data.attributes if f.stretch or f.is_product}
    column_counts = {f.variable: len(f.expression.columns) for f in dataset.formulas.attributes}

    def priority(name: str) -> tuple[bool, bool, bool, int]:
        return name != spec.cost(), name not in named, name in in_pieces, column_counts[name]

    primary: dict[str, TotalDerivative] = {}
    dependent: set[str] = set()
    for name in sorted(column_counts, key=priority):
        effect = marginals.effect(name)
        if name in in_pieces:
            if not all(source.column for source in effect.perturbation.sources):
                continue
            effect = replace(effect, perturbation=effect.perturbation.in_column_units())
        if name not in dependent and effect.is_read:
            primary[name] = effect
            dependent |= {other.formula.variable for other in effect.perturbation.dependents}
    return {name: primary[name] for name in column_counts if name in primary}


def reference_level(marginals: MarginalUtilities, variable: str) -> str:
    """Return the model's reference level or, if it has none, the one that a linear logit takes."""
    data, utility = marginals.dataset.data, marginals.fit.model.utility
    rows = [a for a, feature in enumerate(data.attributes) if feature.variable == variable]
    omitted = references(data, (tuple(a for a in rows if a in utility.attributes), ()))
    omitted = omitted or references(data, columns_in_use(data, [variable]))
    return omitted[0].level if omitted else marginals.dataset.levels[variable][0]
