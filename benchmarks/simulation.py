"""Seeded choice data of any size, made without nnlogit so that it can check nnlogit."""

from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv
from scipy.special import logsumexp

from benchmarks.paths import work_file

Array = NDArray[np.float64]
Layout = Literal["wide", "long"]
FileType = Literal["csv", "parquet"]

NEST_LAMBDA, INNER_LAMBDA = 0.6, 0.35
DECIMALS = 4


@dataclass(frozen=True)
class Simulation:
    """A population that chooses by a logit, nested if `nests` is not 0."""

    cases: int
    alternatives: int = 6
    attributes: int = 5
    characteristics: int = 0
    nests: int = 0
    nonlinear: bool = False
    availability: float = 1.0  # the chance that an alternative is on offer; one always is
    seed: int = 1
    inner_nests: bool = False  # all but the first of a nest's alternatives are in one inside it

    @property
    def alternative_names(self) -> list[str]:
        """In the order of their codes, which start at 1."""
        return [f"a{code}" for code in range(1, self.alternatives + 1)]

    @property
    def attribute_names(self) -> list[str]:
        """A wide table has a column `x1_a1` for each attribute and alternative."""
        return [f"x{number}" for number in range(1, self.attributes + 1)]

    @property
    def characteristic_names(self) -> list[str]:
        """Each is a column."""
        return [f"z{number}" for number in range(1, self.characteristics + 1)]

    @property
    def nest_members(self) -> list[list[int]]:
        """The positions of each nest's alternatives."""
        if not self.nests:
            return []
        return [part.tolist() for part in np.array_split(range(self.alternatives), self.nests)]


@cache
def write(simulation: Simulation, layout: Layout = "wide", file_type: FileType = "csv") -> Path:
    """Write the table into the work folder, once in a run."""
    label = "-".join(map(str, astuple(simulation)))
    path = work_file(f"simulated-{label}-{layout}.{file_type}")
    frame = wide_table(simulation)
    if layout == "long":
        frame = _lengthen(frame, simulation)
    if file_type == "csv":
        with path.open("wb") as file:  # as pandas would, in a tenth of the time
            file.write(f"{','.join(frame)}\n".encode())
            table = pa.Table.from_pandas(frame, preserve_index=False)
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))
    else:
        frame.to_parquet(path, index=False)
    return path


def wide_table(simulation: Simulation) -> pd.DataFrame:
    """One row a case. Columns `av_a1`... are there only if choice sets differ."""
    rng = np.random.default_rng(simulation.seed)
    shape = (simulation.alternatives, simulation.cases)
    x = rng.standard_normal((simulation.attributes, *shape)).round(DECIMALS)
    z = rng.standard_normal((simulation.characteristics, simulation.cases)).round(DECIMALS)
    available = rng.random(shape) < simulation.availability
    available[rng.integers(shape[0], size=shape[1]), np.arange(shape[1])] = True
    utility = np.where(available, _utility(x, z, simulation.nonlinear, rng), -np.inf)
    odds = _log_odds(utility, simulation)
    columns = {"choice": 1 + (odds + rng.gumbel(size=shape)).argmax(axis=0)}
    columns.update(zip(simulation.characteristic_names, z, strict=True))
    blocks = dict(zip(simulation.attribute_names, x, strict=True))
    if simulation.availability < 1:
        blocks["av"] = available.astype(np.int8)
    for name, block in blocks.items():
        names = [f"{name}_{alternative}" for alternative in simulation.alternative_names]
        columns.update(zip(names, block, strict=True))
    return pd.DataFrame(columns)


def _utility(x: Array, z: Array, nonlinear: bool, rng: np.random.Generator) -> Array:
    """V (alternative, case) from x (attribute, alternative, case) and z (characteristic, case)."""
    attributes, alternatives, _ = x.shape
    tastes = np.linspace(1, 0.2, attributes) * (-1) ** np.arange(1, attributes + 1)
    utility = np.tensordot(tastes, x, 1) + np.linspace(0, 0.5, alternatives)[:, None]
    if nonlinear:  # a threshold, and a saturating trade-off between two attributes
        utility += np.tanh(x[0] + x[-1]) - np.logaddexp(0, 3 * x[attributes // 2] - 2) / 2
    return utility + rng.normal(scale=0.5, size=(alternatives, len(z))) @ z


def _log_odds(utility: Array, simulation: Simulation) -> Array:
    """Log-probabilities up to a constant for each case."""
    odds = utility.copy()
    for members in simulation.nest_members:
        scaled = utility[members] / NEST_LAMBDA
        if simulation.inner_nests:
            ratio = INNER_LAMBDA / NEST_LAMBDA
            scaled[1:] = _in_nest(scaled[1:] / ratio, ratio)
        odds[members] = _in_nest(scaled, NEST_LAMBDA)
    return odds


def _in_nest(scaled: Array, scale: float) -> Array:
    inclusive = np.nan_to_num(logsumexp(scaled, axis=0), neginf=0)  # an empty nest
    return scaled + (scale - 1) * inclusive


def _lengthen(wide: pd.DataFrame, simulation: Simulation) -> pd.DataFrame:
    """One row for each case and available alternative."""
    parts = []
    for code, name in enumerate(simulation.alternative_names, 1):
        part = wide[simulation.characteristic_names].assign(
            case=wide.index + 1,
            alternative=code,
            choice=(wide["choice"] == code).astype(np.int8),
            **{attribute: wide[f"{attribute}_{name}"] for attribute in simulation.attribute_names},
        )
        parts.append(part[wide[f"av_{name}"] == 1] if f"av_{name}" in wide else part)
    return pd.concat(parts).sort_values("case", kind="stable")
