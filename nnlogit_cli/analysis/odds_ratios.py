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


def no_odds_ratios(model: Model) -> str | None:
    """Why a coefficient is no log of an odds ratio, if it is not."""
    if not model.utility.is_linear_in_parameters:
        return "its utility is not linear in its parameters"
    if model.kernel.size and not model.kernel.is_ordered:
        return "the odds of two alternatives depend on the others"
    return "tastes differ between people" if model.mixture and not model.has_classes else None


@np.errstate(over="ignore")
def odds_ratios(result: ModelResult, model: Model) -> Iterator[OddsRatio]:
    """Constants and cuts have none."""
    of_kernel = model.kernel.describe(model.parameters.start[model.kernel_part])
    for c in result.coefficients:
        name = class_of(c.name)[0]
        is_constant = name.startswith("asc[") or name in ("constant", "membership", *of_kernel)
        if c.estimate is not None and not is_constant:
            low, high = (None if end is None else float(np.exp(end)) for end in (c.low, c.high))
            yield OddsRatio(
                model=result.name,
                segment=result.segment,
                name=c.name,
                odds_ratio=float(np.exp(c.estimate)),
                low=low,
                high=high,
                p_value=c.p_value,
            )
