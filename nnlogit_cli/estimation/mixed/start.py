"""Where a mixed logit starts, and whether its parameters are identified.

It starts from the plain logit, which has no random coefficients. That logit need not be identified
for the mixed logit to be: in `(b + spread * z) * time`, with z a standard normal, `spread` has no
effect at the mean of z. So identification is judged over the distribution of the coefficients.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats, central_differences, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_JUDGED_SETS = 16  # of coefficients, at which identification is judged


@dataclass(frozen=True)
class MixedStart:
    """The starting values of a mixed logit, and the plain fit that they come from."""

    plain: Fit
    theta: Floats
    units: Floats  # for each of the plain fit's parameters, a value that spreads V by about 1

    @classmethod
    def from_plain(cls, model: Model, plain: Fit, data: ChoiceData) -> "MixedStart":
        """Start each mean at the plain estimate, with a standard deviation of half its size."""
        information = -np.diag(Likelihood(plain.model, data).scored(plain.theta).hessian) / data.n
        units = 1 / np.sqrt(np.where(information > 0, information, 1))
        theta = model.parameters.start.copy()
        theta[plain.model.utility_part] = plain.theta[plain.model.utility_part]
        theta[model.kernel_part] = plain.theta[plain.model.kernel_part]
        theta = np.clip(theta, *model.parameters.usual_bounds)
        deviations = theta[model.mixture_part]  # a view, which begins with the factor's diagonal
        for k, coefficient in enumerate(model.mixture_as(RandomCoefficients).tastes):
            estimate, unit = plain.theta[coefficient.position], units[coefficient.position]
            if coefficient.log_sign:
                median = max(coefficient.log_sign * estimate, 0.1 * unit)
                theta[coefficient.position] = np.log(median)
                deviations[k] = 0.5
            else:
                deviations[k] = 0.5 * max(abs(estimate), unit)
        return cls(plain, model.parameters.with_fixed_values(theta), units)


def find_start(data: ChoiceData, request: ModelRequest, model: Model) -> MixedStart:
    """Return the start, or raise an `EstimationError` that names what is not identified."""
    request = request.with_settings(fixed=_fixed_at_medians(model))
    refusal = None
    try:
        plain = fit_classical(data, request)
    except EstimationError as error:
        if request.is_lenient:
            raise
        refusal = error
        plain = fit_classical(data, replace(request, is_lenient=True))
    start = MixedStart.from_plain(model, plain, data)
    if not (refusal or request.is_lenient):
        return start
    unidentified = _unidentified_in_plain(plain, data)
    if unidentified:
        return _identified_over_draws(start, unidentified, model, data, request, refusal)
    if refusal:  # it has another cause, such as separation
        raise refusal
    return start


def _fixed_at_medians(model: Model) -> dict[str, float]:
    """Return the fixed values for the plain logit. A lognormal's fixed mean is that of its log."""
    fixed = dict(model.fixed)
    for coefficient in model.mixture_as(RandomCoefficients).tastes:
        if coefficient.log_sign and coefficient.name in fixed:
            fixed[coefficient.name] = coefficient.log_sign * float(np.exp(fixed[coefficient.name]))
    return fixed


def _unidentified_in_plain(plain: Fit, data: ChoiceData) -> list[int]:
    """Return the indices of the parameters that the plain logit leaves undetermined.

    A rare level of a category is left out, since its weak penalty deals with it.
    """
    table = plain.model.parameters
    likelihood = Likelihood(plain.model, data)
    information = identification.outer_product_of_scores(likelihood, likelihood.scored(plain.theta))
    is_level = np.repeat([row.is_level for row in table.rows], [row.size for row in table.rows])
    unidentified: set[int] = set()
    for flat in identification.flat_sets(information, table.free):
        if not is_level[flat].any():
            unidentified.update(map(int, flat))
    return sorted(unidentified)


def _identified_over_draws(
    start: MixedStart,
    unidentified: list[int],
    model: Model,
    data: ChoiceData,
    request: ModelRequest,
    refusal: EstimationError | None,
) -> MixedStart:
    """Return a start for a mixed logit whose plain logit is not identified, or refuse it."""
    theta = _off_saddles(start, unidentified, model, data)
    flat = identification.flat_sets(_information_over_draws(model, theta, data), model.free())
    if flat:
        if request.is_lenient:
            return replace(start, theta=theta)
        if refusal and model.utility.is_linear:  # its message says more of the cause
            raise refusal
        identification.refuse_flat(request, model, flat)
    plain_model = start.plain.model
    identification.require_constants_and_kernel(request, plain_model, data)
    # The mixed logit can estimate these, so it needs no penalty on them.
    names = {plain_model.parameters.name_at(index) for index in unidentified}
    penalties = {
        name: weight for name, weight in plain_model.weak_penalties.items() if name not in names
    }
    plain = replace(
        start.plain,
        model=replace(plain_model, weak_penalties=penalties),
        not_estimable=tuple(penalties),
        problem=None,
    )
    return MixedStart(plain, theta, start.units)


def _off_saddles(
    start: MixedStart, unidentified: list[int], model: Model, data: ChoiceData
) -> Floats:
    """Move each of these parameters away from 0, where it would switch a random term off."""
    theta = start.theta.copy()
    information = np.diag(_information_over_draws(model, theta, data))
    for index in unidentified:
        is_in_utility = index < start.plain.model.utility.size
        if is_in_utility and theta[index] ** 2 * information[index] < 1e-12:
            theta[index] = 0.5 * np.sqrt(data.n / information[index]) if information[index] else 0
    return model.parameters.clip(theta)


def _information_over_draws(model: Model, theta: Floats, data: ChoiceData) -> Floats:
    """Return the outer product of the cases' scores (P, P), averaged over some of the population's
    sets of coefficients. A direction in which it is 0 changes nobody's probabilities."""
    rows = thinned(np.arange(model.mixture_as(RandomCoefficients).set_count), _JUDGED_SETS)

    def parameter_sets(thetas: Floats) -> Floats:
        """Map thetas (Q, P) to the utility's and the kernel's parameters (Q, S, U)."""
        betas = np.array([model.coefficients(one)[rows] for one in thetas])
        kernel = np.repeat(thetas[:, None, model.kernel_part], len(rows), axis=1)
        return np.concatenate([betas, kernel], axis=-1)

    jacobians = central_differences(parameter_sets, theta).swapaxes(0, 1)  # (S, P, U)
    likelihood = Likelihood(Model(model.utility, model.kernel), data)
    total = np.zeros((model.size, model.size))
    for parameters, jacobian in zip(parameter_sets(theta[None])[0], jacobians, strict=True):
        information = identification.outer_product_of_scores(
            likelihood, likelihood.scored(parameters)
        )
        total += jacobian @ information @ jacobian.T
    return total / len(rows)
