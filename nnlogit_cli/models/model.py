"""A utility, a kernel and perhaps random tastes, with the forward pass that everything uses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models.kernels import Choices, Kernel, build_kernel
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.mixing import Mixing
from nnlogit_cli.models.utilities import UTILITIES, Linear, Utility
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.selection import Request


@dataclass(frozen=True)
class Model:
    """The parameters `theta` are the utility's, then the lambdas, then the spreads of tastes."""

    utility: Utility
    kernel: Kernel
    mixing: Mixing | None
    fixed: dict[str, float]

    @classmethod
    def build(cls, request: Request, data: ChoiceData) -> "Model":
        """`data` are the training rows."""
        settings = request.settings
        utility = UTILITIES[settings.utility].build(request, data)
        random = isinstance(utility, Linear) and settings.random
        mixing = Mixing.build(request, utility, data) if random else None  # type: ignore[arg-type]
        model = cls(utility, build_kernel(settings, data.alternatives), mixing, settings.fixed)
        _check(model, request)
        return model

    @property
    def size(self) -> int:
        return self.lambdas.stop + (self.mixing.size if self.mixing else 0)

    @property
    def lambdas(self) -> slice:
        return slice(self.utility.size, self.utility.size + len(self.kernel.names))

    @property
    def width(self) -> int:
        """The values held for one case while predicting."""
        return self.utility.width * (self.mixing.population.shape[1] // 4 if self.mixing else 1)

    @property
    def positions(self) -> dict[str, int]:
        """The parameters that a spec can name."""
        terms = self.utility.terms if isinstance(self.utility, Linear) else ()
        named = {term.name: p for p, term in enumerate(terms)}
        named |= {name: p for p, name in enumerate(self.kernel.names, self.lambdas.start)}
        tastes = enumerate(self.mixing.tastes if self.mixing else (), self.lambdas.stop)
        return named | {f"sd[{taste.name}]": p for p, taste in tastes if not taste.correlated}

    def free(self) -> Bools:
        free, positions = np.ones(self.size, dtype=bool), self.positions
        free[[positions[name] for name in self.fixed if name in positions]] = False
        return free

    def origin(self) -> Floats:
        """All zeros but the lambdas, which are 1, and what is fixed."""
        theta = np.zeros(self.size)
        theta[self.lambdas] = 1
        for name, position in self.positions.items():
            theta[position] = self.fixed.get(name, theta[position])
        return theta

    def describe(self, theta: Floats) -> dict[str, float]:
        """The coefficients to report, by name."""
        named = self.utility.describe(theta[: self.utility.size])
        named |= dict(zip(self.kernel.names, theta[self.lambdas].tolist(), strict=True))
        return named | (self.mixing.describe(theta[self.lambdas.stop :]) if self.mixing else {})

    def coefficients(self, theta: Floats) -> Floats:
        """(S, P): the utility's parameters, a row for each draw of the population's tastes."""
        beta = theta[: self.utility.size]
        if not self.mixing:
            return beta[None]
        return self.mixing.coefficients(beta, theta[self.lambdas.stop :], self.mixing.population).T

    def utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(S, J, n)"""
        return self.utility.forward(self.coefficients(theta), self.utility.inputs(data))[0]

    def choices(self, theta: Floats, data: ChoiceData) -> Choices:
        return self.kernel.forward(
            self.utilities(theta, data), closure(data.available), theta[self.lambdas]
        )

    def by_block(self, work: Callable[[Any], Floats], cases: Any) -> Floats:
        """`work` on cache-sized blocks of cases, joined along the case axis."""
        return np.concatenate([work(cases[b]) for b in blocks(len(cases), self.width)], axis=-1)

    def mean_utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes."""
        return self.by_block(lambda block: self.utilities(theta, block).mean(axis=0), data)

    def log_probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes."""
        return self.by_block(lambda block: _log_mean_exp(self.choices(theta, block).log_p), data)

    def probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes."""
        return self.by_block(lambda block: self.choices(theta, block).p.mean(axis=0), data)


def _log_mean_exp(values: Floats) -> Floats:
    if len(values) == 1:
        return values[0]
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).mean(axis=0))


def _check(model: Model, request: Request) -> None:
    where = request.where
    if not request.in_fold:
        refuse(list(unknown(f"{where}.fixed", model.fixed, "coefficient to fix", model.positions)))
    if (model.origin()[model.lambdas] < 1e-3).any():
        raise InputError(f"{where}.fixed: a lambda must be at least 0.001.")
    dense = model.utility.kind in ("linear", "nn1", "nn2")
    limit = limits.PARAMETERS if dense else limits.WEIGHTS
    if model.size > limit:
        raise InputError(
            f"{where}: {model.size:,} parameters are past the limit of {limit:,}. Use fewer "
            "variables, levels or nodes."
        )
