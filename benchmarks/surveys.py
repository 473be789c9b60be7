"""The real attributes and choices of four surveys, as arrays, and as a table with its spec."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.paths import public_data

Array = NDArray[Any]

RISE = 1.2  # what each scenario multiplies an attribute by
LONDON_HOUSEHOLDS = 1100  # they make about 5,000 trips


@dataclass(frozen=True)
class Survey:
    """N cases of J alternatives. Every survey has the attributes `time` and `cost`."""

    alternatives: list[str]
    attributes: dict[str, Array]  # (J, N); 0 where an alternative lacks one, or is unavailable
    characteristics: dict[str, Array]  # (N,); the first measures the means to pay
    available: Array  # (J, N)
    choice: Array  # (N,)
    similar: list[str]  # the alternatives that share an error component, in a mixed truth
    rises: list[tuple[str, str]]  # each scenario's attribute and alternative
    respondent: Array | None = None  # (N,), from 0 and in order
    market: Array | None = None  # (N,), from 0
    positive: tuple[str, ...] = ()  # the attributes that are liked; the others are not

    @property
    def person(self) -> Array:
        """Each case's respondent or, where there are none, its own number."""
        return np.arange(len(self.choice)) if self.respondent is None else self.respondent

    @property
    def seller(self) -> str:
        """The alternative whose revenue is the total: that of the first scenario."""
        return self.rises[0][1]

    def owners(self, attribute: str) -> list[str]:
        """The alternatives that have this attribute."""
        rows = zip(self.alternatives, self.attributes[attribute], strict=True)
        return [name for name, values in rows if values.any()]

    def scaled(self, attribute: str, alternative: str, factor: float) -> "Survey":
        """The survey with one alternative's attribute multiplied by a factor."""
        values = self.attributes[attribute].copy()
        values[self.alternatives.index(alternative)] *= factor
        return replace(self, attributes=self.attributes | {attribute: values})

    def table(self, choice: Array) -> pd.DataFrame:
        """Long data with these choices."""
        case, j = np.nonzero(self.available.T)
        columns = {"case": case, "alt": np.take(self.alternatives, j), "person": self.person[case]}
        columns["choice"] = (choice[case] == j).astype(int)
        columns |= {name: values[j, case] for name, values in self.attributes.items()}
        columns |= {name: values[case] for name, values in self.characteristics.items()}
        return pd.DataFrame(columns)

    def spec(self) -> dict[str, Any]:
        """The spec of `table`, as a user would write it. It does not name the markets."""
        data = {"layout": "long", "case": "case", "alternative": "alt", "choice": "choice"}
        return {
            "data": data | ({} if self.respondent is None else {"respondent": "person"}),
            "alternatives": self.alternatives,
            "attributes": {
                name: dict.fromkeys(self.owners(name), name) for name in self.attributes
            },
            "characteristics": {name: name for name in self.characteristics},
            "signs": {
                name: "positive" if name in self.positive else "negative"
                for name in self.attributes
            },
            "ratios": {"value_of_time": {"of": "time", "per": "cost", "times": 60}},
            "totals": {"revenue": {self.seller: "cost"}},
            "scenarios": {
                f"{alternative}_{attribute}": {
                    "set": {attribute: {alternative: f"{attribute} * {RISE}"}}
                }
                for attribute, alternative in self.rises
            },
            "models": {name: {"utility": name} for name in ("linear", "improved", "monotone")},
        }


def _by_alternative(frame: pd.DataFrame, *columns: str | None) -> Array:
    """Stack a wide table's columns (J, N), with zeros for None."""
    return np.array([frame[name] if name else np.zeros(len(frame)) for name in columns], float)


def _numbered(ids: pd.Series) -> Array:
    return pd.factorize(ids)[0]


