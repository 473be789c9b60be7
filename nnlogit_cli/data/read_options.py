"""What a command asks to be read from the data, beyond what the spec says."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from nnlogit_cli.data.variables import Levels
from nnlogit_cli.reading.sources import Source
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_dataset`. The defaults read the spec's own data, for estimation."""

    source: Source = None  # replaces data.path
    models: Collection[str] = ()  # the spec's entries that will be used
    columns: Mapping[str, str] | None = None  # further columns, each with what asks for it
    verbatim: Collection[str] = ()  # the further columns whose codes must keep their spelling
    levels: Levels | None = None  # a saved fit's category levels
    by_name: Collection[str] = ()  # the names that a saved fit read as variables, not as columns
    forecast: bool = False  # the choice is not read, and rules apply only where they can
    all_rows: bool = False  # in a forecast, data.keep is not applied
    requests: Sequence[ModelRequest] = ()  # the models that will be used, in the spec or not
    axis: Sequence[str] | None = None  # a saved fit's alternatives and slots
    optional: Collection[str] = ()  # the further columns that the file may lack
    supplied: Mapping[str, pa.Array] | None = None  # a value for each column that it may lack
    in_blocks: bool = False  # with a large table of alternatives, the arrays may be lazy

    @property
    def for_saved_fit(self) -> bool:
        return self.levels is not None
