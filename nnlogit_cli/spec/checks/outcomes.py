"""Checks that the spec names one outcome, and that each model can explain that outcome."""

import re
from collections.abc import Iterator

from nnlogit_cli.spec.checks.unlabelled import has_placeholder
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

_ONE_V = "an ordered model has one V a case"
_NO_PRICE = f"{_ONE_V}, which is no utility to price"
# The keys that an ordered model cannot have, each with the reason.
_NOT_FOR_ORDERED = {
    "nests": f"{_ONE_V}, and so no alternatives to nest",
    "kernel": "the ordered logit is a kernel itself",
    "specific": f"{_ONE_V}, so a variable has one coefficient",
    "rivals": f"{_ONE_V}, and so no rivals",
}


def rank_columns(spec: Spec) -> list[str]:
    """Return the column of each alternative's rank or, in long data, the one column of ranks."""
    ranks = spec.data.ranks
    if ranks is None:
        return []
    if isinstance(ranks, dict):
        return [ranks[name] for name in spec.alternatives]
    if spec.data.layout == "long":
        return [ranks]
    return [spec.filled_in(ranks, name) for name in spec.alternatives]


def outcome_faults(spec: Spec) -> Iterator[str]:
    """Yield the faults of the keys that name the outcome: choice, ranks, worst and counts.

    `wtp` is a fault too, if every model takes the outcome to be ordered.
    """
    data = spec.data
    if spec.wtp and all(model.ordered for model in spec.models.values()):
        yield f"{spec.where('wtp')}: {_NO_PRICE}. Remove `wtp`, and give `ratios`."
    if data.counts:
        yield from _count_faults(spec)
    elif not data.ranks and not data.choice:
        yield f"{spec.where('data', 'choice')}: this key is missing. Add it, or data.ranks."
    if data.ranks:
        yield from _rank_faults(spec)


def _rank_faults(spec: Spec) -> Iterator[str]:
    data = spec.data
    where = spec.where("data", "ranks")
    if data.choice:
        yield f"{where}: the choice is the alternative ranked 1. Remove data.choice, or this."
    if data.worst:
        yield f"{spec.where('data', 'worst')}: it goes with data.choice, not ranks. Remove one."
    if isinstance(data.ranks, dict) and data.layout == "long":
        yield f"{where}: in long data the ranks are one column. Name it."
    elif isinstance(data.ranks, dict) and data.ranks.keys() != spec.alternatives.keys():
        yield f"{where}: give a column for each of {listing(spec.alternatives)}, and no other."
    elif data.layout == "wide" and len(set(rank_columns(spec))) < len(spec.alternatives):
        yield f'{where}: in wide data each alternative has a column, as in "rank_{{alt}}".'


def _count_faults(spec: Spec) -> Iterator[str]:
    """Yield the faults of `counts`, the column of how many chose each row's alternative.

    It is not `count`, which is how many cases one case stands for.
    """
    where = spec.where("data", "counts")
    if spec.data.layout == "wide":
        yield f"{where}: it needs a row for each case and alternative, and layout: long."
    for key in ("choice", "ranks", "worst", "count"):
        if getattr(spec.data, key):
            yield f"{where}: it tells who chose what, so data.{key} has no place. Remove one."


def model_outcome_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    """Yield the faults of a model that does not suit the outcome."""
    ranking_key = _ranking_key(spec)
    if ranking_key and model.nests:
        yield (
            f"{spec.where('models', name, 'nests')}: {ranking_key} is read as a series of "
            "independent choices, which holds for the logit but not within nests. Let similar "
            "alternatives share a variable with a `random` coefficient."
        )
    if model.ordered:
        where = spec.where("models", name, "ordered")
        for fault in (*_ordered_key_faults(spec, model), *_ordered_utility_faults(spec, model)):
            yield f"{where}: {fault}"


def _ranking_key(spec: Spec) -> str | None:
    """Return the key that makes each case a series of choices, if the spec has one."""
    if spec.data.ranks:
        return "data.ranks"
    return "data.worst" if spec.data.worst else None


def _ordered_key_faults(spec: Spec, model: ModelSettings) -> Iterator[str]:
    if isinstance(model.ordered, tuple) and model.ordered != tuple(spec.alternatives):
        yield (
            "it must list the levels as `alternatives` does, which has "
            f"{listing(spec.alternatives, 20)}. Put both in order, from the lowest to the highest."
        )
    if ranking_key := _ranking_key(spec):
        yield f"an ordered model explains one level a case, not {ranking_key}. Remove one."
    for key, reason in _NOT_FOR_ORDERED.items():
        if getattr(model, key, None):
            yield f"{reason}. Remove `{key}`."
    if "constants" in model.model_fields_set and getattr(model, "constants", None) is not True:
        yield "the cuts take the place of constants. Remove `constants`."


def _ordered_utility_faults(spec: Spec, model: ModelSettings) -> Iterator[str]:
    """Yield the faults of an ordered model whose V would not be one number for each case.

    That number is the highest level's V, so an attribute may enter only if that level alone has
    it. It can then have a sign.
    """
    formula = getattr(model, "utilities", None)
    highest = list(spec.alternatives)[-1]
    if getattr(model, "space", None) == "wtp":
        yield f"{_NO_PRICE}. Remove `space`, and give `ratios`."
    if isinstance(formula, dict) or has_placeholder(formula or ""):
        yield f"{_ONE_V}. Give one formula for all levels, with no {{alt}}."
        return
    if formula is None:
        used_attributes = list(filter(model.uses, spec.attributes))
    else:
        words = set(re.findall(r"\w+", formula))
        used_attributes = [name for name in spec.attributes if name in words]
    varying = [name for name in used_attributes if not _is_only_for(highest, spec.attributes[name])]
    if varying:
        yield (
            f"{_ONE_V}, so its variables cannot differ by level. Move {listing(varying)} to "
            "characteristics, or leave out what differs."
        )
    signed_columns = [name for name in spec.signs if name not in spec.attributes]
    if model.utility == "monotone" and signed_columns:
        column = signed_columns[0]
        yield (
            f"a monotone network holds attributes to their signs. Make {column} an attribute "
            f"of the highest level alone, as in {column}: {{{highest}: ...}}."
        )


def _is_only_for(alternative: str, attribute: str | dict[str, str]) -> bool:
    return isinstance(attribute, dict) and list(attribute) == [alternative]
