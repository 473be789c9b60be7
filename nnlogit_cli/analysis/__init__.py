"""What fitted models say: pure functions that return typed records."""

Z95 = 1.959963984540054
