"""What every Python peer shares: read the benchmark's spec and data, and print the result."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Task:
    """A model of a spec, and the rows that the spec keeps."""

    spec: dict[str, Any]
    model: dict[str, Any]
    frame: pd.DataFrame

    @property
    def codes(self) -> dict[str, int]:
        """Each alternative's code."""
        return {name: entry["code"] for name, entry in self.spec["alternatives"].items()}

    @property
    def choice(self) -> pd.Series:
        """The chosen code."""
        return self.frame[self.spec["data"]["choice"]]

    @property
    def constants(self) -> np.ndarray:
        """Dummies (alternative, constant) for all alternatives but the base."""
        return np.eye(len(self.codes))[:, [name != self.spec["base"] for name in self.codes]]

    def column(self, expression: str) -> np.ndarray:
        """The values of a column or of an expression."""
        values = self.frame[expression] if expression in self.frame else self.frame.eval(expression)
        return np.broadcast_to(values, len(self.frame))

    def attribute(self, name: str) -> np.ndarray:
        """Values (case, alternative)."""
        return np.column_stack([self.column(self.spec["attributes"][name][a]) for a in self.codes])

    def available(self) -> np.ndarray:
        """Flags (case, alternative)."""
        entries = self.spec["alternatives"].values()
        return np.column_stack([self.column(e.get("available", "1")) == 1 for e in entries])

    def chosen(self) -> np.ndarray:
        """Flags (case, alternative)."""
        return self.choice.to_numpy()[:, None] == list(self.codes.values())


def read_task() -> Task:
    """The task that the command line names."""
    spec = json.loads(Path(sys.argv[1]).read_text())
    data = spec["data"]
    frame = pd.read_csv(data["path"], sep="," if data["path"].endswith(".csv") else "\t")
    if "keep" in data:
        frame = frame.query(data["keep"]).reset_index(drop=True)
    return Task(spec, spec["models"][sys.argv[2]], frame)


def report(start: float, log_likelihood: float, finished: bool = True) -> None:
    """Print the result of a fit that began at `start`, a reading of `time.perf_counter`."""
    seconds = time.perf_counter() - start
    result = {"seconds": seconds, "log_likelihood": float(log_likelihood), "finished": finished}
    print(f"\n{json.dumps(result)}")
