"""Marks the slopes that nnlogit 0.3 and earlier assumed in an improved model.

Where a signed effect levelled off, they fixed a small slope beside it. Such a fit still predicts
with it, but gives no ratio, elasticity or surplus that rests on it.
"""

from dataclasses import replace

from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import select
from nnlogit_cli.spec.settings import Spec


def with_assumed_slopes(fit: Fit, spec: Spec, name: str) -> Fit:
    """Return the fit, with the fixed slopes that its spec does not give marked as assumed."""
    if fit.model.utility.kind != "improved":
        return fit
    [request] = select(spec, [name])
    stated = {key.partition("[")[0] for key in request.starting_model().settings.fixed}
    coefficients = {parameter.name for parameter in fit.model.utility.parameters}
    slopes = {
        key: abs(value) / 2
        for key, value in fit.model.fixed.items()
        if value and key in coefficients and key.partition("[")[0] not in stated
    }
    return replace(fit, assumed=fit.assumed | slopes)
