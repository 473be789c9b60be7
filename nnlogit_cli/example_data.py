"""The simulated data of the bundled examples, each from a stated truth.

The probabilities are written out here, apart from `models`, so that a fit which recovers the truth
is a check on the models.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, stream

Columns = dict[str, np.ndarray]


def giveway_utility(headway: Floats, acceleration: Floats) -> Floats:
    """Of giving way: it falls with headway (s) and has a hump at mid acceleration (m/s2)."""
    return -1.4 - 0.85 * headway + 3.6 * np.exp(-((acceleration / 0.5) ** 2) / 2)


def giveway(cases: int, seed: int) -> Columns:
    random = stream(seed, "giveway")
    headway = np.round(random.gamma(6.0, 0.5, cases), 2)
    acceleration = np.round(random.normal(0.0, 0.6, cases), 2) + 0.0
    gives_way = giveway_utility(headway, acceleration) + random.logistic(size=cases) > 0
    return {
        "driver": np.arange(1, cases + 1),
        "headway": headway,
        "acceleration": acceleration,
        "choice": np.where(gives_way, "give_way", "go_on"),
    }


MODES = ("DA", "RS", "BS", "BW", "TN", "LR")


@dataclass(frozen=True)
class City:
    """A column of Hensher & Ton's Table 6, with its sizes from their Table 3."""

    cost: float
    car_time: float
    transit_time: float
    parking: float
    access: float
    constants: tuple[float, ...]  # in the order of MODES
    first_nest: int  # how many of MODES the first nest holds; the second holds the rest
    lambdas: tuple[float, float]
    training: int
    testing: int


CITIES = {
    "Sydney": City(
        -0.52395, -0.06759, -0.08708, -0.08268, -0.03625,
        (0.6815, 0.02613, -0.10222, 0.0, 0.10207, 0.26275), 1, (0.83055, 0.84010), 329, 82,
    ),
    "Melbourne": City(
        -0.78084, -0.05858, -0.05858, -0.11552, -0.03759,
        (2.6909, 2.1230, -0.11818, 0.0, 0.47955, 0.55353), 2, (0.7958, 0.5291), 312, 78,
    ),
}  # fmt: skip

# Table 1's levels for short, medium and long trips. Fuel and fares are for the day, tolls one way.
_FREE_TIME = ((15, 20, 25), (30, 37, 45), (45, 55, 70))
_TOLL_TIME = ((10, 12, 15), (20, 25, 30), (30, 37, 45))
_FREE_FUEL = ((3, 4, 5), (6, 8, 10), (9, 12, 15))
_TOLL_FUEL = ((1, 2, 3), (2, 4, 6), (3, 6, 9))
_TOLL = ((1, 1.5, 2), (2, 3, 4), (3, 4.5, 6))
_TRANSIT_TIME = ((10, 15, 20), (20, 25, 30), (30, 35, 40))
_FARE = ((1, 3, 5), (2, 4, 6), (3, 5, 7))
_PARKING = ((0, 10, 20),) * 3
_WALK = ((5, 15, 25),) * 3


def commuter(cases: int, seed: int) -> Columns:
    """Long rows: both car modes, bus or busway, and train or light rail."""
    paper = sum(city.training + city.testing for city in CITIES.values())
    sydney = round(cases * (CITIES["Sydney"].training + CITIES["Sydney"].testing) / paper)
    parts = [
        _commuter_city(name, np.arange(*ids), stream(seed, name))
        for name, ids in (("Sydney", (1, sydney + 1)), ("Melbourne", (sydney + 1, cases + 1)))
    ]
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _commuter_city(name: str, ids: Ints, random: np.random.Generator) -> Columns:
    city, cases = CITIES[name], len(ids)
    length = random.integers(3, size=cases)

    def level(levels: tuple[tuple[float, ...], ...]) -> Floats:
        return np.array(levels, dtype=float)[length, random.integers(3, size=cases)]

    none = np.zeros(cases)
    pairs = random.integers(2, size=(2, cases))
    mode = np.array([none, none + 1, 2 + pairs[0], 4 + pairs[1]], dtype=int)
    daily = [level(_FREE_FUEL), level(_TOLL_FUEL) + 2 * level(_TOLL), level(_FARE), level(_FARE)]
    shown = {
        "cost": np.array(daily) / 2,
        "time": np.array(
            [level(t) for t in (_FREE_TIME, _TOLL_TIME, _TRANSIT_TIME, _TRANSIT_TIME)]
        ),
        "parking": np.array([level(_PARKING), level(_PARKING), none, none]),
        "access": np.array([none, none, level(_WALK) + level(_WALK), level(_WALK) + level(_WALK)]),
    }
    utility = np.array(city.constants)[mode] + city.cost * shown["cost"]
    utility += np.where(mode < 2, city.car_time, city.transit_time) * shown["time"]
    utility += city.parking * shown["parking"] + city.access * shown["access"]
    nests = np.split(np.exp(utility), [city.first_nest])
    odds = np.vstack(
        [n * n.sum(axis=0) ** (s - 1) for n, s in zip(nests, city.lambdas, strict=True)]
    )
    choice = (np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=0)
    training = round(cases * city.training / (city.training + city.testing))
    columns = {
        "case": ids,
        "city": np.full(cases, name),
        "sample": np.where(np.arange(cases) < training, "training", "testing"),
        "mode": np.array(MODES)[mode],
        "chosen": (choice == np.arange(4)[:, None]).astype(int),
    }
    return {key: np.broadcast_to(v, mode.shape).T.ravel() for key, v in (columns | shown).items()}


