"""The keys of a model whose utilities are written out."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nnlogit_cli.spec.fields import ByAlternative, Settings, Text, as_items, as_keys
from nnlogit_cli.spec.model_settings import ModelSettings


class ParameterSettings(Settings):
    start: float | None = Field(None, description="Where the search for it starts.")
    lower: float | None = Field(None, description="The least value that it may take.")
    upper: float | None = Field(None, description="The greatest value that it may take.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("lower must be below upper. To hold it at one value, use `fixed`")
        return self


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else as_keys(as_items(value), "name: start")


def _as_start(value: Any) -> Any:
    return value if isinstance(value, dict | ParameterSettings) else {"start": value}


_Parameter = Annotated[
    ParameterSettings,
    BeforeValidator(_as_start, json_schema_input_type=ParameterSettings | float | None),
]


class FormulaSettings(ModelSettings):
    utility: Literal["formula"]
    parameters: Annotated[
        dict[Text, _Parameter],
        Field(min_length=1),
        BeforeValidator(_by_name, json_schema_input_type=list[Text] | dict[Text, _Parameter]),
    ] = Field(description="A list of names, or each one's start and bounds.")
    utilities: ByAlternative = Field(
        description="One formula for all, or one for each alternative."
    )

    def utility_of(self, alternative: str) -> str:
        """An opt-out that is left out has a utility of 0."""
        return (
            self.utilities
            if isinstance(self.utilities, str)
            else self.utilities.get(alternative, "0")
        )
