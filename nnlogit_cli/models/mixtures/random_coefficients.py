"""Random coefficients, which follow a continuous distribution over people: the mixed logit."""

from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.linear.linear import CONSTANT
from nnlogit_cli.models.mixtures.distributions import (
    HALF_WIDTHS,
    LARGEST_LOG,
    LOG_SIGNS,
    Marginal,
    bounded_variates,
)
from nnlogit_cli.models.mixtures.lattice import lattice
from nnlogit_cli.models.mixtures.varying_means import with_varying_means
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Mixture, Utility
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.model_settings import EVERY_COEFFICIENT, Distribution
from nnlogit_cli.spec.selection import ModelRequest

# The sets that predictions average over: with one random coefficient, with a few, and with more.
_POPULATION_OF_ONE, _POPULATION_OF_FEW, _POPULATION_OF_MANY = 256, 512, 1024
_FEW = 6
_MANY_SETS = 16_381  # for accurate figures of a few coefficients; a prime, for the lattice
_MOST_HERMITE_NODES = 48  # in one dimension
_FEWEST_HERMITE_NODES = 4  # with fewer, a lattice is the more accurate
_MOST_HERMITE_SETS = 20_000


@dataclass(frozen=True)
class RandomCoefficient:
    """One coefficient that differs between people."""

    name: str
    position: int  # among the utility's parameters
    distribution: Distribution
    correlated: bool

    @property
    def log_sign(self) -> float:
        """A lognormal coefficient is this times an exponential. It is 0 for any other."""
        return LOG_SIGNS.get(self.distribution, 0.0)

    @property
    def is_bounded(self) -> bool:
        return self.distribution in HALF_WIDTHS


