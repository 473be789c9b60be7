"""Slots, and the checks that a spec can work with them.

A slot is an anonymous row of the alternatives' axis, which any alternative may fill. Unlabelled
rows go in slots, and so do the alternatives of a case that offers a few of very many. One that the
spec refers to by name keeps a row to itself, so its constant, nest and attributes work as usual.
"""

from collections.abc import Collection, Iterable, Iterator

from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import OPT_OUT, Spec
from nnlogit_cli.text import listing

ANY_ROW = "any row"  # what results call a slot
_SLOT_PREFIX = "<row "
# The utilities that can treat all rows alike, and so need not know which alternative is in each.
_SYMMETRIC_UTILITIES = ("linear", "formula", "nn1", "nn2", "monotone", "improved", "flexible")


def slot_names(start: int, stop: int) -> list[str]:
    """Return the names of the slots in `range(start, stop)`. Slot 0 is `<row 1>`."""
    return [f"{_SLOT_PREFIX}{index + 1}>" for index in range(start, stop)]


def is_slot(name: str) -> bool:
    return name.startswith(_SLOT_PREFIX)


def display_name(name: str) -> str:
    """Return a row's name as results show it: an alternative's name, or "any row" for a slot."""
    return ANY_ROW if is_slot(name) else name


def singled_out(spec: Spec) -> list[str]:
    """Return the alternatives that the spec treats specially, and which therefore need a row each.

    They have an availability, are an opt-out or the base, or are named by an attribute or a model.
    """
    names = [name for name, entry in spec.alternatives.items() if entry.available or entry.opt_out]
    if spec.data.opt_out:
        names.append(OPT_OUT)
    if spec.base:
        names.append(spec.base)
    entries: list[object] = [*spec.attributes.values()]
    for model in spec.models.values():
        names += _nested_alternatives(model)
        entries += [getattr(model, "constants", None), getattr(model, "utilities", None)]
        entries += model.listed_inputs().values()
    for entry in entries:
        if isinstance(entry, dict | tuple):  # any other value applies to all alternatives
            names += entry
    return list(dict.fromkeys(names))


def _nested_alternatives(model: ModelSettings) -> list[str]:
    """Return the members of nests that are alternatives: not nests, or named like their nest."""
    members = [member for nest_members in model.nests.values() for member in nest_members]
    namesakes = [nest for nest, nest_members in model.nests.items() if nest in nest_members]
    return [member for member in members if member not in model.nests] + namesakes


def fills_in_names(spec: Spec) -> bool:
    """Return whether an attribute or a utility that is shared by all has {alt} or {code}."""
    utilities = [getattr(model, "utilities", "") for model in spec.models.values()]
    entries = [*spec.attributes.values(), *utilities]
    return any(has_placeholder(entry) for entry in entries if isinstance(entry, str))


def has_placeholder(text: str) -> bool:
    return "{alt}" in text or "{code}" in text


def settings_that_need_labels(model: ModelSettings) -> Iterator[tuple[str, str]]:
    """Yield (key, remedy) for each setting that needs to know every row's alternative."""
    if model.utility not in _SYMMETRIC_UTILITIES:
        yield "utility", f"{model.utility} has an output for each. Use monotone or nn1"
    for key in ("specific", "ordered", "rivals", "kernel"):
        if getattr(model, key, None):
            yield key, f"`{key}` needs them. Remove it"
    if isinstance(getattr(model, "utilities", None), dict):
        yield "utilities", "none can have a formula of its own. Give one formula for all"


def has_term_for_each(spec: Spec, models: Iterable[ModelSettings]) -> bool:
    """Return whether any of the models has a parameter for each alternative.

    That is a constant, or a linear model's coefficient of a characteristic.
    """
    for model in models:
        if isinstance(model, ImprovedSettings) and not model.start_among(spec.models):
            model = model.starting_settings(spec.models)  # the search starts from a plain logit
        if model.has_constants is True:
            return True
        if model.utility == "linear" and _uses_characteristics(spec, model):
            return True
    return False


def _uses_characteristics(spec: Spec, model: ModelSettings) -> bool:
    return any(map(model.uses, spec.characteristics))


def can_look_up(spec: Spec, model: ModelSettings) -> bool:
    """Return whether the model works where each slot looks up its alternative's constant.

    It must be linear or a formula. If it has a parameter for each alternative, it must be a
    multinomial logit in preference space, and those parameters must be its constants.
    """
    if model.utility not in ("linear", "formula"):
        return False
    if not has_term_for_each(spec, [model]):
        return True
    has_mixture = model.random or model.classes or model.mixture
    if model.nests or has_mixture or getattr(model, "space", "") == "wtp":
        return False
    return not _uses_characteristics(spec, model)


def idle_characteristics(spec: Spec, model: ModelSettings, read: Collection[str]) -> Iterator[str]:
    """Yield a note if a linear model of slots has characteristics that can have no effect.

    With only slots, there is no alternative to give their coefficients to. `read` holds the names
    that other variables are made from, which do have an effect.
    """
    if model.utility != "linear" or not all(map(is_slot, spec.alternatives)):
        return
    effective = {*read, *model.membership}
    for names in model.means.values():
        effective.update(names)
    idle = [name for name in spec.characteristics if model.uses(name) and name not in effective]
    if idle:
        yield (
            f"A linear model of these rows has no coefficient for {listing(idle)}. Make it "
            f"part of an attribute, as in price * {idle[0]}."
        )


def unlabelled_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    """Yield the faults of a model that needs names of alternatives which the spec does not have."""
    if spec.is_unlabelled:
        for key, remedy in settings_that_need_labels(model):
            yield (
                f"{spec.where('models', name, key)}: the rows name no alternatives, and {remedy}, "
                "or name their column in data.alternative."
            )
    elif model.ordered and not spec.alternatives:
        yield f"{spec.where('models', name, 'ordered')}: list `alternatives`, lowest level first."
