"""Latent classes: their shares, each as a model of its own, and each respondent's chances."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.class_results import ClassProbabilities, LatentClass
from nnlogit_cli.analysis.random_coefficients import respondent_ids
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import critical_values as student
from nnlogit_cli.estimation.inference import delta_method
from nnlogit_cli.estimation.latent_class.fit import class_shares
from nnlogit_cli.estimation.latent_class.likelihood import ClassSum, classes_of
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_name, class_of
from nnlogit_cli.models.model import Model


def share_slopes(fit: Fit, data: ChoiceData, weight: Floats) -> Floats:
    """(C, P): of the classes' shares among cases with these weights."""
    classes = classes_of(fit.model)
    regressors = classes.regressors(data)
    chances, weight = classes.prior(fit.theta, regressors), weight / weight.sum()
    slopes = np.zeros((classes.count, len(fit.theta)))
    for c, own in enumerate(np.eye(classes.count)[..., None]):
        by_logit = chances.response(own * weight)  # the response is symmetric
        slopes[c, classes.membership_slots(len(fit.theta))] = by_logit[1:] @ regressors.T
    return slopes


def latent_classes(fit: Fit, data: ChoiceData) -> list[LatentClass]:
    assert fit.covariance is not None
    weight, found = data.respondent_weights(), []
    shares = class_shares(fit.model, fit.theta, data, weight)
    errors = delta_method.standard_errors(share_slopes(fit, data, weight), fit.covariance)
    figures = np.array([shares, errors, *student.share_bounds(shares, errors, fit.respondents)])
    for c, (share, se, low, high) in enumerate(figures.T.tolist()):
        interval = {"se": se, "low": low, "high": high} if se else {}
        found.append(LatentClass(name=class_name(c), share=share, **interval))
    return found


def class_probabilities(fit: Fit, dataset: Dataset) -> list[ClassProbabilities]:
    """`dataset` holds the rows that it was fitted to."""
    chances = ClassSum(fit.model, dataset.data).posteriors(fit.theta)
    names = [*map(class_name, range(len(chances)))]
    return [
        ClassProbabilities(**who, probability=dict(zip(names, own, strict=True)))
        for who, own in zip(respondent_ids(dataset), chances.T.tolist(), strict=True)
    ]


def each_class(fit: Fit, dataset: Dataset) -> Iterator[tuple[Fit, Dataset]]:
    """As a fit with no mixture, with the cases weighted by their chance of that class."""
    model, data, classes = fit.model, dataset.data, classes_of(fit.model)
    chances = classes.set_weights(fit.theta, data)[:, 0]
    for c, slots in enumerate(classes.slots(model.size)):

        def stems(names: Iterable[str], c: int = c) -> dict[str, str]:
            parted = {name: class_of(name) for name in names}
            return {name: stem for name, (stem, k) in parted.items() if k in (c, None)}

        fixed = {stem: model.fixed[name] for name, stem in stems(model.fixed).items()}
        own = replace(
            fit,
            model=Model(model.utility, model.kernel, fixed=fixed),
            theta=fit.theta[slots],
            covariances={kind: m[np.ix_(slots, slots)] for kind, m in fit.covariances.items()},
            not_estimable=tuple(stems(fit.not_estimable).values()),
        )
        members = replace(data, weight=data.weight * chances[c])
        yield own, replace(dataset, data=members) if classes.membership else dataset
