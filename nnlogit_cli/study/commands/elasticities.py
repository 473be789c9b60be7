"""`elasticities`: how the predicted shares respond to changes in the data's columns."""

from collections.abc import Sequence
from math import isnan

from nnlogit_cli.analysis.elasticities.columns import find_changes, key_has_no_effect
from nnlogit_cli.analysis.elasticities.elasticities import Elasticity, elasticities
from nnlogit_cli.analysis.estimability import has_arbitrary_coefficients, note_on_omissions
from nnlogit_cli.data.totals import population
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.records import Hidden, Inlined, Omitted, record
from nnlogit_cli.study.attempts import converged_fits, fit_problems
from nnlogit_cli.study.bootstrap import bootstrap_fits
from nnlogit_cli.study.flexible_fits import with_flexible_fits
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.study import Study


@record
class ElasticityResult:
    header: Inlined[Header]
    elasticities: list[Elasticity]
    bootstrap: int  # the number of refits behind the intervals, or 0 for the delta method
    refitted: Omitted[bool] = None  # with segments: whether each has a fit of its own
    forecast_weight: Omitted[str] = None
    cross: Hidden[bool] = False  # show cross effects, however many the alternatives


def model_elasticities(
    study: Study, columns: Sequence[str] = (), cross: bool = False
) -> ElasticityResult:
    """Return each model's elasticities and marginal effects, for these columns or else for all.

    With segments, a spec is fitted to each, and a saved fit is applied to each.
    """
    study.check_weights()
    changes = find_changes(study.dataset, columns)
    segment_rows = study.segment_rows()
    if not columns:
        _note_join_keys(study)
    if not changes:
        raise InputError(
            f"{study.dataset.spec.where('attributes')}: no variable reads a column that could "
            "change.",
            *study.notes,
        )
    attempts = study.fits(segment_rows)
    fits = with_flexible_fits(study, converged_fits(attempts))
    refits = bootstrap_fits(study, fits)
    table = []
    for key, fit in fits.items():
        name, segment = key
        dataset, _ = population(study.dataset, segment_rows[segment] & study.summed_rows())
        rows = elasticities(fit, dataset, changes, refits[key], key, cross)
        if has_arbitrary_coefficients(fit) and any(isnan(row.marginal_effect) for row in rows):
            study.note(note_on_omissions(name, fit, "effects"))
        table += rows
    return ElasticityResult(
        header=header_of(study, "elasticities", fit_problems(attempts, study.requests)),
        elasticities=table,
        bootstrap=study.options.bootstrap,
        refitted=not study.saved if study.options.by else None,
        forecast_weight=study.dataset.spec.data.forecast_weight,
        cross=cross,
    )


def _note_join_keys(study: Study) -> None:
    """Note each column that has no elasticity because it is the key to a joined file."""
    for column in columns_of(study.dataset.formulas.variables()):
        if file := study.dataset.looked_up_in(column):
            study.note(f"No elasticity is given for a key: {key_has_no_effect(column, file)}")