@dataclass(frozen=True)
class RandomCoefficients(Mixture):
    """K coefficients, each its mean plus a row of a Cholesky factor times standard variates, or
    the exponential of that.

    The means are the utility's own parameters. The mixture's are the factor's diagonal, and then
    its other entries.

    Predictions average over the middles of equally likely slices of each distribution. All cases
    share them, and a saved fit holds them, so it predicts the same beside any other cases and with
    any later library.
    """

    tastes: tuple[RandomCoefficient, ...]
    draws: int | None  # for each respondent, in the likelihood; None until the fit has chosen
    seed: int
    slices: tuple[tuple[int, ...], ...]  # (K, S): each coefficient's slice in each set
    middle: float = 0.5  # where in its slice a value lies
    has_constant: bool = False  # of an ordered model, whose cuts make its mean redundant
    pivots: tuple[int, ...] = ()  # the correlated ones' order in the factor, if not as in `tastes`
    kind: ClassVar[str] = "tastes"
    method: ClassVar[str] = "mixed"
    is_finite: ClassVar[bool] = False

    @classmethod
    def build(
        cls, request: ModelRequest, utility: Utility, data: ChoiceData
    ) -> "RandomCoefficients":
        coefficients = _named_coefficients(request, utility, data)
        count = _POPULATION_OF_FEW if len(coefficients) <= _FEW else _POPULATION_OF_MANY
        if len(coefficients) == 1:
            count = _POPULATION_OF_ONE
        slices = _even_slices(len(coefficients), count)
        return cls(
            coefficients,
            request.settings.draws,
            request.seed,
            tuple(tuple(row) for row in slices.tolist()),
            has_constant=utility.has_ordered_constant,
        )

    @property
    def fixed(self) -> dict[str, float]:
        return {CONSTANT: 0.0} if self.has_constant else {}

    def extend_utility(self, utility: Utility, request: ModelRequest, data: ChoiceData) -> Utility:
        is_lognormal = {random.position: bool(random.log_sign) for random in self.tastes}
        return with_varying_means(utility, is_lognormal, request, data)

    @property
    def correlated(self) -> list[int]:
        """The indices of the correlated coefficients, in the order of the factor's columns."""
        in_order = [k for k, coefficient in enumerate(self.tastes) if coefficient.correlated]
        return list(self.pivots) or in_order

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The row and the column of the Cholesky factor that each parameter fills."""
        correlated = self.correlated
        diagonal = [(k, k) for k in range(len(self.tastes))]
        below = [(k, m) for i, k in enumerate(correlated) for m in correlated[:i]]
        rows, columns = np.array(diagonal + below).T
        return rows, columns

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        def name(row: RandomCoefficient, column: RandomCoefficient) -> str:
            return f"factor[{row.name},{column.name}]" if row.correlated else f"sd[{row.name}]"

        cells = zip(*self.entries, strict=True)
        return tuple(Parameter(name(self.tastes[k], self.tastes[m])) for k, m in cells)

    @cached_property
    def positions(self) -> list[int]:
        return [coefficient.position for coefficient in self.tastes]

    def factor(self, theta: Floats) -> Floats:
        """Return the Cholesky factor (K, K)."""
        factor = np.zeros((len(self.tastes), len(self.tastes)), theta.dtype)
        factor[self.entries] = theta
        return factor

    def drawn(self, beta: Floats, theta: Floats, z: Floats) -> "DrawnCoefficients":
        """Return the coefficients at standard normal z (..., K, R)."""
        return DrawnCoefficients(self, beta[self.positions], self.factor(theta), z)

    def _sets_at(self, beta: Floats, theta: Floats, z: Floats) -> Floats:
        """Return all the utility's parameters (S, P) at each column of z (K, S)."""
        sets = np.tile(beta, (z.shape[1], 1))
        sets[:, self.positions] = self.drawn(beta, theta, z).values.T
        return sets

    @property
    def set_count(self) -> int:
        return len(self.slices[0])

    @cached_property
    def _population_z(self) -> Floats:
        return _normal_quantiles(self.set_count, self.middle)[np.array(self.slices)]

    def population(self, beta: Floats, theta: Floats) -> Floats:
        return self._sets_at(beta, theta, self._population_z)

    def draw_people(
        self, beta: Floats, theta: Floats, people: ChoiceData, random: np.random.Generator
    ) -> Floats:
        return self._sets_at(beta, theta, random.normal(size=(len(self.tastes), len(people))))

    def with_tails(self, theta: Floats) -> "RandomCoefficients":
        lognormal = [k for k, coefficient in enumerate(self.tastes) if coefficient.log_sign]
        if not lognormal:
            return self
        # The log of a lognormal, or of a ratio of two, changes by at most so much with each z.
        rows = np.vstack([self.factor(theta)[lognormal], np.zeros(len(self.tastes))])
        loadings = np.ptp(rows, axis=0)
        return _WidenedPopulation(**self.state(), widths=tuple(np.hypot(1, loadings).tolist()))

    def distributions(self, beta: Floats, theta: Floats) -> list[Marginal]:
        deviations = np.linalg.norm(self.factor(theta), axis=1).tolist()
        return [
            Marginal.of(coefficient.distribution, float(beta[coefficient.position]), deviation)
            for coefficient, deviation in zip(self.tastes, deviations, strict=True)
        ]

    def even_sets(self, beta: Floats, theta: Floats, among: list[int]) -> Floats:
        z = _normal_quantiles(_MANY_SETS)[_even_slices(len(among), _MANY_SETS)]
        return self._sets_at(beta, theta, self._spanning(theta, among, z))

    def quadrature(self, beta: Floats, theta: Floats, among: list[int]) -> tuple[Floats, Floats]:
        """Use Gauss-Hermite quadrature, which reaches the tail where a lognormal's mean lies."""
        count = int(min(_MOST_HERMITE_SETS ** (1 / len(among)), _MOST_HERMITE_NODES))
        if count < _FEWEST_HERMITE_NODES:
            return super().quadrature(beta, theta, among)
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        grid = np.indices([count] * len(among)).reshape(len(among), -1)
        weights = weights[grid].prod(axis=0)
        sets = self._sets_at(beta, theta, self._spanning(theta, among, nodes[grid]))
        return sets, weights / weights.sum()

    def _spanning(self, theta: Floats, among: list[int], z: Floats) -> Floats:
        """Return variates (K, S) that give these coefficients their whole joint distribution.

        `z` has a row for each of them. Correlated coefficients load on more variates than their
        own, so their rows are rotated into the space that their loadings span.
        """
        variates = np.zeros((len(self.tastes), z.shape[1]))
        variates[among] = z
        correlated = [k for k in among if self.tastes[k].correlated]
        if correlated:
            directions, _ = np.linalg.qr(self.factor(theta)[correlated].T)
            rotated = directions @ variates[correlated]
            variates[correlated] = 0
            variates += rotated
        return variates

    def covariance_rank(self, theta: Floats) -> int:
        """Return the rank of the correlated coefficients' covariance."""
        return int(self.factor(theta)[self.correlated].any(axis=0).sum())

    def describe(self, theta: Floats) -> dict[str, float]:
        """Report standard deviations and correlations, rather than the Cholesky factor."""
        names = [coefficient.name for coefficient in self.tastes]
        factor = self.factor(theta)
        covariance = factor @ factor.T
        sd = np.sqrt(np.diag(covariance))
        described = {f"sd[{name}]": float(value) for name, value in zip(names, sd, strict=True)}
        correlated = sorted(self.correlated)
        for i, k in enumerate(correlated):
            for m in correlated[:i]:
                correlation = covariance[k, m] / (sd[k] * sd[m] or 1)
                described[f"corr[{names[m]},{names[k]}]"] = float(correlation)
        return described


