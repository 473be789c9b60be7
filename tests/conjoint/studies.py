"""A simulated study with one random coefficient, whose posteriors a grid gives exactly."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import softmax

from nnlogit_cli import api

PEOPLE, TASKS = 80, 8
GRID = np.linspace(-6, 6, 601)
MODELS = {
    "plain": {"utility": "linear", "constants": False, "drop": ["age"]},
    "mixed": {"extends": "plain", "random": {"size": "normal"}, "means": {"size": "age"}},
}
SPEC = {
    "data": {"layout": "long", "case": ["id", "task"], "alternative": "shelf", "choice": "took"}
    | {"respondent": "id"},
    "attributes": {"price": "price", "size": "size"},
    "characteristics": {"age": "age"},
    "money": "price",
    "models": MODELS,
}


@cache
def choices():
    random = np.random.default_rng(0)
    person, task, shelf = (index.ravel() for index in np.indices((PEOPLE, TASKS, 3)))
    rows = pd.DataFrame({"id": [f"P{g + 10}" for g in person], "task": task + 1})
    rows["shelf"] = np.take(["a", "b", "c"], shelf)
    rows["age"] = random.integers(0, 4, PEOPLE)[person]
    rows["price"], rows["size"] = random.integers(1, 5, (2, len(rows)))
    taste = 0.5 * rows.age + random.normal(size=PEOPLE)[person]
    utility = taste * rows["size"] - rows.price + random.gumbel(size=len(rows))
    rows["took"] = (utility == utility.groupby([rows.id, rows.task]).transform("max")) * 1
    return rows


@cache
def fitted():
    return api.fit(SPEC, choices(), models=["mixed"], jobs=1)


class Exact:
    """Each person's posterior on a grid, at a result's estimates, given these rows."""

    def __init__(self, result, rows):
        table = result.coefficients.query("model == 'mixed'")
        estimates = dict(zip(table.name, table.estimate, strict=True))
        self.price = estimates["price"]
        people = rows.groupby("id")
        self.ids = list(people.groups)
        self.ages = people.age.first().to_numpy()
        means = estimates["size"] + estimates["mean[size,age]"] * self.ages
        self.tastes = means[:, None] + estimates["sd[size]"] * GRID  # (people, grid)
        self.at_grid = np.array(  # the log-probability of each person's choices
            [
                np.log(self.by_taste(g, own)[own.took.to_numpy() == 1]).sum(axis=0)
                for g, (_, own) in enumerate(people)
            ]
        )
        self.weights = softmax(self.at_grid - GRID**2 / 2, axis=1)

    def utilities(self, g, rows):
        v = np.outer(rows["size"], self.tastes[g]) + self.price * rows.price.to_numpy()[:, None]
        return v.reshape(-1, 3, len(GRID))

    def by_taste(self, g, rows, scale=1):
        return softmax(scale * self.utilities(g, rows), axis=1).reshape(len(rows), -1)

    def predict(self, g, rows, scale=1):
        return self.by_taste(g, rows, scale) @ self.weights[g]

    def each(self, rows, scale=1):
        """The probabilities (people, rows) if everyone faces these rows."""
        return np.array([self.predict(g, rows, scale) for g in range(len(self.ids))])

    def own(self, rows):
        return np.concatenate(
            [self.predict(self.ids.index(name), own) for name, own in rows.groupby("id")]
        )
