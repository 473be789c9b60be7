"""Recognises the data that a saved fit was fitted to, and adapts it to other data."""

import hashlib
import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.ranges import ranges
from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.records import to_json
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.splits import is_random, make_split, one_by_one

# Powers, logarithms and exponentials, whose last digit depends on the processor.
_INEXACT_OPERATION = re.compile(r"\*\*|\^|\b(log\w*|exp)\s*\(", re.IGNORECASE)
_RELATIVE_TOLERANCE = 1e-11  # for figures that differ only by such digits


def input_hashes(dataset: Dataset) -> dict[str, str]:
    """Return a hash of each column that a model lists for itself, which `source_hash` omits."""
    inputs = [formula for formulas in dataset.formulas.inputs.values() for formula in formulas]
    return {column: dataset.digest(column).hex() for column in sorted(columns_of(inputs))}


def training_hash(rows: Bools) -> str | None:
    """Return a hash of which rows were for training, or None if all were.

    A random split is drawn again when a fit is opened. Were another version of NumPy to draw
    another, the fit would be tested on its training rows.
    """
    return None if rows.all() else hashlib.sha256(rows.tobytes()).hexdigest()


def require_variables(saved: Saved, data: ChoiceData) -> None:
    """Refuse data whose variables are not the saved ones, which the models read by index."""
    attributes = [feature.name for feature in data.attributes]
    characteristics = [feature.name for feature in data.characteristics]
    if attributes != saved.attributes or characteristics != saved.characteristics:
        raise InputError(
            f"{saved.spec.origin.name}: its spec does not give the variables that it was fitted "
            "to. Make it again with `nnlogit fit SPEC --save`."
        )


def with_more_slots(saved: Saved, names: list[str], data: ChoiceData) -> Saved:
    """Adapt the named models to data with larger choice sets, or with new alternatives.

    If they need adapting, the other models are dropped.
    """
    if len(data.alternatives) == len(saved.alternatives or saved.spec.alternatives):
        return saved
    fits = {}
    for name in names:
        fit = _fit_with_more_slots(saved.fits[name], data)
        if fit is None:
            raise InputError(
                f"{saved.spec.origin.name}: {name} has a part for each alternative that it was "
                "fitted to, and these data have others. Choose other models with --models."
            )
        fits[name] = fit
    return replace(saved, fits=fits, alternatives=data.alternatives)


def _fit_with_more_slots(fit: Fit, data: ChoiceData) -> Fit | None:
    utility = fit.model.utility.with_more_slots(data)
    kernel = fit.model.kernel.with_more_slots(data)
    if utility is None or kernel is None:
        return None
    flexible = fit.flexible and _fit_with_more_slots(fit.flexible, data)
    return replace(fit, model=replace(fit.model, utility=utility, kernel=kernel), flexible=flexible)


def is_fitted_data(saved: Saved, dataset: Dataset) -> bool:
    """Return whether these are the data, and the training rows, that the models were fitted to."""
    if saved.version_1_hash:
        return _is_data_of_version_1(saved, dataset)
    if dataset.source_hash() != saved.source_hash:
        return False
    # A subset is enough, since only the selected models' columns were read.
    if not input_hashes(dataset).items() <= saved.input_hashes.items():
        return False
    if saved.all_rows:
        return True
    _, training_rows = _test_split(dataset)
    return training_hash(training_rows) == saved.training_hash


def _test_split(dataset: Dataset) -> tuple[ChoiceData, Bools]:
    """Return the cases as the spec's test split sees them, and which of them are for training."""
    if is_random(dataset, folds=None, default_folds=False):
        dataset = one_by_one(dataset)
    return dataset.data, make_split(dataset, folds=None, default_folds=False).training


def _is_data_of_version_1(saved: Saved, dataset: Dataset) -> bool:
    """Return `is_fitted_data` for a fit of format version 1.

    Its hash covers computed values, which an inexact operation may change. Such data are
    recognised by the figures that were stored from them.
    """
    if _version_1_hash(dataset.data) == saved.version_1_hash:
        return True
    if not any(_INEXACT_OPERATION.search(f.expression.text) for f in dataset.formulas.all()):
        return False
    if len(dataset) != saved.results["data"]["cases"]:
        return False
    return all(_stored_figures_agree(saved, dataset))


def _version_1_hash(data: ChoiceData) -> str:
    """Hash the data as format version 1 did, with the `repr` that a tuple of features had then."""

    def version_1_repr(features: tuple) -> str:
        items = [f"Feature(variable={f.variable!r}, level={f.level!r})" for f in features]
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"

    attributes = version_1_repr(data.attributes)
    characteristics = version_1_repr(data.characteristics)
    digest = hashlib.sha256(f"({data.alternatives!r}, {attributes}, {characteristics})".encode())
    arrays = (data.defined, data.x, data.z, data.available, data.choice, data.weight, data.count)
    for array in (*arrays, data.case, data.respondent):
        if array is not None:
            digest.update(np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()


def _stored_figures_agree(saved: Saved, dataset: Dataset) -> Iterator[bool]:
    """Yield whether the data give each stored range, mean, sample size and log-loss."""
    training = dataset.data
    test = None
    if not saved.all_rows:
        data, training_rows = _test_split(dataset)
        training = data.sample(training_rows)
        test = data.sample(~training_rows)
    new_ranges = to_json(ranges(training, apart=True))
    yield len(new_ranges) == len(saved.ranges)
    for new, stored in zip(new_ranges, saved.ranges, strict=True):
        tolerance = _RELATIVE_TOLERANCE * max(abs(stored["low"]), abs(stored["high"]))
        yield from (abs(new[key] - stored[key]) <= tolerance for key in ("low", "mean", "high"))
    respondents = training.respondent_count()
    for result in saved.results["models"]:
        if fit := saved.fits.get(result["name"]):
            yield result["n"] == training.n
            yield respondents is None or result["respondents"] == respondents
            yield _has_log_loss(fit, training, result["log_loss"])
            if test and result["held_out"]:
                yield _has_log_loss(fit, test, result["held_out"]["log_loss"])


def _has_log_loss(fit: Fit, data: ChoiceData, stored: float) -> bool:
    log_p = fit.model.log_probabilities(fit.theta, data)[data.choice, np.arange(len(data))]
    log_loss = -np.average(log_p, weights=data.weight)
    return math.isclose(log_loss, stored, rel_tol=_RELATIVE_TOLERANCE)
