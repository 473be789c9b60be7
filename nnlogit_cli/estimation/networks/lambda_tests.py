"""Tests the lambdas of a network that has no covariance.

A network can make up for much of a wrong lambda, so neither its own estimate nor an error that
takes its V as known will do. The lambdas are estimated again in a logit that gives each alternative
its own coefficients of the network's V and of every variable, with the usual sandwich errors.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.errors import NnlogitError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.result import Fit, ScaleTest
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.spec.selection import ModelRequest

_V = Feature("the network's V")
_VALUES, _FEWEST_CASES = 20_000_000, 5000  # in the design, which a sample of the cases keeps to
_MOST_SPECIFIC = 400  # past so many coefficients, the alternatives share those of attributes


def with_scale_tests(
    data: ChoiceData,
    request: ModelRequest,
    fit: Fit,
    preparation: Preparation,
    has_nodes: bool = True,
) -> Fit:
    """Unless `has_nodes`, the network is a linear logit of the prepared data, tested as such."""
    table = fit.model.parameters
    names = [name for p in table.scales if (name := table.name_at(p)) not in fit.not_estimable]
    if not names or request.is_lenient or fit.problem:
        return fit
    data = _sample(data)
    refit = _refit(fit, data, request, replace(preparation, order=()), has_nodes)
    tests = {name: _test(refit, name) for name in names}
    words = [
        f"{name} is {test.estimate:.3f} (error {test.se:.3f})"
        if test.se
        else f"{name} has no estimate, and so no test"
        for name, test in tests.items()
    ]
    freed = "each alternative's scale and linear terms" if has_nodes else "that logit's terms"
    told = f"Lambdas are tested in a refit that frees {freed}. There {'; '.join(words)}."
    return replace(fit, scale_tests=tests, method=f"{fit.method} {told}")


def _sample(data: ChoiceData) -> ChoiceData:
    width = len(data.alternatives) * (len(data.x) + len(data.z) + 2)
    every = len(data) // max(_VALUES // width, _FEWEST_CASES) + 1
    return data.sample(data.units() % every == 0) if every > 1 else data


def _refit(
    fit: Fit, data: ChoiceData, request: ModelRequest, preparation: Preparation, has_nodes: bool
) -> Fit | None:
    utility, prepared = fit.model.utility, preparation.applied(data)
    read = utility.attributes, utility.characteristics
    rows, others = (range(len(data.x)), range(len(data.z))) if utility.own_inputs else read
    attributes = [data.attributes[a].variable for a in rows]
    use = [*attributes, *(data.characteristics[c].variable for c in others)]
    settings: dict[str, Any] = {"use": tuple(use), "drop": ()}
    if has_nodes:
        v = fit.model.mean_utilities(fit.theta, data) * data.available
        prepared = replace(
            prepared,
            attributes=(*data.attributes, _V),
            defined=np.vstack([data.defined, np.ones(len(v), dtype=bool)]),
            x=np.concatenate([prepared.x, v[None]]),
        )
        specific = attributes if data.defined[list(rows)].sum() <= _MOST_SPECIFIC else []
        settings |= {"use": (*use, _V.variable), "specific": (*specific, _V.variable)}
    linear = replace(request, is_lenient=True).as_linear(**settings)
    try:
        if not fit.model.mixture:
            return fit_classical(prepared, linear)
        from nnlogit_cli.estimation.mixed.fit import fit_mixed

        return fit_mixed(prepared, linear)
    except NnlogitError:
        return None


def _test(refit: Fit | None, name: str) -> ScaleTest:
    if refit is None or refit.problem or refit.covariance is None:
        return ScaleTest(estimate=None, se=None)
    p = refit.model.positions[name]
    return ScaleTest(estimate=float(refit.theta[p]), se=float(refit.covariance[p, p]) ** 0.5)
