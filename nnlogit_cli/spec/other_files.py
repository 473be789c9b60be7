"""The keys that name further files: those joined to the data, and a table of alternatives."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from nnlogit_cli.spec.fields import Settings, Text, as_items


def _paired(by: Any) -> Any:
    """A name stands for that column in both files."""
    return by if isinstance(by, dict) else {str(name): name for name in as_items(by)}


class OtherFile(Settings):
    path: Text = Field(description="The file, relative to the spec.")
    sheet: Text | None = Field(None, description="The sheet of a workbook, by name or number.")
    prefix: Text | None = Field(None, description="Put before its columns' names, such as home_.")


class Join(OtherFile):
    by: Annotated[
        dict[Text, Text],
        Field(min_length=1),
        BeforeValidator(_paired, json_schema_input_type=Text | list[Text] | dict[Text, Text]),
    ] = Field(description="The key: a column, a list of them, or `ours: theirs` for each.")


class AlternativesTable(OtherFile):
    code: Text = Field(description="Its column of codes, which data.choice holds too.")
    available: Text | None = Field(None, description="An expression: 1 where one is offered.")


Joins = Annotated[
    tuple[Join, ...],
    BeforeValidator(
        lambda given: [given] if isinstance(given, dict) else given,
        json_schema_input_type=list[Join] | Join,
    ),
]
