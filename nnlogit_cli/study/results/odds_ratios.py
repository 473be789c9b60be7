"""`fit --odds-ratios`"""

from collections.abc import Mapping
from dataclasses import replace

from nnlogit_cli.analysis.odds_ratios import no_odds_ratios, odds_ratios
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.results.fit import FitResult


def with_odds_ratios(result: FitResult, fits: Mapping[str, Fit]) -> FitResult:
    """A note says why a model has none."""
    shown = [model for model in result.models if model.name in fits]
    reasons = {model.name: no_odds_ratios(fits[model.name].model) for model in shown}
    notes = [f"{name} has no odds ratios: {why}." for name, why in reasons.items() if why]
    rows = [
        row
        for model in shown
        if not reasons[model.name]
        for row in odds_ratios(model, fits[model.name].model)
    ]
    return replace(result, odds_ratios=rows).with_notes(*notes)
