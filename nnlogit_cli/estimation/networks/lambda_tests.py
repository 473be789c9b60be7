"""Tests the lambdas of a network that has no covariance.

A network can make up for much of a wrong lambda, so neither its own estimate nor a standard error
that takes its V as known will do. The lambdas are estimated again, with the usual sandwich errors,
in a logit where each alternative has its own coefficients of the network's V and of every variable.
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

_NETWORK_V = Feature("the network's V")
# The refit takes a sample whose design has at most so many values, if that leaves so many cases.
_MOST_DESIGN_VALUES = 20_000_000
_FEWEST_CASES = 5000
_MOST_SPECIFIC = 400  # past so many coefficients, the alternatives share those of attributes


def with_lambda_tests(
    data: ChoiceData,
    request: ModelRequest,
    fit: Fit,
    preparation: Preparation,
    has_nodes: bool = True,
) -> Fit:
    """Return the fit with a test of each estimated lambda, and a sentence on them in its `method`.

    Unless `has_nodes`, the network is a linear logit of the prepared data, and is tested as such.
    """
    table = fit.model.parameters
    names = [name for name in map(table.name_at, table.scales) if name not in fit.not_estimable]
    if not names or request.is_lenient or fit.problem:
        return fit
    refit = _refit(fit, _sample(data), request, replace(preparation, order=()), has_nodes)
    tests = {name: _test(refit, name) for name in names}
    results = "; ".join(_in_words(name, test) for name, test in tests.items())
    freed = "each alternative's scale and linear terms" if has_nodes else "that logit's terms"
    method = f"{fit.method} Lambdas are tested in a refit that frees {freed}. There {results}."
    return replace(fit, scale_tests=tests, method=method)


def _in_words(name: str, test: ScaleTest) -> str:
    if not test.se:
        return f"{name} has no estimate, and so no test"
    return f"{name} is {test.estimate:.3f} (error {test.se:.3f})"


def _sample(data: ChoiceData) -> ChoiceData:
    """Return few enough whole respondents for the refit."""
    values_per_case = len(data.alternatives) * (len(data.x) + len(data.z) + 2)
    stride = len(data) // max(_MOST_DESIGN_VALUES // values_per_case, _FEWEST_CASES) + 1
    return data.sample(data.units() % stride == 0) if stride > 1 else data


def _refit(
    fit: Fit, data: ChoiceData, request: ModelRequest, preparation: Preparation, has_nodes: bool
) -> Fit | None:
    """Return the fit of the logit in which the lambdas are tested, or None if it fails."""
    utility = fit.model.utility
    x_rows = range(len(data.x)) if utility.reads_inputs else utility.attributes
    z_rows = range(len(data.z)) if utility.reads_inputs else utility.characteristics
    attributes = [data.attributes[a].variable for a in x_rows]
    variables = (*attributes, *(data.characteristics[c].variable for c in z_rows))
    settings: dict[str, Any] = {"use": variables, "drop": ()}
    prepared = preparation.applied(data)
    if has_nodes:
        v = fit.model.mean_utilities(fit.theta, data) * data.available
        prepared = replace(
            prepared,
            attributes=(*data.attributes, _NETWORK_V),
            defined=np.vstack([data.defined, np.ones(len(v), dtype=bool)]),
            x=np.concatenate([prepared.x, v[None]]),
        )
        specific = attributes if data.defined[list(x_rows)].sum() <= _MOST_SPECIFIC else []
        settings["use"] = (*variables, _NETWORK_V.variable)
        settings["specific"] = (*specific, _NETWORK_V.variable)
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
