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
    """Return the true utility of giving way.

    It falls with headway (s), and has a hump around an acceleration (m/s2) of zero.
    """
    return -1.4 - 0.85 * headway + 3.6 * np.exp(-((acceleration / 0.5) ** 2) / 2)


def giveway(cases: int, seed: int) -> Columns:
    """Simulate drivers at a merge, who give way or go on, from a binary logit."""
    random = stream(seed, "giveway")
    headway = np.round(random.gamma(6.0, 0.5, cases), 2)
    acceleration = np.round(random.normal(0.0, 0.6, cases), 2) + 0.0  # turns -0.0 into 0.0
    gives_way = giveway_utility(headway, acceleration) + random.logistic(size=cases) > 0
    return {
        "driver": np.arange(1, cases + 1),
        "headway": headway,
        "acceleration": acceleration,
        "choice": np.where(gives_way, "give_way", "go_on"),
    }


# Drive alone, ride share, bus, busway, train and light rail.
MODES = ("DA", "RS", "BS", "BW", "TN", "LR")


@dataclass(frozen=True)
class City:
    """One city's nested logit from Hensher & Ton's Table 6, with sample sizes from Table 3."""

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

    @property
    def sample_size(self) -> int:
        return self.training + self.testing


CITIES = {
    "Sydney": City(
        cost=-0.52395,
        car_time=-0.06759,
        transit_time=-0.08708,
        parking=-0.08268,
        access=-0.03625,
        constants=(0.6815, 0.02613, -0.10222, 0.0, 0.10207, 0.26275),
        first_nest=1,
        lambdas=(0.83055, 0.84010),
        training=329,
        testing=82,
    ),
    "Melbourne": City(
        cost=-0.78084,
        car_time=-0.05858,
        transit_time=-0.05858,
        parking=-0.11552,
        access=-0.03759,
        constants=(2.6909, 2.1230, -0.11818, 0.0, 0.47955, 0.55353),
        first_nest=2,
        lambdas=(0.7958, 0.5291),
        training=312,
        testing=78,
    ),
}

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
    """Simulate stated choices of mode in two cities, in the paper's proportions, as long data.

    Each case has four rows: both car modes, bus or busway, and train or light rail.
    """
    paper_size = sum(city.sample_size for city in CITIES.values())
    sydney_cases = round(cases * CITIES["Sydney"].sample_size / paper_size)
    sydney = _commuter_city("Sydney", np.arange(1, sydney_cases + 1), seed)
    melbourne = _commuter_city("Melbourne", np.arange(sydney_cases + 1, cases + 1), seed)
    return {column: np.concatenate([sydney[column], melbourne[column]]) for column in sydney}


def _commuter_city(name: str, ids: Ints, seed: int) -> Columns:
    city = CITIES[name]
    cases = len(ids)
    random = stream(seed, name)
    mode, attributes = _commuter_design(cases, random)
    odds = _commuter_odds(city, mode, attributes)
    choice = (np.log(odds) + random.gumbel(size=mode.shape)).argmax(axis=0)
    training_cases = round(cases * city.training / city.sample_size)
    columns = {
        "case": ids,
        "city": np.full(cases, name),
        "sample": np.where(np.arange(cases) < training_cases, "training", "testing"),
        "mode": np.array(MODES)[mode],
        "chosen": (choice == np.arange(4)[:, None]).astype(int),
        **attributes,
    }
    return {
        column: np.broadcast_to(values, mode.shape).T.ravel() for column, values in columns.items()
    }


