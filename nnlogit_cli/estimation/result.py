"""A fitted model, as plain frozen data."""

from dataclasses import dataclass, field, replace
from typing import Any

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import record


@record
class AnnealingTrace:
    """The course of each chain of an NN logit's annealing."""

    steps: list[int]
    chains: list[list[float | None]]  # the mean penalised log-likelihood at those steps


@record
class Search:
    """How a search among many maxima went."""

    penalised_log_likelihood: float
    chains: int
    chains_at_best: int
    annealing_trace: AnnealingTrace


@record
class Starts:
    """How many starts a mixed logit had, and how many of them ended at its maximum."""

    starts: int
    starts_at_best: int


@record
class FreshDraws:
    """The simulation error of a mixed logit: how its figures would vary with other draws."""

    log_likelihood: float  # on half of the draws
    largest_shift: float  # of an estimate, in standard errors
    enough: bool
    log_likelihood_error: float | None = None
    error_of_errors: float | None = None  # the largest, as a share of the standard error


@record
class ScaleTest:
    """A network's lambda in the refit that tests it."""

    estimate: float | None
    se: float | None


@dataclass(frozen=True)
class Fit:
    """A model with its estimates, their covariances, and how the estimation went."""

    model: Model
    theta: Floats
    problem: str | None = None  # why it did not converge
    covariances: dict[str, Floats] = field(default_factory=dict)  # classic, robust, clustered
    not_estimable: tuple[str, ...] = ()  # only a weak penalty keeps these finite
    # Coefficients that are held at a value which neither the data nor the spec gave, each with a
    # change in it that is as plausible. One that is held at 0 is a term that is left out.
    assumed: dict[str, float] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # as used, defaults and choices included
    seconds: float = 0.0
    respondents: int | None = None  # how many it was fitted to, where the spec names them
    effective_markets: int | None = None  # see `critical_values`; where errors are by market
    method: str | None = None  # a sentence on how it was estimated
    warnings: tuple[str, ...] = ()
    panel_log_likelihood: float | None = None  # of whole respondents, in a mixture
    search: Search | None = None
    error_by_epoch: dict[str, Any] | None = None  # on the `training` rows, and those `set_aside`
    fresh_draws: FreshDraws | None = None
    starts: Starts | None = None
    scale_tests: dict[str, ScaleTest] | None = None
    # Where the data chose the model's form, a flexible logit of the same cases gives its intervals.
    flexible: "Fit | None" = None

    @property
    def estimates(self) -> dict[str, float]:
        """The estimates by name, of the parameters that are single numbers."""
        return {name: float(self.theta[p]) for name, p in self.model.positions.items()}

    @property
    def left_out(self) -> list[str]:
        """The names of the terms that are left out because the data do not measure them."""
        return [name for name in self.assumed if not self.model.fixed[name]]

    def for_unbounded_means(self) -> "Fit":
        """Return the fit with a population that reaches the tails of its distributions.

        That is needed for the mean over people of something with no bound, such as a surplus.
        """
        mixture = self.model.mixture
        if not mixture:
            return self
        wider = mixture.with_tails(self.theta[self.model.mixture_part])
        return self if wider is mixture else replace(self, model=replace(self.model, mixture=wider))

    @property
    def clusters(self) -> int | None:
        """The number of clusters that its errors rest on, which sets their degrees of freedom."""
        return min(filter(None, [self.respondents, self.effective_markets]), default=None)

    @property
    def error_kind(self) -> str | None:
        """The kind of covariance that is reported: clustered if there is one, else robust."""
        return next((kind for kind in ("clustered", "robust") if kind in self.covariances), None)

    @property
    def covariance(self) -> Floats | None:
        return self.covariances.get(self.error_kind or "")
