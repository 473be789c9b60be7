"""Turns the JSON of a saved fit of format version 1 into that of version 2.

It spells out both formats and uses no class of `models`, so those are free to change.
"""

import math
import re
from pathlib import PurePath

import numpy as np

from nnlogit_cli.records import Json

Shapes = dict[str, tuple[int, ...]]  # of each parameter, in the order of version 1's `theta`
IsLevel = dict[str, list[bool]]  # whether each attribute, and each characteristic, is a dummy

_SEVERAL_NUMBERS = re.compile(r"-?[\d.]+([;\s]+-?[\d.]+)+")
_WARNING_PREFIXES = ("Too few draws", "Only one chain")  # of the notes that are a fit's warnings
_SEARCH_KEYS = ("penalised_log_likelihood", "chains", "chains_at_best", "annealing_trace")


def migrated(old: Json) -> Json:
    """Return the content of a file of version 1 as version 2 holds it."""
    spec = old["spec"]
    levels = old["levels"]
    data = {
        "version_1_hash": old["data_hash"],
        "all_rows": old["all_rows"],
        "levels": levels,
        "ranges": old["ranges"],
    }
    is_level: IsLevel = {}
    for source in ("attribute", "characteristic"):
        variables = spec.get(f"{source}s", ())
        features = [(name, level) for name in variables for level in levels.get(name, [None])]
        data[f"{source}s"] = [
            name if level is None else f"{name}={level}" for name, level in features
        ]
        is_level[source] = [level is not None for _, level in features]
    results = {result["name"]: result for result in old["results"]["models"]}
    for result in results.values():
        result.pop("conditional_means", None)  # each respondent's id and coefficients
    return {
        "written_by": old["written_by"],
        "spec": spec | {"seed": old["seed"], "data": _data_settings(spec["data"])},
        "data": data,
        "models": {
            name: _model(fit, is_level) | {"estimation": _estimation(fit, results[name])}
            for name, fit in old["fits"].items()
        },
        "results": old["results"],
    }


def _data_settings(old: Json) -> Json:
    """Drop the settings that version 1 ignored, which would now change how the file is read."""
    missing = [code for code in old.get("missing", ()) if not _SEVERAL_NUMBERS.fullmatch(code)]
    settings = old | {"missing": missing}
    if PurePath(old.get("path") or "").suffix.lower() in (".dta", ".sav", ".zsav"):
        settings["encoding"] = None
    return settings


def _model(fit: Json, is_level: IsLevel) -> Json:
    """Convert a model's parts, and cut its one vector of estimates into named parameters."""
    old = fit["model"]
    parts = {
        "utility": _utility(old["utility"], fit["settings"], is_level),
        "kernel": _kernel(old["kernel"]),
    }
    if old["mixing"]:
        parts["mixture"] = _random_coefficients(old["mixing"])
    shapes: Shapes = {}
    for _, part_shapes in parts.values():
        shapes |= part_shapes
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()], dtype=int)
    pieces = np.split(np.array(fit["theta"], dtype=float), ends[:-1]) if shapes else []
    return {
        **{role: part for role, (part, _) in parts.items()},
        "fixed": old["fixed"],
        "held": {},
        "estimates": {name: piece.tolist() for name, piece in zip(shapes, pieces, strict=True)},
        "covariances": {
            kind: {"parameters": list(shapes), "matrix": matrix}
            for kind, matrix in fit["covariances"].items()
        },
    }


def _part(old: Json, **changes: object) -> Json:
    """Return a part as its kind and its state, with these fields added or replaced."""
    state = {key: value for key, value in old.items() if key != "kind"}
    return {"kind": old["kind"], "state": state | changes}


def _utility(old: Json, settings: Json, is_level: IsLevel) -> tuple[Json, Shapes]:
    if old["kind"] == "linear":
        return _linear(old, is_level)
    if old["kind"] == "ann":
        return _ann(old)
    if old["kind"] == "monotone":
        return _monotone(old)
    return _nn_logit(old, settings["penalty"])


