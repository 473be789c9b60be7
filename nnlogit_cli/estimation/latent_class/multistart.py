"""Starts for a latent class model, and their climb by BFGS in single precision."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.latent_class.likelihood import ClassSum, classes_of
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.bfgs import Iterates, bfgs
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.model import Model

STARTS = 8  # in one job
# Multiples of the spread of respondents' own estimates. The wide one reaches classes with strong
# tastes, whose maximum can be the highest and still have a narrow basin.
_SCALES = (0.5, 2.0)
_SEARCHED_CASES, _CASES_A_PARAMETER, _SEARCHED_PEOPLE = 10_000, 200, 500


@dataclass(frozen=True)
class OneClassFit:
    """What the model with one class tells of that with several."""

    model: Model
    theta: Floats  # (P,): every class has the one class's estimates
    spread: Floats  # (U, U): times normal variates, how far one respondent's estimates stray
    inverse: Floats  # (P, P): of the information, were the classes equal and their members known
    every: int  # the search reads one respondent in so many

    @classmethod
    def of(cls, model: Model, plain: Fit, data: ChoiceData) -> "OneClassFit":
        held = {n: w for n in model.positions if (w := plain.model.held.get(class_of(n)[0]))}
        model, classes = replace(model, held=held), classes_of(model)
        one = Model(model.utility, model.kernel, held=plain.model.held)
        beta = np.clip(starting_at(one, plain.estimates), *one.parameters.usual)
        point, slots = Likelihood(one, data).scored(beta), classes.slots(model.size)
        theta, hessian = np.zeros(model.size), np.zeros((model.size,) * 2)
        for own in slots:
            theta[own] = beta
            hessian[np.ix_(own, own)] += point.hessian / classes.count
        places, regressors = classes.membership_slots(model.size).ravel(), classes.regressors(data)
        people = people_in(data)
        gram = (regressors * data.weight) @ regressors.T * people / data.weight.sum()
        gram += 1e-9 * np.diag(np.diag(gram) + (np.diag(gram) == 0))  # a fold may make it singular
        shares = (np.eye(classes.count - 1) - 1 / classes.count) / classes.count
        hessian[np.ix_(places, places)] = -np.kron(shares, gram)
        differs = np.isin(np.arange(len(beta)), classes.positions)
        meat = point.meats.get("clustered", point.meats["robust"])
        spread = inverse_among(point.hessian, differs) @ _root(people * meat)
        cases = max(_SEARCHED_CASES, _CASES_A_PARAMETER * model.size)
        every = max(min(len(data) // cases, people // _SEARCHED_PEOPLE), 1)
        return cls(model, theta, spread, inverse_among(hessian, model.free()), every)

    def fresh(self, random: np.random.Generator, scale: float) -> Floats:
        theta, slots = self.theta.copy(), classes_of(self.model).slots(self.model.size)
        theta[slots] += scale * random.standard_normal(slots.shape) @ self.spread.T
        return theta

    def rescaled(self, leader: Floats, random: np.random.Generator) -> Floats:
        """Each class's coefficients times a random factor. Maxima often lie side by side that
        differ mainly in how decisively a class chooses."""
        classes, theta = classes_of(self.model), leader.copy()
        slots = classes.slots(self.model.size)[:, classes.positions]
        theta[slots] *= random.lognormal(0, 0.5, (classes.count, 1))
        return theta

    def split(self, leader: Floats, random: np.random.Generator, scale: float) -> Floats:
        """One class gives up its place to half of another."""
        classes = classes_of(self.model)
        lost, parted = random.choice(classes.count, 2, replace=False)
        order = np.arange(classes.count)
        order[lost] = parted
        theta, slots = classes.reordered(leader, order), classes.slots(self.model.size)
        step = scale * self.spread @ random.standard_normal(len(self.spread))
        theta[slots[lost]] += step
        theta[slots[parted]] -= step
        theta[classes.membership_slots(self.model.size)] = 0
        return theta


def people_in(data: ChoiceData) -> int:
    return data.n if data.respondent is None else int(data.units().max() + 1)


def _root(matrix: Floats) -> Floats:
    """R, with R R' the matrix, which changes with the units only as the matrix does."""
    scale = np.sqrt(np.diag(matrix)) + 1e-100
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return scale[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def search(
    data: ChoiceData, origin: OneClassFit, seed: int, job: int, leaders: Floats | None = None
) -> Iterates:
    """From random starts and, given the best maxima so far, from changes to those."""
    random = stream(seed, "classes", job)
    if leaders is None:
        starts = [origin.fresh(random, scale) for scale in np.resize(_SCALES, STARTS)]
    else:
        starts = [origin.fresh(random, max(_SCALES)) for _ in range(2)]
        starts += [origin.rescaled(leaders[0], random) for _ in range(2)]
        for leader in (leaders[0], leaders[(1 + job % 3) % len(leaders)]):
            starts += [origin.split(leader, random, scale) for scale in _SCALES]
    starts = [classes_of(origin.model).anchored(start) for start in starts]
    if origin.every > 1:
        data = data.sample(data.units() % origin.every == 0)
    inverse = np.tile(origin.inverse * origin.every, (STARTS, 1, 1))
    return climb(origin.model, data, np.clip(starts, *origin.model.parameters.usual), inverse)


@np.errstate(all="ignore")  # a step to where the value is not finite is refused
def climb(model: Model, data: ChoiceData, starts: Floats, inverse: Floats) -> Iterates:
    table, gain = model.parameters, max(2e-3, 2e-7 * data.n)
    likelihood = Likelihood(model, data, ClassSum(model, data, np.float32, len(starts)))
    found = bfgs(likelihood, table.with_fixed_values(starts), inverse, gain, table, patience=2)
    return replace(found, value=np.nan_to_num(found.value, nan=-1e300))