def _commuter_design(cases: int, random: np.random.Generator) -> tuple[Ints, Columns]:
    """Draw the modes on offer, as indices into MODES, and their attributes. Each is (4, cases)."""
    trip_length = random.integers(3, size=cases)

    def draw(levels: tuple[tuple[float, ...], ...]) -> Floats:
        return np.array(levels, dtype=float)[trip_length, random.integers(3, size=cases)]

    zeros = np.zeros(cases)
    is_busway, is_light_rail = random.integers(2, size=(2, cases))
    mode = np.array([zeros, zeros + 1, 2 + is_busway, 4 + is_light_rail], dtype=int)
    daily_cost = [draw(_FREE_FUEL), draw(_TOLL_FUEL) + 2 * draw(_TOLL), draw(_FARE), draw(_FARE)]
    time = [draw(_FREE_TIME), draw(_TOLL_TIME), draw(_TRANSIT_TIME), draw(_TRANSIT_TIME)]
    parking = [draw(_PARKING), draw(_PARKING), zeros, zeros]
    access = [zeros, zeros, draw(_WALK) + draw(_WALK), draw(_WALK) + draw(_WALK)]
    return mode, {
        "cost": np.array(daily_cost) / 2,
        "time": np.array(time),
        "parking": np.array(parking),
        "access": np.array(access),
    }


def _commuter_odds(city: City, mode: Ints, attributes: Columns) -> Floats:
    """Return the nested logit's probabilities, (4, cases), up to a factor for each case."""
    utility = np.array(city.constants)[mode] + city.cost * attributes["cost"]
    utility += np.where(mode < 2, city.car_time, city.transit_time) * attributes["time"]
    utility += city.parking * attributes["parking"] + city.access * attributes["access"]
    nests = np.split(np.exp(utility), [city.first_nest])
    return np.vstack(
        [
            nest * nest.sum(axis=0) ** (nest_lambda - 1)
            for nest, nest_lambda in zip(nests, city.lambdas, strict=True)
        ]
    )


def fares_utilities(trips: Columns) -> Floats:
    """Return the true utilities of car, bus and bike. Times are in minutes and costs in euros."""
    return np.array(
        [
            -0.05 * trips["time_car"] - 0.5 * trips["cost_car"],
            0.6 - 0.05 * trips["time_bus"] - 0.5 * trips["cost_bus"],
            -0.9 - 0.05 * trips["time_bike"],
        ]
    )


def fares(cases: int, seed: int) -> Columns:
    """Simulate a weighted sample of a town's 60,000 trips a day, by car, bus or bike.

    The centre has a quarter of the trips, and half of the sample.
    """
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
# A row for each latent class: its price coefficient, and then its willingness to pay in euros for
# each origin, for organic coffee, and for no coffee.
COFFEE_CLASSES = np.array([[-1.2, 0, 0.3, 0.2, 0.25, -5.5], [-0.5, 0, 1.5, 2.5, 2.0, -6.0]])
_TASKS_PER_RESPONDENT = 8


def coffee(cases: int, seed: int) -> Columns:
    """Simulate a choice experiment with two latent classes, whose membership depends on age.

    Each respondent has eight tasks, and chooses one of two bags of coffee, or neither.
    """
    random = stream(seed, "coffee")
    respondent, task = np.divmod(np.arange(cases), _TASKS_PER_RESPONDENT)
    age = random.integers(18, 76, respondent[-1] + 1)
    latent_class = (1.4 - 0.04 * age + random.logistic(size=len(age)) > 0).astype(int)
    parameters = COFFEE_CLASSES[latent_class[respondent]].T
    price_coefficient, *origin_wtps, organic_wtp, none_wtp = parameters
    columns = {"respondent": respondent + 1, "task": task + 1, "age": age[respondent]}
    net_values = []  # of each bag, in euros
    for bag in "ab":
        price = random.integers(3, 8, cases)
        origin = random.integers(0, 3, cases)
        organic = random.integers(0, 2, cases)
        columns[f"price_{bag}"] = price
        columns[f"origin_{bag}"] = np.array(ORIGINS)[origin]
        columns[f"organic_{bag}"] = organic
        net_values.append(np.choose(origin, origin_wtps) + organic_wtp * organic - price)
    utility = -price_coefficient * np.array([*net_values, none_wtp])
    choice = (utility + random.gumbel(size=(3, cases))).argmax(axis=0)
    return columns | {"choice": np.array(["a", "b", "none"])[choice]}


# Each example's simulator, and the number of cases in its bundled file.
SIMULATIONS: dict[str, tuple[Callable[[int, int], Columns], int]] = {
    "giveway": (giveway, 537),
    "commuter": (commuter, 801),
    "fares": (fares, 1500),
    "coffee": (coffee, 2000),
}
