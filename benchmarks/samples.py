"""Simulated samples from one logit, under several designs, with their true figures."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

MODES = "abc"
CONSTANTS = np.array([[0.0], [0.3], [-0.3]])
TRUTH = {"time": -1.2, "cost": -0.8, "comfort": -1.2}  # time and comfort are alike in all ways
FARE_RISE = 1.3
# Where tastes differ, it is in time's coefficient: normally, or between two classes.
SPREAD, CLASS_TIMES, CLASS_SHARE = 0.8, (-2.4, -0.4), 0.65


@dataclass(frozen=True)
class Sample:
    frame: pd.DataFrame
    data: dict[str, str]  # keys of the spec's `data`

    def spec(self, models: dict[str, Any]) -> dict[str, Any]:
        """The true variables, and two that have no effect."""
        attributes = {name: name + "_{alt}" for name in TRUTH}
        return {
            "data": {"choice": "mode"} | self.data,
            "alternatives": list(MODES),
            "attributes": attributes | {"time_squared": "time_{alt} ** 2"},
            "characteristics": {"noise": "noise"},
            "ratios": {"value_of_time": {"of": "time", "per": "cost"}},
            "totals": {"revenue": {"a": "cost_a"}},
            "scenarios": {"dearer": {"set": {"cost_a": f"cost_a * {FARE_RISE}"}}},
            "models": models,
        }

    def utilities(self, factor: float = 1) -> np.ndarray:
        """The truth, with a's cost multiplied by `factor`."""
        frame = self.frame.assign(cost_a=self.frame.cost_a * factor)
        return CONSTANTS + sum(
            slope * frame[[f"{name}_{mode}" for mode in MODES]].to_numpy().T
            for name, slope in TRUTH.items()
        )

    def share(self, cases: Any = True, factor: float = 1) -> float:
        """Of a, among these cases."""
        odds = np.exp(self.utilities(factor))
        return np.average(odds[0] / odds.sum(axis=0), weights=self.frame.weight * cases)

    def share_change(self, factor: float = FARE_RISE) -> float:
        """In the spec's scenario, or with another factor."""
        return self.share(factor=factor) - self.share()

    def elasticity(self) -> float:
        """Of a's share in its cost."""
        return np.log(self.share(factor=1 + 1e-6) / self.share()) / 1e-6

    def revenue(self, factor: float) -> float:
        """Of a, with its cost multiplied by `factor`."""
        fares = self.frame.cost_a * factor
        return self.share(fares, factor) * (fares @ self.frame.weight)

    def surplus_change(self, factor: float = FARE_RISE) -> float:
        """In the spec's scenario, or with another factor."""
        after, before = (np.logaddexp.reduce(self.utilities(f)) for f in (factor, 1))
        return np.average(after - before, weights=self.frame.weight) / -TRUTH["cost"]


@dataclass(frozen=True)
class Design:
    people: int
    answers: int = 1
    is_weighted: bool = False

    def sample(self, seed: int) -> Sample:
        """A person meets their usual values and errors in half their answers. Each answer is then
        exactly a logit, and one person's answers are alike."""
        random = np.random.default_rng([seed, self.people, self.answers, self.is_weighted])
        person = np.repeat(np.arange(self.people), self.answers)

        def draw(law: Any) -> np.ndarray:
            usual, fresh = law(size=(3, self.people))[:, person], law(size=(3, len(person)))
            return np.where(random.random(len(person)) < 0.5, usual, fresh)

        columns = {"person": person, "noise": random.normal(size=self.people)[person]}
        columns["weight"] = random.lognormal(0, 0.7 * self.is_weighted, self.people)[person]
        for name in TRUTH:
            values = draw(lambda size: random.integers(1, 6, size) / 2)
            columns |= {f"{name}_{mode}": row for mode, row in zip(MODES, values, strict=True)}
        data = {"respondent": "person"} if self.answers > 1 else {}
        data |= {"weight": "weight"} if self.is_weighted else {}
        frame = pd.DataFrame(columns)
        chosen = (Sample(frame, data).utilities() + draw(random.gumbel)).argmax(axis=0)
        return Sample(frame.assign(mode=np.array(list(MODES))[chosen]), data)

    def with_tastes(self, seed: int, kind: str) -> Sample:
        """People who differ by `kind`, mixed or classes, and whose answers are otherwise
        independent. Single answers say little of tastes, so 250 people give eight instead."""
        design = self if self.answers > 1 else replace(self, people=250, answers=8)
        sample, random = design.sample(seed), np.random.default_rng([seed, *kind.encode()])
        tastes = random.normal(TRUTH["time"], SPREAD, design.people)
        if kind == "classes":
            tastes = np.where(random.random(design.people) < CLASS_SHARE, *CLASS_TIMES)
        times = sample.frame[[f"time_{mode}" for mode in MODES]].to_numpy().T
        v = sample.utilities() + (tastes[sample.frame.person] - TRUTH["time"]) * times
        chosen = (v + random.gumbel(size=v.shape)).argmax(axis=0)
        return replace(sample, frame=sample.frame.assign(mode=np.array(list(MODES))[chosen]))


DESIGNS = {
    "plain": Design(1000),
    "weighted": Design(1000, is_weighted=True),
    "panel": Design(125, 8),
    "20 people": Design(20, 50),
}


@cache
def share_at_most_comfort() -> float:
    """Of a in the population, where its comfort is greatest."""
    population = Design(500_000).sample(0)
    return population.share(population.frame.comfort_a == 2.5)
