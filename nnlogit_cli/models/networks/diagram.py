"""A small network's weights, to print and draw."""

from nnlogit_cli.records import Hidden, record


@record
class Diagram:
    """The weights, relative to the base, as in Figure 4 of Nakayama, Takayama & Yamashita."""

    inputs: list[str]
    weights: list[list[float]]  # (nodes, inputs)
    thresholds: list[float]  # of the hidden nodes
    output: list[float]  # each hidden node's weight in the output
    output_threshold: float | None
    gamma: float | None
    constants: dict[str, float]
    gives: str  # what the output is: "V", or a difference of two utilities
    scales: Hidden[tuple[tuple[float, float], ...]] = ()  # each input's mean and deviation
