"""Latent classes: their shares, each as a model of its own, and each respondent's posterior."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.class_results import ClassProbabilities, LatentClass
from nnlogit_cli.analysis.random_coefficients import respondent_ids
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import critical_values, delta_method
from nnlogit_cli.estimation.latent_class.nodes import class_posteriors
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_name, class_of
from nnlogit_cli.models.mixtures.class_parameters import ClassParameters
from nnlogit_cli.models.model import Model


def latent_classes(fit: Fit, data: ChoiceData) -> list[LatentClass]:
    """Return each class's share of the respondents, with its delta-method interval."""
    assert fit.covariance is not None
    weight = data.respondent_weights()
    shares = ClassParameters(fit.model).shares(fit.theta, data, weight)
    jacobian = fit.model.share_jacobian(fit.theta, data, weight)
    errors = delta_method.standard_errors(jacobian, fit.covariance)
    lows, highs = critical_values.share_bounds(shares, errors, fit.clusters)
    records = []
    for c, (share, se, low, high) in enumerate(np.array([shares, errors, lows, highs]).T.tolist()):
        interval = {"se": se, "low": low, "high": high} if se else {}
        records.append(LatentClass(name=class_name(c), share=share, **interval))
    return records


def class_probabilities(fit: Fit, dataset: Dataset) -> list[ClassProbabilities]:
    """Return each respondent's posterior. `dataset` holds the rows that it was fitted to."""
    posteriors = class_posteriors(fit.model, fit.theta, dataset.data)
    names = [class_name(c) for c in range(posteriors.shape[1])]
    return [
        ClassProbabilities(**who, probability=dict(zip(names, row, strict=True)))
        for who, row in zip(respondent_ids(dataset), posteriors.tolist(), strict=True)
    ]


def each_class(fit: Fit, dataset: Dataset) -> Iterator[tuple[Fit, Dataset]]:
    """Yield each class as a fit with no mixture, with the cases weighted by their membership."""
    model, data = fit.model, dataset.data
    classes = ClassParameters(model)
    membership = classes.mixture.set_weights(fit.theta[model.mixture_part], data)[:, 0]
    for c, indices in enumerate(classes.of_class):
        fixed = {stem: model.fixed[name] for name, stem in _stems(model.fixed, c).items()}
        cells = np.ix_(indices, indices)
        class_fit = replace(
            fit,
            model=Model(model.utility, model.kernel, fixed=fixed),
            theta=fit.theta[indices],
            covariances={kind: matrix[cells] for kind, matrix in fit.covariances.items()},
            not_estimable=tuple(_stems(fit.not_estimable, c).values()),
        )
        if classes.mixture.membership:
            members = replace(data, weight=data.weight * membership[c])
            yield class_fit, replace(dataset, data=members)
        else:
            yield class_fit, dataset


def _stems(names: Iterable[str], class_index: int) -> dict[str, str]:
    """Map each name that applies to this class to the same name with no class in it."""
    parsed = {name: class_of(name) for name in names}
    return {name: stem for name, (stem, c) in parsed.items() if c in (class_index, None)}