def _named_coefficients(
    request: ModelRequest, utility: Utility, data: ChoiceData
) -> tuple[RandomCoefficient, ...]:
    """Return the coefficients that `random` names, in the utility's order."""
    random, where = request.settings.random, request.where
    aliases = utility.aliases(data)
    known = list(dict.fromkeys(name for names in aliases.values() for name in names))
    if EVERY_COEFFICIENT in random:
        others = {
            names[0]: random[EVERY_COEFFICIENT]
            for names in aliases.values()
            if names[0] not in request.settings.fixed and random.keys().isdisjoint(names)
        }
        named = {name: random[name] for name in random if name != EVERY_COEFFICIENT}
        random = others | named
        if not random:
            raise InputError(f"{where}.random: the model has no free coefficient. Remove this.")
    refuse(list(unknown(f"{where}.random", random, "variable or coefficient", known)))
    stated = request.settings.correlated
    coefficients = []
    unbounded: list[str] = []
    for position, names in aliases.items():
        if distribution := next((random[name] for name in names if name in random), None):
            is_unbounded = distribution not in HALF_WIDTHS
            unbounded += names if is_unbounded else ()
            is_named = stated if isinstance(stated, bool) else not set(stated).isdisjoint(names)
            coefficients.append(
                RandomCoefficient(names[0], position, distribution, is_unbounded and is_named)
            )
    if not isinstance(stated, bool):
        what = "normal or lognormal coefficient"
        refuse(list(unknown(f"{where}.correlated", stated, what, dict.fromkeys(unbounded))))
    if len(coefficients) > limits.RANDOM_COEFFICIENTS:
        raise InputError(
            f"{where}.random: {len(coefficients):,} random coefficients are past the limit of "
            f"{limits.RANDOM_COEFFICIENTS}. Name fewer."
        )
    if stated and sum(coefficient.correlated for coefficient in coefficients) < 2:
        raise InputError(f"{where}.correlated: it needs two normal or lognormal coefficients.")
    return tuple(coefficients)


@dataclass(frozen=True)
class _WidenedPopulation(RandomCoefficients):
    """Importance sampling: z is spread more widely than it is between people, and weighted back."""

    widths: tuple[float, ...] = ()  # the standard deviation of each z

    @cached_property
    def _population_z(self) -> Floats:
        z = _normal_quantiles(self.set_count, self.middle)[np.array(self.slices)]
        return z * np.array(self.widths)[:, None]

    @cached_property
    def _weights(self) -> Floats:
        density_ratios = np.exp((1 / np.square(self.widths) - 1) @ self._population_z**2 / 2)
        return (density_ratios / density_ratios.sum())[:, None, None]

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats:
        return self._weights

    def with_tails(self, theta: Floats) -> RandomCoefficients:
        return self


def _even_slices(dimensions: int, count: int) -> Ints:
    """Return a lattice, shifted so that no point lies in the far tail of every dimension."""
    shifts = np.arange(dimensions)[:, None] * round(0.382 * count)  # by the golden section
    return (lattice(dimensions, count) + shifts) % count


@cache
def _normal_quantiles(count: int, middle: float = 0.5) -> Floats:
    """Return a point in each of so many equally likely slices of the standard normal."""
    levels = (np.arange(count) + middle) / count
    return np.array([NormalDist().inv_cdf(level) for level in levels])


class DrawnCoefficients:
    """The coefficients `values` (..., K, R) at some standard normal z, with their pullbacks.

    Each is u, which is its mean plus its row of the factor times the `variates`, or else plus or
    minus the exponential of u.
    """

    def __init__(
        self, mixture: RandomCoefficients, means: Floats, factor: Floats, z: Floats
    ) -> None:
        coefficients = mixture.tastes
        self.z = z
        self.factor = factor
        self.is_unbounded = [not coefficient.is_bounded for coefficient in coefficients]
        bounded = [k for k, coefficient in enumerate(coefficients) if coefficient.is_bounded]
        self.variates = z.copy() if bounded else z
        self._variate_derivatives = {}
        for k in bounded:
            variates, derivatives = bounded_variates(coefficients[k].distribution, z[..., k, :])
            self.variates[..., k, :] = variates
            self._variate_derivatives[k] = derivatives
        self.values = factor @ self.variates
        self.values += means[:, None]
        self._lognormal = [k for k, coefficient in enumerate(coefficients) if coefficient.log_sign]
        for k in self._lognormal:
            logs = np.minimum(self.values[..., k, :], LARGEST_LOG)
            self.values[..., k, :] = coefficients[k].log_sign * np.exp(logs)

    def plus(self, changes: Floats) -> "DrawnCoefficients":
        """Return the coefficients with these changes (G, K) in each respondent's u."""
        moved = copy(self)
        moved.values = self.values + changes[..., None]
        for k in self._lognormal:
            moved.values[:, k] = self.values[:, k] * np.exp(changes[:, k, None])
        return moved

    def u_gradient(self, d_values: Floats) -> Floats:
        """Pull derivatives in the values (G, K, R) back to u."""
        if not self._lognormal:
            return d_values
        d_logs = d_values.copy()
        d_logs[:, self._lognormal] *= self.values[:, self._lognormal]
        return d_logs

    def z_gradient(self, u_gradient: Floats) -> Floats:
        """Pull derivatives in u (G, K, R) back to z."""
        gradient = self.factor.T @ u_gradient
        for k, derivatives in self._variate_derivatives.items():
            gradient[:, k] *= derivatives
        return gradient
