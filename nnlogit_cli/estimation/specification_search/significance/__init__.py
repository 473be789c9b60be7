"""The tests that decide whether a term, a constant or a nest enters the model."""
