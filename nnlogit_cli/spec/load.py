"""From a file or a dict to a checked `Spec`."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.checks.consistency import inconsistencies
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Origin, parse
from nnlogit_cli.text import closest, decode, listing, suggest

_WANTED = {
    "bool": "true or false",
    "dict": "`key: value` pairs",
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "string": "one name or expression",
    "tuple": "a list, such as [a, b]",
}


def load_spec(path: Path) -> Spec:
    return build_spec(*read_document(path))


def read_document(path: Path) -> tuple[Any, Origin]:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the spec ({error.strerror}).") from error
    if len(raw) > limits.SPEC_BYTES:
        raise InputError(
            f"{path} is past the limit of {limits.SPEC_BYTES:,} bytes for a spec. If it is a data "
            f"file, `nnlogit init {path}` drafts a spec for it."
        )
    return parse(decode(raw, str(path)), str(path), path)


def build_spec(tree: Any, origin: Origin | None = None) -> Spec:
    origin = origin or Origin()
    if not isinstance(tree, dict):
        raise InputError(
            f"{origin.name} is not a spec: it needs the keys data and alternatives. "
            "`nnlogit init DATAFILE` drafts one."
        )
    try:
        spec = Spec.model_validate(tree)
    except ValidationError as failure:
        causes = (_explain(error, origin) for error in _causes(failure.errors()))
        raise InputError(*origin.repeats, *causes) from None
    spec._origin = origin
    refuse([*origin.repeats, *inconsistencies(spec)])
    return spec


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}


def _causes(errors: list[Any]) -> Iterator[Any]:
    """Not the errors that only follow from others."""
    holders = {error["loc"][:size] for error in errors for size in range(len(error["loc"]))}
    misspelt = {
        (*error["loc"][:-1], closest(str(error["loc"][-1]), _keys_at(error["loc"][:-1])))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    explained = {"too_short": holders, "missing": misspelt}
    return (error for error in errors if error["loc"] not in explained.get(error["type"], ()))


def _explain(error: Any, origin: Origin) -> str:
    key = [part for part in error["loc"] if part not in ("<one>", "<many>", "[key]")]
    kind, given, where = error["type"], error["input"], origin.where(*key)
    if kind == "missing":
        return f"{where}: this key is required. Add it."
    if (
        kind == "extra_forbidden"
        and given is None
        and not closest(str(key[-1]), _keys_at(key[:-1]))
    ):
        return f"{where}: unknown key. If it belongs to a list, put [ ] round the list."
    if kind == "extra_forbidden":
        return f"{where}: unknown key. {suggest(str(key[-1]), _keys_at(key[:-1]))}"
    if kind == "model_type":
        keys = listing(_keys_at(key), 4)
        return f"{where}: expected `key: value` pairs ({keys}), found {_show(given)}."
    if kind in ("too_short", "too_long"):
        bound = error["ctx"].get("min_length") or error["ctx"]["max_length"]
        side = "at least" if kind == "too_short" else "no more than the limit of"
        return f"{where}: give {side} {bound:,}."
    if kind == "string_too_short":
        return f"{where}: it is empty. Give a value, or remove it."
    if kind == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        return f"{where}: {_show(given)} is not an option. {suggest(_show(given), choices)}"
    if wanted := _WANTED.get(kind.split("_")[0]):
        return f"{where}: expected {wanted}, found {_show(given)}."
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return f"{where}: {message.replace('Input', _show(given)).replace('Dictionary', 'it')}."


def _show(given: Any) -> str:
    if isinstance(given, dict | list):
        return "a list" if isinstance(given, list) else "`key: value` pairs"
    return "nothing" if given in (None, "") else str(given)[:60]


@cache
def _schema() -> dict[str, Any]:
    return Spec.model_json_schema(mode="serialization")


def _keys_at(key: Sequence[Any]) -> list[str]:
    """The keys that the settings at this place take."""
    node = schema = _schema()
    for part in key:
        node = node.get("properties", {}).get(part) or node["additionalProperties"]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
