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
Many = TypeVar("Many")

# The tags of the two branches of `OneOrMany`. Pydantic puts them in the location of an error.
ONE = "<one>"
MANY = "<many>"

_SEVERAL_NUMBERS = re.compile(r"-?[\d.]+([;\s]+-?[\d.]+)+")  # as in `-99 -98` or `-99; -98`
_AMBIGUOUS_NUMBER = re.compile(r"-?\d+,\d+|-?\d{1,3}([, ]\d{3})+")  # as in `9,5` or `9 999`


def _is_collection(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def _one_or_many(value: Any) -> str:
    return MANY if _is_collection(value) else ONE


def split_at_commas(value: Any) -> Any:
    """Turn the text `a, b`, typed with no brackets, into [a, b]. Other values are unchanged."""
    if not isinstance(value, str) or "," not in value:
        return value
    items = (part.strip() for part in value.split(","))
    return [item for item in items if item]


def as_items(value: Any) -> Any:
    """Return a value as a collection: a text is split at commas, and one name is a list of one."""
    value = split_at_commas(value)
    return value if _is_collection(value) else [value]


def repeated(names: Iterable[object]) -> list[str]:
    """Return the names that occur more than once, as texts."""
    return [name for name, times in Counter(map(str, names)).items() if times > 1]


def as_keys(names: Any, example: str) -> dict[Any, None]:
    """Turn a list of names into a dict with blank entries.

    `example` shows an entry of the dict form, for the message about a list that mixes the two.
    """
    if any(map(_is_collection, names)):
        raise ValueError(f"give a list of names, or `{example}` for each, without dashes")
    if repeats := repeated(names):
        raise ValueError(f"{listing(repeats)} is listed twice")
    return dict.fromkeys(names)


def _as_name_list(value: Any) -> Any:
    """Read a list of names or codes. Numbers need no commas between them."""
    if isinstance(value, str) and _AMBIGUOUS_NUMBER.fullmatch(value):
        raise ValueError(
            f"{value} may be one number or several. Write several as [-99, -98], and one as -9999.5"
        )
    if isinstance(value, dict):
        return value  # for pydantic to refuse
    return [part for item in as_items(value) for part in _split_numbers(item)]


def _split_numbers(item: Any) -> list[Any]:
    if (
        isinstance(item, str)
        and _SEVERAL_NUMBERS.fullmatch(item)
        and not _AMBIGUOUS_NUMBER.fullmatch(item)
    ):
        return item.replace(";", " ").split()
    return [item]


# A name, code or expression. A number, as a dict from Python may hold, becomes its text.
Text = Annotated[
    str,
    StringConstraints(min_length=1),
    BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
# One of a `Literal`'s options, in any letter case.
Word = Annotated[T, BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)]
# A list of texts, which may be written without brackets.
Names = Annotated[
    tuple[Text, ...], BeforeValidator(_as_name_list, json_schema_input_type=list[Text] | Text)
]
# A scalar or a collection. The value's shape picks the branch, so only that one reports errors.
OneOrMany = Annotated[
    Annotated[T, Tag(ONE)] | Annotated[Many, Tag(MANY)], Discriminator(_one_or_many)
]
# One text for all alternatives, or one for each by name.
ByAlternative = OneOrMany[Text, dict[Text, Text]]


class Settings(BaseModel):
    """The base of every section of a spec. It is frozen, and refuses unknown keys.

    A subclass's docstring becomes its description in `nnlogit schema`. Notes that are only for
    readers of the code therefore stand in comments.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, section: Any) -> Any:
        if section is None:
            return {}
        if not isinstance(section, dict):
            return section
        return {
            key: value
            for key, value in section.items()
            if value is not None or key not in cls.model_fields  # an unknown key is still refused
        }
