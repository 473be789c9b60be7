"""Checks that the spec names one outcome, and that each model has a meaning for it."""

import re
from collections.abc import Iterator

from nnlogit_cli.spec.checks.unlabelled import has_placeholder
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

_ONE_V = "an ordered model has one V a case"
_NO_PRICE = f"{_ONE_V}, which is no utility to price"
_NOT_ORDERED = {
    "nests": f"{_ONE_V}, and so no alternatives to nest",
    "kernel": "the ordered logit is a kernel itself",
    "specific": f"{_ONE_V}, so a variable has one coefficient",
    "rivals": f"{_ONE_V}, and so no rivals",
}


def rank_columns(spec: Spec) -> list[str]:
    """The column of each alternative's rank or, in long data, the one column of all."""
    ranks = spec.data.ranks
    if isinstance(ranks, dict):
        return [ranks[name] for name in spec.alternatives]
    if ranks is None or spec.data.layout == "long":
        return [ranks] if ranks else []
    return [spec.filled_in(ranks, name) for name in spec.alternatives]


def outcome_faults(spec: Spec) -> Iterator[str]:
    data, where = spec.data, spec.where("data", "ranks")
    if spec.wtp and all(model.ordered for model in spec.models.values()):
        yield f"{spec.where('wtp')}: {_NO_PRICE}. Remove `wtp`, and give `ratios`."
    if data.counts:
        yield from _count_faults(spec)
    elif not data.ranks and not data.choice:
        yield f"{spec.where('data', 'choice')}: this key is missing. Add it, or data.ranks."
    if not data.ranks:
        return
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
    where = spec.where("data", "counts")
    if spec.data.layout == "wide":
        yield f"{where}: it needs a row for each case and alternative, and layout: long."
    for key in ("choice", "ranks", "worst", "count"):
        if getattr(spec.data, key):
            yield f"{where}: it tells who chose what, so data.{key} has no place. Remove one."


def model_outcome_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    where, stages = spec.where("models", name, "ordered"), spec.data.ranks or spec.data.worst
    key = "data.ranks" if spec.data.ranks else "data.worst"
    if stages and model.nests:
        yield (
            f"{spec.where('models', name, 'nests')}: {key} is read as a series of independent "
            "choices, which holds for the logit but not within nests. Let similar alternatives "
            "share a variable with a `random` coefficient."
        )
    if not model.ordered:
        return
    if isinstance(model.ordered, tuple) and model.ordered != tuple(spec.alternatives):
        yield (
            f"{where}: it must list the levels as `alternatives` does, which has "
            f"{listing(spec.alternatives, 20)}. Put both in order, from the lowest to the highest."
        )
    if stages:
        yield f"{where}: an ordered model explains one level a case, not {key}. Remove one."
    for key, reason in _NOT_ORDERED.items():
        if getattr(model, key, None):
            yield f"{where}: {reason}. Remove `{key}`."
    if "constants" in model.model_fields_set and getattr(model, "constants", None) is not True:
        yield f"{where}: the cuts take the place of constants. Remove `constants`."
    yield from (f"{where}: {fault}" for fault in _index_faults(spec, model))


def _index_faults(spec: Spec, model: ModelSettings) -> Iterator[str]:
    """An attribute may enter V only as the highest level's, which lets it have a sign."""
    formula, highest = getattr(model, "utilities", None), list(spec.alternatives)[-1]
    if getattr(model, "space", None) == "wtp":
        yield f"{_NO_PRICE}. Remove `space`, and give `ratios`."
    if isinstance(formula, dict) or has_placeholder(formula or ""):
        yield f"{_ONE_V}. Give one formula for all levels, with no {{alt}}."
        return
    is_read = model.uses if formula is None else set(re.findall(r"\w+", formula)).__contains__
    read = {name: entry for name, entry in spec.attributes.items() if is_read(name)}
    if misfits := [n for n, own in read.items() if isinstance(own, str) or [*own] != [highest]]:
        yield (
            f"{_ONE_V}, so its variables cannot differ by level. Move {listing(misfits)} to "
            "characteristics, or leave out what differs."
        )
    unbound = [name for name in spec.signs if name not in spec.attributes]
    if model.utility == "monotone" and unbound:
        yield (
            f"a monotone network holds attributes to their signs. Make {unbound[0]} an attribute "
            f"of the highest level alone, as in {unbound[0]}: {{{highest}: ...}}."
        )
