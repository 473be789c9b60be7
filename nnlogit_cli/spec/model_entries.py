"""Reading the entries of `models`: `extends` is resolved, and `utility` picks the class."""

from copy import copy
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

from nnlogit_cli.spec import formula_settings, improved_settings  # noqa: F401  (to fill SETTINGS)
from nnlogit_cli.spec.fields import Settings, Text
from nnlogit_cli.spec.model_settings import SETTINGS, ModelSettings, utilities_with
from nnlogit_cli.text import listing, suggest


class _ExtendsCycle(Exception):
    """Raised where models extend one another in a cycle."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def __str__(self) -> str:
        shown = self.names if len(self.names) <= 6 else [*self.names[:3], "...", self.names[-1]]
        return f"{' extends '.join([*shown, self.names[0]])}. Let one of them stand on its own"


def read_models(entries: Any) -> dict[str, ModelSettings]:
    """Validate each entry of `models`. One `ValidationError` holds the errors of them all."""
    if not isinstance(entries, dict) or not entries:
        raise ValueError("give at least 1 model, each as `name: {utility: linear}`")
    entries = {str(name): entry for name, entry in entries.items()}
    models = {}
    errors: list[Any] = []
    in_cycles: set[str] = set()
    for name in entries:
        try:
            models[name] = _validate_entry(_resolve_extends(name, entries))
        except _ExtendsCycle as cycle:
            if in_cycles.isdisjoint(cycle.names):  # each cycle is reported once
                errors.append(_value_error((cycle.names[0], "extends"), str(cycle)))
            in_cycles.update(cycle.names)
        except ValidationError as failure:
            errors += [error | {"loc": (name, *error["loc"])} for error in failure.errors()]
    if errors:
        raise _validation_error(*errors)
    return models


def _value_error(key: tuple[str, ...], problem: str) -> Any:
    """Return a problem in the form of one of pydantic's errors."""
    return {"type": "value_error", "loc": key, "input": "", "ctx": {"error": problem}}


def _validation_error(*errors: Any) -> ValidationError:
    return ValidationError.from_exception_data("models", list(errors))


def _resolve_extends(name: str, entries: dict[str, Any]) -> Any:
    """Return a model's entry merged with those that it extends. The nearer model's keys win."""
    entry = entries[name]
    chain = {name: 0}  # the position of each model so far
    while isinstance(entry, dict) and "extends" in entry:
        entry = dict(entry)
        parent = entry.pop("extends")
        if parent is None:
            break
        parent = str(parent)
        if parent in chain:
            raise _ExtendsCycle(list(chain)[chain[parent] :])
        if parent not in entries:
            advice = suggest(parent, (other for other in entries if other != name))
            problem = f"there is no model {parent}. {advice.rstrip('.')}"
            raise _validation_error(_value_error(("extends",), problem))
        chain[parent] = len(chain)
        if isinstance(entries[parent], dict):
            entry = entries[parent] | entry
    return entry


def _validate_entry(entry: Any) -> ModelSettings:
    """Validate an entry with the settings class of its utility."""
    if isinstance(entry, ModelSettings):
        return entry
    utility = str(entry.get("utility")).lower() if isinstance(entry, dict) else ""
    if utility not in SETTINGS:
        _combined_settings().model_validate(entry)  # reports a wrong utility, and any other errors
        raise _validation_error({"type": "missing", "loc": ("utility",), "input": entry})
    values = {}
    errors = []
    for key, value in entry.items():
        utilities = utilities_with(key)
        if utility in utilities or not utilities:  # pydantic reports a key that no utility has
            values[key] = value
        elif value is not None:
            problem = f"this is a setting of {listing(utilities)}, not of {utility}. Remove it"
            errors.append(_value_error((key,), problem))
    try:
        settings = SETTINGS[utility].model_validate(values | {"utility": utility})
    except ValidationError as failure:
        errors += failure.errors()
    if errors:
        raise _validation_error(*errors)
    return settings


def _combined_settings() -> type[BaseModel]:
    """Build a class with the keys of all utilities, for editors and error messages to list."""
    utilities: Any = Literal[tuple(SETTINGS)]
    fields: dict[str, Any] = {
        "utility": (utilities | None, Field(None, description="The form of the utility.")),
        "extends": (Text | None, Field(None, description="A model whose keys this one copies.")),
    }
    for settings in SETTINGS.values():
        for key, field in settings.model_fields.items():
            optional_field = copy(field)
            if field.is_required():  # only its own utility requires it
                optional_field.default = None
            fields.setdefault(key, (field.annotation, optional_field))
    return create_model("ModelSettings", __base__=Settings, **fields)


class _CombinedSchema:
    """An annotation that gives each entry of `models` the JSON Schema of the combined settings."""

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> Any:
        from pydantic import TypeAdapter

        entries: Any = GenericAlias(dict, (str, _combined_settings()))
        return handler(TypeAdapter(entries).core_schema)


def _dump_stated_keys(models: dict[str, ModelSettings]) -> dict[str, Any]:
    return {
        name: model.model_dump(mode="json", exclude_unset=True) for name, model in models.items()
    }


# The type of `Spec.models`.
Models = Annotated[
    dict[str, ModelSettings],
    PlainValidator(read_models),
    PlainSerializer(_dump_stated_keys),
    _CombinedSchema(),
]
