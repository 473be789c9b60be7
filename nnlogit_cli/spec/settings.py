"""The keys of a spec, their types and their defaults."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN, resolved
from nnlogit_cli.spec.fields import (
    ByAlternative,
    Names,
    OneOrMany,
    Settings,
    Text,
    Word,
    as_keys,
    split_at_commas,
)
from nnlogit_cli.spec.model_entries import Models, read_models
from nnlogit_cli.spec.other_files import AlternativesTable, Joins, OtherFile
from nnlogit_cli.spec.yaml_lines import Origin
from nnlogit_cli.text import header_key

OPT_OUT = "none"  # the name of the rows that `data.opt_out` marks


def _alternatives_as_dict(value: Any) -> Any:
    value = split_at_commas(value)
    return as_keys(value, "name: {code: 1}") if isinstance(value, list | tuple) else value


_OneOrMore = OneOrMany[Text, Annotated[tuple[Text, ...], Field(min_length=1)]]


# The `data` section.
class DataSettings(Settings):
    path: Text | None = Field(None, description="The data file, relative to the spec; - for stdin.")
    layout: Word[Literal["wide", "long"]] = Field(
        "wide", description="A row for each case (wide) or each case and alternative (long)."
    )
    choice: Text | None = Field(
        None, description="Wide: the column of chosen codes. Long: the 1/0 column."
    )
    ranks: ByAlternative | None = Field(
        None, description="In place of choice: the columns of ranks. 1 is best; blank, unranked."
    )
    worst: Text | None = Field(None, description="Beside choice, and like it: the least liked.")
    counts: Text | None = Field(
        None, description="Long, in place of choice: the column of how many took each row."
    )
    case: _OneOrMore | None = Field(
        None, description="The column of case ids, or a list of columns. Long data need it."
    )
    alternative: Text | None = Field(
        None, description="Long: the column of alternatives' codes. Default: unlabelled rows."
    )
    group: Text | None = Field(
        None, description="Long: an expression, such as a brand, by which rows are reported."
    )
    opt_out: Text | None = Field(
        None, description='Unlabelled rows: an expression that is true on a "none of these".'
    )
    alternatives: AlternativesTable | None = Field(
        None, description="Wide: a file with a row for each alternative, such as zones."
    )
    join: Joins | None = Field(None, description="Files whose columns are looked up by a key.")
    respondent: Text | None = Field(
        None, description="The column of person ids, for splits, errors and random tastes."
    )
    market: _OneOrMore | None = Field(
        None, description="The column, or columns, of cases that share an offer, such as a route."
    )
    keep: Text | None = Field(None, description="An expression: the rows to use.")
    weight: Text | None = Field(None, description="An expression: the sampling weight.")
    forecast_weight: Text | None = Field(
        None, description="An expression: how many a case stands for in forecasts. Not for the fit."
    )
    count: Text | None = Field(None, description="An expression: how many cases this stands for.")
    missing: Names = Field((), description="Codes that mean no value, such as -999.")
    genuine: Names = Field((), description="Columns whose far values are real, not codes or slips.")
    sheet: Text | None = Field(None, description="The sheet of a workbook, by name or number.")
    decimal: Word[Literal["point", "comma"]] | None = Field(
        None, description="The decimal mark, where the file leaves it open (1,234)."
    )
    encoding: Text | None = Field(
        None, description="The text encoding, if not UTF-8, UTF-16 or Windows-1252."
    )

    @property
    def other_files(self) -> list[OtherFile]:
        """The entries for the table of alternatives and for the joined files."""
        return [entry for entry in (self.alternatives, *(self.join or ())) if entry]

    def file_keyed_by(self, column: str) -> str | None:
        """Return the path of a file whose rows are looked up by this column, if there is one."""
        paths = {header_key(key): join.path for join in self.join or () for key in join.by}
        if table := self.alternatives:
            code_column = (table.prefix or "") + table.code
            paths[header_key(code_column)] = table.path
        return paths.get(header_key(column))

    @property
    def case_columns(self) -> tuple[str, ...]:
        """The columns that together identify a case. There may be none."""
        return _as_tuple(self.case)

    @property
    def market_columns(self) -> tuple[str, ...]:
        """The columns that together identify a market. There may be none."""
        return _as_tuple(self.market)


def _as_tuple(columns: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else columns or ()


def _split_numeric_codes(code: Any) -> Any:
    """Read `1, 2` as two codes. A label such as `Car, driver` stays one."""
    is_list = isinstance(code, str) and re.fullmatch(r"-?\d+(, +-?\d+)+", code)
    return split_at_commas(code) if is_list else code


_Codes = Annotated[_OneOrMore, BeforeValidator(_split_numeric_codes)]


# An entry of `alternatives`.
class Alternative(Settings):
    code: _Codes | None = Field(
        None, description="Its value in the data, or a list of them. Default: its name."
    )
    available: Text | None = Field(None, description="An expression: 1 where it is offered.")
    opt_out: bool = Field(False, description='It has no attributes, as "none of these" has not.')


# An entry of `ratios`: a ratio of two marginal utilities.
class Ratio(Settings):
    of: Text = Field(description="The attribute, column or level on top, such as time or brand=a.")
    per: Text = Field(description="The attribute or column beneath, such as cost.")
    times: float = Field(1, description="A factor, such as 60 for minutes to hours.")

    @property
    def variable(self) -> str:
        """The attribute or column on top."""
        return self.of.partition("=")[0].strip()

    @property
    def level(self) -> str | None:
        """The level on top, if one level of a category is named."""
        return self.of.partition("=")[2].strip() or None


# The `split` section.
class Split(Settings):
    test: Text | None = Field(None, description="A share to hold out, or a rule true on test rows.")
    folds: Text | None = Field(None, description="A number of folds, or a rule for a case's fold.")
    tasks: Text | None = Field(
        None, description="How many of each respondent's last tasks to hold out, or a rule."
    )


# An entry of a scenario's `sweep`: a range of values to forecast at.
class Sweep(Settings):
    start: float = Field(alias="from", description="The first value.")
    to: float = Field(description="The last value.")
    steps: int = Field(5, ge=2, le=200, description="How many values, both ends included.")


# The `nest` of a new alternative.
class NewNest(Settings):
    partner: Text | None = Field(
        None, alias="with", description="The alternative that shares it. Default: `like`."
    )
    lambda_: float = Field(
        alias="lambda", ge=0.01, le=1, description="From 0.01, for nearly the same, to 1."
    )


# An entry of a scenario's `add`: a new alternative.
class Addition(Settings):
    like: Text = Field(description="The alternative whose utility and data it copies.")
    set: dict[Text, Text] = Field({}, description="Columns that differ from the copied ones.")
    constant: float = Field(0, description="Is added to the copied utility.")
    available: Text | None = Field(
        None, description="An expression: 1 where it is offered. Default: where `like` is."
    )
    nest: NewNest | None = Field(
        None, description="How close a substitute it is. Default: a range is given."
    )

    @property
    def partner(self) -> str:
        """The alternative that it is nested with, or else the one that it is like."""
        return (self.nest and self.nest.partner) or self.like


# An entry of `scenarios`.
class Scenario(Settings):
    set: dict[Text, ByAlternative] = Field({}, description="New values of columns.")
    remove: Names = Field((), description="Alternatives to withdraw.")
    add: dict[Text, Addition] = Field({}, description="New alternatives, by name.")
    sweep: dict[Text, Sweep] = Field(
        {}, max_length=1, description="A name for `set` to use, and the range that it runs over."
    )
    maximise: Text | None = Field(None, description="The total whose peak in the sweep to find.")


class Spec(Settings):
    """An nnlogit spec: the data, the variables and the models to fit."""

    title: Text | None = Field(None, description="A heading for tables and reports.")
    seed: int = Field(1, ge=0, lt=2**63, description="Fixes splits, starts and draws.")
    data: DataSettings = Field(description="The file and what its columns mean.")
    alternatives: Annotated[
        dict[Text, Alternative],
        Field(max_length=limits.ALTERNATIVES),
        BeforeValidator(
            _alternatives_as_dict,
            json_schema_input_type=list[Text] | dict[Text, Alternative | None],
        ),
    ] = Field(
        {}, description="A list of names, or each one's code and availability. Long: the file's."
    )
    base: Text | None = Field(None, description="The one with no constant. Default: the first.")
    attributes: dict[Text, ByAlternative] = Field(
        {}, description="Variables that differ by alternative: one expression, or one for each."
    )
    characteristics: dict[Text, Text] = Field({}, description="Variables with one value a case.")
    signs: dict[Text, Word[Literal["negative", "positive"]]] = Field(
        {}, description="Which way each attribute or column must move its own alternative."
    )
    ratios: dict[Text, Ratio] = Field({}, description="Trade-offs, such as the value of time.")
    money: Text | None = Field(
        None, description="The cost, for surplus and `wtp`. Default: the ratios' `per`."
    )
    wtp: bool = Field(
        False, description="Price every other coefficient, and give each attribute's importance."
    )
    importance: OneOrMany[bool, dict[Text, Names]] = Field(
        False, description="Give each attribute's importance; or the dummies of each attribute."
    )
    split: Split = Field(default_factory=Split, description="The rows to hold out.")
    totals: dict[Text, ByAlternative] = Field(
        {}, description="Sums to forecast, such as revenue: what each alternative's users count."
    )
    scenarios: dict[Text, Scenario] = Field({}, description="Changes to forecast, by name.")
    models: Models = Field(
        default_factory=lambda: read_models({"linear": {"utility": "linear"}}),
        description="The models, by name. Default: one linear logit.",
    )
    _origin: Origin = PrivateAttr(default_factory=Origin)
    # The working directory when it was read, so that paths survive a change of directory.
    _opened_in: Path = PrivateAttr(default_factory=lambda: resolved("."))

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def file(self) -> Path | None:
        """The spec file or saved fit that this was read from, if there is one."""
        return self._opened_in / self._origin.path if self._origin.path else None

    @property
    def data_file(self) -> Path | None:
        """The path of the data, or None where `data.path` is absent or is standard input."""
        if not self.data.path or self.data.path == STDIN:
            return None
        return self.file_at(self.data.path, "data", "path")

    @property
    def other_files(self) -> list[Path]:
        """The paths of the table of alternatives and of the joined files."""
        return [self.file_at(entry.path, "data") for entry in self.data.other_files]

    def file_at(self, path: str, *key: str | int) -> Path:
        """Resolve a path against the spec's folder. `key` locates it for an error message."""
        try:
            return resolved(path, self._opened_in / self._origin.folder)
        except InputError as error:
            raise InputError(f"{self.where(*key)}: {error}") from None

    def where(self, *key: str | int) -> str:
        """Return a key's location for a message, as in `survey.yaml:14: attributes.cost.car`."""
        return self._origin.where(*key)

    @property
    def is_unlabelled(self) -> bool:
        """Whether the data are long, with no column that names the alternative of each row."""
        return self.data.layout == "long" and not self.data.alternative

    @property
    def base_row(self) -> int:
        """The index of the base alternative, which is the first unless `base` names another."""
        return list(self.alternatives).index(self.base) if self.base in self.alternatives else 0

    def with_alternatives(self, names: Iterable[str]) -> "Spec":
        """Return a copy with exactly these alternatives. A new one has its name as its code."""
        default = Alternative()
        known = {OPT_OUT: Alternative(opt_out=True)} if self.data.opt_out else self.alternatives
        alternatives = {name: known.get(name, default) for name in names}
        return self.model_copy(update={"alternatives": alternatives})

    @property
    def codes(self) -> list[str]:
        """Each alternative's codes, as a message or table shows them."""
        return [" or ".join(self.codes_of(name)) for name in self.alternatives]

    def codes_of(self, alternative: str) -> tuple[str, ...]:
        """Return the values that stand for an alternative in the data. By default, its name."""
        entry = self.alternatives.get(alternative)  # None for one that only the data list
        if entry is None or not entry.code:
            return (alternative,)
        return entry.code if isinstance(entry.code, tuple) else (entry.code,)

    def filled_in(self, text: str, alternative: str) -> str:
        """Replace {alt} in a text with the alternative's name, and {code} with its first code."""
        return text.replace("{alt}", alternative).replace("{code}", self.codes_of(alternative)[0])

    def sign(self, attribute: str) -> int:
        """Return the attribute's sign as -1 or 1, or 0 where the spec states none."""
        return {"negative": -1, "positive": 1}.get(self.signs.get(attribute, ""), 0)

    @property
    def reported_variables(self) -> tuple[str, ...]:
        """The variables and columns that are named in `signs`, `ratios` or `money`."""
        names = list(self.signs)
        for ratio in self.ratios.values():
            names += [ratio.variable, ratio.per]
        if self.money:
            names.append(self.money)
        return tuple(dict.fromkeys(names))

    @property
    def asks_importance(self) -> bool:
        return bool(self.wtp or self.importance)

    @property
    def dummy_groups(self) -> dict[str, tuple[str, ...]]:
        """The dummies that `importance` declares to be the levels of one attribute, by its name."""
        return self.importance if isinstance(self.importance, dict) else {}

    def cost(self) -> str | None:
        """Return the cost's name: `money`, else the ratios' common denominator, else `cost`."""
        if self.money:
            return self.money
        denominators = {ratio.per for ratio in self.ratios.values()}
        if len(denominators) == 1:
            return denominators.pop()
        return "cost" if "cost" in self.attributes else None

    def plain(self) -> dict[str, Any]:
        """Return the keys that the user stated, as JSON values that load again."""
        return self.model_dump(mode="json", exclude_unset=True)
