"""The figures that a user hands in, with intervals that allow for the form of the utility."""
