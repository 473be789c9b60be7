"""Each attribute's levels, and their part-worths: the utility of each against the first."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.marginal_utility.effects import TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
)
from nnlogit_cli.analysis.ratios.numerators import is_category, primary_attributes, reference_level
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.text import listing

# An attribute with more values than this gets part-worths on an even grid of one point more.
_MOST_VALUES = 12
_NO_DUMMY = "(none of them)"  # the level of a product that has none of an attribute's dummies


@dataclass(frozen=True)
class Level:
    """A level of a category, or a value of any other attribute."""

    name: str | float
    contrast: TotalDerivative | None  # the change to it; None where the model has no term for it
    cells: Bools = None  # (J, N): the products that have it, for a category


Attributes = dict[str, list[Level]]  # by name


def attribute_levels(marginals: MarginalUtilities) -> Attributes:
    """Return the levels that products have, of each attribute that depends on no other.

    The dummies that the spec groups under `importance` are the levels of one attribute.
    """
    dataset = marginals.dataset
    is_product = dataset.data.available & ~opt_outs(dataset.data)
    effects = primary_attributes(marginals)
    groups = dataset.spec.dummy_groups
    group_of = {dummy: name for name, dummies in groups.items() for dummy in dummies}
    attributes: Attributes = {}
    for name, effect in effects.items():
        if name not in group_of:
            attributes[name] = _levels(marginals, effect, is_product)
        elif group_of[name] not in attributes:
            attributes[group_of[name]] = _dummies(dataset, group_of[name], effects, is_product)
    return {name: levels for name, levels in attributes.items() if levels}


def opt_outs(data: ChoiceData) -> Bools:
    """Return a mask (J, N) of the rows that stand for "none of these" without being declared so.

    Such a row has 0 for every attribute but the dummies, and is the same in every case that
    offers it. Among unlabelled rows it may be in a different slot in each case.
    """
    is_amount = ~np.isin(data.x, (-1, 0, 1)).all(axis=(1, 2))
    is_opt_out = np.zeros_like(data.available)
    if not is_amount.any() or len({feature.variable for feature in data.attributes}) < 2:
        return is_opt_out
    is_zero = data.available & ~data.x[is_amount].any(axis=0)
    each_labelled_row = np.flatnonzero(~data.is_slot)[:, None]
    for rows in [*each_labelled_row, np.flatnonzero(data.is_slot)]:
        is_offering = data.available[rows].any(axis=0)
        first_case = int(is_offering.argmax())
        for j in rows[is_zero[rows, first_case]]:
            candidate = data.x[:, [j], first_case, None]
            is_same = (data.x[:, rows] == candidate).all(axis=0) & is_zero[rows]
            if is_same.any(axis=0)[is_offering].all():
                is_opt_out[rows] |= is_same
    return is_opt_out


def _levels(
    marginals: MarginalUtilities, effect: TotalDerivative, is_product: Bools
) -> list[Level]:
    """Return the levels or values that products have, against the reference or the least.

    `is_product` (J, N) marks the rows that are on offer and are no opt-out.
    """
    dataset, perturbation = marginals.dataset, effect.perturbation
    pairs = zip(dataset.data.attributes, dataset.data.x, strict=True)
    features = {feature: x for feature, x in pairs if feature.variable == perturbation.name}
    if is_category(next(iter(features))):
        reference = reference_level(marginals, perturbation.name)
        cells = {str(feature.level): is_product & (x > 0) for feature, x in features.items()}
        return [
            Level(name, replace(effect, levels=(reference, name)), has_it)
            for name, has_it in cells.items()
            if has_it.any()
        ]
    amounts, _ = perturbation.position(dataset)
    values = np.unique(amounts[is_product & effect.alternatives[:, None]])
    if len(values) < 2:  # the opt-out itself is what the attribute tells apart
        values = np.unique(perturbation.observed)
    if len(values) > _MOST_VALUES:
        values = np.linspace(values[0], values[-1], _MOST_VALUES + 1)
    least = float(values[0])
    return [Level(value, replace(effect, levels=(least, value))) for value in values.tolist()]


def _dummies(
    dataset: Dataset, name: str, effects: dict[str, TotalDerivative], is_product: Bools
) -> list[Level]:
    """Return a level for each of an attribute's dummies, and one for the products with none."""
    data, dummies = dataset.data, dataset.spec.dummy_groups[name]
    is_numeric = all(Feature(dummy) in data.attributes for dummy in dummies)
    x = data.x[[data.attribute(dummy) for dummy in dummies]] if is_numeric else np.full(1, np.nan)
    if not np.isin(x, (0, 1)).all() or (x.sum(axis=0) > 1).any():
        raise InputError(
            f"{dataset.spec.where('importance', name)}: {listing(dummies)} are not the dummies of "
            "one attribute. Each must be 1 or 0, and no row may have two of them."
        )
    levels = [Level(_NO_DUMMY, None, is_product & ~x.any(axis=0))]
    for dummy, values in zip(dummies, x, strict=True):
        contrast = replace(effects[dummy], levels=(0.0, 1.0)) if dummy in effects else None
        levels.append(Level(dummy, contrast, is_product & (values > 0)))
    return [level for level in levels if level.cells.any()]


def part_worths(fit: Fit, coefficients: Floats, levels: list[Level], sample: Dataset) -> Floats:
    """Return the levels' part-worths (L, S, n), for these sets of the fit's coefficients."""
    values = np.zeros((len(levels), len(coefficients), len(sample)))
    for row, level in enumerate(levels):
        if level.contrast and len(set(level.contrast.levels or ())) > 1:
            contrast = level.contrast
            if contrast.fit.model is not fit.model:
                contrast = replace(contrast, fit=fit)
            values[row] = _gains(fit, coefficients, contrast, sample)
    return values


def _gains(fit: Fit, coefficients: Floats, contrast: TotalDerivative, sample: Dataset) -> Floats:
    """Return the contrast's gain in utility (S, n), averaged over the alternatives that have it.

    A case that offers none of them takes the mean of the other cases.
    """
    data = sample.data
    gains = evaluate_effect(fit, coefficients, contrast, sample)
    has_gain = data.available & contrast.alternatives[:, None] & np.isfinite(gains).all(axis=0)
    counts = has_gain.sum(axis=0)
    shares = has_gain / np.maximum(counts, 1)
    gains = np.where(np.isfinite(gains), gains, 0)
    by_case = gains[..., 0] @ shares if gains.shape[-1] == 1 else (gains * shares).sum(axis=1)
    if counts.all():
        return by_case
    weights = data.weight * (counts > 0)
    overall = by_case @ weights / (weights.sum() or 1)
    return np.where(counts, by_case, overall[:, None])


def importance_shares(ranges: Floats) -> Floats:
    """Return each attribute's range (A, ...) as a share of the sum of them all."""
    total = ranges.sum(axis=0)
    return ranges / np.where(total, total, 1)
