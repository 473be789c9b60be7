"""The types of value that a spec's keys take, and the base of all settings."""

import re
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

T = TypeVar("T")

_NUMBERS = re.compile(r"-?[\d.]+([;\s]+-?[\d.]+)+")
_ONE_NUMBER_OR_TWO = re.compile(r"-?\d+,\d+|-?\d{1,3}([, ]\d{3})+")


def shape_of(value: Any) -> str:
    return "<many>" if isinstance(value, dict | list | tuple) else "<one>"


def split_at_commas(value: Any) -> Any:
    """`a, b`, typed with no brackets, is the list [a, b]."""
    if not isinstance(value, str) or "," not in value:
        return value
    return [item for part in value.split(",") if (item := part.strip())]


def _listed(value: Any) -> Any:
    """One name is a list of one, and numbers need no commas between them."""
    if isinstance(value, str) and _ONE_NUMBER_OR_TWO.fullmatch(value):
        raise ValueError(
            f"{value} may be one number or several. Write several as [-99, -98], and one as -9999.5"
        )
    value = split_at_commas(value)
    if isinstance(value, dict):
        return value
    items = value if shape_of(value) == "<many>" else [value]
    return [part for item in items for part in _numbers_apart(item)]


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
ByAlternative = Annotated[
    Annotated[Text, Tag("<one>")] | Annotated[dict[Text, Text], Tag("<many>")],
    Discriminator(shape_of),
]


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