def _linear(old: Json, is_level: IsLevel) -> tuple[Json, Shapes]:
    terms = []
    for term in old["terms"]:
        source = term["source"]
        terms.append(term | {"is_level": source in is_level and is_level[source][term["row"]]})
    return _part(old, terms=terms), {term["name"]: () for term in terms}


def _ann(old: Json) -> tuple[Json, Shapes]:
    nodes = old["nodes"]
    outputs = old["alternatives"]
    return _part(old), {
        "hidden weights": (nodes, len(old["scaling"]["means"]) + 1),
        "output weights": (outputs, nodes),
        "output thresholds": (outputs, 1),
    }


def _monotone(old: Json) -> tuple[Json, Shapes]:
    per_node = len(old["steps"][0]) + 2
    per_alternative = len(old["characteristics"]) + 1 + old["nodes"] * per_node
    size = len(old["attributes"]) + len(old["steps"]) * per_alternative
    return _part(old, step_height=0.6, rounding=0.5), {"members": (old["members"], size)}


def _nn_logit(old: Json, penalty: float) -> tuple[Json, Shapes]:
    alternatives = len(old["alternatives"])
    nodes = old["nodes"]
    is_nn2 = old["kind"] == "nn2"
    is_difference = alternatives == 2 and not old["attributes"]  # one network gives V1 - V0
    shared_inputs = len(old["names"] if is_difference else old["attributes"])
    constants = list(range(1, alternatives)) if old["constants"] else []
    part = _part(old, form=old["kind"], constants=constants, penalty=penalty, is_anchored=True)
    return part, {
        "shared weights": (nodes, shared_inputs + 1),
        "weights by alternative": (alternatives, nodes, len(old["names"]) - shared_inputs),
        "output weights": (nodes,),
        "output threshold": (int(is_nn2),),
        "gamma": (int(is_nn2),),
        "constants": (0 if is_nn2 and is_difference else len(constants),),
    }


def _kernel(old: Json) -> tuple[Json, Shapes]:
    if old.get("shared_lambda"):
        return _part(old), {"lambda": ()}
    return _part(old), {f"lambda[{nest}]": () for nest in old.get("nests", ())}


def _random_coefficients(old: Json) -> tuple[Json, Shapes]:
    coefficients = [taste["name"] for taste in old["tastes"]]
    correlated = [taste["name"] for taste in old["tastes"] if taste["correlated"]]
    # The diagonal of the Cholesky factor comes first, and then what lies below it.
    names = [
        f"factor[{name},{name}]" if name in correlated else f"sd[{name}]" for name in coefficients
    ]
    for index, row in enumerate(correlated):
        names += [f"factor[{row},{column}]" for column in correlated[:index]]
    slices = _sobol_slices(len(coefficients), old["draws"])
    part = _part(old | {"kind": "tastes"}, slices=slices, middle=0.5 + len(slices[0]) / 2**33)
    return part, dict.fromkeys(names, ())


def _sobol_slices(dimensions: int, draws: int) -> list[list[int]]:
    """Return the points (K, R) that version 1 averaged over, as indices of R slices of (0, 1).

    They are Sobol points, with bits flipped by multiples of the golden ratio.
    """
    from scipy.stats import qmc

    bits = math.ceil(math.log2(max(draws, 512)))
    points = qmc.Sobol(dimensions, scramble=False).random_base2(bits).T * 2**bits
    flips = np.arange(1, dimensions + 1) * ((math.sqrt(5) - 1) / 2) % 1 * 2**bits
    return (points.astype(int) ^ flips.astype(int)[:, None]).tolist()


def _estimation(fit: Json, result: Json) -> Json:
    """Gather the facts about an estimation, which version 1 divided between fit and result."""
    details = fit["details"]
    estimation = {key: fit[key] for key in ("settings", "not_estimable", "seconds")}
    estimation["respondents"] = result.get("respondents")
    estimation["warnings"] = [n for n in result["notes"] if n.startswith(_WARNING_PREFIXES)]
    if "chains" in details:
        estimation["search"] = {key: details[key] for key in _SEARCH_KEYS}
    for key in ("panel_log_likelihood", "error_by_epoch", "fresh_draws"):
        if key in details:
            estimation[key] = details[key]
    return estimation
