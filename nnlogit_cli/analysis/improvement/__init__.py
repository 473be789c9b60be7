"""The steps from a starting model to the improved one, as they are reported."""
