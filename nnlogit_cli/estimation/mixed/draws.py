"""Draws of the random coefficients, by adaptive importance sampling.

Before any exponential, a respondent's coefficients are u = A x. Here x holds their K standard
variates z, then 1, then any characteristics that the means depend on. So A holds the Cholesky
factor L, then the means, then their shifts.

The draws are placed round each respondent's posterior at one theta. When A changes, the posterior
moves, and the draws move with it: to the z that solves z = z0 - D (A - A0) x, where D is that
respondent's `Posteriors.responses`. Where the choices fix the coefficients, D is the inverse of L,
so the draws keep their values and only their weights change. Where the choices say nothing, D is 0,
so the draws keep their z and their weights. This is a partially non-centred parametrisation
(Papaspiliopoulos, Roberts and Sköld, 2007). Any D gives the same integral, and this one gives its
derivatives with little noise, even where L is singular.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.estimation.mixed.posteriors import Posteriors
from nnlogit_cli.estimation.mixed.quadrature import QuadratureRules
from nnlogit_cli.estimation.respondents.nodes import Nodes, NodeSet, Scores
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.mixtures.random_coefficients import DrawnCoefficients, RandomCoefficients
from nnlogit_cli.models.mixtures.varying_means import shift_regressors


@dataclass(frozen=True)
class Loadings:
    """The place in A (K, M) of each parameter of the coefficients' distribution."""

    indices: Ints  # in theta
    rows: Ints
    columns: Ints
    is_shift: Bools  # the utility applies these itself, so the draws' values leave them out
    regressors: Floats  # (G, M - K): the end of each respondent's x

    @classmethod
    def of(cls, panel: Panel) -> "Loadings":
        model = panel.model
        mixture = model.mixture_as(RandomCoefficients)
        size = len(mixture.tastes)
        of_factor = np.arange(model.size)[model.mixture_part]
        cells = list(zip(of_factor, *mixture.entries, strict=True))
        cells += [(position, k, size) for k, position in enumerate(mixture.positions)]
        regressors = [np.ones(len(panel))]
        columns: dict[bytes, int] = {}  # shifts by the same characteristic share a column
        for index, position, values in shift_regressors(model.utility, panel.first_cases()):
            if values.tobytes() not in columns:
                columns[values.tobytes()] = size + len(regressors)
                regressors.append(values)
            cells.append((index, mixture.positions.index(position), columns[values.tobytes()]))
        indices, rows, of_cells = np.array(cells).T
        return cls(indices, rows, of_cells, of_cells > size, np.array(regressors).T)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.rows.max() + 1, self.columns.max() + 1

    def matrix(self, theta: Floats) -> Floats:
        """Return A."""
        matrix = np.zeros(self.shape)
        matrix[self.rows, self.columns] = theta[self.indices]
        return matrix

    def scores(self, d_matrix: Floats) -> Scores:
        """Turn each respondent's derivatives in A (G, K, M) into those in theta."""
        return Scores(self.indices, d_matrix[:, self.rows, self.columns])


class Draws(Nodes):
    """The nodes of quadrature rules, moved to the respondents' posteriors at `theta`."""

    def __init__(
        self, panel: Panel, theta: Floats, posteriors: Posteriors, rules: QuadratureRules
    ) -> None:
        self.model = panel.model
        self.dtype = panel.dtype
        self.mixture = self.model.mixture_as(RandomCoefficients)
        self.positions = self.mixture.positions
        self.count = rules.count
        self.loadings = Loadings.of(panel)
        self.theta = theta
        self.posteriors = posteriors
        self.rules = rules
        self._last_move: tuple[bytes, Posteriors] = theta.tobytes(), posteriors

    def moved_to(self, theta: Floats) -> Posteriors:
        """Return the distributions that everyone's draws have at another theta."""
        if self._last_move[0] != theta.tobytes():
            size = len(self.positions)
            change = self.loadings.matrix(theta - self.theta)
            mean_changes = self.loadings.regressors @ change[:, size:].T
            self._last_move = theta.tobytes(), self.posteriors.moved(mean_changes, change[:, :size])
        return self._last_move[1]

    def at(self, theta: Floats, people: Ints) -> "DrawSet":
        return DrawSet(self, theta, people)


class DrawSet(NodeSet):
    """Some respondents' draws at one theta. `z` (G, K, R) are their standard normal variates."""

    def __init__(self, draws: Draws, theta: Floats, people: Ints) -> None:
        self.loadings = draws.loadings
        self.proposals = proposals = draws.moved_to(theta)[people].astype(draws.dtype)
        self._regressors = draws.loadings.regressors[people].astype(draws.dtype)
        nodes, log_weights = draws.rules.of(people)
        self.z = proposals.roots @ nodes
        self.z += proposals.centres[..., None]
        # A weight is the normal density, times the rule's weight, times the change in volume.
        self.log_weights = log_weights - np.einsum("gkr,gkr->gr", self.z, self.z) / 2
        self.log_weights += proposals.log_volumes[:, None]
        theta = theta.astype(draws.dtype)
        beta, spread = theta[draws.model.utility_part], theta[draws.model.mixture_part]
        self.coefficients: DrawnCoefficients = draws.mixture.drawn(beta, spread, self.z)

    @property
    def values(self) -> Floats:
        return self.coefficients.values

    @property
    def x(self) -> Floats:
        """(G, M, R): what multiplies A at each draw."""
        variates = self.coefficients.variates
        regressors = np.repeat(self._regressors[..., None], variates.shape[-1], axis=-1)
        return np.concatenate([variates, regressors], axis=1)

    @cached_property
    def followed(self) -> Floats:
        """(G, K, K): I - L D, which takes a change in A x to the change in a draw's u."""
        factor = self.coefficients.factor
        return np.eye(len(factor), dtype=factor.dtype) - factor @ self.proposals.responses

    def times_x(self, derivatives: Floats) -> Floats:
        """Sum derivatives in A x (G, K, R) over the draws, to those in A (G, K, M)."""
        in_means = derivatives.sum(axis=2, keepdims=True) * self._regressors[:, None]
        return np.concatenate([derivatives @ self.coefficients.variates.mT, in_means], axis=2)

    def value_scores(self, d_values: Floats) -> Scores:
        loadings = self.loadings
        with_z_held = self.times_x(self.coefficients.u_gradient(d_values))
        scores = loadings.scores(self.followed.mT @ with_z_held)
        scores.values[:] -= loadings.is_shift * loadings.scores(with_z_held).values
        return scores

    def weight_scores(self, weights: Floats) -> Scores:
        size = self.z.shape[1]
        moments = self.times_x(self.z * weights[:, None].astype(self.z.dtype))
        moments[..., :size] -= weights.sum(axis=1)[:, None, None] * np.eye(size)  # for the volume
        return self.loadings.scores(self.proposals.responses.mT @ moments)
