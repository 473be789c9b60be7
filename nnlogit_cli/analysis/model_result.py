"""What is reported of one fitted model. A new kind of model adds its section at the end."""

from collections.abc import Sequence
from dataclasses import field

from nnlogit_cli.analysis.class_results import ClassProbabilities, LatentClass
from nnlogit_cli.analysis.coefficients import Coefficient
from nnlogit_cli.analysis.conjoint.importance import Importance
from nnlogit_cli.analysis.conjoint.items import ItemScore
from nnlogit_cli.analysis.conjoint.people import Person, PersonItem, PersonPartWorth
from nnlogit_cli.analysis.conjoint.screening import FlagCounts
from nnlogit_cli.analysis.fit_statistics import Prediction, Success
from nnlogit_cli.analysis.random_coefficients import ConditionalMeans, Taste
from nnlogit_cli.analysis.ratios.results import RatioResult
from nnlogit_cli.analysis.reference_levels import ReferenceLevel
from nnlogit_cli.estimation.result import FreshDraws, Search, Starts
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.records import Inlined, Json, Omitted, record

# The fields of a `ModelResult` that `fit --people` fills.
PEOPLE_TABLES = ("people", "person_part_worths", "person_items", "without_flagged")


@record
class HeldOutDifference:
    """A model's held-out log-loss minus that of the model `against`, with a 95% interval."""

    against: str
    estimate: float
    se: float
    low: float
    high: float


@record
class HeldOut(Prediction):
    """How well a model predicts cases that it was not fitted to."""

    not_estimable: list[str]  # coefficients that the reported fit estimates, but some fold cannot
    person_log_loss: float | None = None  # minus the panel log-likelihood, per choice
    conditional: Omitted[bool] = None  # on each respondent's training tasks
    difference: Omitted[HeldOutDifference] = None  # in `log_loss`
    person_difference: Omitted[HeldOutDifference] = None  # in `person_log_loss`

    @property
    def is_panel(self) -> bool:
        """Whether the panel log-loss differs from the cross-sectional, as it does in a mixture."""
        return abs((self.person_log_loss or self.log_loss) - self.log_loss) > 1e-9


@record
class ScreenedFigure:
    """A figure from all respondents, and from a fit without those who are flagged."""

    name: str
    estimate: float
    se: float | None = None
    without_flagged: float | None = None


@record
class ModelResult:
    """The statistics, coefficients and notes of one model. The field names are JSON keys.

    If the model has no estimate, the statistics are None. A fit that did not converge keeps its
    statistics, but has no coefficients.
    """

    name: str
    utility: str
    family: str
    converged: bool
    nodes: int | None = None
    n: int
    parameters: int | None = None
    null_log_likelihood: float | None = None
    log_likelihood: float | None = None
    rho2: float | None = None
    adjusted_rho2: float | None = None
    aic: float | None = None
    bic: float | None = None
    hit_ratio: float | None = None
    seconds: float | None = None
    success: Success | None = None
    held_out: HeldOut | None = None
    sign_violations: float | None = None  # the share of cases that break a stated sign
    coefficients: list[Coefficient] = field(default_factory=list)
    ratios: list[RatioResult] = field(default_factory=list)
    importance: Omitted[list[Importance]] = None
    notes: list[str] = field(default_factory=list)
    problem: str | None = None  # why there is no estimate, or no convergence
    log_loss: float | None = None
    share_error: float | None = None
    choice_log_likelihood: float | None = None
    errors: str | None = None  # the kind of the coefficients' `se`: robust or clustered
    settings: Json = field(default_factory=dict)  # as used, under the keys of the spec
    utility_maximising: bool | None = None
    inconsistency: str | None = None  # why it is not consistent with utility maximisation
    normalisation: Omitted[str] = None
    respondents: Omitted[int] = None
    markets: Omitted[int] = None  # where the errors are clustered by them
    clustered_by: Omitted[str] = None  # respondent, market, or respondent and market
    weighted: bool | None = None
    effective_n: Omitted[float] = None  # of a weighted fit
    sign_violations_by_attribute: dict[str, float] = field(default_factory=dict)
    # The sections that only some models have.
    references: Omitted[list[ReferenceLevel]] = None
    search: Inlined[Search | None] = None
    network: Omitted[Diagram] = None
    error_by_epoch: Omitted[dict[str, list[float | None]]] = None
    method: Omitted[str] = None  # a sentence on how it was estimated
    kernel_notes: Omitted[list[str]] = None
    panel_log_likelihood: Omitted[float] = None
    fresh_draws: Omitted[FreshDraws] = None
    starts: Inlined[Starts | None] = None
    covariance_rank: Omitted[int] = None  # of the correlated random coefficients
    tastes: Omitted[list[Taste]] = None  # the random coefficients
    conditional_means: Omitted[Sequence[ConditionalMeans]] = None  # never saved
    classes: Omitted[list[LatentClass]] = None
    class_probabilities: Omitted[Sequence[ClassProbabilities]] = None  # never saved
    class_importance: Omitted[list[Importance]] = None
    items: Omitted[list[ItemScore]] = None  # of a MaxDiff study
    flags: Omitted[FlagCounts] = None
    # These are given only on request, and are never saved.
    people: Omitted[Sequence[Person]] = None
    person_part_worths: Omitted[Sequence[PersonPartWorth]] = None
    person_items: Omitted[Sequence[PersonItem]] = None
    without_flagged: Omitted[Sequence[ScreenedFigure]] = None
    segment: Omitted[str] = None

    @property
    def label(self) -> str:
        return f"{self.name} {self.segment}" if self.segment else self.name

    @property
    def error_description(self) -> str:
        """How its errors were made, as in `clustered by market`."""
        if self.errors != "clustered":
            return "robust"
        return f"clustered by {self.clustered_by or 'respondent'}"  # an early saved fit has none

    @property
    def is_comparable(self) -> bool:
        """Whether its coefficients can be shown in one table with those of other models."""
        return bool(self.errors and not self.network)
