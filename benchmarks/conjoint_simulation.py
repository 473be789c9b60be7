"""Simulated conjoint studies with correlated coefficients, made without nnlogit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from benchmarks.simulation import Array


@dataclass(frozen=True)
class Study:
    """People choose among products with a price and 0/1 features. Price comes first."""

    people: int
    coefficients: int
    tasks: int = 12
    products: int = 4
    rank: int | None = None  # of the covariance, if it is singular
    lognormal_price: bool = False
    outcome: Literal["choice", "ranks", "worst"] = "choice"
    seed: int = 1

    @property
    def names(self) -> list[str]:
        """The attributes, each of which is a column."""
        return ["price", *(f"x{number}" for number in range(1, self.coefficients))]

    @cached_property
    def means(self) -> Array:
        """The true means. That of a lognormal price is of its log."""
        means = np.linspace(0.9, -0.5, self.coefficients)
        means[0] = 0 if self.lognormal_price else -1
        return means

    @cached_property
    def factor(self) -> Array:
        """A root of the true covariance, which is the same for every seed."""
        size = self.coefficients
        loadings = np.random.default_rng(0).normal(size=(size, self.rank or 2))
        if not self.rank:
            loadings = np.hstack([loadings, 1.5 * np.eye(size)])
        deviations = np.append(0.5, np.linspace(1.2, 0.7, size - 1))
        return loadings * (deviations / np.linalg.norm(loadings, axis=1))[:, None]

    def truth(self) -> dict[str, float]:
        """The true means, standard deviations and correlations, by nnlogit's names."""
        covariance = self.factor @ self.factor.T
        deviations = np.sqrt(np.diag(covariance))
        values = dict(zip(self.names, self.means, strict=True))
        for k, name in enumerate(self.names):
            values[f"sd[{name}]"] = deviations[k]
            for m, other in enumerate(self.names[:k]):
                values[f"corr[{other},{name}]"] = covariance[k, m] / deviations[k] / deviations[m]
        return values

    def table(self) -> pd.DataFrame:
        """A row for each product of each task."""
        random = np.random.default_rng(self.seed)
        shape = (self.people, self.tasks, self.products)
        x = random.integers(2, size=(*shape, self.coefficients)).astype(float)
        x[..., 0] = random.integers(1, 5, shape)
        beta = self.means + random.normal(size=(self.people, self.factor.shape[1])) @ self.factor.T
        if self.lognormal_price:
            beta[:, 0] = -np.exp(beta[:, 0])
        v = np.einsum("gtjk,gk->gtj", x, beta)
        ranks = 1 + (-v - random.gumbel(size=shape)).argsort().argsort()
        dislike = np.where(ranks == 1, -np.inf, random.gumbel(size=shape) - v)
        person, task, _ = np.indices(shape)
        columns = {
            "person": person + 1,
            "task": task + 1,
            "choice": ranks == 1,
            "ranks": ranks,
            "worst": dislike == dislike.max(axis=-1, keepdims=True),
        }
        frame = pd.DataFrame({name: column.ravel().astype(int) for name, column in columns.items()})
        frame[self.names] = x.reshape(-1, self.coefficients)
        return frame

    def spec(self, **settings: Any) -> dict[str, Any]:
        """The spec of the true model, which is called `full`."""
        outcome = {"ranks": "ranks"} if self.outcome == "ranks" else {"choice": "choice"}
        if self.outcome == "worst":
            outcome["worst"] = "worst"
        random = {
            "*": "normal",
            "price": "negative_lognormal" if self.lognormal_price else "normal",
        }
        model = {"utility": "linear", "random": random, "correlated": True}
        return {
            "data": {"layout": "long", "case": ["person", "task"], "respondent": "person"}
            | outcome,
            "attributes": {name: name for name in self.names},
            "money": "price",
            "models": {"full": model | settings},
        }