def modecanada() -> Survey:
    """4,324 Montreal-Toronto trips. Those that face the same choice set are one market."""
    modes = ["car", "train", "air", "bus"]
    rows = pd.read_csv(public_data("modecanada.csv"))
    wide = rows.pivot(index="case", columns="alt")
    columns = {"time": "ivt", "cost": "cost", "access": "ovt", "frequency": "freq"}
    attributes = {
        name: wide[column][modes].fillna(0).to_numpy(float).T for name, column in columns.items()
    }
    choice_sets = np.vstack(list(attributes.values()))
    return Survey(
        modes,
        attributes,
        {"income": rows.groupby("case").income.first().to_numpy(float)},
        available=wide["cost"][modes].notna().to_numpy().T,
        choice=wide["choice"][modes].fillna(0).to_numpy().argmax(axis=1),
        similar=["train", "air", "bus"],
        rises=[("cost", "air"), ("cost", "train"), ("time", "train"), ("time", "car")],
        market=np.unique(choice_sets, axis=1, return_inverse=True)[1].ravel(),
        positive=("frequency",),
    )


def swissmetro() -> Survey:
    """Nine stated choices by each commuter and business traveller who has no season ticket."""
    rows = pd.read_csv(public_data("swissmetro.dat"), sep="\t")
    rows = rows.query("CHOICE != 0 and PURPOSE in [1, 3] and GA == 0")
    available = _by_alternative(rows, "TRAIN_AV", "SM_AV", "CAR_AV") == 1
    return Survey(
        ["train", "sm", "car"],
        {
            "time": _by_alternative(rows, "TRAIN_TT", "SM_TT", "CAR_TT") * available,
            "cost": _by_alternative(rows, "TRAIN_CO", "SM_CO", "CAR_CO") * available,
            "headway": _by_alternative(rows, "TRAIN_HE", "SM_HE", None) * available,
        },
        {
            "income": rows.INCOME.replace({0: 1, 4: 2}).to_numpy(float),  # 4 is unknown
            "age": rows.AGE.to_numpy(float),
            "male": rows.MALE.to_numpy(float),
        },
        available,
        choice=rows.CHOICE.to_numpy() - 1,
        similar=["train", "sm"],
        rises=[("cost", "train"), ("cost", "sm"), ("time", "sm"), ("time", "car")],
        respondent=_numbered(rows.ID),
    )


def london() -> Survey:
    """The trips of a sample of LPMC's households, which are the respondents."""
    modes = ["drive", "pt", "cycle", "walk"]
    rows = pd.read_csv(public_data("lpmc.csv.gz"))
    households = rows.household_id.drop_duplicates().sample(LONDON_HOUSEHOLDS, random_state=1)
    rows = rows[rows.household_id.isin(households)].sort_values("household_id", kind="stable")
    hours = _by_alternative(rows, "dur_driving", "dur_pt_total", "dur_cycling", "dur_walking")
    return Survey(
        modes,
        {
            "time": 60 * hours,
            "cost": _by_alternative(rows, "cost_driving_total", "cost_transit", None, None),
            "traffic": _by_alternative(rows, "driving_traffic_percent", None, None, None),
        },
        {
            "cars": rows.car_ownership.to_numpy(float) + 1,  # it has no income
            "licence": rows.driving_license.to_numpy(float),
            "age": rows.age.to_numpy(float),
        },
        available=np.ones(hours.shape, dtype=bool),
        choice=rows.travel_mode.map(modes.index).to_numpy(),
        similar=["pt", "cycle", "walk"],
        rises=[("cost", "pt"), ("cost", "drive"), ("time", "pt"), ("time", "drive")],
        respondent=_numbered(rows.household_id),
    )


def swiss_route() -> Survey:
    """Nine stated choices between two rail routes, by each of 388 people."""
    rows = pd.read_csv(public_data("swiss_route.csv")).sort_values("ID", kind="stable")
    columns = {"time": "tt", "cost": "tc", "headway": "hw", "changes": "ch"}
    return Survey(
        ["first", "second"],
        {name: _by_alternative(rows, f"{stem}1", f"{stem}2") for name, stem in columns.items()},
        {"income": rows.hh_inc_abs.to_numpy(float) / 1000, "commute": rows.commute.to_numpy(float)},
        available=np.ones((2, len(rows)), dtype=bool),
        choice=rows.choice.to_numpy() - 1,
        similar=["first"],
        rises=[("cost", "first"), ("time", "first"), ("headway", "second")],
        respondent=_numbered(rows.ID),
    )


SURVEYS: dict[str, Callable[[], Survey]] = {
    survey.__name__: survey for survey in (modecanada, swissmetro, london, swiss_route)
}
