"""A utility, a kernel and perhaps a mixture, with the forward pass that all predictions use."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, blocks, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.models import registry
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.outcomes import outcome_of
from nnlogit_cli.models.parameters import SCALE_BOUNDS, ParameterTable
from nnlogit_cli.models.protocols import Choices, Kernel, Mixture, Part, Utility
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest

_PROBED_CASES = 200


@dataclass(frozen=True)
class Model:
    """The parameters `theta` are the utility's, then the kernel's, then the mixture's."""

    utility: Utility
    kernel: Kernel
    mixture: Mixture | None = None
    fixed: Mapping[str, float] = field(default_factory=dict)
    held: Mapping[str, float] = field(default_factory=dict)  # penalties that keep these finite

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData, mixed: bool = True) -> "Model":
        """`data` are the training rows. Unless `mixed`, any mixture is checked and left out."""
        utility = plain = registry.utility_on(request, data).build(request, data)
        kernel, mixture = registry.kernel_class(request).build(request, data), None
        if kind := registry.mixture_class(request):
            mixture = kind.build(request, utility, data)
            utility = mixture.around(utility, request, data)
        fixed = request.settings.fixed
        model = cls(utility, kernel, mixture, {**mixture.fixed, **fixed} if mixture else fixed)
        _check(model, request)
        if model.has_classes:  # what one class fixes may be what identifies the others
            fixed = {class_of(name)[0]: value for name, value in fixed.items()}
        return model if mixed else cls(plain, kernel, None, fixed)

    @property
    def parts(self) -> list[Part]:
        return [self.utility, self.kernel, *([self.mixture] if self.mixture else [])]

    @cached_property
    def parameters(self) -> ParameterTable:
        rows = [row for part in self.parts for row in part.parameters]
        if self.mixture:
            rows = [replace(row, name=self.mixture.renamed(row.name)) for row in rows]
        return ParameterTable(rows).with_settings(self.fixed, self.held)

    @property
    def characteristics(self) -> tuple[int, ...]:
        """The rows of `data.z` that it reads."""
        further = self.mixture.characteristics if self.mixture else ()
        return tuple(dict.fromkeys([*self.utility.characteristics, *further]))

    @property
    def has_classes(self) -> bool:
        return bool(self.mixture and self.mixture.has_classes)

    @property
    def has_hessian(self) -> bool:
        """An exact one, at one set of the utility's and the kernel's parameters."""
        return self.utility.has_hessian and self.kernel.has_hessian

    @property
    def size(self) -> int:
        return self.parameters.size

    @cached_property
    def utility_part(self) -> slice:
        return slice(0, self.utility.size)

    @cached_property
    def kernel_part(self) -> slice:
        return slice(self.utility.size, self.utility.size + self.kernel.size)

    @property
    def mixture_part(self) -> slice:
        return slice(self.kernel_part.stop, self.size)

    @property
    def positions(self) -> dict[str, int]:
        """The parameters that a spec can name."""
        return self.parameters.positions

    def free(self) -> Bools:
        return self.parameters.free

    @property
    def width(self) -> int:
        """The values held for one case while predicting."""
        return self.utility.width * max(self.mixture.set_count // 4 if self.mixture else 1, 1)

    @property
    def family(self) -> str:
        """That of its most complex part."""
        return max(self.parts, key=lambda part: part.complexity).family

    @property
    def complexity(self) -> float:
        return sum(part.complexity for part in self.parts)

    def describe(self, theta: Floats) -> dict[str, float]:
        """The coefficients to report, by name."""
        shares = self.utility_part, self.kernel_part, self.mixture_part
        named = (part.describe(theta[own]) for part, own in zip(self.parts, shares, strict=False))
        renamed: Callable[[str], str] = self.mixture.renamed if self.mixture else str
        return {renamed(name): value for own in named for name, value in own.items()}

    def reads_rivals(self, theta: Floats, data: ChoiceData) -> bool:
        """Whether an alternative's V depends on the others' attributes.

        For a utility that does not say, the attributes of some alternatives are changed, and the
        V of the rest is watched. The alternatives are split by each binary digit of their index,
        which parts every pair of them at least once.
        """
        if self.utility.reads_rivals is not None:
            return self.utility.reads_rivals
        sample, beta = thinned(data, _PROBED_CASES), self.coefficients(theta)[:1]
        before = defined_utilities(self.utility, beta, sample)
        rows = np.arange(len(data.alternatives))
        for digit, side in product(range(int(rows[-1]).bit_length()), (0, 1)):
            changed = (rows >> digit) % 2 == side
            moved = replace(sample, x=sample.x * np.where(changed, 1.01, 1)[:, None])
            after = defined_utilities(self.utility, beta, moved)
            watched = sample.available & ~changed[:, None]
            if not np.allclose(after[:, watched], before[:, watched], rtol=1e-12, atol=1e-12):
                return True
        return False

    def restrictions(self, data: ChoiceData) -> dict[Hashable, str | float] | None:
        """The model spelt out: the parameter or the fixed value in each place that has an effect.

        None where the null of a likelihood-ratio test would lie where the test fails.
        """
        of_utility, of_kernel = self.utility.restrictions(data), self.kernel.restrictions()
        if of_utility is None or of_kernel is None or self.mixture:
            return None
        contents = (
            (place, self.fixed.get(name, name) if isinstance(name, str) else name, idle)
            for place, (name, idle) in (of_utility | of_kernel).items()
        )
        return {place: content for place, content, idle in contents if content != idle}

    def coefficients(self, theta: Floats) -> Floats:
        """(S, P): the utility's parameters, a row for each set of the population's tastes."""
        beta = theta[self.utility_part]
        return (
            self.mixture.population(beta, theta[self.mixture_part]) if self.mixture else beta[None]
        )

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats | float:
        """(S, 1, n), or one number for all: the weight of each row of `coefficients`."""
        return self.mixture.set_weights(theta[self.mixture_part], data) if self.mixture else 1.0

    def average(self, values: Floats, theta: Floats, data: ChoiceData) -> Floats:
        """From (S, J, n) to (J, n), over tastes."""
        if len(values) == 1:
            return values[0]
        weights = self.set_weights(theta, data)
        return (values * weights).sum(axis=0) if np.ndim(weights) else values.mean(axis=0)

    def utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(S, J, n)"""
        return defined_utilities(self.utility, self.coefficients(theta), data)

    def choices(self, theta: Floats, data: ChoiceData) -> Choices:
        mask = availability_mask(data.available)
        return self.kernel.forward(self.utilities(theta, data), mask, theta[self.kernel_part])

    def by_block(self, work: Callable[[Any], Floats], cases: Any) -> Floats:
        """`work` on cache-sized blocks of cases, joined along the case axis."""
        return np.concatenate([work(cases[b]) for b in blocks(len(cases), self.width)], axis=-1)

    def mean_utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes. The levels of an ordered model have none, so it gives those
        of a logit with the same probabilities."""
        if self.kernel.is_ordered:
            return self.log_probabilities(theta, data)
        return self.by_block(lambda b: self.average(self.utilities(theta, b), theta, b), data)

    def probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes."""
        return self.by_block(lambda b: self.average(self.choices(theta, b).p, theta, b), data)

    def log_probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """(J, N), averaged over tastes."""
        return self.by_block(lambda b: self._log_mean(self.choices(theta, b).log_p, theta, b), data)

    def log_probabilities_of_outcomes(self, theta: Floats, data: ChoiceData) -> Floats:
        """(N,): of all that each case shows, such as a whole ranking, averaged over tastes."""

        def of_block(block: ChoiceData) -> Floats:
            outcome = outcome_of(replace(block, weight=np.ones(len(block))))
            v, own = self.utilities(theta, block), theta[self.kernel_part]
            values = outcome.explained(self.kernel, v, own).values()
            return self._log_mean(values[:, None], theta, block)[0]

        return self.by_block(of_block, data)

    def _log_mean(self, logs: Floats, theta: Floats, data: ChoiceData) -> Floats:
        if len(logs) == 1:
            return logs[0]
        top = logs.max(axis=0)
        return top + np.log(self.average(np.exp(logs - top), theta, data))


def _check(model: Model, request: ModelRequest) -> None:
    where, table = request.where, model.parameters
    limit = limits.PARAMETERS if model.utility.counts_parameters else limits.WEIGHTS
    if model.size > limit:
        raise InputError(
            f"{where}: {model.size:,} parameters are past the limit of {limit:,}. Use fewer "
            "variables, levels or nodes."
        )
    if len(table.slices) < len(table.rows):
        names = [row.name for row in table.rows]
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{where}: two parameters would have the name {twice}. Rename one.")
    if not request.is_lenient:
        refuse(list(unknown(f"{where}.fixed", model.fixed, "coefficient to fix", model.positions)))
    for row in table.rows:
        if row.is_scale and row.start < SCALE_BOUNDS[0]:
            raise InputError(f"{where}.fixed: {row.name} must be at least {SCALE_BOUNDS[0]}.")
