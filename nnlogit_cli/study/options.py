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
    fitted_data: Any = None  # what a saved fit was fitted to, where that is not its spec's file
    conditional: bool = False  # predictions are conditional on each respondent's choices
    choices: Any = None  # a path or a DataFrame of those choices, in place of the fit's own data
    first_choices: bool = False  # each respondent takes their best alternative outright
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

    @property
    def is_conditional(self) -> bool:
        return self.conditional or self.first_choices or self.choices is not None

    def __post_init__(self) -> None:
        """Make the paths absolute, so that they survive a change of working folder."""
        for name in ("data", "choices"):
            source = getattr(self, name)
            if isinstance(source, str | os.PathLike) and source != STDIN:
                object.__setattr__(self, name, resolved(source))
        object.__setattr__(self, "cache", resolved(self.cache) if self.cache else None)
