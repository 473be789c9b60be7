"""What has been guessed about a file."""

from dataclasses import dataclass, field

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.vocabulary import Words


@dataclass(frozen=True)
class Guess:
    value: str
    reason: str


@dataclass
class Option:
    """An alternative."""

    name: str
    code: str
    available: str | None = None
    note: str = ""


@dataclass
class Variable:
    words: Words
    columns: dict[int, Profile]  # by alternative; a characteristic has one, under 0
    is_attribute: bool
    objection: str = ""  # why it is left out
    name: str = ""

    @property
    def profiles(self) -> list[Profile]:
        return list(dict.fromkeys(self.columns.values()))

    @property
    def is_category(self) -> bool:
        return any(profile.text_share > 0.5 for profile in self.profiles)


@dataclass
class Draft:
    data: dict[str, Guess]  # keys of the spec's `data`
    options: list[Option]
    rows: Ints  # (J, N): the row that holds each alternative's values
    available: Bools  # (J, N)
    choice: Ints  # (N,)
    variables: list[Variable]
    keep: list[Guess] = field(default_factory=list)  # clauses
    doubts: list[str] = field(default_factory=list)  # what the data cannot settle
    weight: Profile | None = None

    def restrict(self, cases: Bools) -> None:
        if not cases.all():
            self.rows, self.available = self.rows[:, cases], self.available[:, cases]
            self.choice = self.choice[cases]
