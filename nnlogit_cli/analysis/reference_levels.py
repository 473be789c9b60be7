"""The level of each category that a model's coefficients are measured against."""

from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.reference_levels import Reference, references
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import record
from nnlogit_cli.spec.model_settings import EVERY_COEFFICIENT
from nnlogit_cli.spec.selection import ModelRequest


@record
class ReferenceLevel:
    variable: str
    level: str
    coding: str  # dummy or effects
    depends_on_sample: bool  # it is the most frequent level, and another would give another model

    @property
    def name(self) -> str:
        return Feature(self.variable, self.level).name


def reference_levels(request: ModelRequest, model: Model, data: ChoiceData) -> list[ReferenceLevel]:
    """Return the reference level of each category, given the data that the model was built on."""
    free = {class_of(name)[0] for name in model.positions.keys() - model.fixed.keys()}
    constants = [j for j, name in enumerate(data.alternatives) if f"asc[{name}]" in free]
    if model.kernel.is_ordered:  # the cuts stand in for a constant
        constants = [len(data.alternatives) - 1]
    rows_in_use = model.utility.attributes, model.characteristics
    levels = []
    for reference in references(data, rows_in_use, constants):
        is_effects_coded = reference.is_effects_coded and not request.is_in_wtp_space
        level = ReferenceLevel(
            variable=reference.variable,
            level=reference.level,
            coding="effects" if is_effects_coded else "dummy",
            depends_on_sample=reference.is_default and _matters(reference, request, model, data),
        )
        levels.append(level)
    return levels


def _matters(reference: Reference, request: ModelRequest, model: Model, data: ChoiceData) -> bool:
    """Return whether another reference level would give other predictions."""
    if not (model.utility.is_linear and reference.is_absorbed):
        return True
    levels = [f for f in data.attributes + data.characteristics if f.variable == reference.variable]
    names = {EVERY_COEFFICIENT, reference.variable, *(level.name for level in levels)}
    # A coefficient that is random, shared or fixed would be another contrast.
    singled_out = [*getattr(request.settings, "random", ()), *request.settings.shared]
    singled_out += [class_of(name)[0] for name in model.fixed]
    if any(name in names or name.rpartition("[")[0] in names for name in singled_out):
        return True
    # For an attribute, another reference shifts every utility by the same amount.
    ignores_shifts = model.kernel.shift_invariant or model.kernel.is_ordered
    return not ignores_shifts and levels[0] in data.attributes
