"""The keys of a model whose terms a specification search finds, and its starting model."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from nnlogit_cli import limits
from nnlogit_cli.spec import formula_settings  # noqa: F401  (it must enter SETTINGS first)
from nnlogit_cli.spec.fields import Text
from nnlogit_cli.spec.model_settings import LinearSettings, ModelSettings

_MIXTURE_KEYS = ("random", "classes", "mixture")
# The keys that an improved model and its starting model have in common.
_SHARED_KEYS = ModelSettings.model_fields.keys() - {"utility", "use", "drop"}


class ImprovedSettings(ModelSettings):
    """The keys of `utility: improved`."""

    utility: Literal["improved"]
    start: Text | None = Field(
        None, description="The model to improve. Default: the first linear one, else a plain logit."
    )
    terms: int | None = Field(
        None,
        ge=1,
        le=limits.PARAMETERS,
        description="The most coefficients. Default: the fewest that predict about as well as any.",
    )
    keep_signs: bool = Field(
        True, description="Keep the sign of an attribute that the starting model clearly signs."
    )

    def start_among(self, models: Mapping[str, ModelSettings]) -> str | None:
        """Return the name of the starting model: `start`, else the first that can be one."""
        if self.start:
            return self.start
        return next((name for name, model in models.items() if can_start(model)), None)

    def starting_settings(self, models: Mapping[str, ModelSettings]) -> LinearSettings:
        """Return the settings of the starting model, or of a plain logit if there is none.

        Keys that this model states, such as its nests and fixed values, replace the start's.
        """
        name = self.start_among(models)
        start = models[name] if name else LinearSettings(utility="linear")
        assert isinstance(start, LinearSettings)
        changes = _stated_shared_keys(self)
        if start.space == "wtp":  # the same model, but its fixed values are in other units
            changes = {"space": "preference", "fixed": {}} | changes
        return start.model_copy(update=changes)

    def with_kernel_of(self, start: LinearSettings) -> "ImprovedSettings":
        """Return a copy with the nests, fixed values and other shared keys that `start` states."""
        return self.model_copy(update=_stated_shared_keys(start))

    def faults(self, models: Mapping[str, ModelSettings]) -> Iterator[tuple[str, str]]:
        """Yield (key, problem) for each setting that the search cannot work with."""
        for key in _mixture_keys(self):
            advice = f"Write the model with `nnlogit improve -o`, and give that one `{key}`."
            yield key, f"the search is for fixed tastes. {advice}"
        if self.start and self.start in models and not can_start(models[self.start]):
            advice = "Name a model with `utility: linear` and fixed tastes."
            yield "start", f"the search cannot start from {self.start}. {advice}"


def can_start(model: ModelSettings) -> bool:
    """Return whether a search can start from the model: it must be linear, with no mixture."""
    return isinstance(model, LinearSettings) and not _mixture_keys(model)


def _mixture_keys(model: ModelSettings) -> list[str]:
    return [key for key in _MIXTURE_KEYS if getattr(model, key)]


def _stated_shared_keys(model: ModelSettings) -> dict[str, Any]:
    return {key: getattr(model, key) for key in model.model_fields_set & _SHARED_KEYS}
