"""Adds the table of `fit --odds-ratios` to a result."""

from collections.abc import Mapping
from dataclasses import replace

from nnlogit_cli.analysis.odds_ratios import OddsRatio, odds_ratios, why_no_odds_ratios
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.results.fit import FitResult


def with_odds_ratios(result: FitResult, fits: Mapping[str, Fit]) -> FitResult:
    """Add the odds ratios of the models that have them, and a note on each that has none."""
    rows: list[OddsRatio] = []
    notes = {}  # by model, since one with segments has several results
    for summary in result.models:
        if summary.name not in fits:
            continue
        model = fits[summary.name].model
        if reason := why_no_odds_ratios(model):
            notes[summary.name] = f"{summary.name} has no odds ratios: {reason}."
            continue
        # The parameters of a respondent's further terms say nothing of the odds of a choice.
        of_terms = {parameter.name for term in model.terms for parameter in term.parameters}
        rows += [row for row in odds_ratios(summary, model) if row.name not in of_terms]
    return replace(result, odds_ratios=rows).with_notes(*notes.values())