def fares_utilities(trips: Columns) -> Floats:
    """Of car, bus and bike. Times are in minutes and costs in euros."""
    return np.array(
        [
            -0.05 * trips["time_car"] - 0.5 * trips["cost_car"],
            0.6 - 0.05 * trips["time_bus"] - 0.5 * trips["cost_bus"],
            -0.9 - 0.05 * trips["time_bike"],
        ]
    )


def fares(cases: int, seed: int) -> Columns:
    """A town's 60,000 trips a day. The centre has a quarter of them, and half of the sample."""
    random = stream(seed, "fares")
    central = np.arange(cases) % 2 == 0
    km = 1 + random.gamma(3.0, np.where(central, 1.0, 2.2))
    parking = random.choice([0, 1, 2, 4], cases) * np.where(central, 1, 0.5)
    trips = {
        "trip": np.arange(1, cases + 1),
        "area": np.where(central, "centre", "suburbs"),
        "expansion": np.round(np.where(central, 15e3 / central.sum(), 45e3 / (~central).sum()), 2),
        "car_available": (random.random(cases) < np.where(central, 0.6, 0.9)).astype(int),
        "time_car": np.round(4 + km * random.uniform(1.3, 2.6, cases)),
        "time_bus": np.round(random.uniform(5, 25, cases) + km * random.uniform(2, 3.5, cases)),
        "time_bike": np.round(km * random.uniform(3.5, 5.5, cases)),
        "cost_car": np.round(0.2 * km + parking, 1),
        "cost_bus": (1.5 + 0.5 * np.minimum(km // 3, 4)) * random.choice([0.5, 1, 1], cases),
    }
    utility = fares_utilities(trips) + random.gumbel(size=(3, cases))
    utility[0, trips["car_available"] == 0] = -np.inf
    return trips | {"mode": np.array(["car", "bus", "bike"])[utility.argmax(axis=0)]}


ORIGINS = ("blend", "Colombia", "Ethiopia")
# Each class's price coefficient; then in euros the worth of each origin, organic, and no coffee.
COFFEE_CLASSES = np.array([[-1.2, 0, 0.3, 0.2, 0.25, -5.5], [-0.5, 0, 1.5, 2.5, 2.0, -6.0]])
_TASKS = 8


def coffee(cases: int, seed: int) -> Columns:
    """Each respondent has eight tasks: one of two bags of coffee, or neither."""
    random = stream(seed, "coffee")
    person, task = np.divmod(np.arange(cases), _TASKS)
    age = random.integers(18, 76, person[-1] + 1)
    is_keen = 1.4 - 0.04 * age + random.logistic(size=len(age)) > 0
    per_euro, *by_origin, of_organic, of_none = COFFEE_CLASSES[is_keen.astype(int)[person]].T
    columns, worth = {"respondent": person + 1, "task": task + 1, "age": age[person]}, []
    for bag in "ab":
        price, origin, organic = (
            random.integers(*ends, cases) for ends in ((3, 8), (0, 3), (0, 2))
        )
        shown = {"price": price, "origin": np.array(ORIGINS)[origin], "organic": organic}
        columns |= {f"{name}_{bag}": values for name, values in shown.items()}
        worth.append(np.choose(origin, by_origin) + of_organic * organic - price)
    utility = -per_euro * np.array([*worth, of_none]) + random.gumbel(size=(3, cases))
    return columns | {"choice": np.array(["a", "b", "none"])[utility.argmax(axis=0)]}


SIMULATIONS: dict[str, tuple[Callable[[int, int], Columns], int]] = {
    "giveway": (giveway, 537),
    "commuter": (commuter, 801),
    "fares": (fares, 1500),
    "coffee": (coffee, 2000),
}
