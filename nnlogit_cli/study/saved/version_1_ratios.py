"""Corrects the ratios and signs that a saved fit of format version 1 stored.

nnlogit 0.1 took them from one coefficient, which is wrong where two variables read one column.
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
    shared_columns = _columns_read_twice(saved.spec)
    if not shared_columns:
        return result
    try:
        study = open_study(saved, options, FIT)
    except InputError:
        return result.with_notes(
            f"Several variables read {listing(shared_columns)}, and these stored ratios and signs "
            "do not allow for that. Give the data with --data, and they are worked out again."
        )
    dataset = study.dataset.sample(study.training)
    models = [with_effects(model, saved.fits[model.name], dataset) for model in result.models]
    return replace(result, models=models)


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
