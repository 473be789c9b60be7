"""Random tastes: coefficients that differ between people. R is the number of draws."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.parameters import Parameter, ParameterTable
from nnlogit_cli.models.protocols import Mixture, Utility
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.model_settings import Distribution
from nnlogit_cli.spec.selection import Request

_BITS = 32
_GOLDEN = (math.sqrt(5) - 1) / 2
_LOG_SIGN = {"lognormal": 1.0, "negative_lognormal": -1.0}


@dataclass(frozen=True)
class Taste:
    name: str
    position: int  # among the utility's parameters
    distribution: Distribution
    correlated: bool

    @property
    def log_sign(self) -> float:
        """The coefficient is this times exp(...); 0 where it is not lognormal."""
        return _LOG_SIGN.get(self.distribution, 0.0)


@dataclass(frozen=True)
class RandomTastes(Mixture):
    """A coefficient is its mean plus a row of a Cholesky factor times standard variates, or the
    exponential of that. The parameters are the factor's diagonal, then its other entries."""

    tastes: tuple[Taste, ...]
    draws: int
    seed: int
    fewest_sets: int = 512  # that predictions average over
    flip: float = _GOLDEN  # times a taste's number, it gives the bits to flip in those sets
    kind: ClassVar[str] = "tastes"
    method: ClassVar[str] = "mixed"

    @classmethod
    def build(cls, request: Request, utility: Utility, data: ChoiceData) -> "RandomTastes":
        settings, where = request.settings, request.where
        positions = ParameterTable(utility.parameters).positions
        aliases = {p: (name, *utility.names_of(p, data)) for name, p in positions.items()}
        known = list(dict.fromkeys(name for pair in aliases.values() for name in pair))
        refuse(list(unknown(f"{where}.random", settings.random, "variable or coefficient", known)))
        normal = [name for name, shape in settings.random.items() if shape == "normal"]
        joint = normal if settings.correlated is True else settings.correlated or ()
        refuse(list(unknown(f"{where}.correlated", joint, "normal coefficient", normal)))
        tastes = tuple(
            Taste(pair[0], position, settings.random[key], key in joint)
            for position, pair in aliases.items()
            if (key := next((name for name in pair if name in settings.random), None))
        )
        if settings.correlated and sum(taste.correlated for taste in tastes) < 2:
            raise InputError(f"{where}.correlated: it needs two normal coefficients or more.")
        return cls(tastes, settings.draws, request.seed)

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The row and column of the factor that each parameter fills."""
        joint = [k for k, taste in enumerate(self.tastes) if taste.correlated]
        cells = [(k, k) for k in range(len(self.tastes))]
        rows, columns = np.array(cells + [(k, m) for k in joint for m in joint if m < k]).T
        return rows, columns

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        def name(row: Taste, column: Taste) -> str:
            return f"factor[{row.name},{column.name}]" if row.correlated else f"sd[{row.name}]"

        cells = zip(*self.entries, strict=True)
        return tuple(Parameter(name(self.tastes[k], self.tastes[m])) for k, m in cells)

    @cached_property
    def positions(self) -> list[int]:
        return [taste.position for taste in self.tastes]

    def factor(self, spread: Floats) -> Floats:
        factor = np.zeros((len(self.tastes),) * 2)
        factor[self.entries] = spread
        return factor

    def points(self, purpose: str | None, draws: int) -> Ints:
        """(K, R): the first points of a Sobol sequence, as 32-bit fractions. With a purpose, the
        sequence is scrambled."""
        from scipy.stats import qmc

        random = stream(self.seed, purpose or "")
        sobol = qmc.Sobol(len(self.tastes), scramble=bool(purpose), bits=_BITS, rng=random)
        fractions = sobol.random_base2(math.ceil(math.log2(draws)))[:draws]
        return np.ascontiguousarray((fractions.T * 2.0**_BITS).astype(np.uint32))

    def shifts(self, purpose: str, people: int) -> Ints:
        """(G, K, 1): bits to flip in the points, to give each person a Sobol set of their own."""
        shape = (people, len(self.tastes), 1)
        return stream(self.seed, purpose, 1).integers(2**_BITS, size=shape, dtype=np.uint32)

    def variates(self, points: Ints) -> Floats:
        """(..., K, R), each with mean 0 and variance 1."""
        from scipy.special import ndtri

        values = (points + 0.5) / 2.0**_BITS
        for k, taste in enumerate(self.tastes):
            u = values[..., k, :]
            if taste.distribution == "triangular":
                u[...] = np.sign(u - 0.5) * (1 - np.sqrt(1 - np.abs(2 * u - 1))) * math.sqrt(6)
            else:
                ndtri(u, out=u)
        return values

    @cached_property
    def population_variates(self) -> Floats:
        """The variates that predictions average over: for each taste, the middles of R equal
        slices of its distribution. All cases share them, and no random numbers go into them, so a
        saved fit predicts the same beside any other cases and with any later library."""
        bits = math.ceil(math.log2(max(self.draws, self.fewest_sets)))
        flips = (np.arange(1, len(self.tastes) + 1) * self.flip % 1 * 2**bits).astype(np.uint32)
        return self.variates(
            self.points(None, 2**bits) ^ (2 * flips[:, None] + 1 << _BITS - bits - 1)
        )

    @property
    def set_count(self) -> int:
        return self.population_variates.shape[1]

    def population(self, beta: Floats, theta: Floats) -> Floats:
        sets = np.tile(beta, (self.set_count, 1))
        sets[:, self.positions] = self.coefficients(beta, theta, self.population_variates).T
        return sets

    def coefficients(self, beta: Floats, spread: Floats, variates: Floats) -> Floats:
        """(..., K, R)"""
        drawn = beta[self.positions, None] + self.factor(spread) @ variates
        for k, taste in enumerate(self.tastes):
            if taste.log_sign:
                drawn[..., k, :] = taste.log_sign * np.exp(np.minimum(drawn[..., k, :], 50))
        return drawn

    def describe(self, spread: Floats) -> dict[str, float]:
        factor, names = self.factor(spread), [taste.name for taste in self.tastes]
        covariance = factor @ factor.T
        sd = np.sqrt(np.diag(covariance))
        named = {f"sd[{name}]": float(value) for name, value in zip(names, sd, strict=True)}
        for k, m in list(zip(*self.entries, strict=True))[len(names) :]:
            named[f"corr[{names[m]},{names[k]}]"] = float(covariance[k, m] / (sd[k] * sd[m] or 1))
        return named
