"""Moves the alternatives' constants until the model predicts given market shares."""

import numpy as np

from nnlogit_cli.analysis.forecasts.states import scenario_probabilities
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit


def calibrated_alternatives(dataset: Dataset) -> Bools:
    """Return a mask (J,) of the alternatives whose constants move: all but the base."""
    names = dataset.data.alternatives
    return np.array([name != (dataset.spec.base or names[0]) for name in names])


def calibrate(fit: Fit, dataset: Dataset, targets: Floats | None) -> Floats:
    """Return the offsets (J,) to add to the utilities, so that the shares meet the targets.

    The base alternative's offset is 0, and so are all of them where there are no targets.
    """
    offsets = np.zeros(len(dataset.data.alternatives))
    if targets is None:
        return offsets
    if fit.model.kernel.is_ordered:
        raise InputError(
            "--calibrate: it moves the constants, and an ordered model has cuts instead. Choose "
            "other models with --models."
        )
    from scipy.optimize import root

    is_free = calibrated_alternatives(dataset)
    batch = ParameterBatch(fit)
    unchanged = ScenarioData("base", dataset.data)

    def log_odds_gaps(free_offsets: Floats) -> Floats:
        """Return each share's log-odds against the base, less the target's."""
        offsets[is_free] = free_offsets
        p = fit.model.by_block(
            lambda block: scenario_probabilities(batch, offsets, block), unchanged
        )
        log_ratios = np.log(np.maximum(p @ dataset.data.weight, 1e-300) / targets)
        return log_ratios[is_free] - log_ratios[~is_free]

    solution = root(log_odds_gaps, offsets[is_free], tol=1e-12, options={"factor": 1})
    if np.abs(log_odds_gaps(solution.x)).max() > 1e-7:
        raise InputError(
            "--calibrate: no constants give these shares. A share must lie between that of the "
            "cases with no other alternative and that of the cases that have this one."
        )
    return offsets
