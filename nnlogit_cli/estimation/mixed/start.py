"""Where a mixed logit starts, and whether its parameters are identified.

It starts from the logit with no random coefficients. That logit need not be identified for the
mixed logit to be: in `(b + spread * z) * time`, with z a standard normal, `spread` has no effect at
the mean of z. So identification is judged over the distribution of the random coefficients.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats, central_differences, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.mixed.simulated import tastes_of
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_SETS = 16  # of coefficients, at which identification is judged


@dataclass(frozen=True)
class MixedStart:
    plain: Fit  # of the model with no random coefficients
    theta: Floats  # of the mixed logit
    units: Floats  # for each of the plain fit's parameters, a value that spreads V by about 1

    @classmethod
    def from_plain(cls, model: Model, plain: Fit, data: ChoiceData) -> "MixedStart":
        variance = -np.diag(Likelihood(plain.model, data).scored(plain.theta).hessian) / data.n
        units = 1 / np.sqrt(np.where(variance > 0, variance, 1))
        theta, beta = model.parameters.start.copy(), plain.theta
        theta[: plain.model.utility.size] = beta[plain.model.utility_part]
        theta[model.kernel_part] = beta[plain.model.kernel_part]
        theta = np.clip(theta, *model.parameters.usual)
        for k, taste in enumerate(tastes_of(model).tastes, model.mixture_part.start):
            p = taste.position
            theta[k] = 0.5 if taste.log_sign else 0.5 * max(abs(beta[p]), units[p])
            if taste.log_sign:
                theta[p] = np.log(max(taste.log_sign * beta[p], 0.1 * units[p]))
        return cls(plain, model.parameters.with_fixed_values(theta), units)


def find_start(data: ChoiceData, request: ModelRequest, model: Model) -> MixedStart:
    """Raises an `EstimationError` that names any parameters which are not identified."""
    request = request.with_settings(fixed=_fixed_at_medians(model))
    refusal = None
    try:
        plain = fit_classical(data, request)
    except EstimationError as error:
        if request.is_lenient:
            raise
        refusal, plain = error, fit_classical(data, replace(request, is_lenient=True))
    start = MixedStart.from_plain(model, plain, data)
    if not (refusal or request.is_lenient):
        return start
    unidentified = _flat_in_plain(plain, data)
    if refusal and not unidentified:  # it has another cause, such as separation
        raise refusal
    if not unidentified:
        return start
    return _identified_over_draws(start, unidentified, model, data, request, refusal)


def _fixed_at_medians(model: Model) -> dict[str, float]:
    """The fixed values for the plain logit. A lognormal's fixed mean is that of its log."""
    signs = {taste.name: taste.log_sign for taste in tastes_of(model).tastes if taste.log_sign}
    return {
        name: signs[name] * float(np.exp(value)) if name in signs else value
        for name, value in model.fixed.items()
    }


def _flat_in_plain(plain: Fit, data: ChoiceData) -> list[int]:
    """The positions of the parameters that the plain logit leaves undetermined. The weak penalty
    on a rare level of a category deals with that level."""
    table, likelihood = plain.model.parameters, Likelihood(plain.model, data)
    information = identification.information(likelihood, likelihood.scored(plain.theta))
    is_level = np.repeat([row.is_level for row in table.rows], [row.size for row in table.rows])
    sets = identification.flat_sets(information, table.free)
    return sorted({int(p) for flat in sets if not is_level[flat].any() for p in flat})


def _identified_over_draws(
    start: MixedStart,
    unidentified: list[int],
    model: Model,
    data: ChoiceData,
    request: ModelRequest,
    refusal: EstimationError | None,
) -> MixedStart:
    """The start, moved off any saddle where a parameter at 0 switches a random term off."""
    theta = start.theta.copy()
    information = _information_over_draws(model, theta, data)
    for p in unidentified:
        if p < start.plain.model.utility.size and abs(theta[p]) ** 2 * information[p, p] < 1e-12:
            theta[p] = 0.5 * np.sqrt(data.n / information[p, p]) if information[p, p] else 0
    theta = model.parameters.clip(theta)
    information = _information_over_draws(model, theta, data)
    if flat := identification.flat_sets(information, model.free()):
        if request.is_lenient:
            return replace(start, theta=theta)
        if refusal and model.utility.is_linear:  # its message says more of the cause
            raise refusal
        identification.refuse_flat(request, model, flat)
    identification.require_parts(request, start.plain.model, data)
    names = {start.plain.model.parameters.name_at(p) for p in unidentified}
    held = {name: weight for name, weight in start.plain.model.held.items() if name not in names}
    plain = replace(start.plain, model=replace(start.plain.model, held=held))
    return MixedStart(replace(plain, not_estimable=tuple(held), problem=None), theta, start.units)


def _information_over_draws(model: Model, theta: Floats, data: ChoiceData) -> Floats:
    """(P, P): the outer product of the cases' scores, summed over some of the population's sets of
    coefficients. A direction in which it is 0 changes nobody's probabilities."""
    rows = thinned(np.arange(tastes_of(model).set_count), _SETS)

    def sets(thetas: Floats) -> Floats:
        """From (Q, P) to the utility's and the kernel's parameters (Q, S, U)."""
        betas = np.array([model.coefficients(own)[rows] for own in thetas])
        kernel = np.repeat(thetas[:, None, model.kernel_part], len(rows), axis=1)
        return np.concatenate([betas, kernel], axis=-1)

    chains = central_differences(sets, theta).swapaxes(0, 1)  # (S, P, U)
    likelihood = Likelihood(Model(model.utility, model.kernel), data)
    total = np.zeros((model.size, model.size))
    for own, chain in zip(sets(theta[None])[0], chains, strict=True):
        total += chain @ identification.information(likelihood, likelihood.scored(own)) @ chain.T
    return total / len(rows)
