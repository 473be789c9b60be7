"""What fitted models say: pure functions that return plain records."""

from typing import Any

Record = dict[str, Any]

Z95 = 1.959963984540054
