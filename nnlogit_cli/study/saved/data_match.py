"""Whether some data are those that a saved fit was fitted to."""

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

_INEXACT = re.compile(r"\*\*|\^|\b(log\w*|exp)\s*\(", re.IGNORECASE)
_ROUNDING = 1e-11


def input_hashes(dataset: Dataset) -> dict[str, str]:
    """Of each column that a model lists for itself, which `source_hash` leaves out."""
    listed = (formula for own in dataset.formulas.inputs.values() for formula in own)
    columns = sorted(columns_of(listed))
    return {column: dataset.digest(column).hex() for column in columns}


def training_hash(rows: Bools) -> str | None:
    """A random split is drawn again. Were NumPy to draw another, it would test on training rows."""
    return None if rows.all() else hashlib.sha256(rows.tobytes()).hexdigest()


def require_variables(saved: Saved, data: ChoiceData) -> None:
    """The models read the variables by their places."""
    made = [[f.name for f in features] for features in (data.attributes, data.characteristics)]
    if made != [saved.attributes, saved.characteristics]:
        raise InputError(
            f"{saved.spec.origin.name}: its spec does not give the variables that it was fitted "
            "to. Make it again with `nnlogit fit SPEC --save`."
        )


def widened(saved: Saved, names: list[str], data: ChoiceData) -> Saved:
    """These models, for data with larger sets than it was fitted to, or with new alternatives."""
    if len(data.alternatives) == len(saved.alternatives or saved.spec.alternatives):
        return saved
    fits = {}
    for name in names:
        fit = saved.fits[name]
        utility, kernel = fit.model.utility.widened(data), fit.model.kernel.widened(data)
        if utility is None or kernel is None:
            raise InputError(
                f"{saved.spec.origin.name}: {name} has a part for each alternative that it was "
                "fitted to, and these data have others. Choose other models with --models."
            )
        fits[name] = replace(fit, model=replace(fit.model, utility=utility, kernel=kernel))
    return replace(saved, fits=fits, alternatives=data.alternatives)


def is_own_data(saved: Saved, dataset: Dataset) -> bool:
    if saved.version_1_hash:
        return _is_data_of_version_1(saved, dataset)
    return (
        dataset.source_hash() == saved.source_hash
        and input_hashes(dataset).items() <= saved.input_hashes.items()
        and (saved.all_rows or training_hash(_split(dataset)[1]) == saved.training_hash)
    )


def _split(dataset: Dataset) -> tuple[ChoiceData, Bools]:
    """The cases as the spec's test split sees them, and those that it leaves for training."""
    parted = one_by_one(dataset) if is_random(dataset, None, False) else dataset
    return parted.data, make_split(parted, None, False).training


def _is_data_of_version_1(saved: Saved, dataset: Dataset) -> bool:
    """Its hash covers computed values, and the last digit of a power or a logarithm depends on the
    processor. There the data are known by the figures that were stored from them."""
    if _version_1_hash(dataset.data) == saved.version_1_hash:
        return True
    if not any(_INEXACT.search(formula.expression.text) for formula in dataset.formulas.all()):
        return False
    return len(dataset) == saved.results["data"]["cases"] and all(_agreements(saved, dataset))


def _version_1_hash(data: ChoiceData) -> str:
    def spelt(features: tuple) -> str:
        words = [f"Feature(variable={f.variable!r}, level={f.level!r})" for f in features]
        return f"({', '.join(words)}{',' * (len(words) == 1)})"

    names = f"({data.alternatives!r}, {spelt(data.attributes)}, {spelt(data.characteristics)})"
    digest = hashlib.sha256(names.encode())
    arrays = (data.defined, data.x, data.z, data.available, data.choice, data.weight, data.count)
    for array in (*arrays, data.case, data.respondent):
        if array is not None:
            digest.update(np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()


def _agreements(saved: Saved, dataset: Dataset) -> Iterator[bool]:
    """Of each variable's range and mean, and each model's log loss on training and test rows."""
    training, test = dataset.data, None
    if not saved.all_rows:
        data, rows = _split(dataset)
        training, test = data.sample(rows), data.sample(~rows)
    found = to_json(ranges(training, apart=True))
    yield len(found) == len(saved.ranges)
    for now, then in zip(found, saved.ranges, strict=True):
        slack = _ROUNDING * max(abs(then["low"]), abs(then["high"]))
        yield from (abs(now[key] - then[key]) <= slack for key in ("low", "mean", "high"))
    for result in saved.results["models"]:
        if fit := saved.fits.get(result["name"]):
            people = training.respondent_count()
            yield result["n"] == training.n
            yield people is None or result["respondents"] == people
            yield _has_log_loss(fit, training, result["log_loss"])
            if test and result["held_out"]:
                yield _has_log_loss(fit, test, result["held_out"]["log_loss"])


def _has_log_loss(fit: Fit, data: ChoiceData, stored: float) -> bool:
    log_p = fit.model.log_probabilities(fit.theta, data)[data.choice, np.arange(len(data))]
    return math.isclose(-np.average(log_p, weights=data.weight), stored, rel_tol=_ROUNDING)
