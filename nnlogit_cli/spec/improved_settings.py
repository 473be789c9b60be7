"""The keys of a model whose terms a search finds, and the model that it starts from."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from nnlogit_cli import limits
from nnlogit_cli.spec import formula_settings  # noqa: F401  (for one order in SETTINGS)
from nnlogit_cli.spec.fields import Text
from nnlogit_cli.spec.model_settings import LinearSettings, ModelSettings

_MIXTURES = ("random", "classes")
_OWN_KEYS = {"utility", "use", "drop"}


class ImprovedSettings(ModelSettings):
    utility: Literal["improved"]
    start: Text | None = Field(
        None, description="The model to improve. Default: the first linear one, else a plain logit."
    )
    terms: int | None = Field(
        None, ge=1, le=limits.PARAMETERS, description="The most coefficients. Default: 120."
    )

    def start_among(self, models: Mapping[str, ModelSettings]) -> str | None:
        return self.start or next(filter(lambda name: can_start(models[name]), models), None)

    def starting_settings(self, models: Mapping[str, ModelSettings]) -> LinearSettings:
        """This model's own nests and fixed values replace those of its start."""
        name = self.start_among(models)
        start = models[name] if name else LinearSettings(utility="linear")
        assert isinstance(start, LinearSettings)
        own = {key: getattr(self, key) for key in self.model_fields_set & _shared_keys()}
        if start.space == "wtp":  # the same model, but its fixed values are in other units
            own = {"space": "preference", "fixed": {}} | own
        return start.model_copy(update=own)

    def with_kernel_of(self, start: LinearSettings) -> "ImprovedSettings":
        keys = start.model_fields_set & _shared_keys()
        return self.model_copy(update={key: getattr(start, key) for key in keys})

    def faults(self, models: Mapping[str, ModelSettings]) -> Iterator[tuple[str, str]]:
        """Each with its key."""
        for key in _mixture_keys(self):
            advice = f"Write the model with `nnlogit improve -o`, and give that one `{key}`."
            yield key, f"the search is for fixed tastes. {advice}"
        if self.start and self.start in models and not can_start(models[self.start]):
            advice = "Name a model with `utility: linear` and fixed tastes."
            yield "start", f"the search cannot start from {self.start}. {advice}"


def can_start(model: ModelSettings) -> bool:
    return isinstance(model, LinearSettings) and not _mixture_keys(model)


def _mixture_keys(model: ModelSettings) -> list[str]:
    return [key for key in _MIXTURES if getattr(model, key, None)]


def _shared_keys() -> set[str]:
    return ModelSettings.model_fields.keys() - _OWN_KEYS
