"""A user's data with simulated outcomes, as delimited text or as a DataFrame."""

import codecs
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from nnlogit_cli.data.rewriting import RewrittenFile
from nnlogit_cli.report.frames import delimited_chunks

if TYPE_CHECKING:
    from pandas import DataFrame


def data_file_chunks(file: RewrittenFile, encoding: str | None) -> Iterable[bytes]:
    """Yield the file as text in the spec's encoding, with its own separator or else commas.

    No cell is escaped, as those of a result are, since the spec must read what it read before.
    """
    separator = (file.table.separator or "").strip(" ") or ","
    chunks = delimited_chunks(file.texts(), separator)
    return codecs.iterencode(map(bytes.decode, chunks), encoding) if encoding else chunks


def data_frame(file: RewrittenFile, source: Any) -> "DataFrame":
    """Return the file as a DataFrame. If its `source` is one, that keeps its index and types."""
    if not hasattr(source, "iloc"):
        return file.values().to_pandas()
    frame = source.iloc[file.rows].copy()
    labels = {str(label).strip(): label for label in frame.columns}
    for title, cells in file.outcomes.items():
        frame[labels.get(title, title)] = cells.to_numpy(zero_copy_only=False)
    return frame
