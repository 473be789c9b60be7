"""Coefficients as odds ratios, in the models where exp(b) is one."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import Omitted, record


@record
class OddsRatio:
    model: str
    segment: Omitted[str] = None
    name: str
    odds_ratio: float
    low: float | None
    high: float | None
    p_value: float | None


def why_no_odds_ratios(model: Model) -> str | None:
    """Return the reason why the model's coefficients are not log odds ratios, or None."""
    if not model.utility.is_linear_in_parameters:
        return "its utility is not linear in its parameters"
    if model.kernel.size and not model.kernel.is_ordered:
        return "the odds of two alternatives depend on the others"
    if model.mixture and not model.has_classes:
        return "tastes differ between people"
    return None


def odds_ratios(result: ModelResult, model: Model) -> Iterator[OddsRatio]:
    """Yield exp(b) with its interval for each coefficient, apart from constants and cuts."""
    cuts = model.kernel.describe(model.parameters.start[model.kernel_part])
    for coefficient in result.coefficients:
        stem, _ = class_of(coefficient.name)
        is_constant = stem.startswith("asc[") or stem in ("constant", "membership", *cuts)
        if coefficient.estimate is None or is_constant:
            continue
        yield OddsRatio(
            model=result.name,
            segment=result.segment,
            name=coefficient.name,
            odds_ratio=_exp(coefficient.estimate),
            low=None if coefficient.low is None else _exp(coefficient.low),
            high=None if coefficient.high is None else _exp(coefficient.high),
            p_value=coefficient.p_value,
        )


@np.errstate(over="ignore")
def _exp(value: float) -> float:
    return float(np.exp(value))
