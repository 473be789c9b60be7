"""The keys that name further files: those joined to the data, and a table of alternatives."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from nnlogit_cli.spec.fields import Settings, Text, as_items


def _as_column_pairs(by: Any) -> Any:
    """Map the data's key columns to the joined file's. A bare name is the same in both."""
    return by if isinstance(by, dict) else {str(name): name for name in as_items(by)}


class OtherFile(Settings):
    """The keys of any file other than the data file."""

    path: Text = Field(description="The file, relative to the spec.")
    sheet: Text | None = Field(None, description="The sheet of a workbook, by name or number.")
    prefix: Text | None = Field(None, description="Put before its columns' names, such as home_.")


# An entry of `data.join`: a file whose columns are looked up by a key.
class Join(OtherFile):
    by: Annotated[
        dict[Text, Text],
        Field(min_length=1),
        BeforeValidator(
            _as_column_pairs, json_schema_input_type=Text | list[Text] | dict[Text, Text]
        ),
    ] = Field(description="The key: a column, a list of them, or `ours: theirs` for each.")


# `data.alternatives`: a file with a row for each alternative.
class AlternativesTable(OtherFile):
    code: Text = Field(description="Its column of codes, which data.choice holds too.")
    available: Text | None = Field(None, description="An expression: 1 where one is offered.")


# A list of joins, or a single one.
Joins = Annotated[
    tuple[Join, ...],
    BeforeValidator(
        lambda value: [value] if isinstance(value, dict) else value,
        json_schema_input_type=list[Join] | Join,
    ),
]
