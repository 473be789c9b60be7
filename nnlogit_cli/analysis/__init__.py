"""What fitted models say: pure functions that return typed records."""
