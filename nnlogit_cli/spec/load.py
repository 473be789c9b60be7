"""Loading a checked `Spec` from a file or a dict, with pydantic's errors put in plain words."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.checks.consistency import inconsistencies
from nnlogit_cli.spec.fields import MANY, ONE
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Origin, parse
from nnlogit_cli.text import closest, decode, listing, suggest

# What a key takes, by the first word of pydantic's error type, such as int_parsing.
_EXPECTED = {
    "bool": "true or false",
    "dict": "`key: value` pairs",
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "string": "one name or expression",
    "tuple": "a list, such as [a, b]",
}


def load_spec(path: Path) -> Spec:
    """Read and check the spec in a YAML file."""
    return build_spec(*read_document(path))


def read_document(path: Path) -> tuple[Any, Origin]:
    """Read a YAML file as plain dicts, lists and texts, with the line of each key."""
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
    """Validate a tree of dicts, lists and texts as a `Spec`. An `InputError` lists the problems."""
    origin = origin or Origin()
    if not isinstance(tree, dict):
        raise InputError(
            f"{origin.name} is not a spec: it needs the keys data and alternatives. "
            "`nnlogit init DATAFILE` drafts one."
        )
    try:
        spec = Spec.model_validate(tree)
    except ValidationError as failure:
        problems = [_explain(error, origin) for error in _root_causes(failure.errors())]
        raise InputError(*origin.repeats, *problems) from None
    spec._origin = origin
    refuse([*origin.repeats, *inconsistencies(spec)])
    return spec


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a spec, as `nnlogit schema` prints it."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}


def _root_causes(errors: list[Any]) -> Iterator[Any]:
    """Yield pydantic's errors, except those that only follow from others.

    A collection may be too short because an item was refused, and a key may be missing because it
    was misspelt.
    """
    with_bad_items = {error["loc"][:size] for error in errors for size in range(len(error["loc"]))}
    misspelt_keys = set()
    for error in errors:
        if error["type"] == "extra_forbidden":
            *section, name = error["loc"]
            misspelt_keys.add((*section, closest(str(name), _valid_keys(section))))
    for error in errors:
        if error["type"] == "too_short" and error["loc"] in with_bad_items:
            continue
        if error["type"] == "missing" and error["loc"] in misspelt_keys:
            continue
        yield error


def _explain(error: Any, origin: Origin) -> str:
    """Return one of pydantic's errors as a message with the file, line and key."""
    key = [part for part in error["loc"] if part not in (ONE, MANY, "[key]")]
    return f"{origin.where(*key)}: {_describe_error(error, key)}"


def _describe_error(error: Any, key: Sequence[Any]) -> str:
    value = error["input"]
    match error["type"]:
        case "missing":
            return "this key is required. Add it."
        case "extra_forbidden":
            name = str(key[-1])
            valid_keys = _valid_keys(key[:-1])
            if value is None and not closest(name, valid_keys):  # such as the b of {use: a, b}
                return "unknown key. If it belongs to a list, put [ ] round the list."
            return f"unknown key. {suggest(name, valid_keys)}"
        case "too_short":
            return f"give at least {error['ctx']['min_length']:,}."
        case "too_long":
            return f"give no more than the limit of {error['ctx']['max_length']:,}."
        case "string_too_short":
            return "it is empty. Give a value, or remove it."
    shown = _describe_value(value)
    match error["type"]:
        case "model_type":
            return f"expected `key: value` pairs ({listing(_valid_keys(key), 4)}), found {shown}."
        case "literal_error":
            options = error["ctx"]["expected"].split("'")[1::2]  # from "'a', 'b' or 'c'"
            return f"{shown} is not an option. {suggest(shown, options)}"
    if expected := _EXPECTED.get(error["type"].split("_")[0]):
        return f"expected {expected}, found {shown}."
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return f"{message.replace('Input', shown).replace('Dictionary', 'it')}."


def _describe_value(value: Any) -> str:
    if isinstance(value, list):
        return "a list"
    if isinstance(value, dict):
        return "`key: value` pairs"
    text = "" if value is None else str(value)
    return text[:60] or "nothing"


@cache
def _serialization_schema() -> dict[str, Any]:
    return Spec.model_json_schema(mode="serialization")


def _valid_keys(section: Sequence[Any]) -> list[str]:
    """Return the keys that a section of the spec takes, such as ("models", "my_logit")."""
    schema = _serialization_schema()
    node = schema
    for part in section:
        node = node.get("properties", {}).get(part) or node["additionalProperties"]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
