"""Results are frozen, typed records. Their JSON is made, and read back, here.

A field's name is its JSON key, and a number that is not finite is null. These change that:

    segment: Omitted[str] = None              no key where it is None
    header: Inlined[Header]                   its keys stand among its owner's; it may be None
    start: Annotated[str, Key("from")]        another key
    wide: Hidden[bool] = False                for the tables only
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
    name: str


_OMITTED, _INLINED, _HIDDEN = "omitted", "inlined", "hidden"
Omitted = Annotated[T | None, _OMITTED]
Inlined = Annotated[T, _INLINED]
Hidden = Annotated[T, _HIDDEN]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def record(kind: type[T]) -> type[T]:
    """A frozen dataclass, made by keywords. A field that is added to one that saved fits hold
    needs a default, for the fits that were saved before."""
    kind.__get_pydantic_core_schema__ = classmethod(_schema)  # type: ignore[attr-defined]
    # A dataclass compiles its own of these three, which takes half the time of making it.
    kind.__doc__ = kind.__doc__ or kind.__name__
    kind.__eq__, kind.__repr__ = _is_equal, _shown  # type: ignore[method-assign]
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(kind)


def _is_equal(one: Any, other: Any) -> bool:
    return type(one) is type(other) and vars(one) == vars(other)


def _shown(value: Any) -> str:
    return f"{type(value).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(value).items())})"


class Deferred(Sequence[T]):
    """A list that is worked out when it is first read."""

    def __init__(self, make: Callable[[], Sequence[T]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> Sequence[T]:
        return self._make()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]


class _Place(NamedTuple):
    """Where a field stands in the JSON."""

    name: str
    key: str
    marks: tuple[Any, ...]
    kinds: tuple[Any, ...]  # the members of its type, if that is a union
    is_required: bool

    @classmethod
    def of(cls, field: Field[Any]) -> "_Place":
        kind, *marks = get_args(field.type) if get_origin(field.type) is Annotated else [field.type]
        key = next((mark.name for mark in marks if isinstance(mark, Key)), field.name)
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        is_required = field.default is MISSING and field.default_factory is MISSING
        return cls(field.name, key, tuple(marks), kinds, is_required)

    @property
    def lists_records(self) -> bool:
        kind = self.kinds[0]
        if get_origin(kind) not in (list, Sequence):
            return False
        return is_dataclass(item := get_args(kind)[0]) or item == Json


@cache
def _places(kind: Any) -> list[_Place]:
    return [place for place in map(_Place.of, fields(kind)) if _HIDDEN not in place.marks]


def _filled(value: Any) -> Iterator[tuple[_Place, Any]]:
    for place in _places(value.__class__):
        item = getattr(value, place.name)
        if _INLINED in place.marks:
            yield from () if item is None else _filled(item)
        elif item is not None or _OMITTED not in place.marks:
            yield place, item


def entries(value: Any) -> Json:
    """A record's keys, with their values as they are."""
    return value if isinstance(value, dict) else {place.key: item for place, item in _filled(value)}


def record_lists(value: Any) -> dict[str, Sequence[Any]]:
    """Those of a record's entries that are lists of records."""
    return {p.key: item for p, item in _filled(value) if p.lists_records and item is not None}


def to_json(value: Any) -> Any:
    """Strict JSON values: no records, no NumPy types, and null for what is not finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist())
    if isinstance(value, list | tuple | Deferred):
        return [to_json(item) for item in value]
    if isinstance(value, dict) or is_dataclass(value):
        return {key: to_json(item) for key, item in entries(value).items()}
    return value


def from_json(kind: type[T], content: Any) -> T:
    """Keys that the record lacks are passed over. A fault raises a ValueError."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_python(content)


def _schema(kind: Any, source: Any, handler: Any) -> Any:
    from pydantic_core.core_schema import no_info_before_validator_function

    return no_info_before_validator_function(partial(_by_field, kind), handler(source))


def _by_field(kind: Any, content: Any) -> Any:
    """A record's JSON under the names of its fields."""
    if not isinstance(content, dict):
        return content
    found: Json = {}
    for place in _places(kind):
        if _INLINED in place.marks:
            is_absent = type(None) in place.kinds and not _holds(content, place.kinds[0])
            found[place.name] = None if is_absent else content
        elif place.key in content:
            is_nan = content[place.key] is None and place.kinds == (float,)
            found[place.name] = math.nan if is_nan else content[place.key]
    return found


def _holds(content: Json, kind: Any) -> bool:
    keys = {place.key: place.is_required for place in _places(kind) if _INLINED not in place.marks}
    needed = [key for key, is_required in keys.items() if is_required]
    return all(key in content for key in needed) and any(key in content for key in keys)
