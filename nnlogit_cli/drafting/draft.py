"""What has been guessed about a file."""

from dataclasses import dataclass, field

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.drafting.columns import MOST_CONSTANTS, Profile
from nnlogit_cli.drafting.vocabulary import Words


@dataclass(frozen=True)
class Guess:
    value: str | tuple[str, ...] | dict[str, str]
    reason: str


@dataclass
class Option:
    """An alternative."""

    name: str
    code: str
    available: str | None = None


@dataclass
class Variable:
    words: Words
    columns: dict[int, Profile]  # by alternative; a characteristic has one, under 0
    is_attribute: bool
    objection: str = ""  # why it is left out
    name: str = ""
    is_coded: bool = False  # its numbers seem to stand for levels

    @property
    def shared(self) -> dict[int, Profile]:
        return self.columns if len(self.columns) > 1 else {}

    @property
    def profiles(self) -> list[Profile]:
        return list(dict.fromkeys(self.columns.values()))

    @property
    def is_category(self) -> bool:
        return self.is_coded or any(profile.text_share > 0.5 for profile in self.profiles)


@dataclass
class Draft:
    options: list[Option]
    rows: Ints  # (J, N): the row that holds each alternative's values
    choice: Ints  # (N,)
    is_long: bool = False
    is_listed: bool = True  # if not, the options are only places within a case
    data: dict[str, Guess] = field(default_factory=dict)  # keys of the spec's `data`
    variables: list[Variable] = field(default_factory=list)
    keep: dict[str, str] = field(default_factory=dict)  # each clause, with its reason
    doubts: list[str] = field(default_factory=list)  # what the data cannot settle
    weight: Profile | None = None

    def __post_init__(self) -> None:
        self.available = self.rows >= 0
        self.has_constants = self.is_listed and len(self.options) <= MOST_CONSTANTS

    @property
    def chosen_rows(self) -> Ints:
        return self.rows[self.choice, np.arange(len(self.choice))]

    def values(self, variable: Variable) -> list[Floats]:
        """One array, or one for each level: (J, N) for an attribute, else (N,)."""
        is_attribute = variable.is_attribute
        levels = [level for column in variable.profiles for level in column.levels]
        values = []
        for level in dict.fromkeys(levels) if variable.is_category else [None]:
            value = np.zeros(self.rows.shape)
            for j, column in variable.columns.items():
                cells = column.column[self.rows[j] if is_attribute else self.chosen_rows]
                value[j] = cells.numbers if level is None else cells.equals(level)
            values.append(np.where(self.available, value, 0) if is_attribute else value[0])
        return [value for value in values if value.any()]

    def restrict(self, cases: Bools) -> None:
        if not cases.all():
            self.rows, self.available = self.rows[:, cases], self.available[:, cases]
            self.choice = self.choice[cases]
