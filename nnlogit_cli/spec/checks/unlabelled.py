"""Places: rows of the alternatives' axis that no one alternative owns.

Unlabelled rows stand in places, and so do a few of very many alternatives. An alternative that the
spec singles out by name keeps a row of its own, so its constant, nest or attributes need no more.
"""

from collections.abc import Collection, Iterable, Iterator

from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

ANY_ROW = "any row"
_PLACE = "<row "
_SYMMETRIC = ("linear", "formula", "nn1", "nn2", "monotone", "improved")


def place_names(start: int, stop: int) -> list[str]:
    return [f"{_PLACE}{k + 1}>" for k in range(start, stop)]


def is_slot(name: str) -> bool:
    return name.startswith(_PLACE)


def spoken(name: str) -> str:
    """What a result calls an alternative, or any one of the places."""
    return ANY_ROW if is_slot(name) else name


def singled_out(spec: Spec) -> list[str]:
    """The names that the variables and the models treat in a way of their own."""
    names = [name for name, own in spec.alternatives.items() if own.available or own.opt_out]
    names += [spec.base] if spec.base else []
    entries: list[object] = [*spec.attributes.values()]
    for model in spec.models.values():
        entries += [getattr(model, "constants", None), getattr(model, "utilities", None)]
        entries += model.listed_inputs().values()
        names += [m for members in model.nests.values() for m in members if m not in model.nests]
        names += [nest for nest, members in model.nests.items() if nest in members]
    names += [name for entry in entries if isinstance(entry, dict | tuple) for name in entry]
    return list(dict.fromkeys(names))


def fills_in_names(spec: Spec) -> bool:
    """Whether an expression has {alt} or {code}."""
    entries = [
        *spec.attributes.values(),
        *(getattr(m, "utilities", "") for m in spec.models.values()),
    ]
    return any(has_placeholder(text) for text in entries if isinstance(text, str))


def has_placeholder(text: str) -> bool:
    return "{alt}" in text or "{code}" in text


def needs_of_names(model: ModelSettings) -> Iterator[tuple[str, str]]:
    """The keys for which a model must know every row's alternative, each with the way round it."""
    if model.utility not in _SYMMETRIC:
        yield "utility", f"{model.utility} has an output for each. Use monotone or nn1"
    for key in ("specific", "ordered", "rivals", "kernel"):
        if getattr(model, key, None):
            yield key, f"`{key}` needs them. Remove it"
    if isinstance(getattr(model, "utilities", None), dict):
        yield "utilities", "none can have a formula of its own. Give one formula for all"


def has_term_for_each(spec: Spec, models: Iterable[ModelSettings]) -> bool:
    """Whether a model gives every alternative a constant, or a coefficient of a characteristic."""
    return any(
        model.has_constants is True
        or (model.utility == "linear" and any(map(model.uses, spec.characteristics)))
        for model in (_as_it_starts(spec, model) for model in models)
    )


def _as_it_starts(spec: Spec, model: ModelSettings) -> ModelSettings:
    """A search with no start among the models has the terms of a plain logit."""
    if isinstance(model, ImprovedSettings) and not model.start_among(spec.models):
        return model.starting_settings(spec.models)
    return model


def can_look_up(spec: Spec, model: ModelSettings) -> bool:
    """Whether it has no term for each alternative, or else is a plain logit with constants."""
    if model.utility not in ("linear", "formula"):
        return False
    if not has_term_for_each(spec, [model]):
        return True
    is_plain = not (
        model.nests or model.random or model.classes or getattr(model, "space", "") == "wtp"
    )
    return is_plain and not any(map(model.uses, spec.characteristics))


def idle_characteristics(spec: Spec, model: ModelSettings, read: Collection[str]) -> Iterator[str]:
    """A note of those that a linear model has no alternative to give a coefficient to. `read` are
    the names that other variables are made from."""
    if model.utility == "linear" and all(map(is_slot, spec.alternatives)):
        shifting = [name for names in (*model.means.values(), model.membership) for name in names]
        idle = [n for n in spec.characteristics if model.uses(n) and n not in {*read, *shifting}]
        if idle:
            yield (
                f"A linear model of these rows has no coefficient for {listing(idle)}. Make it "
                f"part of an attribute, as in price * {idle[0]}."
            )


def unlabelled_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    if spec.is_unlabelled:
        for key, remedy in needs_of_names(model):
            yield (
                f"{spec.where('models', name, key)}: the rows name no alternatives, and {remedy}, "
                "or name their column in data.alternative."
            )
    elif model.ordered and not spec.alternatives:
        yield f"{spec.where('models', name, 'ordered')}: list `alternatives`, lowest level first."
