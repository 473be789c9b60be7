"""One fitted model as JSON: its parts by kind, and its estimates and covariances by name."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Self, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models import registry
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.parameters import ParameterTable
from nnlogit_cli.records import Json, to_json

# The fields of a `Fit` that tell how it was estimated. No prediction depends on them, and none may
# hold anything about one case or respondent.
ESTIMATION = (
    "settings",
    "not_estimable",
    "seconds",
    "respondents",
    "method",
    "warnings",
    "panel_log_likelihood",
    "search",
    "error_by_epoch",
    "fresh_draws",
    "scale_tests",
)
_ROLES = ("utility", "kernel", "mixture")
_OTHER_KEYS = ("terms", "fixed", "held", "estimates", "covariances", "estimation")


class UnknownError(Exception):
    """Something in an intact file that only a later release, or a user's module, knows."""

    @classmethod
    def in_(cls, failure: ValidationError, place: str) -> Self:
        return cls("the setting " + ".".join(map(str, (place, *failure.errors()[0]["loc"]))))


def fit_to_json(fit: Fit) -> Json:
    model, table = fit.model, fit.model.parameters
    parts = {role: part for role in _ROLES if (part := getattr(model, role))}
    told = {key: value for key in ESTIMATION if (value := getattr(fit, key)) is not None}
    content: Json = {
        **{role: {"kind": part.kind, "state": part.state()} for role, part in parts.items()},
        "fixed": model.fixed,
        "held": model.held,
        "estimates": {r.name: fit.theta[table.slices[r.name]].reshape(r.shape) for r in table.rows},
        "covariances": {
            kind: {"parameters": list(table.slices), "matrix": matrix}
            for kind, matrix in fit.covariances.items()
        },
    }
    if model.terms:
        content["terms"] = [{"kind": term.kind, "state": term.state()} for term in model.terms]
    return _exact(content) | {"estimation": to_json(told)}


def _exact(value: Any) -> Any:
    """Strict JSON that loses nothing: a number that is not finite is "inf", "-inf" or "nan"."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _exact(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [_exact(item) for item in value]
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, Mapping):
        return {key: _exact(item) for key, item in value.items()}
    return value


def fit_from_json(stored: Json) -> Fit:
    if unknown := [key for key in stored if key not in (*_ROLES, *_OTHER_KEYS)]:
        raise UnknownError(f"a model with the part {unknown[0]}")
    parts = {role: _part(role, stored[role]) for role in _ROLES if role in stored}
    terms = tuple(_part("term", term) for term in stored.get("terms", ()))
    model = Model(**parts, fixed=stored["fixed"], held=stored["held"], terms=terms)
    table = model.parameters
    covariances = {}
    for kind, covariance in stored["covariances"].items():
        order = _order(covariance["parameters"], table)
        covariances[kind] = np.array(covariance["matrix"], dtype=float)[np.ix_(order, order)]
    told = {
        key: _reader(key).validate_python(value)
        for key, value in stored["estimation"].items()
        if key in ESTIMATION
    }
    return Fit(model, _theta(stored["estimates"], table), covariances=covariances, **told)


def _part(role: str, stored: Json) -> Any:
    kind = stored["kind"]
    if kind not in registry.PARTS[role]:
        raise UnknownError(f"the {role} {kind}")
    try:
        return registry.part_class(role, kind).from_state(stored["state"])
    except ValidationError as error:
        raise UnknownError.in_(error, kind) from error


def _theta(estimates: Json, table: ParameterTable) -> Floats:
    given = {name: np.array(values, dtype=float).ravel() for name, values in estimates.items()}
    sizes = {name: len(values) for name, values in given.items()}
    if sizes != {row.name: row.size for row in table.rows}:
        raise ValueError("its estimates do not match its model")
    return np.concatenate([np.zeros(0), *(given[row.name] for row in table.rows)])


def _order(names: list[str], table: ParameterTable) -> Ints:
    """Where each of the model's parameters stands in a matrix of these."""
    if sorted(names) != sorted(table.slices):
        raise ValueError("its covariances do not match its model")
    return np.argsort([p for name in names for p in range(table.size)[table.slices[name]]])


@cache
def _reader(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(Fit)[key])
