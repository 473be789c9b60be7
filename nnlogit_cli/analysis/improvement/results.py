"""What is reported of an improvement."""

from nnlogit_cli.records import Hidden, Json, record


@record
class Step:
    step: int
    sentence: str
    term: str | None  # what it adds, as an expression
    gain: float  # in log-likelihood, on the cases that it was fitted to
    parameters: int  # once it is taken
    found_in_folds: float | None  # the share of the folds whose own search took it


@record
class Improvement:
    improved: str
    start: str | None  # None: a plain logit that is not among the models
    network: str | None  # the one that predicts best
    recovered: float | None  # the share of its held-out gain on the start, where it has one
    steps: list[Step]
    entry: Hidden[Json | None] = None  # the model as a spec would hold it
