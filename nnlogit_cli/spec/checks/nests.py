"""Checks that a model's nests form a tree, apart from the alternatives that are cross-nested."""

from collections import Counter
from collections.abc import Collection, Iterator

from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing, suggest

_ALPHA_SUM_TOLERANCE = 1e-6  # fixed alphas are typed as decimals, so their sum may miss 1 a little


def alpha_names(model: ModelSettings, alternatives: Collection[str]) -> dict[str, dict[str, str]]:
    """Return the names of the allocation parameters (alphas), by alternative and then by nest.

    Only the alternatives that are in several nests have them.
    """
    names: dict[str, dict[str, str]] = {}
    for nest, members in model.nests.items():
        for member in members:
            if member in alternatives:
                names.setdefault(member, {})[nest] = f"alpha[{member},{nest}]"
    return {member: by_nest for member, by_nest in names.items() if len(by_nest) > 1}


def nest_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    """Yield the faults of a model's nests.

    A member whose name is both an alternative's and a nest's is taken to be the alternative.
    """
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
    for key, fault in (*_tree_faults(spec, model), *_cross_nesting_faults(spec, model)):
        yield f"{spec.where('models', name, key)}: {fault}"


def _tree_faults(spec: Spec, model: ModelSettings) -> Iterator[tuple[str, str]]:
    """Yield (key, problem) for a nest with two parents, a cycle, or a nest with no effect."""
    parents: dict[str, str] = {}
    for nest, members in model.nests.items():
        for member in members:
            is_nest = member in model.nests and member not in spec.alternatives
            if is_nest and parents.setdefault(member, nest) != nest:
                yield "nests", f"the nest {member} is listed twice. Keep it in one nest."
    for nest in parents:
        chain = [nest]  # up to a nest with no parent, or to the first that recurs
        while chain[-1] in parents and chain.count(chain[-1]) == 1:
            chain.append(parents[chain[-1]])
        if chain[-1] == nest:
            yield "nests", f"{' is inside '.join(chain)}. Let one of them stand on its own."
            return
    if parents and model.shared_lambda and model.normalisation == "rum":
        yield (
            "shared_lambda",
            "a nest with its parent's lambda has no effect. Remove one of the two.",
        )


def _cross_nesting_faults(spec: Spec, model: ModelSettings) -> Iterator[tuple[str, str]]:
    """Yield (key, problem) for the alternatives in several nests, and for their fixed alphas."""
    alphas = alpha_names(model, spec.alternatives)
    if not model.cross_nested:
        advice = "Keep it in one nest, or add cross_nested: true."
        for member in alphas:
            yield "nests", f"{member} is listed twice. {advice}"
        return
    if model.nests and not alphas:
        yield "cross_nested", "no alternative is in two nests. List one twice, or remove this key."
    if model.normalisation != "rum":
        yield "normalisation", "a cross-nested logit has no unscaled form. Remove this key."
    for member, by_nest in alphas.items():
        fixed = {alpha: model.fixed[alpha] for alpha in by_nest.values() if alpha in model.fixed}
        excess = sum(fixed.values()) - 1
        are_all_fixed = len(fixed) == len(by_nest)
        violation = abs(excess) if are_all_fixed else excess  # a free alpha makes up a shortfall
        if min(fixed.values(), default=0) < 0:
            lowest = min(fixed, key=lambda alpha: fixed[alpha])
            yield "fixed", f"{lowest} must be between 0 and 1."
        elif violation > _ALPHA_SUM_TOLERANCE:
            fault = f"{listing(fixed)} would make it {excess + 1:g}"
            yield "fixed", f"the alphas of {member} sum to 1, and {fault}. Correct it, or free one."
