"""Random tastes: coefficients that differ between people. K tastes have R draws each."""

from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.linear.linear import CONSTANT
from nnlogit_cli.models.mixtures.distributions import (
    HALF_WIDTHS,
    LOG_SIGNS,
    Marginal,
    bounded_variates,
)
from nnlogit_cli.models.mixtures.lattice import lattice
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Mixture, Utility
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.model_settings import Distribution
from nnlogit_cli.spec.selection import ModelRequest

_EVEN_SETS, _QUADRATURE_SETS, _MOST_NODES = 16_381, 20_000, 48
LARGEST_LOG = 50
_SLICES = 256, 512  # that predictions average over: for one taste, and for more


@dataclass(frozen=True)
class Taste:
    name: str
    position: int  # among the utility's parameters
    distribution: Distribution
    correlated: bool

    @property
    def log_sign(self) -> float:
        """The coefficient is this times exp(...); 0 where it is not lognormal."""
        return LOG_SIGNS.get(self.distribution, 0.0)

    @property
    def is_bounded(self) -> bool:
        return self.distribution in HALF_WIDTHS


@dataclass(frozen=True)
class RandomTastes(Mixture):
    """A coefficient is its mean plus a row of a Cholesky factor times standard variates, or the
    exponential of that. The parameters are the factor's diagonal, then its other entries.

    Predictions average over the middles of equal slices of each distribution. All cases share them,
    and a saved fit holds them, so it predicts the same beside any cases and with any later library.
    """

    tastes: tuple[Taste, ...]
    draws: int | None  # for each respondent, in the likelihood; None until the fit has chosen
    seed: int
    slices: tuple[tuple[int, ...], ...]  # (K, S): each taste's slice in each set of the population
    middle: float = 0.5  # where in its slice a value lies
    has_constant: bool = False  # of an ordered model, whose cuts take the place of its mean
    kind: ClassVar[str] = "tastes"
    method: ClassVar[str] = "mixed"

    @classmethod
    def build(cls, request: ModelRequest, utility: Utility, data: ChoiceData) -> "RandomTastes":
        settings, where = request.settings, request.where
        aliases = utility.aliases(data)
        known = list(dict.fromkeys(name for names in aliases.values() for name in names))
        refuse(list(unknown(f"{where}.random", settings.random, "variable or coefficient", known)))
        normal = [name for name, shape in settings.random.items() if shape not in HALF_WIDTHS]
        joint = normal if settings.correlated is True else settings.correlated or ()
        refuse(
            list(unknown(f"{where}.correlated", joint, "normal or lognormal coefficient", normal))
        )
        tastes = tuple(
            Taste(names[0], position, settings.random[key], key in joint)
            for position, names in aliases.items()
            if (key := next((name for name in names if name in settings.random), None))
        )
        if settings.correlated and sum(taste.correlated for taste in tastes) < 2:
            raise InputError(f"{where}.correlated: it needs two normal or lognormal coefficients.")
        slices = _even_slices(len(tastes), _SLICES[len(tastes) > 1])
        listed, has_constant = tuple(map(tuple, slices.tolist())), utility.has_ordered_constant
        return cls(tastes, settings.draws, request.seed, listed, has_constant=has_constant)

    @property
    def fixed(self) -> dict[str, float]:
        return {CONSTANT: 0.0} if self.has_constant else {}

    def around(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
        from nnlogit_cli.models.mixtures.varying_means import VaryingMeans

        return VaryingMeans.around(utility, self.tastes, request, data)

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

    def factor(self, theta: Floats) -> Floats:
        """From its own parameters, or from the model's, which end with them."""
        factor = np.zeros((len(self.tastes),) * 2)
        factor[self.entries] = theta[-self.size :]
        return factor

    def drawn(self, theta: Floats, z: Floats) -> "Drawn":
        """From the model's theta, and standard normal z (..., K, R)."""
        return Drawn(self, theta, z)

    def placed_scores(self, size: int, of_means: Floats, of_factor: Floats) -> Floats:
        """(G, P), from the scores of the means (G, K) and of the factor's cells (G, K, K)."""
        scores = np.zeros((len(of_means), size))
        scores[:, self.positions] = of_means
        scores[:, -self.size :] = of_factor[:, *self.entries]
        return scores

    @property
    def set_count(self) -> int:
        return len(self.slices[0])

    @cached_property
    def _population_z(self) -> Floats:
        return _normal_slices(self.set_count, self.middle)[np.array(self.slices)]

    def population(self, beta: Floats, theta: Floats) -> Floats:
        sets = np.tile(beta, (self.set_count, 1))
        sets[:, self.positions] = self.drawn(np.append(beta, theta), self._population_z).values.T
        return sets

    def with_tails(self, theta: Floats) -> "RandomTastes":
        logged = [k for k, taste in enumerate(self.tastes) if taste.log_sign]
        if not logged:
            return self
        # The log of a lognormal, or of a ratio of two, changes by at most so much with each z.
        loadings = np.ptp(np.vstack([self.factor(theta)[logged], np.zeros(len(self.tastes))]), 0)
        return _Widened(**self.state(), widths=tuple(np.hypot(1, loadings).tolist()))

    def distributions(self, theta: Floats) -> list[Marginal]:
        spreads = np.linalg.norm(self.factor(theta), axis=1).tolist()
        return [
            Marginal.of(taste.distribution, float(theta[taste.position]), spread)
            for taste, spread in zip(self.tastes, spreads, strict=True)
        ]

    def even_sets(self, theta: Floats, among: list[int]) -> Floats:
        z = _normal_slices(_EVEN_SETS)[_even_slices(len(among), _EVEN_SETS)]
        return self._sets_among(theta, among, z)

    def quadrature(self, theta: Floats, among: list[int]) -> tuple[Floats, Floats]:
        """Gauss-Hermite, which reaches the tails that a lognormal's mean lies in."""
        count = int(min(_QUADRATURE_SETS ** (1 / len(among)), _MOST_NODES))
        if count < 4:
            return self.even_sets(theta, among), np.full(_EVEN_SETS, 1 / _EVEN_SETS)
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        grid = np.indices([count] * len(among)).reshape(len(among), -1)
        weights = weights[grid].prod(axis=0)
        return self._sets_among(theta, among, nodes[grid]), weights / weights.sum()

    def _sets_among(self, theta: Floats, among: list[int], z: Floats) -> Floats:
        """From z with a row for each of these tastes, turned so that it spans all their spread."""
        factor, whole = self.factor(theta), np.zeros((len(self.tastes), z.shape[1]))
        whole[among] = z
        if joint := [k for k in among if self.tastes[k].correlated]:
            rows, directions = whole[joint], np.linalg.qr(factor[joint].T)[0]
            whole[joint] = 0
            whole += directions @ rows
        sets = np.tile(theta, (z.shape[1], 1))
        sets[:, self.positions] = self.drawn(theta, whole).values.T
        return sets

    def describe(self, spread: Floats) -> dict[str, float]:
        factor, names = self.factor(spread), [taste.name for taste in self.tastes]
        covariance = factor @ factor.T
        sd = np.sqrt(np.diag(covariance))
        named = {f"sd[{name}]": float(value) for name, value in zip(names, sd, strict=True)}
        for k, m in list(zip(*self.entries, strict=True))[len(names) :]:
            named[f"corr[{names[m]},{names[k]}]"] = float(covariance[k, m] / (sd[k] * sd[m] or 1))
        return named


@dataclass(frozen=True)
class _Widened(RandomTastes):
    """Importance sampling: z is spread more widely than it is between people, and weighted back."""

    widths: tuple[float, ...] = ()  # the standard deviation of each z

    @cached_property
    def _population_z(self) -> Floats:
        z = _normal_slices(self.set_count, self.middle)[np.array(self.slices)]
        return z * np.array(self.widths)[:, None]

    @cached_property
    def _weights(self) -> Floats:
        weights = np.exp((1 / np.square(self.widths) - 1) @ self._population_z**2 / 2)
        return (weights / weights.sum())[:, None, None]

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats:
        return self._weights

    def with_tails(self, theta: Floats) -> RandomTastes:
        return self


def _even_slices(dimensions: int, count: int) -> Ints:
    """A lattice, turned so that no point lies in the far tail of every dimension at once."""
    turns = np.arange(dimensions)[:, None] * round(0.382 * count)
    return (lattice(dimensions, count) + turns) % count


@cache
def _normal_slices(count: int, middle: float = 0.5) -> Floats:
    return np.array([*map(NormalDist().inv_cdf, (np.arange(count) + middle) / count)])


class Drawn:
    """The coefficients (..., K, R) at some z, and the ways back from slopes in them."""

    def __init__(self, tastes: RandomTastes, theta: Floats, z: Floats) -> None:
        self._tastes, self._size, self._factor = tastes, len(theta), tastes.factor(theta)
        self._variates, self._rates = z, {}
        if bounded := [k for k, taste in enumerate(tastes.tastes) if taste.is_bounded]:
            self._variates = z.copy()
        for k in bounded:
            self._variates[..., k, :], self._rates[k] = bounded_variates(
                tastes.tastes[k].distribution, z[..., k, :]
            )
        self.values = self._factor @ self._variates
        self.values += theta[tastes.positions, None]
        self._logged = [k for k, taste in enumerate(tastes.tastes) if taste.log_sign]
        for k in self._logged:
            logs = np.minimum(self.values[..., k, :], LARGEST_LOG)
            self.values[..., k, :] = tastes.tastes[k].log_sign * np.exp(logs)

    def _before_logs(self, slopes: Floats) -> Floats:
        if self._logged:
            slopes = slopes.copy()
            slopes[:, self._logged] *= self.values[:, self._logged]
        return slopes

    def slopes_in_z(self, slopes: Floats) -> Floats:
        found = self._factor.T @ self._before_logs(slopes)
        for k, rate in self._rates.items():
            found[:, k] *= rate
        return found

    def scores(self, slopes: Floats) -> Floats:
        """(G, P): in the model's parameters, summed over the draws."""
        slopes = self._before_logs(slopes)
        of_factor = slopes @ self._variates.mT
        return self._tastes.placed_scores(self._size, slopes.sum(axis=2), of_factor)
