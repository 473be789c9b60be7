"""The types of value that a spec's keys take, and the base of all settings."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    StringConstraints,
    Tag,
    WithJsonSchema,
    model_validator,
)

from nnlogit_cli.text import listing

T = TypeVar("T")
M = TypeVar("M")

_NUMBERS = re.compile(r"-?[\d.]+([;\s]+-?[\d.]+)+")
_ONE_NUMBER_OR_TWO = re.compile(r"-?\d+,\d+|-?\d{1,3}([, ]\d{3})+")


def shape_of(value: Any) -> str:
    return "<many>" if isinstance(value, dict | list | tuple) else "<one>"


def split_at_commas(value: Any) -> Any:
    """`a, b`, typed with no brackets, is the list [a, b]."""
    if not isinstance(value, str) or "," not in value:
        return value
    return [item for part in value.split(",") if (item := part.strip())]


def as_items(value: Any) -> Any:
    """One name is a list of one."""
    value = split_at_commas(value)
    return value if shape_of(value) == "<many>" else [value]


def repeated(names: Iterable[object]) -> list[str]:
    return [name for name, times in Counter(map(str, names)).items() if times > 1]


def as_keys(names: Any, entry: str) -> dict[Any, None]:
    """A list of names, where `entry` shows the other way to write them."""
    if any(shape_of(name) == "<many>" for name in names):
        raise ValueError(f"give a list of names, or `{entry}` for each, without dashes")
    if twice := repeated(names):
        raise ValueError(f"{listing(twice)} is listed twice")
    return dict.fromkeys(names)


def _listed(value: Any) -> Any:
    """Numbers need no commas between them."""
    if isinstance(value, str) and _ONE_NUMBER_OR_TWO.fullmatch(value):
        raise ValueError(
            f"{value} may be one number or several. Write several as [-99, -98], and one as -9999.5"
        )
    if isinstance(value, dict):
        return value
    return [part for item in as_items(value) for part in _numbers_apart(item)]


def _numbers_apart(item: Any) -> list[Any]:
    if (
        isinstance(item, str)
        and _NUMBERS.fullmatch(item)
        and not _ONE_NUMBER_OR_TWO.fullmatch(item)
    ):
        return item.replace(";", " ").split()
    return [item]


Text = Annotated[
    str,
    StringConstraints(min_length=1),
    BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
Word = Annotated[T, BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)]
Names = Annotated[
    tuple[Text, ...], BeforeValidator(_listed, json_schema_input_type=list[Text] | Text)
]
OneOrMany = Annotated[
    Annotated[T, Tag("<one>")] | Annotated[M, Tag("<many>")], Discriminator(shape_of)
]
ByAlternative = OneOrMany[Text, dict[Text, Text]]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}
