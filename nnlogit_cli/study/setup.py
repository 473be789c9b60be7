"""Names that have moved."""

from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.study import Study

__all__ = ["Source", "Study", "open_source"]
