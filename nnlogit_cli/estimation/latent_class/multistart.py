"""Starting values for a latent class model, and the search from them by BFGS."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.latent_class.nodes import class_likelihood
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.bfgs import Iterates, bfgs
from nnlogit_cli.estimation.optimisers.multistart import LocalOptima
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.mixtures.class_parameters import ClassParameters
from nnlogit_cli.models.model import Model

STARTS_A_JOB = 8
# Multiples of the spread of the respondents' own estimates. The wide one reaches classes with large
# coefficients, whose maximum can be the highest and still have a narrow basin.
_SPREAD_FACTORS = (0.5, 2.0)
# On large data the search reads a sample of the respondents, which is at least this large.
_FEWEST_CASES = 10_000
_FEWEST_CASES_A_PARAMETER = 200
_FEWEST_RESPONDENTS = 500


@dataclass(frozen=True)
class OneClassFit:
    """What the fit with one class says about where to start the model with several."""

    model: Model  # with several classes
    theta: Floats  # (P,): every class has the one class's estimates
    spread: Floats  # (U, U): times normal variates, how far one respondent's estimates stray
    inverse: Floats  # (P, P): of the information, were the classes equal and their members known
    sampling_step: int  # the search reads one respondent in so many

    @classmethod
    def of(cls, model: Model, plain: Fit, data: ChoiceData) -> "OneClassFit":
        model = replace(model, weak_penalties=_penalties_in_each_class(model, plain))
        classes = ClassParameters(model)
        one_class = Model(model.utility, model.kernel, weak_penalties=plain.model.weak_penalties)
        estimates = np.clip(
            starting_at(one_class, plain.estimates), *one_class.parameters.usual_bounds
        )
        # The classes are scattered as the respondents' scores are, whatever their markets.
        point = Likelihood(one_class, replace(data, market=None)).scored(estimates)
        people = respondent_count(data)

        theta = model.parameters.start.copy()
        hessian = np.zeros((model.size, model.size))
        for part in model.term_parts:  # nothing is known of these yet, but that they have data
            hessian[part, part] = -people * np.eye(part.stop - part.start)
        for indices in classes.of_class:
            theta[indices] = estimates
            hessian[np.ix_(indices, indices)] += point.hessian / classes.count
        membership = classes.membership.ravel()
        theta[membership] = 0
        hessian[np.ix_(membership, membership)] = _membership_hessian(classes, data, people)

        differs = np.isin(np.arange(len(estimates)), classes.mixture.positions)
        meat = point.meats.get("clustered", point.meats["robust"])
        spread = inverse_among(point.hessian, differs) @ _matrix_root(people * meat)
        fewest_cases = max(_FEWEST_CASES, _FEWEST_CASES_A_PARAMETER * model.size)
        sampling_step = max(min(len(data) // fewest_cases, people // _FEWEST_RESPONDENTS), 1)
        return cls(model, theta, spread, inverse_among(hessian, model.free()), sampling_step)

    @cached_property
    def classes(self) -> ClassParameters:
        return ClassParameters(self.model)

    def random_start(self, random: np.random.Generator, spread_factor: float) -> Floats:
        """Return a theta whose classes are scattered round the one class's estimates."""
        indices = self.classes.of_class
        theta = self.theta.copy()
        theta[indices] += spread_factor * random.standard_normal(indices.shape) @ self.spread.T
        return theta

    def rescaled(self, maximum: Floats, random: np.random.Generator) -> Floats:
        """Return a maximum with each class's coefficients multiplied by a random factor.

        Maxima often lie side by side that differ mainly in how decisively a class chooses.
        """
        theta = maximum.copy()
        theta[self.classes.differing] *= random.lognormal(0, 0.5, (self.classes.count, 1))
        return theta

    def split(self, maximum: Floats, random: np.random.Generator, spread_factor: float) -> Floats:
        """Return a maximum with one class dropped and another split in two, all equally large."""
        classes = self.classes
        dropped, divided = random.choice(classes.count, 2, replace=False)
        order = np.arange(classes.count)
        order[dropped] = divided
        theta = classes.reordered(maximum, order)
        step = spread_factor * self.spread @ random.standard_normal(len(self.spread))
        theta[classes.of_class[dropped]] += step
        theta[classes.of_class[divided]] -= step
        theta[classes.membership] = 0
        return theta


def respondent_count(data: ChoiceData) -> int:
    """Count the respondents. Where none are named, every case is one."""
    return data.respondent_count() or data.n


def _penalties_in_each_class(model: Model, plain: Fit) -> dict[str, float]:
    """Give each class the weak penalties that the fit with one class needed."""
    penalties = {
        name: plain.model.weak_penalties.get(class_of(name)[0]) for name in model.positions
    }
    return {name: penalty for name, penalty in penalties.items() if penalty}


def _membership_hessian(classes: ClassParameters, data: ChoiceData, people: int) -> Floats:
    """Return the Hessian of the logit of membership, where the classes are equally large."""
    regressors = classes.mixture.regressors(data)
    gram = (regressors * data.weight) @ regressors.T * people / data.weight.sum()
    diagonal = np.diag(gram)
    gram += 1e-9 * np.diag(np.where(diagonal == 0, 1, diagonal))  # a fold may make it singular
    share_covariance = (np.eye(classes.count - 1) - 1 / classes.count) / classes.count
    return -np.kron(share_covariance, gram)


def _matrix_root(matrix: Floats) -> Floats:
    """Return an R for which R R' is the matrix, and which changes with the units as that does."""
    scale = np.sqrt(np.diag(matrix)) + 1e-100
    eigenvalues, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return scale[:, None] * (vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T


def search(
    data: ChoiceData, one_class: OneClassFit, seed: int, job: int, maxima: Floats | None = None
) -> LocalOptima:
    """Run one job's starts: random ones and, given the best maxima so far, changes to those."""
    random = stream(seed, "classes", job)
    if maxima is None:
        factors = np.resize(_SPREAD_FACTORS, STARTS_A_JOB)
        starts = [one_class.random_start(random, factor) for factor in factors]
    else:
        best = maxima[0]
        runner_up = maxima[(1 + job % 3) % len(maxima)]  # jobs take turns at the next three
        starts = [one_class.random_start(random, max(_SPREAD_FACTORS)) for _ in range(2)]
        starts += [one_class.rescaled(best, random) for _ in range(2)]
        for maximum in (best, runner_up):
            starts += [one_class.split(maximum, random, factor) for factor in _SPREAD_FACTORS]
    model, step = one_class.model, one_class.sampling_step
    normalised = [one_class.classes.normalised(start) for start in starts]
    if step > 1:
        data = data.sample(data.units() % step == 0)
    inverse = np.tile(one_class.inverse * step, (STARTS_A_JOB, 1, 1))
    ends = ascend(model, data, np.clip(normalised, *model.parameters.usual_bounds), inverse)
    return LocalOptima(ends, np.ones(STARTS_A_JOB))


@np.errstate(all="ignore")  # a step to where the value is not finite is refused
def ascend(model: Model, data: ChoiceData, starts: Floats, inverse: Floats) -> Iterates:
    """Run BFGS from each start (S, P), in single precision."""
    table = model.parameters
    tolerance = max(2e-3, 2e-7 * data.n)  # the sum's rounding grows with the cases
    likelihood = class_likelihood(model, data, np.float32, usual_thetas=len(starts))
    ends = bfgs(likelihood, table.with_fixed_values(starts), inverse, tolerance, table, patience=2)
    return replace(ends, value=np.nan_to_num(ends.value, nan=-1e300))
