"""From the entries of `models` to settings: `extends` is resolved, and `utility` picks a class."""

from copy import copy
from itertools import dropwhile
from types import GenericAlias
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    create_model,
)

from nnlogit_cli.spec import formula_settings, improved_settings  # noqa: F401  (for SETTINGS)
from nnlogit_cli.spec.fields import Settings, Text
from nnlogit_cli.spec.model_settings import SETTINGS, ModelSettings, utilities_with
from nnlogit_cli.text import listing, suggest


class _Circle(Exception):
    """Models that extend one another."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def __str__(self) -> str:
        shown = self.names if len(self.names) <= 6 else [*self.names[:3], "...", self.names[-1]]
        return f"{' extends '.join([*shown, self.names[0]])}. Let one of them stand on its own"


def read_models(entries: Any) -> dict[str, ModelSettings]:
    if not isinstance(entries, dict) or not entries:
        raise ValueError("give at least 1 model, each as `name: {utility: linear}`")
    entries = {str(name): entry for name, entry in entries.items()}
    models, errors, in_circles = {}, list[Any](), set[str]()
    for name in entries:
        try:
            models[name] = _settings(_resolved(name, entries))
        except _Circle as circle:
            if in_circles.isdisjoint(circle.names):  # each circle is reported once
                errors.append(
                    _fault("extends", str(circle)) | {"loc": (circle.names[0], "extends")}
                )
            in_circles.update(circle.names)
        except ValidationError as failure:
            errors += [error | {"loc": (name, *error["loc"])} for error in failure.errors()]
    if errors:
        raise ValidationError.from_exception_data("models", errors)
    return models


def _fault(key: str, problem: str) -> Any:
    return {"type": "value_error", "loc": (key,), "input": "", "ctx": {"error": problem}}


def _failure(*faults: Any) -> ValidationError:
    return ValidationError.from_exception_data("model", list(faults))


def _resolved(name: str, entries: dict[str, Any]) -> Any:
    """The entry over the keys of all that it extends."""
    entry, line = entries[name], {name: None}  # the models so far, in order
    while isinstance(entry, dict) and "extends" in entry:
        entry = dict(entry)
        if (parent := entry.pop("extends")) is None:
            break
        if (parent := str(parent)) in line:
            raise _Circle(list(dropwhile(parent.__ne__, line)))
        if parent not in entries:
            advice = suggest(parent, (other for other in entries if other != name))
            raise _failure(_fault("extends", f"there is no model {parent}. {advice.rstrip('.')}"))
        line[parent] = None
        entry = (entries[parent] if isinstance(entries[parent], dict) else {}) | entry
    return entry


def _settings(entry: Any) -> ModelSettings:
    if isinstance(entry, ModelSettings):
        return entry
    utility = str(entry.get("utility")).lower() if isinstance(entry, dict) else ""
    if utility not in SETTINGS:
        _any_model().model_validate(entry)  # names the fault, and any others beside it
        raise _failure({"type": "missing", "loc": ("utility",), "input": entry})
    own, faults = {}, []
    for key, value in entry.items():
        if utility in (takers := utilities_with(key)) or not takers:
            own[key] = value
        elif value is not None:
            problem = f"this is a setting of {listing(takers)}, not of {utility}. Remove it"
            faults.append(_fault(key, problem))
    try:
        settings = SETTINGS[utility].model_validate(own | {"utility": utility})
    except ValidationError as failure:
        faults += failure.errors()
    if faults:
        raise _failure(*faults)
    return settings


def _any_model() -> type[BaseModel]:
    """The keys of all utilities together, as editors and messages list them."""
    utilities: Any = Literal[tuple(SETTINGS)]
    fields: dict[str, Any] = {
        "utility": (utilities | None, Field(None, description="The form of the utility.")),
        "extends": (Text | None, Field(None, description="A model whose keys this one copies.")),
    }
    for settings in SETTINGS.values():
        for key, field in settings.model_fields.items():
            own = copy(field)
            own.default = None if field.is_required() else field.default  # for one utility only
            fields.setdefault(key, (field.annotation, own))
    return create_model("ModelSettings", __base__=Settings, **fields)


class _Schema:
    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> Any:
        from pydantic import TypeAdapter

        entries: Any = GenericAlias(dict, (str, _any_model()))
        return handler(TypeAdapter(entries).core_schema)


def _stated(models: dict[str, ModelSettings]) -> dict[str, Any]:
    return {name: m.model_dump(mode="json", exclude_unset=True) for name, m in models.items()}


Models = Annotated[
    dict[str, ModelSettings], PlainValidator(read_models), PlainSerializer(_stated), _Schema()
]
