"""The largest inputs that nnlogit takes. docs/data.md states them."""

import psutil

from nnlogit_cli.errors import InputError

SPEC_BYTES = 1_000_000
SPEC_DEPTH = 20
SPEC_VALUES = 100_000  # with YAML aliases written out
ALTERNATIVES = 2_000
EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 200
CATEGORY_LEVELS = 500
SEGMENTS = 50
PARAMETERS = 3_000  # of a model fitted with a dense Hessian: linear, NN logit I and II
WEIGHTS = 2_000_000  # of an ANN or a monotone network
MEMORY_SHARE = 0.8


def memory() -> int:
    """The bytes that one job may use."""
    return int(MEMORY_SHARE * psutil.virtual_memory().total)


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > memory():
        raise InputError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and the limit on this machine "
            f"is {memory() / 1e9:,.1f} GB. {remedy}"
        )
