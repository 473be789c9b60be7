"""Checks a model's nests: a tree, in which only a cross-nested alternative has several places."""

from collections import Counter
from collections.abc import Collection, Iterator

from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing, suggest

_ROUNDING = 1e-6  # in a sum of fixed alphas


def alpha_names(model: ModelSettings, alternatives: Collection[str]) -> dict[str, dict[str, str]]:
    """For each alternative that is in several nests, the name of its alpha in each."""
    found: dict[str, dict[str, str]] = {}
    for nest, members in model.nests.items():
        for member in filter(alternatives.__contains__, members):
            found.setdefault(member, {})[nest] = f"alpha[{member},{nest}]"
    return {member: own for member, own in found.items() if len(own) > 1}


def nest_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    """A member is an alternative, or else a nest."""
    known = [*spec.alternatives, *model.nests]
    for nest, members in model.nests.items():
        where = spec.where("models", name, "nests", nest)
        for member, times in Counter(members).items():
            if member not in known:
                kind = "alternative or nest" if len(model.nests) > 1 else "alternative"
                others = [other for other in known if other != nest or other in spec.alternatives]
                yield f"{where}: there is no {kind} {member}. {suggest(member, others)}"
            elif times > 1:
                yield f"{where}: {member} is listed twice. List it once."
        if not members:
            yield f"{where}: it is empty. List its alternatives."
    for key, fault in (*_tree_faults(spec, model), *_crossing_faults(spec, model)):
        yield f"{spec.where('models', name, key)}: {fault}"


def _tree_faults(spec: Spec, model: ModelSettings) -> Iterator[tuple[str, str]]:
    parents: dict[str, str] = {}
    for nest, members in model.nests.items():
        for member in members:
            is_nest = member in model.nests and member not in spec.alternatives
            if is_nest and parents.setdefault(member, nest) != nest:
                yield "nests", f"the nest {member} is listed twice. Keep it in one nest."
    for nest in parents:
        line = [nest]
        while line[-1] in parents and line.count(line[-1]) == 1:
            line.append(parents[line[-1]])
        if line[-1] == nest:
            yield "nests", f"{' is inside '.join(line)}. Let one of them stand on its own."
            return
    if parents and model.shared_lambda and model.normalisation == "rum":
        yield (
            "shared_lambda",
            "a nest with its parent's lambda has no effect. Remove one of the two.",
        )


def _crossing_faults(spec: Spec, model: ModelSettings) -> Iterator[tuple[str, str]]:
    cross_product = alpha_names(model, spec.alternatives)
    if not model.cross_nested:
        advice = "Keep it in one nest, or add cross_nested: true."
        yield from (("nests", f"{member} is listed twice. {advice}") for member in cross_product)
        return
    if model.nests and not cross_product:
        yield "cross_nested", "no alternative is in two nests. List one twice, or remove this key."
    if model.normalisation != "rum":
        yield "normalisation", "a cross-nested logit has no unscaled form. Remove this key."
    for member, own in cross_product.items():
        fixed = {alpha: model.fixed[alpha] for alpha in own.values() if alpha in model.fixed}
        excess = sum(fixed.values()) - 1
        if min(fixed.values(), default=0) < 0:
            yield "fixed", f"{min(fixed, key=fixed.__getitem__)} must be between 0 and 1."
        elif (abs(excess) if len(fixed) == len(own) else excess) > _ROUNDING:
            fault = f"{listing(fixed)} would make it {excess + 1:g}"
            yield "fixed", f"the alphas of {member} sum to 1, and {fault}. Correct it, or free one."
