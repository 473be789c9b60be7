"""What a caller may choose beyond the spec."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnlogit_cli.paths import STDIN, resolved


@dataclass(frozen=True)
class Options:
    """The options that commands and API functions share. Most have a flag of the same name."""

    models: Sequence[str] = ()
    data: Any = None  # a path, "-" or a DataFrame, in place of the spec's file
    same_data: bool = False  # `data` is what the saved fit was fitted to
    seed: int | None = None
    folds: int | None = None
    refit: bool = False
    by: str | None = None
    bootstrap: int = 0
    likeliest: bool = False  # success tables count the likeliest choice
    all_rows: bool = False  # a saved fit's data.keep is not applied to new data
    jobs: int | None = None
    cluster: str | None = None
    cache: Path | None = None
    fork: bool = False  # workers may be forked: quicker, but only safe in a process of our own
    progress: Callable[[int, int], None] | None = None  # told the jobs done and the jobs known

    def __post_init__(self) -> None:
        """Make the paths absolute, so that they survive a change of working folder."""
        if isinstance(self.data, str | os.PathLike) and self.data != STDIN:
            object.__setattr__(self, "data", resolved(self.data))
        object.__setattr__(self, "cache", resolved(self.cache) if self.cache else None)
