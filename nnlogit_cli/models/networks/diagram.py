"""A small network's weights, to print and draw."""

from nnlogit_cli.records import Hidden, record


@record
class Diagram:
    """The weights as Figure 4 of Nakayama, Takayama & Yamashita shows them, on the base."""

    inputs: list[str]
    weights: list[list[float]]  # (nodes, inputs)
    thresholds: list[float]
    output: list[float]
    output_threshold: float | None
    gamma: float | None
    constants: dict[str, float]
    gives: str
    scales: Hidden[tuple[tuple[float, float], ...]] = ()  # each input's mean and deviation
