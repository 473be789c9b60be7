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
from nnlogit_cli.models.protocols import Part
from nnlogit_cli.records import Json, to_json

# The fields of a `Fit` that tell how it was estimated. No prediction depends on them, and none may
# hold anything about one case or respondent.
ESTIMATION_FIELDS = (
    "settings",
    "not_estimable",
    "assumed",
    "seconds",
    "respondents",
    "effective_markets",
    "method",
    "warnings",
    "panel_log_likelihood",
    "search",
    "error_by_epoch",
    "fresh_draws",
    "starts",
    "scale_tests",
)
_ROLES = ("utility", "kernel", "mixture")
_OTHER_KEYS = ("terms", "fixed", "held", "estimates", "covariances", "estimation", "flexible")


class UnknownError(Exception):
    """Something in an intact file that only a later release, or a user's module, knows."""

    @classmethod
    def from_validation(cls, failure: ValidationError, section: str) -> Self:
        """Name the first setting in this section of the file that failed validation."""
        path = section, *failure.errors()[0]["loc"]
        return cls(f"the setting {'.'.join(map(str, path))}")


def fit_to_json(fit: Fit) -> Json:
    """Return a fit as JSON, from which `fit_from_json` restores it exactly."""
    model = fit.model
    table = model.parameters
    parts = {role: getattr(model, role) for role in _ROLES}
    content: Json = {
        **{role: _part_to_json(part) for role, part in parts.items() if part},
        "fixed": model.fixed,
        "held": model.weak_penalties,  # the format's name for them
        "estimates": {
            row.name: fit.theta[table.slices[row.name]].reshape(row.shape) for row in table.rows
        },
        "covariances": {
            kind: {"parameters": list(table.slices), "matrix": matrix}
            for kind, matrix in fit.covariances.items()
        },
    }
    if model.terms:
        content["terms"] = [_part_to_json(term) for term in model.terms]
    estimation = {
        key: getattr(fit, key) for key in ESTIMATION_FIELDS if getattr(fit, key) is not None
    }
    stored = _lossless_json(content) | {"estimation": to_json(estimation)}
    if fit.flexible:
        stored["flexible"] = fit_to_json(fit.flexible)
    return stored


def _part_to_json(part: Part) -> Json:
    return {"kind": part.kind, "state": part.state()}


def _lossless_json(value: Any) -> Any:
    """Return a value as strict JSON. A number that is not finite is "inf", "-inf" or "nan"."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _lossless_json(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [_lossless_json(item) for item in value]
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, Mapping):
        return {key: _lossless_json(item) for key, item in value.items()}
    return value


def fit_from_json(stored: Json) -> Fit:
    """Restore a fit. Parameters are matched by name, so their order in the file does not matter."""
    if unknown := [key for key in stored if key not in (*_ROLES, *_OTHER_KEYS)]:
        raise UnknownError(f"a model with the part {unknown[0]}")
    parts = {role: _part_from_json(role, stored[role]) for role in _ROLES if role in stored}
    terms = tuple(_part_from_json("term", term) for term in stored.get("terms", ()))
    model = Model(**parts, fixed=stored["fixed"], weak_penalties=stored["held"], terms=terms)
    table = model.parameters
    covariances = {}
    for kind, covariance in stored["covariances"].items():
        order = _stored_order(covariance["parameters"], table)
        covariances[kind] = np.array(covariance["matrix"], dtype=float)[np.ix_(order, order)]
    estimation = {
        key: _field_validator(key).validate_python(value)
        for key, value in stored["estimation"].items()
        if key in ESTIMATION_FIELDS
    }
    flexible = fit_from_json(stored["flexible"]) if "flexible" in stored else None
    theta = _theta(stored["estimates"], table)
    return Fit(model, theta, covariances=covariances, flexible=flexible, **estimation)


def _part_from_json(role: str, stored: Json) -> Any:
    kind = stored["kind"]
    if kind not in registry.PARTS[role]:
        raise UnknownError(f"the {role} {kind}")
    try:
        return registry.part_class(role, kind).from_state(stored["state"])
    except ValidationError as error:
        raise UnknownError.from_validation(error, kind) from error


def _theta(estimates: Json, table: ParameterTable) -> Floats:
    """Join the estimates, which are stored by name, into the vector of parameters (P,)."""
    arrays = {name: np.array(values, dtype=float).ravel() for name, values in estimates.items()}
    sizes = {name: len(values) for name, values in arrays.items()}
    if sizes != {row.name: row.size for row in table.rows}:
        raise ValueError("its estimates do not match its model")
    return np.concatenate([np.zeros(0), *(arrays[row.name] for row in table.rows)])


def _stored_order(names: list[str], table: ParameterTable) -> Ints:
    """Return the index of each entry of theta in a matrix whose parameters have these names."""
    if sorted(names) != sorted(table.slices):
        raise ValueError("its covariances do not match its model")
    indices = range(table.size)
    return np.argsort([index for name in names for index in indices[table.slices[name]]])


@cache
def _field_validator(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(Fit)[key])
