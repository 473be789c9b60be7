"""A formula may have no value on data that it was not fitted to. That is an error, not a NaN."""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.protocols import Utility


def defined_utilities(utility: Utility, coefficients: Floats, data: ChoiceData) -> Floats:
    """Return V (S, J, n) at the coefficients (S, P), or refuse data on which it is not finite."""
    v = utility.forward(coefficients, utility.inputs(data))[0]
    may_be_undefined = utility.has_hessian and not utility.is_linear_in_parameters
    if may_be_undefined and not np.isfinite(v.sum()):
        name = data.alternatives[np.isfinite(v).all(axis=(0, 2)).argmin()]
        raise InputError(
            f"A formula gives {name} no finite utility in some cases, as after log(0), or boxcox() "
            "of a value below 0. Correct those data or the scenario, or bound the value with max()."
        )
    return v
