"""Corrects the ratios and signs that an earlier release stored in a saved fit.

nnlogit 0.1 took them from one coefficient, which is wrong where two variables read one column.
Releases up to 0.3 gave ratios that rest on an improved model's assumed slopes.
"""

from dataclasses import replace
from itertools import combinations

from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import compile_formulas
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.opening import FIT, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.model_summary import with_effects
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.text import listing


def with_corrected_ratios(result: FitResult, saved: Saved, options: Options) -> FitResult:
    """Work out the affected ratios and signs again or, if the data cannot be read, add a note."""
    shared_columns = _columns_read_twice(saved.spec) if saved.version_1_hash else []
    assuming = {
        model.name
        for model in result.models
        if (fit := saved.fits[model.name]).assumed and not fit.left_out
        if model.ratios or model.importance
    }
    if not (shared_columns or assuming):
        return result
    try:
        study = open_study(saved, options, FIT)
    except InputError:
        return _without_data(result, shared_columns, assuming)
    dataset = study.dataset.sample(study.training)
    models = [
        with_effects(model, saved.fits[model.name], dataset)
        if shared_columns or model.name in assuming
        else model
        for model in result.models
    ]
    return replace(result, models=models)


def _without_data(result: FitResult, shared_columns: list[str], assuming: set[str]) -> FitResult:
    remedy = "Give the data with --data, and they are worked out again."
    if shared_columns:
        return result.with_notes(
            f"Several variables read {listing(shared_columns)}, and these stored ratios and signs "
            f"do not allow for that. {remedy}"
        )
    models = [
        replace(model, ratios=[], importance=None) if model.name in assuming else model
        for model in result.models
    ]
    return replace(result, models=models).with_notes(
        f"The stored ratios of {listing(sorted(assuming))} may rest on an assumed slope, and are "
        f"left out. {remedy}"
    )


def _columns_read_twice(spec: Spec) -> list[str]:
    """Return the columns that a variable with a sign or in a ratio shares with another variable."""
    columns: dict[str, set[str]] = {}
    for formula in compile_formulas(spec, ()).variables():
        columns.setdefault(formula.variable, set()).update(formula.expression.columns)
    reported = set(spec.signs)
    for ratio in spec.ratios.values():
        reported |= {ratio.of, ratio.per}
    shared: set[str] = set()
    for first, second in combinations(columns, 2):
        if first in reported or second in reported:
            shared |= columns[first] & columns[second]
    return sorted(shared)
