"""Frozen, typed records for results, and their conversion to and from JSON.

A field's name is its JSON key, and a number that is not finite is null. Annotations change how a
field is written:

    segment: Omitted[str] = None              the key is left out where the value is None
    header: Inlined[Header]                   its keys are merged into its parent's; it may be None
    start: Annotated[str, Key("from")]        the key differs from the field's name
    wide: Hidden[bool] = False                it is never written; only the tables read it
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache, cached_property, partial
from types import UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np

T = TypeVar("T")
Json = dict[str, Any]


class Key(NamedTuple):
    """An annotation that gives a field a JSON key other than its name."""

    name: str


_OMITTED = "omitted"
_INLINED = "inlined"
_HIDDEN = "hidden"

Omitted = Annotated[T | None, _OMITTED]
Inlined = Annotated[T, _INLINED]
Hidden = Annotated[T, _HIDDEN]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def record(cls: type[T]) -> type[T]:
    """Make a class a frozen, keyword-only dataclass that can be read back from JSON.

    A field that is added to a record in saved fits needs a default, for the fits saved before.
    """
    cls.__get_pydantic_core_schema__ = classmethod(_core_schema)  # type: ignore[attr-defined]
    # `dataclass` would generate these three for each class, which doubles the time to define it.
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls.__eq__ = _record_eq  # type: ignore[method-assign]
    cls.__repr__ = _record_repr  # type: ignore[method-assign]
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


def _record_eq(self: Any, other: Any) -> bool:
    return type(self) is type(other) and vars(self) == vars(other)


def _record_repr(self: Any) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
    return f"{type(self).__name__}({arguments})"


class Deferred(Sequence[T]):
    """A list that is computed when it is first read."""

    def __init__(self, make: Callable[[], Sequence[T]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> Sequence[T]:
        return self._make()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


class _JsonField(NamedTuple):
    """How one field of a record is written in JSON."""

    name: str
    key: str
    annotations: tuple[Any, ...]
    types: tuple[Any, ...]  # the members of its type if that is a union, else the type alone
    is_required: bool

    @classmethod
    def from_field(cls, field: Field[Any]) -> "_JsonField":
        if get_origin(field.type) is Annotated:
            bare_type, *annotations = get_args(field.type)
        else:
            bare_type, annotations = field.type, []
        key = next((note.name for note in annotations if isinstance(note, Key)), field.name)
        is_union = get_origin(bare_type) in (Union, UnionType)
        types = get_args(bare_type) if is_union else (bare_type,)
        is_required = field.default is MISSING and field.default_factory is MISSING
        return cls(field.name, key, tuple(annotations), types, is_required)

    @property
    def is_inlined(self) -> bool:
        return _INLINED in self.annotations

    @property
    def is_list_of_records(self) -> bool:
        if get_origin(self.types[0]) not in (list, Sequence):
            return False
        item_type = get_args(self.types[0])[0]
        return is_dataclass(item_type) or item_type == Json


@cache
def _json_fields(cls: Any) -> list[_JsonField]:
    """Return the fields of a record class that are not hidden."""
    every_field = map(_JsonField.from_field, fields(cls))
    return [field for field in every_field if _HIDDEN not in field.annotations]


def _written_fields(instance: Any) -> Iterator[tuple[_JsonField, Any]]:
    """Yield each field that gets a JSON key, with its value. Inlined records are flattened."""
    for field in _json_fields(instance.__class__):
        value = getattr(instance, field.name)
        if field.is_inlined:
            if value is not None:
                yield from _written_fields(value)
        elif value is not None or _OMITTED not in field.annotations:
            yield field, value


def entries(value: Any) -> Json:
    """Return a record's JSON keys with their unconverted values. A dict is returned as it is."""
    if isinstance(value, dict):
        return value
    return {field.key: item for field, item in _written_fields(value)}


def record_lists(value: Any) -> dict[str, Sequence[Any]]:
    """Return the entries of a record that are lists of records, by JSON key."""
    return {
        field.key: item
        for field, item in _written_fields(value)
        if field.is_list_of_records and item is not None
    }


def to_json(value: Any) -> Any:
    """Convert to strict JSON values: no records, no NumPy types, and None for NaN or infinity."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist())
    if isinstance(value, list | tuple | Deferred):
        return [to_json(item) for item in value]
    if isinstance(value, dict) or is_dataclass(value):
        return {key: to_json(item) for key, item in entries(value).items()}
    return value


def from_json(cls: type[T], content: Any) -> T:
    """Build a record from its JSON. Unknown keys are ignored; bad content raises a ValueError."""
    from pydantic import TypeAdapter

    return TypeAdapter(cls).validate_python(content)


def _core_schema(cls: Any, source: Any, handler: Any) -> Any:
    """Tell pydantic to turn JSON keys into field names before it validates a record."""
    from pydantic_core.core_schema import no_info_before_validator_function

    return no_info_before_validator_function(partial(_values_by_field, cls), handler(source))


def _values_by_field(cls: Any, content: Any) -> Any:
    """Return a record's JSON keyed by field name, with NaN again for the null of a float."""
    if not isinstance(content, dict):
        return content
    values: Json = {}
    for field in _json_fields(cls):
        if field.is_inlined:
            is_absent = type(None) in field.types and not _contains_record(content, field.types[0])
            values[field.name] = None if is_absent else content
        elif field.key in content:
            is_nan = content[field.key] is None and field.types == (float,)
            values[field.name] = math.nan if is_nan else content[field.key]
    return values


def _contains_record(content: Json, cls: Any) -> bool:
    """Return whether the JSON has all of a record's required keys, and at least one of its keys."""
    keyed_fields = [field for field in _json_fields(cls) if not field.is_inlined]
    has_required = all(field.key in content for field in keyed_fields if field.is_required)
    return has_required and any(field.key in content for field in keyed_fields)
