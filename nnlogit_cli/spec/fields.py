"""The types of value that a spec's keys take, and the base of all settings."""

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


def shape_of(value: Any) -> str:
    return "<many>" if isinstance(value, dict | list | tuple) else "<one>"


def _listed(value: Any) -> Any:
    return value if shape_of(value) == "<many>" else [value]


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
