"""The result of `fit`, to which `compare` adds its own parts."""

from dataclasses import replace

from nnlogit_cli.analysis.answers.results import Answer
from nnlogit_cli.analysis.comparison.hypothesis_tests import LikelihoodRatio
from nnlogit_cli.analysis.comparison.leakage import LeakedColumn
from nnlogit_cli.analysis.comparison.verdict import Verdict
from nnlogit_cli.analysis.improvement.results import Improvement
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.odds_ratios import OddsRatio
from nnlogit_cli.records import Inlined, Omitted, record
from nnlogit_cli.study.results.header import Header


@record
class CurvePoint:
    """The mean probability of an alternative, when all cases have one value of a variable."""

    model: str
    alternative: str
    variable: str
    value: Omitted[float] = None
    level: Omitted[str] = None  # in place of a value, for a category
    probability: float
    low: Omitted[float] = None  # its 95% interval, by the delta method
    high: Omitted[float] = None


@record
class FitResult:
    header: Inlined[Header]
    models: list[ModelResult]
    # A saved fit holds none of what follows.
    likelihood_ratios: Omitted[list[LikelihoodRatio]] = None
    answers: Omitted[list[Answer]] = None
    giveaways: Omitted[list[LeakedColumn]] = None  # columns that reveal the choice
    improvement: Inlined[Improvement | None] = None
    verdict: Omitted[Verdict] = None
    curves: Omitted[list[CurvePoint]] = None
    odds_ratios: Omitted[list[OddsRatio]] = None

    @property
    def best(self) -> str | None:
        """The name of the model that the verdict recommends, if there is one."""
        return self.verdict.best if self.verdict else None

    def with_notes(self, *notes: str) -> "FitResult":
        return replace(self, header=replace(self.header, notes=[*self.header.notes, *notes]))
