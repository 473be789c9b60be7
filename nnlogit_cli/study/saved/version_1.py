"""Turns the JSON of a saved fit of format version 1 into that of version 2.

It spells out both formats and uses no class of `models`, so those are free to change.
"""

import math
import re
from pathlib import PurePath

import numpy as np

from nnlogit_cli.records import Json

Shapes = dict[str, tuple[int, ...]]  # of each parameter, in the order of version 1's `theta`

_SEVERAL_NUMBERS = re.compile(r"-?[\d.]+([;\s]+-?[\d.]+)+")
_WARNINGS = ("Too few draws", "Only one chain")
_SEARCH = ("penalised_log_likelihood", "chains", "chains_at_best", "annealing_trace")


def migrated(old: Json) -> Json:
    spec, levels = old["spec"], old["levels"]
    data = {"version_1_hash": old["data_hash"], "all_rows": old["all_rows"]}
    data |= {"levels": levels, "ranges": old["ranges"]}
    is_level = {}
    for source in ("attribute", "characteristic"):
        pairs = [(v, level) for v in spec.get(f"{source}s", ()) for level in levels.get(v, [None])]
        data[f"{source}s"] = [v if level is None else f"{v}={level}" for v, level in pairs]
        is_level[source] = [level is not None for _, level in pairs]
    results = {result["name"]: result for result in old["results"]["models"]}
    for result in results.values():
        result.pop("conditional_means", None)  # each respondent's id and tastes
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
    """Without what version 1 passed over, which would now change how the file is read."""
    missing = [code for code in old.get("missing", ()) if not _SEVERAL_NUMBERS.fullmatch(code)]
    is_statistical = PurePath(old.get("path") or "").suffix.lower() in (".dta", ".sav", ".zsav")
    return old | {"missing": missing} | ({"encoding": None} if is_statistical else {})


def _model(fit: Json, is_level: dict[str, list[bool]]) -> Json:
    old = fit["model"]
    made = {"utility": _utility(old["utility"], fit["settings"], is_level)}
    made["kernel"] = _kernel(old["kernel"])
    if old["mixing"]:
        made["mixture"] = _tastes(old["mixing"])
    shapes = {name: shape for _, own in made.values() for name, shape in own.items()}
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()], dtype=int)
    pieces = np.split(np.array(fit["theta"], dtype=float), ends[:-1]) if shapes else []
    return {
        **{role: part for role, (part, _) in made.items()},
        "fixed": old["fixed"],
        "held": {},
        "estimates": {name: piece.tolist() for name, piece in zip(shapes, pieces, strict=True)},
        "covariances": {
            kind: {"parameters": list(shapes), "matrix": matrix}
            for kind, matrix in fit["covariances"].items()
        },
    }


def _part(old: Json, **changes: object) -> Json:
    state = {key: value for key, value in old.items() if key != "kind"}
    return {"kind": old["kind"], "state": state | changes}


def _utility(old: Json, settings: Json, is_level: dict[str, list[bool]]) -> tuple[Json, Shapes]:
    if old["kind"] == "linear":
        terms = [
            term
            | {"is_level": term["source"] in is_level and is_level[term["source"]][term["row"]]}
            for term in old["terms"]
        ]
        return _part(old, terms=terms), {term["name"]: () for term in terms}
    if old["kind"] == "ann":
        return _ann(old)
    return _monotone(old) if old["kind"] == "monotone" else _nn_logit(old, settings["penalty"])


def _ann(old: Json) -> tuple[Json, Shapes]:
    nodes, outputs = old["nodes"], old["alternatives"]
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
    count, nodes, is_second = len(old["alternatives"]), old["nodes"], old["kind"] == "nn2"
    is_difference = count == 2 and not old["attributes"]
    shared = len(old["names"] if is_difference else old["attributes"])
    constants = list(range(1, count)) if old["constants"] else []
    part = _part(old, form=old["kind"], constants=constants, penalty=penalty, is_anchored=True)
    return part, {
        "shared weights": (nodes, shared + 1),
        "weights by alternative": (count, nodes, len(old["names"]) - shared),
        "output weights": (nodes,),
        "output threshold": (int(is_second),),
        "gamma": (int(is_second),),
        "constants": (0 if is_second and is_difference else len(constants),),
    }


def _kernel(old: Json) -> tuple[Json, Shapes]:
    names = (
        ["lambda"] if old.get("shared_lambda") else [f"lambda[{n}]" for n in old.get("nests", ())]
    )
    return _part(old), dict.fromkeys(names, ())


def _slices(tastes: int, draws: int) -> list[list[int]]:
    """Version 1 averaged over Sobol points, with bits flipped by multiples of the golden ratio."""
    from scipy.stats import qmc

    bits = math.ceil(math.log2(max(draws, 512)))
    points = qmc.Sobol(tastes, scramble=False).random_base2(bits).T * 2**bits
    flips = np.arange(1, tastes + 1) * ((math.sqrt(5) - 1) / 2) % 1 * 2**bits
    return (points.astype(int) ^ flips.astype(int)[:, None]).tolist()


def _tastes(old: Json) -> tuple[Json, Shapes]:
    joint = [taste["name"] for taste in old["tastes"] if taste["correlated"]]
    names = [
        f"factor[{name},{name}]" if name in joint else f"sd[{name}]"
        for name in (taste["name"] for taste in old["tastes"])
    ]
    names += [f"factor[{row},{column}]" for k, row in enumerate(joint) for column in joint[:k]]
    slices = _slices(len(old["tastes"]), old["draws"])
    part = _part(old | {"kind": "tastes"}, slices=slices, middle=0.5 + len(slices[0]) / 2**33)
    return part, dict.fromkeys(names, ())


def _estimation(fit: Json, result: Json) -> Json:
    details = fit["details"]
    told = {key: fit[key] for key in ("settings", "not_estimable", "seconds")}
    told["respondents"] = result.get("respondents")
    told["warnings"] = [note for note in result["notes"] if note.startswith(_WARNINGS)]
    if "chains" in details:
        told["search"] = {key: details[key] for key in _SEARCH}
    kept = ("panel_log_likelihood", "error_by_epoch", "fresh_draws")
    return told | {key: details[key] for key in kept if key in details}
