"""nnlogit 0.1 took ratios and signs from one coefficient, which is wrong where a column enters
twice. The results that such a fit stored are worked out again before they are printed."""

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


def with_whole_effects(result: FitResult, saved: Saved, options: Options) -> FitResult:
    if not (twice := _columns_read_twice(saved.spec)):
        return result
    try:
        study = open_study(saved, options, FIT)
    except InputError:
        return result.with_notes(
            f"Several variables read {listing(twice)}, and these stored ratios and signs do not "
            "allow for that. Give the data with --data, and they are worked out again."
        )
    dataset = study.dataset.sample(study.training)
    models = [with_effects(model, saved.fits[model.name], dataset) for model in result.models]
    return replace(result, models=models)


def _columns_read_twice(spec: Spec) -> list[str]:
    """Of the columns of the attributes that have a sign or a ratio."""
    formulas, columns = compile_formulas(spec, ()), dict[str, set[str]]()
    for formula in formulas.variables():
        columns.setdefault(formula.variable, set()).update(formula.expression.columns)
    named = {*spec.signs, *(name for r in spec.ratios.values() for name in (r.of, r.per))}
    pairs = (pair for pair in combinations(columns, 2) if named.intersection(pair))
    return sorted({column for a, b in pairs for column in columns[a] & columns[b]})
