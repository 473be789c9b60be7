"""Markets that the spec does not name: shared choice sets whose cases have an effect in common."""
