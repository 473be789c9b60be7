"""What a command asks to be read from the data, beyond what the spec says."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nnlogit_cli.data.variables import Levels
from nnlogit_cli.reading.sources import Source
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ReadOptions:
    """What to read, beyond what the spec says."""

    source: Source = None  # in place of data.path
    models: Collection[str] = ()  # the spec's entries that will be used
    columns: Mapping[str, str] | None = None  # further columns, each with who asks for it
    verbatim: Collection[str] = ()  # those of them whose codes must keep their spelling
    levels: Levels | None = None  # a saved fit's category levels
    by_name: Collection[str] = ()  # and the names that it read as variables, not as columns
    forecast: bool = False  # the choice is not read, and rules apply only where they can
    all_rows: bool = False  # data.keep is not applied
    requests: Sequence[
        ModelRequest
    ] = ()  # the models that will be used, which may not be the spec's
    axis: Sequence[str] | None = None  # a saved fit's alternatives and places
    in_blocks: bool = False  # a large cross product with a table of alternatives is not made

    @property
    def for_saved_fit(self) -> bool:
        return self.levels is not None
