"""The records that describe a specification search's result."""

from nnlogit_cli.records import Hidden, Json, record


@record
class Step:
    """One change on the way from the starting model to the improved one."""

    step: int  # its number, from 1
    sentence: str
    term: str | None  # what it adds, as an expression
    gain: float  # in log-likelihood, in sample
    parameters: int  # the number after this step
    found_in_folds: float | None  # the share of folds whose search made a similar change


@record
class Size:
    """The model that the search gives under one limit on its coefficients."""

    terms: int | None  # the limit; None for the size that the search chooses
    parameters: int
    gain: float  # in log-likelihood over the starting model, in sample
    held_out_log_loss: float | None
    is_written: bool = False  # it is the improved model


@record
class Improvement:
    """An improved model, with the names of the models that it is compared to."""

    improved: str
    start: str | None  # None: a plain logit that is not among the models
    network: str | None  # the network that predicts best
    recovered: float | None  # the share of that network's held-out gain on the start, if any
    steps: list[Step]
    entry: Hidden[Json | None] = None  # the model as a spec would hold it
