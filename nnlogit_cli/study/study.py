"""The cases and models of a command: its segments, its split, and its fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.analysis.ranges import Range, ranges
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.runner import Attempt, Task, fit_all
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.splits import POOL, SELF, Split, group_cases, make_split


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    as_read: Dataset  # the same, unless a random split has parted the cases of a count
    requests: list[ModelRequest]
    options: Options
    saved: Saved | None = None
    is_new_data: bool = False  # a saved fit on other data than it was fitted to
    default_folds: bool = False
    fits_segments: bool = True  # so a random test share is taken from each of them
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check_weights(self, for_totals: bool = False) -> None:
        """For a command that sums over the cases of new data, which may lack their weights or
        counts. A mean can do without the counts, but a total would be a fraction of the truth."""
        dataset, data = self.dataset, self.dataset.spec.data
        is_absent = {
            "weight": "weight" not in dataset.formulas.rules and not data.forecast_weight,
            "count": "count" not in dataset.formulas.rules,
            "counts": data.counts not in dataset.cases.columns,
        }
        for key in (key for key in is_absent if is_absent[key] and getattr(data, key)):
            fault = f"{dataset.cases.source} lacks data.{key} ({getattr(data, key)})"
            if for_totals and key != "weight":
                raise InputError(
                    f"{fault}, which the totals need. Add it, with the number of people that each "
                    "case stands for."
                )
            self.note(f"{fault}, so its cases count equally.")

    @cached_property
    def segments(self) -> tuple[list[str], Ints | None]:
        if not self.options.by:
            return [], None
        formula = Formula("by", parse(self.options.by, "--by"), None, "--by")
        names, groups = group_cases(self.dataset, formula, limits.SEGMENTS)
        if {POOL, SELF} & set(names):
            raise InputError(f"--by: {POOL} and self are names in the tables. Rename that segment.")
        return names, groups

    def segment_rows(self) -> dict[str | None, Bools]:
        """Each segment and the pool; or, with no segments, all the cases under None."""
        (names, groups), everyone = self.segments, np.ones(len(self.dataset), dtype=bool)
        return {
            **{name: groups == k for k, name in enumerate(names)},
            POOL if names else None: everyone,
        }

    @cached_property
    def split(self) -> Split:
        if self.is_new_data:
            return Split(np.ones(len(self.dataset), dtype=bool))
        strata = self.segments[1] if self.fits_segments else None
        return make_split(self.dataset, self.options.folds, self.default_folds, strata)

    @cached_property
    def training(self) -> Bools:
        """The rows of the fits that are reported."""
        everything = self.saved.all_rows if self.saved else self.options.refit
        return self.split.training | everything

    def summed_rows(self, for_totals: bool = False) -> Bools:
        """Those of forecasts. A population needs all its cases, held out or not."""
        return self.training | for_totals | bool(self.dataset.spec.data.forecast_weight)

    @property
    def trained_ranges(self) -> list[Range]:
        if self.saved:
            return [Range(**entry) for entry in self.saved.ranges]
        return ranges(self.dataset.data.sample(self.training))

    def run(self, tasks: Mapping[Any, Task]) -> dict[Any, Attempt]:
        return fit_all(self.dataset.data, tasks, self.options) if tasks else {}

    def fits(self, rows: Mapping[str | None, Bools]) -> dict[Key, Attempt]:
        """The reported fit of each model on each of these sets of rows."""
        if self.saved:
            return {
                (r.name, segment): self.saved.fits[r.name]
                for r in self.requests
                for segment in rows
            }
        return self.run(
            {(r.name, s): self.task(r, mask) for r in self.requests for s, mask in rows.items()}
        )

    def pooled_fits(self) -> tuple[dict[str, Fit], list[str]]:
        """Those that converged, of which there must be one, and the problems of the others."""
        attempts = self.fits({None: self.training})
        problems = fit_problems(attempts, self.requests)
        if not (fits := converged_fits(attempts)):
            raise EstimationError(*problems)
        return {name: fit for (name, _), fit in fits.items()}, problems

    def task(self, request: ModelRequest, rows: Bools) -> Task:
        if not (rows & self.training).any():
            raise InputError(
                "--by: a segment has no training cases. Change the split or the segments."
            )
        return Task(request, rows & self.training)
