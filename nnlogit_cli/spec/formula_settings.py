"""The keys of a model whose utilities are written as formulas."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nnlogit_cli.spec.fields import ByAlternative, Settings, Text, as_items, as_keys
from nnlogit_cli.spec.model_settings import ModelSettings


# One entry of `parameters`.
class ParameterSettings(Settings):
    start: float | None = Field(None, description="Where the search for it starts.")
    lower: float | None = Field(None, description="The least value that it may take.")
    upper: float | None = Field(None, description="The greatest value that it may take.")

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("lower must be below upper. To hold it at one value, use `fixed`")
        return self


def _parameters_as_dict(value: Any) -> Any:
    return value if isinstance(value, dict) else as_keys(as_items(value), "name: start")


def _number_as_start(value: Any) -> Any:
    return value if isinstance(value, dict | ParameterSettings) else {"start": value}


_Parameter = Annotated[
    ParameterSettings,
    BeforeValidator(_number_as_start, json_schema_input_type=ParameterSettings | float | None),
]


class FormulaSettings(ModelSettings):
    """The keys of `utility: formula`."""

    utility: Literal["formula"]
    parameters: Annotated[
        dict[Text, _Parameter],
        Field(min_length=1),
        BeforeValidator(
            _parameters_as_dict, json_schema_input_type=list[Text] | dict[Text, _Parameter]
        ),
    ] = Field(description="A list of names, or each one's start and bounds.")
    utilities: ByAlternative = Field(
        description="One formula for all, or one for each alternative."
    )
    common: Text | None = Field(None, description="Terms that are added to every utility.")

    def utility_of(self, alternative: str) -> str:
        """Return an alternative's whole formula. One that is left out has only the common terms."""
        utilities = self.utilities
        own = utilities if isinstance(utilities, str) else utilities.get(alternative)
        if own and self.common:
            return f"({self.common.strip()}) + ({own.strip()})"
        return own or self.common or "0"
