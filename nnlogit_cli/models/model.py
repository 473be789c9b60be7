"""A model as its parts, with the forward pass that all predictions use."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any, TypeVar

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
from nnlogit_cli.models.protocols import Choices, Kernel, Mixture, Part, RespondentTerm, Utility
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.selection import ModelRequest

M = TypeVar("M", bound=Mixture)

_PROBED_CASES = 200  # on which `reads_rivals` is found out


@dataclass(frozen=True)
class Model:
    """A utility, a kernel, and perhaps a mixture with further terms of a respondent's likelihood.

    Each part has a slice of the parameters `theta`, in that order.
    """

    utility: Utility
    kernel: Kernel
    mixture: Mixture | None = None
    fixed: Mapping[str, float] = field(default_factory=dict)
    # Weak ridge penalties, which keep finite the parameters that the data cannot estimate.
    weak_penalties: Mapping[str, float] = field(default_factory=dict)
    terms: tuple[RespondentTerm, ...] = ()

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData, mixed: bool = True) -> "Model":
        """Build it on the training rows. Unless `mixed`, any mixture is checked and left out."""
        utility = registry.utility_class_for_data(request, data).build(request, data)
        kernel = registry.kernel_class(request).build(request, data)
        fixed = request.settings.fixed
        model = cls(utility, kernel, fixed=fixed)
        if mixture_class := registry.mixture_class(request):
            mixture = mixture_class.build(request, utility, data)
            model = cls(
                mixture.extend_utility(utility, request, data),
                kernel,
                mixture,
                fixed={**mixture.fixed, **fixed},
                terms=tuple(
                    term.build(request, mixture, data) for term in registry.term_classes(request)
                ),
            )
        _check_parameters(model, request)
        if mixed:
            return model
        if model.has_classes:  # what one class fixes may be what identifies the others
            fixed = {class_of(name)[0]: value for name, value in fixed.items()}
        return cls(utility, kernel, fixed=fixed)

    @property
    def parts(self) -> list[Part]:
        parts = [self.utility, self.kernel, self.mixture, *self.terms]
        return [part for part in parts if part is not None]

    def mixture_as(self, kind: type[M]) -> M:
        """Return the mixture, to a method of estimation that is written for its kind."""
        assert isinstance(self.mixture, kind)
        return self.mixture

    @cached_property
    def _slices(self) -> list[slice]:
        """The slice of theta that each of `parts` has."""
        ends = accumulate((part.size for part in self.parts), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @cached_property
    def utility_part(self) -> slice:
        return self._slices[0]

    @cached_property
    def kernel_part(self) -> slice:
        return self._slices[1]

    @property
    def choice_part(self) -> slice:
        """The utility's and the kernel's parameters, which give one person's probabilities."""
        return slice(self.utility_part.start, self.kernel_part.stop)

    @property
    def mixture_part(self) -> slice:
        return self._slices[2] if self.mixture else slice(0)

    @property
    def term_parts(self) -> list[slice]:
        return self._slices[3:]

    @cached_property
    def parameters(self) -> ParameterTable:
        rows = [row for part in self.parts for row in part.parameters]
        if self.mixture:
            rows = [replace(row, name=self.mixture.renamed(row.name)) for row in rows]
        return ParameterTable(rows).with_settings(self.fixed, self.weak_penalties)

    @property
    def size(self) -> int:
        return self.parameters.size

    @property
    def positions(self) -> dict[str, int]:
        """The index in theta of each parameter that a spec can name."""
        return self.parameters.positions

    def free(self) -> Bools:
        return self.parameters.free

    @property
    def characteristics(self) -> tuple[int, ...]:
        """The rows of `data.z` that its predictions read."""
        of_mixture = self.mixture.characteristics if self.mixture else ()
        return tuple(dict.fromkeys([*self.utility.characteristics, *of_mixture]))

    @property
    def has_classes(self) -> bool:
        return bool(self.mixture and self.mixture.has_classes)

    @property
    def has_finite_mixture(self) -> bool:
        return bool(self.mixture and self.mixture.is_finite)

    @property
    def has_hessian(self) -> bool:
        """Whether the Hessian in the utility's and the kernel's parameters is exact."""
        return self.utility.has_hessian and self.kernel.has_hessian

    @property
    def is_built_in(self) -> bool:
        """Whether all its parts are nnlogit's own, and so are known to work in single precision."""
        return all(type(part).__module__.startswith("nnlogit_cli.") for part in self.parts)

    @property
    def width(self) -> int:
        """The number of values that prediction holds for one case, which sets a block's size."""
        return self.batch_width(1)

    def batch_width(self, thetas: int) -> int:
        """Return the `width` of a forward pass at so many values of theta."""
        sets = self.mixture.set_count if self.mixture else 1
        return self.utility.batch_width(thetas) * max(sets // 4, 1)

    @property
    def family(self) -> str:
        """The family of its most complex part."""
        return max(self.parts, key=lambda part: part.complexity).family

    @property
    def complexity(self) -> float:
        return sum(part.complexity for part in self.parts)

    def describe(self, theta: Floats) -> dict[str, float]:
        """Return the coefficients to report, by name."""
        described = {}
        for part, indices in zip(self.parts, self._slices, strict=True):
            for name, value in part.describe(theta[indices]).items():
                described[self.mixture.renamed(name) if self.mixture else name] = value
        return described

    def reads_rivals(self, theta: Floats, data: ChoiceData) -> bool:
        """Whether an alternative's V depends on the others' attributes.

        For a utility that does not say, the attributes of some alternatives are changed, and the
        V of the rest is watched. The alternatives are split by each binary digit of their index,
        which parts every pair of them at least once.
        """
        if self.utility.reads_rivals is not None:
            return self.utility.reads_rivals
        sample = thinned(data, _PROBED_CASES)
        beta = self.coefficients(theta)[:1]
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
        """Return each effect that the model has, with its parameter's name or its fixed value.

        Two such mappings show whether one model is a restriction of the other. The result is None
        where a likelihood-ratio test does not apply, as to a mixture, whose null is on a boundary.
        """
        of_utility = self.utility.restrictions(data)
        of_kernel = self.kernel.restrictions()
        if of_utility is None or of_kernel is None or self.mixture:
            return None
        effects: dict[Hashable, str | float] = {}
        for effect, (name, neutral_value) in (of_utility | of_kernel).items():
            setting = self.fixed.get(name, name) if isinstance(name, str) else name
            if setting != neutral_value:
                effects[effect] = setting
        return effects

    def coefficients(self, theta: Floats) -> Floats:
        """Return the utility's parameters (S, P), with a row for each set of a mixture."""
        beta = theta[self.utility_part]
        if not self.mixture:
            return beta[None]
        return self.mixture.population(beta, theta[self.mixture_part])

    def set_weights(self, theta: Floats, data: ChoiceData) -> Floats | float:
        """Return the weight of each row of `coefficients`: (S, 1, n), or one number for all."""
        return self.mixture.set_weights(theta[self.mixture_part], data) if self.mixture else 1.0

    def share_jacobian(self, theta: Floats, data: ChoiceData, weight: Floats) -> Floats:
        """Return the Jacobian (S, P) of the mixture's shares among cases with these weights."""
        assert self.mixture
        jacobian = np.zeros((self.mixture.set_count, len(theta)))
        if self.mixture.size:
            part = self.mixture_part
            jacobian[:, part] = self.mixture.share_jacobian(
                theta[part], data, weight / weight.sum()
            )
        return jacobian

    def average(self, values: Floats, theta: Floats, data: ChoiceData) -> Floats:
        """Average values (S, J, n) over the population, to (J, n)."""
        if len(values) == 1:
            return values[0]
        weights = self.set_weights(theta, data)
        return (values * weights).sum(axis=0) if np.ndim(weights) else values.mean(axis=0)

    def utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return V (S, J, n), at each row of `coefficients`."""
        return defined_utilities(self.utility, self.coefficients(theta), data)

    def choices(self, theta: Floats, data: ChoiceData) -> Choices:
        """Return the kernel's probabilities (S, J, n), at each row of `coefficients`."""
        mask = availability_mask(data.available)
        return self.kernel.forward(self.utilities(theta, data), mask, theta[self.kernel_part])

    def by_block(self, work: Callable[[Any], Floats], cases: Any) -> Floats:
        """Do `work` on cache-sized blocks of cases, and join its results along the case axis."""
        results = [work(cases[block]) for block in blocks(len(cases), self.width)]
        return np.concatenate(results, axis=-1)

    def mean_utilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return V (J, N), averaged over the population.

        The levels of an ordered model have no V, so it gives that of a logit with the same
        probabilities.
        """
        if self.kernel.is_ordered:
            return self.log_probabilities(theta, data)

        def of_block(block: ChoiceData) -> Floats:
            return self.average(self.utilities(theta, block), theta, block)

        return self.by_block(of_block, data)

    def probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return the probabilities (J, N), averaged over the population."""

        def of_block(block: ChoiceData) -> Floats:
            return self.average(self.choices(theta, block).p, theta, block)

        return self.by_block(of_block, data)

    def log_probabilities(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return the logs of `probabilities`, which do not underflow."""

        def of_block(block: ChoiceData) -> Floats:
            return self._log_average(self.choices(theta, block).log_p, theta, block)

        return self.by_block(of_block, data)

    def log_probabilities_of_outcomes(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return the log-probability (N,) of all that each case shows, such as a whole ranking."""

        def of_block(block: ChoiceData) -> Floats:
            outcome = outcome_of(replace(block, weight=np.ones(len(block))))
            v = self.utilities(theta, block)
            values = outcome.contribution(self.kernel, v, theta[self.kernel_part]).values()
            return self._log_average(values[:, None], theta, block)[0]

        return self.by_block(of_block, data)

    def _log_average(self, logs: Floats, theta: Floats, data: ChoiceData) -> Floats:
        """Return the log of the `average` of values that are given as logs."""
        if len(logs) == 1:
            return logs[0]
        largest = logs.max(axis=0)
        return largest + np.log(self.average(np.exp(logs - largest), theta, data))


def _check_parameters(model: Model, request: ModelRequest) -> None:
    """Refuse too many parameters, two with one name, and a fault in `fixed`."""
    where, table = request.where, model.parameters
    limit = limits.PARAMETERS if model.utility.counts_parameters else limits.WEIGHTS
    if model.size > limit:
        raise InputError(
            f"{where}: {model.size:,} parameters are past the limit of {limit:,}. Use fewer "
            "variables, levels or nodes."
        )
    if len(table.slices) < len(table.rows):
        names = [row.name for row in table.rows]
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{where}: two parameters would have the name {repeated}. Rename one.")
    if not request.is_lenient:
        refuse(list(unknown(f"{where}.fixed", model.fixed, "coefficient to fix", model.positions)))
    for row in table.rows:
        if row.is_scale and row.start < SCALE_BOUNDS[0]:
            raise InputError(f"{where}.fixed: {row.name} must be at least {SCALE_BOUNDS[0]}.")
